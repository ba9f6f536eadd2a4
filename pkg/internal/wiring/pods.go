package wiring

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/secret-courier/secret-courier/remote/conn"
)

// StuckPod is a controller's Pod that cannot pull an image.
type StuckPod struct {
	types.NamespacedName
	UID         types.UID
	Owner       metav1.OwnerReference
	Account     string
	PullSecrets []string
}

// PendingPods selects the Pods among which the stuck ones are. A Pod that has
// run is left out: it may be serving.
func PendingPods(client *conn.Client, namespace string) conn.Feed {
	return conn.NewFeed(client.Core.Pods(namespace), metav1.ListOptions{FieldSelector: "status.phase=Pending"})
}

// ReducePod keeps a Pod if it is stuck.
func ReducePod(pod *corev1.Pod) (*StuckPod, bool) {
	owner := metav1.GetControllerOf(pod)
	cannotPull := func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff")
	}
	if owner == nil || pod.DeletionTimestamp != nil ||
		!slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), cannotPull) {
		return nil, false
	}
	return &StuckPod{
		NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, UID: pod.UID,
		Owner: *owner, Account: accountOf(&pod.Spec), PullSecrets: pullSecrets(&pod.Spec),
	}, true
}

// Replaceable says how many Pods of this one's owner may be evicted for the sake
// of a pull secret: as many as it runs if, by live reads, its next Pod is sure to
// get that secret, and otherwise none.
func (p *StuckPod) Replaceable(ctx context.Context, client *conn.Client, secret string) (int, error) {
	owner, next, count, err := p.successor(ctx, client)
	if err != nil || owner == nil || owner.UID != p.Owner.UID || owner.DeletionTimestamp != nil {
		return 0, err
	}
	offered := next.ImagePullSecrets
	if len(offered) == 0 {
		account, err := conn.Call(ctx, client.Core.ServiceAccounts(p.Namespace).Get, accountOf(next), metav1.GetOptions{})
		if err != nil {
			return 0, err
		}
		offered = account.ImagePullSecrets
	}
	if !slices.Contains(offered, corev1.LocalObjectReference{Name: secret}) {
		return 0, nil
	}
	return int(count), nil
}

// successor returns no owner if the next Pod cannot be foreseen.
func (p *StuckPod) successor(ctx context.Context, client *conn.Client) (*metav1.ObjectMeta, *corev1.PodSpec, int32, error) {
	name, live := p.Owner.Name, metav1.GetOptions{}
	switch p.Owner.APIVersion + " " + p.Owner.Kind {
	case "apps/v1 ReplicaSet":
		set, err := conn.Call(ctx, client.Apps.ReplicaSets(p.Namespace).Get, name, live)
		if err != nil {
			return nil, nil, 0, err
		}
		return &set.ObjectMeta, &set.Spec.Template.Spec, ptr.Deref(set.Spec.Replicas, 1), nil
	case "apps/v1 DaemonSet":
		set, err := conn.Call(ctx, client.Apps.DaemonSets(p.Namespace).Get, name, live)
		if err != nil {
			return nil, nil, 0, err
		}
		return &set.ObjectMeta, &set.Spec.Template.Spec, set.Status.DesiredNumberScheduled, nil
	case "apps/v1 StatefulSet":
		set, err := conn.Call(ctx, client.Apps.StatefulSets(p.Namespace).Get, name, live)
		if err != nil {
			return nil, nil, 0, err
		}
		if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil && ptr.Deref(rolling.Partition, 0) > 0 {
			return nil, nil, 0, nil // It may come back from an older template.
		}
		return &set.ObjectMeta, &set.Spec.Template.Spec, ptr.Deref(set.Spec.Replicas, 1), nil
	case "batch/v1 Job":
		job, err := conn.Call(ctx, client.Batch.Jobs(p.Namespace).Get, name, live)
		if err != nil || job.Spec.PodFailurePolicy != nil || job.Spec.BackoffLimitPerIndex != nil {
			return nil, nil, 0, err
		}
		// An eviction counts as a failure, and must not be the one that ends the Job.
		spare := ptr.Deref(job.Spec.BackoffLimit, 0) - job.Status.Failed
		return &job.ObjectMeta, &job.Spec.Template.Spec, min(ptr.Deref(job.Spec.Parallelism, 1), spare), nil
	}
	return nil, nil, 0, nil
}

// Evict asks for the Pod to be evicted, which respects disruption budgets.
func (p *StuckPod) Evict(ctx context.Context, client *conn.Client) error {
	ctx, cancel := context.WithTimeout(ctx, conn.RequestTimeout)
	defer cancel()
	return client.Core.Pods(p.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))},
	})
}
