package apply

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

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

// NewRevision draws the revision of a copy whose data changes.
func NewRevision() string { return strings.ToLower(rand.Text()[:16]) }

// Write confirms a hand-over as Delete would, since the former source loses its copy either way.
// It also confirms that each input which the copy loses has really gone.
func (p performer) Write(ctx context.Context, asked reconcile.Write) (applied reconcile.Applied, _ error) {
	err := p.confirmAndWrite(ctx, asked)
	if altered, isAltered := errors.AsType[alteredError](err); isAltered && altered.wasStored {
		applied.Besides = append(applied.Besides, asked.Change(applied))
	} else if errors.As(err, new(emptiedError)) {
		applied.Besides = append(applied.Besides, asked.Emptied())
	}
	if errors.As(err, new(unansweredError)) {
		applied.Besides = append(applied.Besides, unconfirmed(asked.Change(applied)))
	}
	return applied, p.rereadIfStale(ctx, asked.Action, err)
}

func (p performer) confirmAndWrite(ctx context.Context, asked reconcile.Write) error {
	if asked.InsteadOf != nil {
		if err := p.confirmUnwanted(ctx, *asked.InsteadOf); err != nil {
			return err
		}
	}
	for _, input := range asked.DroppedInputs() {
		if err := p.confirmations.confirmGone(ctx, p.hub, input); err != nil {
			return model.NewProblem(api.ReasonPending, "the hub has not confirmed that the input %s has gone: %v", input, err)
		}
	}
	return p.write(ctx, asked.Action)
}

// write makes a dry run first if admission has spoilt the same write before, so that it is not repeated for nothing.
func (p performer) write(ctx context.Context, action *plan.Action) error {
	if p.altered.repeats(action) {
		if err := p.tryOut(ctx, action); err != nil {
			return err
		}
	}
	action = action.SentAt(time.Now())
	stored, err := p.send(ctx, action)
	if failure.LeavesOutcomeOpen(err) {
		return unansweredError{err}
	} else if err != nil {
		return err
	}
	return p.accept(ctx, action, stored)
}

// unansweredError is the failure of a write that the server may have stored.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

// send returns what the server has stored.
func (p performer) send(ctx context.Context, action *plan.Action) (*corev1.Secret, error) {
	switch {
	case action.Verb == plan.Restamp:
		return p.restamp(ctx, action)
	case action.Verb == plan.Create:
		return p.create(ctx, action)
	case action.Replaces():
		return p.replace(ctx, action)
	}
	return cache.Copy(p.client, action.Key).Update(ctx, action.Secret(NewRevision))
}

func (p performer) create(ctx context.Context, action *plan.Action) (*corev1.Secret, error) {
	secret, create := action.Secret(NewRevision), cache.Copy(p.client, action.Key).Create
	stored, err := create(ctx, secret)
	if !failure.IsNamespaceMissing(err) || !action.CreatesNamespace() {
		return stored, err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: action.Key.Namespace}}
	_, err = kube.Call(ctx, p.client.Core.Namespaces().Create, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	return create(ctx, secret)
}

// replace deletes the old Secret only once the server has said that it would take the new one.
func (p performer) replace(ctx context.Context, action *plan.Action) (*corev1.Secret, error) {
	secret, create := action.Secret(NewRevision), cache.Copy(p.client, action.Key).Create
	_, err := create(ctx, secret, metav1.DryRunAll)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	// From here on, stopping would leave the target empty.
	ctx = context.WithoutCancel(ctx)
	if err := p.deleteExactly(ctx, action.Key, action.Current); err != nil {
		return nil, err
	}
	stored, err := create(ctx, secret)
	if err != nil {
		return nil, emptiedError{err}
	}
	return stored, nil
}

// emptiedError is the failure of a replacement that has deleted the old Secret.
type emptiedError struct{ error }

func (e emptiedError) Unwrap() error { return e.error }

func (p performer) restamp(ctx context.Context, action *plan.Action, dryRun ...string) (*corev1.Secret, error) {
	body, err := json.Marshal(struct {
		Metadata plan.MetadataPatch `json:"metadata"`
	}{action.StampPatch()})
	if err != nil {
		return nil, err
	}
	return cache.Copy(p.client, action.Key).Patch(ctx, body, dryRun...)
}

// rereadIfStale reads the target if an action's error shows that it is not as the plan saw it.
func (p performer) rereadIfStale(ctx context.Context, action *plan.Action, err error) error {
	vanished := apierrors.IsNotFound(err) && action.Current != nil
	if !vanished && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
		return err
	}
	if err := p.read(ctx, action.Key, action.Current); err != nil {
		return err
	}
	return errStalePlan
}

// ReadTarget records in the cache what is at a target.
func (p performer) ReadTarget(ctx context.Context, asked reconcile.ReadTarget) (reconcile.Applied, error) {
	return reconcile.Applied{}, p.read(ctx, asked.Key, nil)
}

// read gets a target live. expected is what the cache had there, or nil.
func (p performer) read(ctx context.Context, key model.Key, expected *model.Secret) error {
	live, err := cache.Copy(p.client, key).Get(ctx)
	if apierrors.IsNotFound(err) {
		p.connection.ForgetSecret(key, expected)
		return nil
	}
	if err != nil {
		return err
	}
	secret := model.NewSecret(live)
	if secret.IsWatched() {
		p.connection.PutCopy(live)
		return nil
	}
	p.altered.restoreStamp(key, secret)
	secret.Protected, err = p.hub.Protects(ctx, live)
	if err != nil {
		return model.NewProblem(api.ReasonPending, "%s is in the way, and the hub cannot say whether it is one of its own; check the hub", source.Describe(key))
	}
	p.connection.PutUnmanaged(key, secret, expected)
	return nil
}
