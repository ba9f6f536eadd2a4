package apply

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Delete confirms by live reads that a copy is unwanted, takes it out of use, and only then deletes it.
func (p performer) Delete(ctx context.Context, asked reconcile.Delete) (applied reconcile.Applied, err error) {
	if applied.Besides, err = p.confirmAndUnwire(ctx, asked); err == nil {
		if err = p.deleteExactly(ctx, asked.Key, asked.Current); failure.LeavesOutcomeOpen(err) {
			applied.Besides = append(applied.Besides, unconfirmed(asked.Change(applied)))
		}
	}
	return applied, p.rereadIfStale(ctx, asked.Action, err)
}

func (p performer) confirmAndUnwire(ctx context.Context, asked reconcile.Delete) ([]*reconcile.Change, error) {
	if err := p.confirmUnwanted(ctx, asked); err != nil || asked.Current.Stamp.Wired == 0 {
		return nil, err
	}
	// The delete's preconditions would come too late to save the wiring of a copy that has changed.
	if err := p.confirmCopy(ctx, asked.Action); err != nil {
		return nil, err
	}
	return p.unwire(ctx, asked)
}

func (p performer) confirmUnwanted(ctx context.Context, asked reconcile.Delete) error {
	if err := p.confirmations.confirm(ctx, p.hub, asked); err != nil {
		return model.NewProblem(api.ReasonPending, "the hub has not confirmed the removal: %v", err)
	}
	return p.confirmNamespace(ctx, asked)
}

func (p performer) confirmNamespace(ctx context.Context, asked reconcile.Delete) error {
	if asked.Namespace == nil {
		return nil
	}
	// A list, because that right is known to be there.
	feed := kube.NewFeed(p.client.Core.Namespaces(), metav1.SingleObject(metav1.ObjectMeta{Name: asked.Key.Namespace}))
	same := false
	_, err := kube.Each(ctx, feed, func(live *corev1.Namespace) { same = asked.Namespace.Equal(model.NewNamespace(live)) })
	if err == nil && !same {
		return errStalePlan
	}
	return err
}

func (p performer) confirmCopy(ctx context.Context, action *plan.Action) error {
	live, err := cache.Copy(p.client, action.Key).Get(ctx)
	if err == nil && live.ResourceVersion != action.Current.ResourceVersion {
		return apierrors.NewConflict(corev1.Resource(source.KindOf(action.Key.Name).Resource()), action.Key.Name, errStalePlan)
	}
	return err
}

func (p performer) deleteExactly(ctx context.Context, key model.Key, secret *model.Secret) error {
	err := cache.Copy(p.client, key).Delete(ctx, metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion})
	if err == nil {
		p.connection.ForgetSecret(key, secret)
		p.altered.forget(key)
	}
	return err
}
