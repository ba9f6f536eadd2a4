package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

const deployment = "deployment/secret-courier"

// pod is the shipped Deployment, as a rig.Controller.
type pod struct{ hub *rig.Cluster }

// StartController implements rig.Fleet.
func (*Fleet) StartController(ctx context.Context, hub *rig.Cluster, flags ...string) (rig.Controller, error) {
	p := pod{hub}
	if err := p.scale(ctx, 1, flags); err != nil {
		return nil, err
	}
	_, err := p.kubectl(ctx, "rollout", "status", deployment, "--timeout=3m")
	return p, err
}

func (p pod) scale(ctx context.Context, replicas int, flags []string) error {
	args, err := json.Marshal(append([]string{"run", "--leader-elect", "--health-probe-bind-address=:8081"}, flags...))
	if err != nil {
		return err
	}
	_, err = p.kubectl(ctx, "patch", deployment, "--patch",
		fmt.Sprintf(`{"spec":{"replicas":%d,"template":{"spec":{"containers":[{"name":"secret-courier","image":%q,"args":%s}]}}}}`, replicas, localImage, args))
	return err
}

func (p pod) kubectl(ctx context.Context, args ...string) (string, error) {
	return p.hub.Kubectl(ctx, nil, append([]string{"--namespace", rig.ControllerNamespace}, args...)...)
}

func (p pod) Log() string {
	log, _ := p.kubectl(context.Background(), "logs", deployment, "--pod-running-timeout=1s") // A stopped controller has none.
	return log
}

func (p pod) Stop() error {
	ctx := context.Background()
	if err := p.scale(ctx, 0, nil); err != nil {
		return err
	}
	return rig.Until(ctx, time.Minute, func() error {
		var pods corev1.PodList
		if err := p.hub.List(ctx, &pods, client.InNamespace(rig.ControllerNamespace)); err != nil || len(pods.Items) == 0 {
			return err
		}
		return fmt.Errorf("the Pod %s is still there", pods.Items[0].Name)
	})
}
