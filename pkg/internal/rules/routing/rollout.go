package routing

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A source with a rollout never gives a cluster its own data, but only a stored version.
// So no fault of the store can make a change go to all clusters at once.

// Rollout is what is stored about a source's versions. It is immutable. Package rollout makes it.
type Rollout struct {
	Assignment
	// Contents has the stored versions that are in use, by number. It is empty if nothing is stored.
	Contents map[int]*source.Staged
	// Problem is why the last change could not be stored.
	Problem *model.Problem
}

// Assignment says which clusters are to hold which version.
type Assignment struct {
	// Status is the rollout's status, without what is observed on the clusters.
	Status api.RolloutStatus
	// Trial is the pin of the clusters that are trying the newest version. It is zero if none is.
	// Waiting is that of the others which the version is to change, and Unchanged that of the rest.
	Trial, Waiting, Unchanged source.Pin

	// Members has the clusters with which each wave has begun, and Begun those waves as they were written. Begun is nil if that is not known.
	Members []Members
	Begun   []string
	// Scouts are the clusters that have gone ahead of their wave. While Scouting is set, the rest of that wave waits.
	Scouts   Members
	Scouting bool
	// Untried has the waves that have passed although nothing there used the value.
	Untried []int
	// Holding are the clusters that have the newest content already. It is empty if there is a stable version to compare with.
	Holding Members

	// Exceptions are the clusters that hold an earlier version, since a later one has failed there.
	Exceptions []Exception
	// Out are those of them that have failed in this attempt, or have been left out of it.
	Out Members
	// Retrying is set while those of the Exceptions that are Scouts try the stable version again, whatever their waves.
	Retrying bool
}

// Exception is a pin for some clusters.
type Exception struct {
	Clusters Members
	Pin      source.Pin
}

// Newest returns the content of the last version, or nil if nothing is stored. The rollout may be nil.
func (r *Rollout) Newest() *source.Staged {
	if r == nil {
		return nil
	}
	return r.Contents[r.Status.Version]
}

// Standing identifies the stable version, if there is one, and reports whether the clusters have been sent back to it. The rollout may be nil.
func (r *Rollout) Standing() (stable string, isRolledBack bool) {
	if r == nil || r.Status.StableVersion == 0 {
		return "", false
	}
	return r.Unchanged.Version.String(), r.Status.Phase == api.RolloutRolledBack
}

// FitsWaves reports whether the waves that have begun are still the first of a source's waves.
func (a *Assignment) FitsWaves(spec *source.Rollout) bool {
	return spec.Waves != nil && (a.Begun == nil || slices.Equal(a.Begun, WaveTexts(spec, len(a.Begun))))
}

// staging is the part of a Route that a rollout adds.
type staging struct {
	// Waves has the clusters of each wave. NextWaves is what they would be for a version that began now.
	Waves, NextWaves [][]remote.ID
	// Rollout is nil if nothing is stored, and no attempt at that has failed.
	Rollout *Rollout
	// Outdated says why the newest version is not known to be the source's present content, or is nil.
	// Differs is set if it is known not to be.
	Outdated *model.Problem
	Differs  bool

	// head is what all clusters share of the present content, or nil if that is not known. shared has the inputs that it was made from.
	head   *source.Staged
	shared *source.Composition
	// versions has the content of each stored version on each cluster.
	versions map[int]*version
	// pinned has the source as it is on each cluster, and pinnings has each of those once, by what it was made from.
	pinned   map[remote.ID]*source.Source
	pinnings map[pinning]*source.Source
	// changed has the clusters on which the newest version differs from the stable one, and excepted those that are Exceptions.
	changed  map[remote.ID]bool
	excepted map[remote.ID]*Exception
	// lastValid is set while an invalid source is rolled back. It is its route by its last accepted targeting.
	lastValid *Route
}

var (
	beingStored  = model.NewProblem(api.ReasonPending, "the new version is being stored")
	beingDeleted = model.NewProblem(api.ReasonPending, "the versions of its former rollout are being deleted")
)

// BehindReason is the reason of the targets which a rollout in this phase keeps from its newest version.
func BehindReason(phase api.RolloutPhase) api.Reason {
	switch phase {
	case api.RolloutHalted:
		return api.ReasonRolloutHalted
	case api.RolloutRolledBack:
		return api.ReasonRolledBack
	}
	return api.ReasonRolloutWaiting
}

// AllCanReturn reports whether the stable version has content for each cluster, with no certificate that has expired. Otherwise some keep a later one.
func (r *Route) AllCanReturn(now time.Time) bool {
	return !slices.ContainsFunc(r.Clusters, func(id remote.ID) bool {
		stable := r.Content(r.Rollout.Status.StableVersion, id)
		return stable == nil || stable.BringsExpired(nil, now)
	})
}

// IsStaged reports whether the source's present content is the newest of its stored versions.
func (r *Route) IsStaged() bool { return r.Rollout.Newest() != nil && r.Outdated == nil }

// WithRollout returns a source's route as it would be with another state of its rollout.
func (w *World) WithRollout(route *Route, rollout *Rollout) *Route {
	snapshot := w.Snapshot
	snapshot.Rollouts = map[model.Key]*Rollout{route.Source.Name: rollout}
	return route.stage(w.directory, &snapshot, route)
}

// stage pins each cluster to a stored version, if the source has a rollout or still has the versions of one.
// It returns the route itself if nothing has changed. previous is the source's last route, or nil.
func (r *Route) stage(d *directory, snapshot *Snapshot, previous *Route) *Route {
	rollout := snapshot.Rollouts[r.Source.Name]
	if snapshot.IgnoreRollouts || (r.NextWaves == nil && rollout == nil && r.Rollout == nil) || (r == previous && r.isStagedFor(snapshot)) {
		return r
	}
	if previous == nil || previous.given != r.given || previous.Source.Memory != r.Source.Memory {
		previous = &Route{}
	}
	next := *r
	next.staging = staging{Waves: r.NextWaves, NextWaves: r.NextWaves, Rollout: rollout}
	if next.NextWaves == nil && rollout == nil {
		return &next
	}
	if rollout != nil && len(rollout.Members) > 0 && rollout.FitsWaves(&r.Source.Spec.Rollout) {
		next.Waves = d.waves(r.Source.Spec.Rollout.Waves, r.Clusters, rollout.Members)
	}
	if r.Source.Err != nil {
		next.Outdated = Inactive(r.Source)
		next.takeBack(d, snapshot, previous)
		return &next
	}
	if next.shared, next.head = previous.shared, previous.head; next.shared == nil || !r.isAsIn(snapshot, next.shared.Inputs) {
		next.shared = r.Source.BindShared(snapshot.Inputs)
		next.head = r.Source.Stage(next.shared)
	}
	if r.unremembered != nil {
		// A version that was made now could lack a certificate which has just left.
		next.shared, next.head = nil, nil
	}
	next.readVersions(r.Source, r.Clusters, snapshot, previous)
	next.compare()
	if r.Source.Active() {
		next.pin(r.Clusters, snapshot, previous)
	}
	return &next
}

// isStagedFor reports whether nothing that staging depends on, beyond the route itself, is other in a snapshot.
func (r *Route) isStagedFor(snapshot *Snapshot) bool {
	if snapshot.Rollouts[r.Source.Name] != r.Rollout || (r.lastValid != nil && r.lastValid.accepted != acceptedOf(snapshot, r.Source.Name)) {
		return false
	}
	for _, v := range r.versions {
		if !r.isAsIn(snapshot, v.unstored) {
			return false
		}
	}
	return r.shared == nil || r.isAsIn(snapshot, r.shared.Inputs)
}

func acceptedOf(snapshot *Snapshot, name model.Key) *source.Targeting {
	return ptr.Deref(snapshot.Ledger.Sources[name], Remembered{}).Accepted
}

// takeBack pins the clusters of an invalid source that is rolled back. Anybody on a cluster can write a stamp,
// so a copy goes back only where the source's last accepted targeting reaches.
func (r *Route) takeBack(d *directory, snapshot *Snapshot, previous *Route) {
	if r.Outdated.Reason != api.ReasonInvalid || r.Rollout == nil || r.Rollout.Status.Phase != api.RolloutRolledBack {
		return
	}
	r.lastValid = &Route{accepted: acceptedOf(snapshot, r.Source.Name), meantBefore: r.meantBefore}
	if r.lastValid.accepted == nil {
		return
	}
	standIn := *r.Source
	standIn.Spec = r.lastValid.accepted.Spec()
	r.lastValid.Source = &standIn
	d.findClusters(r.lastValid)
	r.readVersions(&standIn, r.lastValid.Clusters, snapshot, previous)
	r.pin(r.lastValid.Clusters, snapshot, previous)
}
