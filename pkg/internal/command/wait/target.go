package wait

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/bundles"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Target is the Condition of --target: each source's copy in one namespace of one cluster is current, and is wired.
// It reads the copy itself and no status, so a status from before the namespace existed cannot mislead it.
func Target(cluster, namespace string) Condition {
	return func(w *Wait) func(context.Context) error {
		targets := map[*Source]*target{}
		for _, s := range w.Sources {
			targets[s] = &target{hub: w.Hub, access: w.Access, name: s.Name, cluster: cluster, namespace: namespace}
		}
		return func(ctx context.Context) error {
			return w.checkEach(ctx, func(s *Source) holdings.Verdict {
				success, err := targets[s].check(ctx)
				return holdings.Verdict{Success: success, Err: err, Progress: targets[s].progress}
			})
		}
	}
}

// target checks the copy of one source.
type target struct {
	hub    *lookup.Hub
	access cache.Access
	// name is the source's. Cluster and namespace are as the user wrote them.
	name               types.NamespacedName
	cluster, namespace string

	progress string
	// found is the cluster once it has been looked up, and remote the client for it.
	found  *remote.Cluster
	remote *kube.Client
}

func (t *target) check(ctx context.Context) (string, error) {
	secret, err := kube.Call(ctx, t.hub.Client.Core.Secrets(t.name.Namespace).Get, t.name.Name, metav1.GetOptions{})
	if err := t.hub.CheckSource(t.name, secret, err); err != nil {
		return "", err
	}
	src := source.Parse(secret, time.Now())
	if src.Err != nil {
		return "", poll.Final(fmt.Errorf("%s is Invalid: %w", t.name, src.Err))
	}
	if t.remote == nil {
		if err := t.connect(ctx, src); err != nil {
			return "", err
		}
	}
	if src.NeedsComposing() {
		src, err = t.compose(ctx, src)
		if err != nil {
			return "", err
		}
	}
	key := model.Key{Namespace: t.namespace, Name: src.Spec.CopyName}
	t.progress = fmt.Sprintf("Waiting for %s on %s", key, t.cluster)
	state, err := inspect.Target(ctx, t.remote, t.found, src, t.namespace)
	if err != nil {
		// The credentials may have been replaced.
		t.disconnect()
		return "", err
	}
	hint := fmt.Sprintf("see secret-courier status %s -n %s", t.name.Name, t.name.Namespace)
	switch state {
	case inspect.Missing:
		return "", fmt.Errorf("there is no %s on %s; check that the source selects that namespace, and %s", source.Describe(key), t.cluster, hint)
	case inspect.NotCurrent:
		return "", fmt.Errorf("the %s on %s is not a current copy of %s; %s", source.Describe(key), t.cluster, t.name, hint)
	case inspect.NotWired:
		return "", fmt.Errorf("the %s on %s is current, but not all that should use it does yet; %s", source.Describe(key), t.cluster, hint)
	}
	return fmt.Sprintf("%s has reached %s/%s", t.name, t.cluster, t.namespace), nil
}

// compose returns a composed source with its inputs as they are now.
func (t *target) compose(ctx context.Context, src *source.Source) (*source.Source, error) {
	// The controller's --cluster-kinds would only tell which inputs are credentials. Such an input is never in a copy, so the comparison fails either way.
	view, err := app.NewHub(t.hub.Client, model.Scope{}, src.Name.Namespace, controllerinfo.Kinds{})
	if err != nil {
		return nil, err
	}
	names := map[types.NamespacedName]bool{}
	for name := range src.Bind(t.found, nil).Inputs {
		names[types.NamespacedName{Namespace: src.Name.Namespace, Name: name}] = true
	}
	inputs, _ := view.ReadInputs(ctx, names, hub.Drafts{})
	if src.Spec.Overlap > 0 {
		if src, err = t.remember(ctx, src, inputs); err != nil {
			return nil, err
		}
	}
	composed := src.Compose(src.Bind(t.found, inputs), time.Now())
	if problem := routing.Unavailable(composed); problem != nil {
		// The cluster's labels may be what is missing.
		t.disconnect()
		return nil, fmt.Errorf("%s is %s on %s: %w", t.name, problem.Reason, t.cluster, problem)
	}
	return composed, nil
}

// remember returns a source with the memory of its certificates that the controller has, or is about to store.
func (t *target) remember(ctx context.Context, src *source.Source, inputs map[types.NamespacedName]source.Input) (*source.Source, error) {
	controller := t.hub.ControllerOrGuess(ctx, t.name.Namespace)
	stored := bundles.Read(ctx, t.hub.Client, controller.Namespace, t.name)
	if problem := stored.Problem; problem != nil && problem.Reason == api.ReasonForbidden {
		return nil, poll.Final(fmt.Errorf("%s has an overlap, and %w", t.name, problem))
	} else if problem != nil {
		return nil, problem
	}
	present := src.NewPresent(string(controller.Identity().UID))
	src.Compose(src.Bind(t.found, inputs), time.Now()).AddTo(present, t.found.ID)
	return src.Remembering(stored.Memory.Follow(present, time.Now())), nil
}

// disconnect makes the next check look the cluster up again.
func (t *target) disconnect() {
	t.remote.Disconnect()
	t.remote = nil
}

func (t *target) connect(ctx context.Context, src *source.Source) error {
	cluster, policy, err := t.findCluster(ctx, src)
	if err != nil {
		return err
	}
	t.found = cluster
	t.remote, err = t.access.Connect(cluster, policy)
	return err
}

// findCluster returns the cluster, with the controller's policy, if the source may deliver to the target.
func (t *target) findCluster(ctx context.Context, src *source.Source) (_ *remote.Cluster, policy model.Policy, _ error) {
	if t.cluster == remote.InCluster.Name {
		return &remote.Cluster{ID: remote.InCluster}, policy, nil
	}
	controller, err := t.hub.Controller(ctx)
	if lookup.IsAmbiguous(err) {
		return nil, policy, poll.Final(err)
	} else if err != nil {
		// Without the controller's flags, no namespace is trusted.
		controller = &controllerinfo.Info{Kinds: t.hub.RecordedKinds(ctx, t.name.Namespace)}
	}
	view, err := t.hub.View(ctx, controller, t.name.Namespace)
	if err != nil {
		return nil, policy, poll.FinalIfRefused(t.hub.Explain(err))
	}
	view.Snapshot.Sources = map[types.NamespacedName]*source.Source{src.Name: src}
	world := routing.NewWorld(view.Snapshot, controller.Policy(), controller.Identity(), nil)
	if refused := world.Sources[src.Name].Err; refused != nil {
		return nil, policy, poll.Final(fmt.Errorf("%s is Invalid: %w", t.name, refused))
	}
	route := world.Routes[src.Name]
	id, err := lookup.ResolveShownCluster(t.cluster, slices.Concat(route.Clusters, route.Drained), world.Clusters)
	if err == nil && slices.Contains(route.Drained, id) {
		return nil, policy, fmt.Errorf("%s: %w", id, routing.Draining)
	}
	if lookup.IsAmbiguous(err) {
		return nil, policy, poll.Final(err)
	} else if err != nil {
		return nil, policy, view.ExplainMiss(fmt.Errorf("%s does not reach a cluster named %s; check the name against %s", t.name, id, api.AnnotationClusters))
	}
	if problem := world.OutOfReach(src, world.Clusters[id], t.namespace); problem != nil {
		return nil, policy, fmt.Errorf("%s: %w", id, problem)
	}
	if problem := routing.ReadGate(world.Clusters[id]); problem != nil {
		return nil, policy, problem
	}
	return world.Clusters[id], world.Policy, nil
}
