package request

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Rollout is one run of the command promote, rollback or revoke-old. It writes a request on the source,
// bound to the version and the wave that it has seen, so that the request cannot apply to a later one.
type Rollout struct {
	Hub    *lookup.Hub
	Source types.NamespacedName
	// Action is any but source.Accept.
	Action source.Action
	// Version is the version that the caller has checked. Only source.RevokeOld has one, and applies to no other.
	Version int
	// Timeout bounds the wait for an up-to-date status, and then that for the controller's answer.
	Timeout time.Duration
}

// Send writes the request on the source, and returns it. Its Action is source.Accept if it ends a hold that follows a restore or a move.
// Its Version is zero if it is not bound to one, and there is then no answer to wait for.
func (r Rollout) Send(ctx context.Context) (source.Request, error) {
	var seen sighting
	err := poll.Until(ctx, r.Timeout, func(ctx context.Context) (err error) {
		seen, err = r.look(ctx)
		return err
	})
	if err != nil {
		return source.Request{}, fmt.Errorf("nothing was changed: %w", err)
	}
	request := source.Request{Action: r.Action, Version: r.Version}
	if r.Version == 0 {
		if request, err = bind(r.Action, seen); err != nil {
			return request, err
		}
	}
	return r.write(ctx, request, seen.resourceVersion)
}

// EndOverlap asks that the certificates which overlap leave the copies, unless the source has changed since it had this resourceVersion.
func (r Rollout) EndOverlap(ctx context.Context, resourceVersion string) error {
	_, err := r.write(ctx, source.Request{Action: source.EndOverlap}, resourceVersion)
	return err
}

// write puts a request on the source, with the user's name and a nonce, and returns it.
func (r Rollout) write(ctx context.Context, request source.Request, resourceVersion string) (source.Request, error) {
	request = request.MadeBy(r.Hub.User(ctx))
	request.Nonce = strings.ToLower(rand.Text()[:8])
	_, err := r.patch(ctx, metav1.ObjectMeta{
		ResourceVersion: resourceVersion, Annotations: map[string]string{api.AnnotationRolloutRequest: request.String()},
	}, nil)
	switch {
	case apierrors.IsConflict(err):
		return request, fmt.Errorf("nothing was changed, since %s was edited just now; see secret-courier status, and try again", r.Source)
	case err != nil:
		return request, fmt.Errorf("cannot annotate Secret %s, which takes the right to patch it: %w", r.Source, r.Hub.Explain(err))
	}
	return request, nil
}

// Await returns the rollout's status once the controller has answered a request, and an error unless it has done as asked.
// The status is nil if the request has let go a source that no longer has a rollout.
func (r Rollout) Await(ctx context.Context, request source.Request) (answer *api.RolloutStatus, _ error) {
	err := poll.Until(ctx, r.Timeout, func(ctx context.Context) error {
		delivery, err := r.Hub.Delivery(ctx, r.Source)
		if err != nil {
			return poll.FinalIfRefused(r.Hub.Explain(err))
		}
		if rollout := delivery.Status.Rollout; rollout == nil || rollout.Request == request.String() {
			answer = rollout
			return nil
		}
		return errors.New("the request is on the source, and the controller has not answered; check that it is running")
	})
	if err == nil && answer != nil && !wasObeyed(request, answer) {
		err = fmt.Errorf("the request was for version %d, but version %d is now %s; to see why: kubectl events -n %s --for secret/%s",
			request.Version, answer.Version, answer.Phase, r.Source.Namespace, r.Source.Name)
	}
	return answer, err
}

func (r Rollout) patch(ctx context.Context, change metav1.ObjectMeta, dryRun []string) (patched *metav1.PartialObjectMetadata, _ error) {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: change})
	if err != nil {
		return nil, err
	}
	err = kube.Do(ctx, func(ctx context.Context) error {
		patched, err = r.Hub.Client.Metadata.Resource(lookup.SecretsResource).Namespace(r.Source.Namespace).
			Patch(ctx, r.Source.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
		return err
	})
	return patched, err
}

// sighting is the state of a source to which a request is bound.
type sighting struct {
	resourceVersion string
	// rollout is nil if there is no status that the caller may read, and if held is set.
	rollout *api.RolloutStatus
	// held is set if no rollout waits for a promotion, and copies are held after a restore or a move.
	held bool
}

// look reads the source and its status. It returns an error that is not final while the status is about an earlier version.
func (r Rollout) look(ctx context.Context) (sighting, error) {
	delivery, unread := r.Hub.Delivery(ctx, r.Source)
	// An empty patch reads the source with the one right that the command needs.
	secret, err := r.patch(ctx, metav1.ObjectMeta{}, []string{metav1.DryRunAll})
	if err := cmp.Or(r.Hub.CheckSource(r.Source, secret, err), r.Hub.CheckWatched(ctx, r.Source.Namespace)); err != nil {
		return sighting{}, err
	}
	seen := sighting{resourceVersion: secret.ResourceVersion}
	// The versions of a rollout that has been removed stay in force while one of them has failed.
	hasRollout := metav1.HasAnnotation(secret.ObjectMeta, api.AnnotationRollout) || (unread == nil && delivery.Status.Rollout != nil)
	promotes := r.Action != source.RollBack
	switch {
	case !hasRollout && !promotes:
		return seen, poll.Final(fmt.Errorf("%s has no rollout, so no versions are kept; annotate it with %s", r.Source, api.AnnotationRollout))
	case apierrors.IsForbidden(unread) || apierrors.IsNotFound(unread):
		return seen, nil
	case unread != nil:
		return seen, r.Hub.Explain(unread)
	case !holdings.NewSource(secret, delivery, r.Hub.Inputs(ctx)).Reported():
		return seen, errors.New(holdings.Unreported)
	}
	switch ready, rollout := status.Ready(&delivery.Status), delivery.Status.Rollout; {
	case promotes && (!hasRollout || (rollout != nil && rollout.Phase == api.RolloutComplete && rollout.FailedClusters == 0)) && r.isHeld(ctx, &delivery.Status):
		seen.held = true
	case !hasRollout && ready.Reason != string(api.ReasonPending):
		return seen, poll.Final(fmt.Errorf("%s has no rollout, and nothing of it is held after a restore or a move; to stage its changes, annotate it with %s",
			r.Source, api.AnnotationRollout))
	case rollout != nil && (!rollout.Outdated || appliesWhileOutdated(r.Action, api.Reason(ready.Reason))):
		seen.rollout = rollout
	case ready.Reason == string(api.ReasonPending):
		return seen, errors.New(ready.Message)
	default:
		return seen, poll.Final(fmt.Errorf("%s is %s: %s", r.Source, ready.Reason, ready.Message))
	}
	return seen, nil
}

// appliesWhileOutdated reports whether an action makes sense for a source that has this reason, and whose present content is not stored.
// A rollback needs only the stored versions. RolloutHalted is then the reason of a source whose rollout has been removed.
func appliesWhileOutdated(action source.Action, reason api.Reason) bool {
	if action == source.RollBack {
		return reason != api.ReasonPending && reason != api.ReasonPaused
	}
	return reason == api.ReasonRolloutHalted
}

// isHeld reports whether the source may have copies that are held, after a restore or a move, until somebody says that the hub is right.
func (r Rollout) isHeld(ctx context.Context, st *api.SecretDeliveryStatus) bool {
	if st.Reasons[api.ReasonHubRestored]+st.Reasons[api.ReasonInputNotFound] > 0 {
		return true
	}
	// A copy at a target that the restored source does not ask for is only in its cluster's record.
	table, _ := r.Hub.SourceTable(ctx, r.Source) // What cannot be read shows no hold.
	return slices.ContainsFunc(table.Leftovers, func(row holdings.Row) bool { return row.Cause == model.CauseHubRestored })
}

// bind returns the request for an action on what was seen. It refuses one that would do nothing.
func bind(action source.Action, seen sighting) (source.Request, error) {
	request, rollout := source.Request{Action: action}, seen.rollout
	switch back := action == source.RollBack; {
	case seen.held:
		return source.Request{Action: source.Accept}, nil
	case rollout == nil:
		return request, nil
	case rollout.Version < 1:
		return request, errors.New("nothing was changed, since the status names no version of the source; check that the controller is running")
	case !back && rollout.Phase == api.RolloutComplete && rollout.FailedClusters == 0:
		return request, fmt.Errorf("there is nothing to promote: the rollout of version %d is complete", rollout.Version)
	case back && rollout.Phase == api.RolloutRolledBack:
		return request, fmt.Errorf("version %d has been rolled back to version %d already; to try it again, run secret-courier promote", rollout.Version, rollout.StableVersion)
	case back && rollout.PreviousVersion == 0 && (rollout.StableVersion == 0 || rollout.StableVersion == rollout.Version):
		return request, fmt.Errorf("no earlier version than %d is stored; put the value that you want in the source, and run secret-courier promote --all", rollout.Version)
	}
	request.Version = rollout.Version
	if holdings.UnderWay(rollout) {
		request.Wave = rollout.Wave
	}
	return request, nil
}

// wasObeyed reports whether a rollout, once the controller has dealt with a request, stands as that asked.
func wasObeyed(request source.Request, answer *api.RolloutStatus) bool {
	switch {
	case request.Action == source.RevokeOld && len(answer.History) > 0:
		// It may have made a version, to be rid of values that the last one had for clusters which have left.
		commands := answer.History[0].Commands
		return len(commands) > 0 && commands[len(commands)-1].Action == string(request.Action) && answer.PreviousVersion == 0
	case answer.Version != request.Version:
		return false
	case request.Action == source.PromoteAll:
		return answer.StableVersion == answer.Version
	case request.Action == source.RollBack:
		return answer.Phase == api.RolloutRolledBack
	}
	// A version that has failed in a later wave did pass the one that was promoted.
	return !answer.Phase.Failed() || request.Wave == 0 || answer.Wave > request.Wave
}
