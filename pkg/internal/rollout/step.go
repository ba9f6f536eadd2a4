package rollout

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/ptr"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	// shownFailure is the number of failures in a row from which the status shows
	// the problem. Earlier ones are mostly conflicts that a retry resolves.
	shownFailure = 3
	longestRetry = 5 * time.Second

	// A tool that rotates an input for each cluster writes them one after another. They make one
	// version if each comes within inputsQuiet of the last, and all within inputsPatience of the first.
	inputsQuiet    = 150 * time.Millisecond
	inputsPatience = 30 * time.Second
	// successorPatience is how long the versions of a source that has gone are kept for a source that may inherit them.
	successorPatience = 10 * time.Minute
)

// memory is what a Runner keeps of one source between two steps. Losing it is safe: delays begin again.
type memory struct {
	clock   Clock
	decoded map[identity]decoded
	// previewed is, in a dry run, what the published rollout was worked out from.
	previewed previewed
	// goneSince is set while the source, or an optional input of its newest version, is missing.
	goneSince time.Time
	// differsSince is set while the source has content that is not stored. inputs is the digest that its inputs have had since inputsSince.
	differsSince, inputsSince time.Time
	inputs                    string
	failures                  int
}

type previewed struct {
	version  string
	clusters int
	state    *State
}

// step is one reconcile of one source.
type step struct {
	*Runner
	*memory
	name  model.Key
	world *routing.World
	now   time.Time
	// follows is set if another replica runs the rollouts.
	follows bool
}

// run reconciles the source, and returns when to do so again, or zero. After a failure, that is when to retry.
func (s *step) run(ctx context.Context) time.Time {
	requeueAt, err := s.reconcile(ctx)
	if err == nil {
		s.failures = 0
		return requeueAt
	}
	s.failures++
	if problem := s.Store.explain(err); ctx.Err() == nil && (s.failures >= shownFailure || problem.Reason == api.ReasonForbidden) && s.publishStored(problem) {
		logr.FromContextOrDiscard(ctx).Info("Cannot store a rollout; retrying", "source", s.name.String(), "why", problem.Message)
	}
	return time.Now().Add(min(kube.Backoff(s.failures), longestRetry))
}

func (s *step) reconcile(ctx context.Context) (time.Time, error) {
	switch route := s.world.Routes[s.name]; {
	case s.DryRun:
		s.preview(route)
	case s.follows:
		*s.memory = memory{decoded: s.decoded}
		s.publishStored(nil)
	case !s.world.Scope.Reads(s.name.Namespace):
		// The rollout goes on from its stored versions once the namespace is read again.
		s.publishStored(nil)
	case route == nil:
		return s.forgetGone(ctx)
	default:
		return s.decide(ctx, route)
	}
	return time.Time{}, nil
}

// load reads the source's versions from the mirror.
func (s *step) load(all objects) loaded {
	stored := all.load(s.decoded)
	s.decoded = stored.decoded
	return stored
}

// preview publishes, in a dry run, how the rollout would stand. It works that out again only if the source, the clusters
// or the stored state have changed, since each result has new times and tags, and would look like a change.
func (s *step) preview(route *routing.Route) {
	stored := s.load(s.Store.of(s.name))
	if route == nil || (route.Waves == nil && stored.state == nil) {
		s.publish(s.name, nil)
		return
	}
	if from := (previewed{version: route.Version(), clusters: s.world.ClustersVersion, state: stored.state}); from != s.previewed {
		s.previewed = from
		s.publish(s.name, cmp.Or(preview(s.world, route, stored, s.now), &routing.Rollout{}))
	}
}

// forgetGone deletes the versions of a source that has gone. It first waits for the prune delay, so that a tool
// which replaces the Secret does not reset its rollout, and for any source that may be about to inherit them.
func (s *step) forgetGone(ctx context.Context) (time.Time, error) {
	all := s.Store.of(s.name)
	if len(all) > 0 {
		s.goneSince = cmp.Or(s.goneSince, s.now)
		s.publishStored(nil)
		if due := s.goneSince.Add(s.world.Policy.PruneDelay); due.After(s.now) {
			return due, nil
		}
		if s.now.Sub(s.goneSince) < successorPatience && s.mayHaveSuccessor() {
			return s.now.Add(time.Second), nil
		}
	}
	if s.world.Lost[s.name] && len(all) > 0 {
		return time.Time{}, nil
	}
	return time.Time{}, s.forget(ctx, all)
}

// mayHaveSuccessor reports whether a source in the same namespace has a rollout that is yet to find out whose copies it takes over.
func (s *step) mayHaveSuccessor() bool {
	for name, route := range s.world.Routes {
		if name.Namespace != s.name.Namespace || route.Waves == nil {
			continue
		}
		if rollout := route.Rollout; rollout.Newest() == nil || (rollout.Waiting.Survey != "" && !rollout.Status.Phase.Failed()) {
			return true
		}
	}
	return false
}

func (s *step) forget(ctx context.Context, all objects) error {
	if err := s.Store.deleteUnneeded(ctx, all); err != nil {
		return err
	}
	s.publish(s.name, nil)
	return nil
}

// decide calls Decide for the source, and stores and publishes the result. It returns when to run again, or zero.
func (s *step) decide(ctx context.Context, route *routing.Route) (time.Time, error) {
	// The route must have been made from the stored state. If this world was made from an older one, the next world brings another step.
	published, all := s.Rollouts()[s.name], s.Store.of(s.name)
	if s.publishStored(ptr.Deref(published, routing.Rollout{}).Problem) || route.Rollout != published {
		return time.Time{}, nil
	}
	stored := s.load(all)
	if !s.isPublished(stored) {
		return s.now, nil
	}
	requeueAt, err := s.grow(ctx, route, all, stored)
	if err == nil || stored.state == nil {
		return requeueAt, err
	}
	// There may be no room for more content. The version under way can still fail and be taken back, which takes none.
	_, _ = s.act(ctx, route, all, stored, false) // The first error is the cause, and brings a retry.
	return time.Time{}, err
}

// grow has the versions cover the clusters that have joined, or else takes a step.
func (s *step) grow(ctx context.Context, route *routing.Route, all objects, stored loaded) (time.Time, error) {
	if number, extended := route.Lacking(); number != 0 && route.Waves != nil {
		return s.now, s.extend(ctx, all, stored, number, extended)
	}
	return s.act(ctx, route, all, stored, true)
}

// act takes one step. Unless mayGrow is set, that makes no version and begins no wave, and the problem that has been published stays.
func (s *step) act(ctx context.Context, route *routing.Route, all objects, stored loaded, mayGrow bool) (time.Time, error) {
	input, draftAt, err := s.newInput(ctx, route, stored)
	var problem *model.Problem
	if !mayGrow {
		input.Draft, input.Loading, problem = nil, true, route.Rollout.Problem
	} else if err != nil {
		return time.Time{}, err
	}
	decision := Decide(input)
	if decision.Forget && mayGrow {
		return time.Time{}, s.forget(ctx, all)
	}
	if decision.Next != nil {
		if err := s.save(ctx, all, decision); err != nil {
			return time.Time{}, err
		}
	}
	s.clock = decision.NextClock // A step that could not be stored must not reset the clock of the version under way.
	for _, event := range decision.Events {
		s.Announce(route.Source, event)
	}
	if s.publishStored(problem); decision.Next != nil {
		return s.now, nil
	}
	if stored.state == nil {
		return draftAt, nil
	}
	s.term.Observed(s.name, s.Rollouts()[s.name], decision.Progress)
	// A version that cannot be removed holds nothing up. It is tried again.
	if err := s.Store.deleteUnneeded(ctx, all, stored.state); err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Info("Cannot remove a version that is no longer needed", "source", s.name.String(), "why", s.Store.explain(err).Message)
		decision.RequeueAt = model.Earliest(decision.RequeueAt, s.now.Add(time.Minute))
	}
	return model.Earliest(decision.RequeueAt, draftAt), nil
}

// isPublished reports whether the mirror was read in the state that has been published. Its watch may bring a change at any moment.
func (s *step) isPublished(stored loaded) bool {
	return sameState(cmp.Or(s.Rollouts()[s.name], &routing.Rollout{}), forRouting(stored.state, stored.contents, nil))
}

// save stores the next state, with any new versions.
func (s *step) save(ctx context.Context, all objects, decision Decision) error {
	if content := decision.Contents[decision.Next.Version]; content != nil {
		if err := s.checkBudget(content); err != nil {
			return err
		}
		s.goneSince, s.differsSince = time.Time{}, time.Time{}
	}
	created, err := s.Store.save(ctx, s.name, all, decision)
	for id, version := range created {
		lazymap.Put(&s.decoded, id, version)
	}
	return err
}

// extend has a stored version cover the clusters that have joined.
func (s *step) extend(ctx context.Context, all objects, stored loaded, number int, extended *source.Staged) error {
	if err := s.checkBudget(extended); err != nil {
		return err
	}
	added := extended.Entries[len(stored.contents[number].Entries):]
	if err := s.Store.extend(ctx, all, all.find(stored.state.identity(number), 0), added); err != nil {
		return err
	}
	s.publishStored(nil)
	return nil
}

func (s *step) checkBudget(content *source.Staged) error {
	if s.world.Policy.Trusts(s.name.Namespace) {
		return nil
	}
	return s.Store.checkBudget(s.name, content)
}

// publishStored publishes the source's rollout as it is stored, with a problem
// that may be nil. It reports whether that differs from what was last published.
func (s *step) publishStored(problem *model.Problem) bool {
	stored := s.load(s.Store.of(s.name))
	before, rollout := s.Rollouts()[s.name], forRouting(stored.state, stored.contents, problem)
	if stored.state == nil && problem == nil {
		s.publish(s.name, nil)
		return before != nil
	}
	if before != nil && sameState(before, rollout) && reflect.DeepEqual(before.Problem, rollout.Problem) {
		return false
	}
	s.publish(s.name, rollout)
	return true
}

// sameState compares the versions by their identities, which the assignments have, and by how many entries they have gained.
func sameState(a, b *routing.Rollout) bool {
	return reflect.DeepEqual(a.Assignment, b.Assignment) &&
		maps.EqualFunc(a.Contents, b.Contents, func(x, y *source.Staged) bool { return len(x.Entries) == len(y.Entries) })
}
