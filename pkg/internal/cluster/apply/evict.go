package apply

import (
	"context"

	"github.com/go-logr/logr"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
)

// Evict never fails, so that a refusal makes this Pod wait and no other.
func (p performer) Evict(ctx context.Context, asked reconcile.Evict) (reconcile.Applied, error) {
	pod := asked.Pod
	name, err := p.justifyEviction(ctx, asked)
	if name != "" {
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}
		err = kube.Do(ctx, func(ctx context.Context) error { return p.client.Core.Pods(pod.Namespace).EvictV1(ctx, eviction) })
	}
	switch {
	case err == nil:
		return reconcile.Applied{EvictedFor: name}, nil
	case apierrors.IsNotFound(err):
		return reconcile.Applied{}, nil
	}
	refusal := failure.Explain(p.connection.Cluster(), pod.Namespace, err)
	logr.FromContextOrDiscard(ctx).V(1).Info("Cannot replace a stuck Pod yet", "pod", pod.String(), "why", refusal.Message)
	applied := reconcile.Applied{Refusal: refusal}
	if name != "" && failure.LeavesOutcomeOpen(err) {
		applied.Besides = append(applied.Besides, unconfirmed(asked.Change(reconcile.Applied{EvictedFor: name})))
	}
	return applied, nil
}

// justifyEviction returns the pull secret that, by live reads, the next Pod is sure to get, or nothing.
func (p performer) justifyEviction(ctx context.Context, asked reconcile.Evict) (string, error) {
	next, err := NextPod(ctx, p.client, asked.Pod)
	if next == nil {
		return "", err
	}
	if name := asked.Justification(next, nil); name != "" || len(next.PullSecrets) > 0 {
		return name, nil
	}
	live, err := kube.Call(ctx, p.client.Core.ServiceAccounts(asked.Pod.Namespace).Get, next.Account, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	account, _ := wiring.Reduce(live)
	return asked.Justification(next, account.PullSecrets()), nil
}

// NextPod reads a stuck Pod's owner live. It returns nil if that owner's next Pod cannot be foreseen.
func NextPod(ctx context.Context, client *kube.Client, pod *wiring.StuckPod) (*wiring.NextPod, error) {
	var owner metav1.Object
	var err error
	switch name, live := pod.Owner.Name, (metav1.GetOptions{}); pod.Owner.APIVersion + " " + pod.Owner.Kind {
	case "apps/v1 ReplicaSet":
		owner, err = kube.Call(ctx, client.Apps.ReplicaSets(pod.Namespace).Get, name, live)
	case "apps/v1 DaemonSet":
		owner, err = kube.Call(ctx, client.Apps.DaemonSets(pod.Namespace).Get, name, live)
	case "apps/v1 StatefulSet":
		owner, err = kube.Call(ctx, client.Apps.StatefulSets(pod.Namespace).Get, name, live)
	case "batch/v1 Job":
		owner, err = kube.Call(ctx, client.Batch.Jobs(pod.Namespace).Get, name, live)
	}
	if err != nil {
		return nil, err
	}
	return pod.Next(owner), nil
}
