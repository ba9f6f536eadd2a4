package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/content"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A source with a rollout never gives a cluster its own data. Each cluster is pinned to a stored version, and
// gets nothing while the present content is not stored. So no fault of the store can make a change go to all at once.

// Rollout is what is stored about a source's versions. It is immutable. Package rollout makes it.
type Rollout struct {
	// Status has all but what is observed on the clusters.
	Status api.RolloutStatus
	// Newest is nil if nothing is stored, and Stable also if that version has been lost.
	Newest, Stable *source.Staged
	// Trial is the pin of the waves that have begun, while the rollout is under way. Others is that of all other clusters.
	Trial, Others source.Pin
	// Problem is why the last change could not be stored.
	Problem *Problem
}

// staging is the part of a Route that a rollout adds.
type staging struct {
	// Waves has the clusters of each.
	Waves [][]remote.ID
	// Staged is the source's present content. It is nil if that is not known, or there is no cluster.
	Staged *source.Staged
	// Absent has the optional inputs that it lacks.
	Absent []string
	// Rollout is nil until the versions have been read.
	Rollout *Rollout

	shared *source.Composition
	// withheld is the source on every cluster, unless its present content is stored. Then there is a route for each pin.
	withheld *source.Source
	pins     map[source.Pin]*Route
	pinOf    map[remote.ID]*Route
}

var beingStored = NewProblem(api.ReasonPending, "the new version is being stored")

// IsStaged reports whether the source's present content is the newest of its stored versions.
func (r *Route) IsStaged() bool { return r.pins != nil }

// stage returns the route itself if nothing has changed. previous is the source's last route, or nil.
func (r *Route) stage(snapshot *Snapshot, previous *Route) *Route {
	if r.Waves == nil || snapshot.IgnoreRollouts {
		return r
	}
	if len(r.Clusters) == 0 || !r.Source.Active() {
		idle := *r
		idle.Rollout = snapshot.Rollouts[r.Source.Name]
		if idle.Rollout == r.Rollout {
			return r
		}
		return &idle
	}
	if previous == nil || previous.given != r.given {
		previous = &Route{}
	}
	next := *r
	next.Rollout, next.withheld, next.pins, next.pinOf = snapshot.Rollouts[r.Source.Name], nil, nil, nil
	next.shared, next.Staged = previous.shared, previous.Staged
	if next.shared == nil || !r.isAsIn(snapshot, next.shared.Inputs) {
		next.shared = r.Source.BindShared(snapshot.Inputs)
		next.Staged, _ = r.Source.Stage(next.shared) // The problem is the composition's.
	}
	next.Absent = next.shared.Absent

	switch rollout := next.Rollout; {
	case next.Staged == nil:
		next.withhold((*Problem)(next.shared.Problem), previous, snapshot)
	case rollout == nil:
		next.withhold(beingStored, previous, snapshot)
	case !rollout.Newest.Equal(next.Staged):
		next.withhold(cmp.Or(rollout.Problem, beingStored), previous, snapshot)
	default:
		next.pin(previous, snapshot)
	}
	if next.Rollout == r.Rollout && next.shared == r.shared && next.withheld == r.withheld && maps.Equal(next.pins, r.pins) {
		return r
	}
	return &next
}

func (r *Route) withhold(problem *Problem, previous *Route, snapshot *Snapshot) {
	r.withheld = previous.withheld
	if r.withheld == nil || *Unavailable(r.withheld) != *problem {
		r.withheld = r.Source.Withheld(source.Unavailable(*problem), snapshot.Taken)
	}
}

// pin keeps the source of a pin that has not changed, so that a wave wakes only its own clusters.
func (r *Route) pin(previous *Route, snapshot *Snapshot) {
	rollout, begun := r.Rollout, 0
	if rollout.Trial.Attempt > 0 {
		begun = min(rollout.Status.Wave, len(r.Waves))
	}
	r.pins, r.pinOf = map[source.Pin]*Route{}, make(map[remote.ID]*Route, len(r.Clusters))
	add := func(pin source.Pin, staged *source.Staged, clusters []remote.ID) {
		before := previous.pins[pin]
		route := before
		if before == nil {
			pinned := r.Source.Pinned(pin, staged, snapshot.Taken)
			route = &Route{Source: pinned, given: pinned, Clusters: clusters}
		} else if !slices.Equal(before.Clusters, clusters) || previous.clustersVersion != r.clustersVersion {
			route = &Route{Source: before.Source, given: before.given, Clusters: clusters}
		}
		r.pins[pin] = route.compose(snapshot, before)
		for _, id := range clusters {
			r.pinOf[id] = r.pins[pin]
		}
	}
	if begun > 0 {
		add(rollout.Trial, rollout.Newest, slices.Concat(r.Waves[:begun]...))
	}
	add(rollout.Others, rollout.Stable, slices.Concat(r.Waves[begun:]...))
}

// sparedByPin says why a copy keeps data of a later or unknown version than its cluster is pinned to, or returns nil.
func (p *planner) sparedByPin(key Key, src *source.Source, want *content.Content) *Problem {
	current := p.Secrets[key]
	if current == nil || current.Stamp == nil || current.Stamp.Source != src.Name || current.Digest.Equal(want.Digest) {
		return nil
	}
	before, remembered := p.Memory.settled[key]
	edited := remembered && before.revision == current.Stamp.Revision && !before.digest.Equal(current.Digest)
	switch held := current.Stamp.Version; {
	case edited || !src.Pin.Spares(held):
		return nil
	case !src.Pin.IsBehind():
		return UnknownVersion
	case held.Series != src.Pin.Version.Series:
		return (*Problem)(&src.Pin.Waiting)
	default:
		return &Problem{Reason: src.Pin.Waiting.Reason, Message: fmt.Sprintf("%s; this copy keeps version %d", src.Pin.Waiting.Message, held.Number)}
	}
}

// UnknownVersion is the problem of a copy whose version the hub has lost.
var UnknownVersion = NewProblem(api.ReasonRolloutHalted,
	"the copy has other data, of a version that the hub has lost, and keeps that; to roll the present content out, run secret-courier promote")
