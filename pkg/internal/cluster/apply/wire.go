package apply

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
)

// Wire patches a ServiceAccount or a workload, unless that has changed or gone since the plan.
func (p performer) Wire(ctx context.Context, asked reconcile.Wire) (applied reconcile.Applied, _ error) {
	err := p.patch(ctx, asked.Patch)
	if failure.LeavesOutcomeOpen(err) {
		applied.Besides = append(applied.Besides, unconfirmed(asked.Change(applied)))
	}
	if apierrors.IsNotFound(err) {
		p.connection.ForgetConsumer(asked.Patch.Object)
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		err = errStalePlan
	}
	return applied, err
}

// patch fails with a conflict if the object has changed, and then records it as it is.
// There may be no watch, or that may ignore the new version as a change of status.
func (p performer) patch(ctx context.Context, change wiring.Change) error {
	object := change.Object
	client := cache.Consumers(p.client, object.Kind, object.Namespace)
	patched, err := client.Patch(ctx, object.Name, change.Patch())
	if err == nil {
		patched, err = giveBack(context.WithoutCancel(ctx), client, change, patched)
		p.connection.PutConsumer(object.Kind, patched)
		if len(change.Steps) > 0 {
			return nil // The wiring is done. If we still own too much, the next plan finds that.
		}
		return err
	}
	// The server applies the patch before it compares the resourceVersion, so a stale one may be invalid.
	if !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) {
		return err
	}
	live, readErr := client.Get(ctx, object.Name)
	if readErr != nil || live.GetResourceVersion() == object.ResourceVersion {
		return cmp.Or(readErr, err)
	}
	p.connection.PutConsumer(object.Kind, live)
	return apierrors.NewConflict(schema.GroupResource{Resource: string(object.Kind)}, object.Name, errStalePlan)
}

// giveBack makes the second patch of a change, if it has one. It returns the object as it was last seen, even with an error.
func giveBack(ctx context.Context, client cache.ConsumerClient, change wiring.Change, last metav1.Object) (metav1.Object, error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		patch := change.GiveBack(last)
		if patch == nil {
			return nil
		}
		stored, err := client.Patch(ctx, last.GetName(), patch)
		if err == nil {
			last = stored
		} else if apierrors.IsConflict(err) {
			if live, readErr := client.Get(ctx, last.GetName()); readErr == nil {
				last = live
			}
		}
		return err
	})
	return last, err
}

// ReadPods never fails: without the right to list Pods, the workload's own status has to tell.
func (p performer) ReadPods(ctx context.Context, asked reconcile.ReadPods) (reconcile.Applied, error) {
	found := wiring.Pods{Listed: true}
	selection := metav1.ListOptions{LabelSelector: asked.Workload.Selector, FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	if _, err := kube.Each(ctx, kube.NewFeed(p.client.Core.Pods(asked.Workload.Namespace), selection), found.Add); err != nil {
		found = wiring.Pods{} // The pages that are missing may have an older Pod.
	}
	return reconcile.Applied{Pods: found}, nil
}

// unwire takes a copy out of use, going by live lists, so that it can be deleted.
func (p performer) unwire(ctx context.Context, asked reconcile.Delete) (made []*reconcile.Change, _ error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		objects, err := p.listConsumers(ctx, asked)
		if err != nil {
			return err
		}
		for _, change := range wiring.Unwire(asked.Key, objects) {
			err := p.patch(ctx, change)
			switch unwiring := asked.Unwiring(change).Change(reconcile.Applied{}); {
			case err == nil:
				made = append(made, unwiring)
			case failure.LeavesOutcomeOpen(err):
				made = append(made, unconfirmed(unwiring))
			}
			refused := apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
			if err != nil && !apierrors.IsNotFound(err) && (!refused || !asked.Force) {
				return fmt.Errorf("patch %s: %w", change.Object, err)
			}
		}
		return nil
	})
	return made, err
}

// listConsumers fails if workloads that may mount the copy cannot be listed: without it, their new Pods could not start.
// It passes over any other kind that may not be listed. A pull secret that has gone stops no Pod that could
// start without the entry, so that is no reason to keep a revoked copy alive.
func (p performer) listConsumers(ctx context.Context, asked reconcile.Delete) (objects []*wiring.Object, _ error) {
	for _, kind := range wiring.Kinds(asked.Current.Stamp.Wired) {
		found, err := cache.ListConsumers(ctx, p.client, kind, asked.Key.Namespace)
		if err != nil && (!apierrors.IsForbidden(err) || (kind.Mounts() && !asked.Force)) {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
