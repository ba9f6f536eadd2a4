package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// This file gathers what Decide needs, and says when the source's content has settled enough to be a version.

// newInput also returns when a new version that is waiting for its inputs is due, or zero.
func (s *step) newInput(ctx context.Context, route *routing.Route, stored loaded) (_ Input, draftAt time.Time, err error) {
	input := Input{
		State: stored.state, Route: route, Random: newRandom(), Observed: observe(s.term.States, s.world, route),
		Unsure: route.Unsure, Loading: route.AwaitsInputs(s.world), Clock: s.clock, Now: s.now,
	}
	// That no replica reports on a cluster is no fault of the version.
	trying := slices.DeleteFunc(slices.Clone(route.Clusters), func(id remote.ID) bool { return route.On(id).Pin.Trial() == "" })
	if _, unconfirmed := s.term.States.Confirmed(s.world, trying); unconfirmed != nil {
		input.Unsure = cmp.Or(input.Unsure, unconfirmed)
	}
	input.Predecessor = s.predecessor(route, input.Observed)
	if draftAt, err = s.awaitInputs(ctx, route, input.Loading); draftAt.IsZero() && route.CanDraft() {
		input.Draft = func(how routing.Drafting) *source.Staged { return route.Draft(s.world, how) }
	}
	return input, draftAt, err
}

// predecessor returns the source whose versions this one would inherit, or nil.
func (s *step) predecessor(route *routing.Route, observed map[remote.ID]Observation) *Predecessor {
	found := latestPredecessor(s.name, observed, func(key model.Key) loaded { return s.Store.of(key).load(nil) })
	if found != nil {
		had := ptr.Deref(s.world.Ledger.Sources[found.Name], routing.Remembered{}).Accepted
		found.SameTargets = s.world.Routes[found.Name] == nil && had != nil && had.SameTargets(route.Source.Spec.Targeting())
	}
	return found
}

// awaitInputs returns until when a new version has to wait, or zero if it need not. It waits while
// its inputs are being read or keep changing, and for the prune delay after an optional input has gone.
func (s *step) awaitInputs(ctx context.Context, route *routing.Route, isLoading bool) (time.Time, error) {
	if s.inputs != route.InputsDigest {
		s.inputs, s.inputsSince = route.InputsDigest, s.now
	}
	if !route.Differs || route.Waves == nil {
		s.goneSince, s.differsSince = time.Time{}, time.Time{}
		return time.Time{}, nil
	}
	s.differsSince = cmp.Or(s.differsSince, s.now)
	if quiet := s.inputsSince.Add(inputsQuiet); s.now.Sub(s.differsSince) < inputsPatience {
		if isLoading {
			return s.now.Add(batchDelay), nil
		}
		if len(route.Inputs) > 1 && quiet.After(s.now) {
			return quiet, nil
		}
	}
	for _, input := range route.GoneInputs() {
		s.goneSince = cmp.Or(s.goneSince, s.now)
		if due := s.goneSince.Add(s.world.Policy.PruneDelay); due.After(s.now) {
			return due, nil
		}
		if err := s.ConfirmGone(ctx, input); err != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}
