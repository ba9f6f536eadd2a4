// Package plan decides what becomes of the copies on one cluster. It is pure: it uses no client and no clock,
// so that the controller, its dry run and the command line all reach the same decisions.
// Package routing has decided already which sources reach the cluster.
//
// Start with For in this file. ownership.go says who may write to a target, and removal.go what becomes of a copy
// that nobody claims. selection.go, typos.go, restored.go and breaker.go hold such a copy if it may not be meant to go.
// inputs.go has the rules for an input that is missing, and displaced.go those for a change of kind or name under a rollout.
package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Input is everything that a plan for one cluster depends on.
type Input struct {
	World   *routing.World
	Cluster *remote.Cluster
	// Secrets holds the cluster's copies, and any other Secret found at a target. The plan may keep the map, which must not change afterwards.
	Secrets map[model.Key]*model.Secret
	// Namespaces is keyed by name alone, and is nil if they are not known.
	Namespaces map[model.Key]model.Namespace
	// Unwired has the copies whose former wiring has been taken out, so that their stamps need no longer mention it.
	Unwired map[model.Key]bool
	// Followed has, for a copy with restart, the revision that all of its readers have a record of.
	Followed map[model.Key]string
	// TriedBy has the Stamp.TriedBy of each copy on trial whose workloads have been looked at. The others keep theirs.
	TriedBy map[model.Key]string
	Memory  Memory
	Now     time.Time
	// LeaseRenewed is when the controller's Lease was last renewed. It is zero without leader election.
	LeaseRenewed time.Time

	// unseen has those of the Secrets that are known only by their stamps. It is empty except in a Forecast.
	unseen map[model.Key]*model.UnseenCopy
}

// Memory passes from one plan to the next. Losing it is safe: a deletion waits
// again, and a repaired copy gets a new revision. Only the breaker's count is stored, and given back by MemoryAfter.
type Memory struct {
	unwantedSince map[types.UID]time.Time
	// settled has each copy as it was when it was last up to date. Mostly that is the very one in the cache.
	settled map[model.Key]*model.Secret
	// removed has how the copies stood that were deleted from under their workloads.
	removed map[model.Key]settled
	deleted map[model.Key]model.Deletion
	// absentSince has the optional inputs that have gone, and that some copy still has.
	absentSince map[model.Key]time.Time
	// routine lets the next plan skip the sources that have not changed. It is nil if the last plan had anything unusual.
	routine *routine
}

// settled is the data and the revisions that a copy had when it was last up to date. The Pods that read it may have started with those.
type settled struct {
	digest       content.Digest
	revision     string
	keyRevisions string
	changedAt    model.ChangeTimes
	deliveredAt  string
	// removed is zero unless the copy has been deleted.
	removed time.Time
}

// removedMemory is how long the state of a deleted copy is remembered.
const removedMemory = 24 * time.Hour

func settledAs(secret *model.Secret) settled {
	stamp := secret.Stamp
	return settled{digest: secret.Digest, revision: stamp.Revision, keyRevisions: stamp.KeyRevisions, changedAt: stamp.ChangedAt, deliveredAt: stamp.DeliveredAt}
}

// Plan is what to do on one cluster, and how things stand until that is done.
type Plan struct {
	Actions   []Action
	Outcomes  []Outcome
	Leftovers []model.Leftover
	// TakenBack has the leftovers of invalid sources that hold the version which a rollback has returned to. Their workloads are to be restarted.
	TakenBack map[model.Key]*source.Source
	// Displaced has, for each source whose rollout is surveying, the copies of another kind or name whose place its empty targets would take.
	Displaced map[model.Key][]*model.Secret
	// Contested has those of these sources that may not fill a target, because of another source's copy of the other kind.
	Contested map[model.Key]bool
	// Findings has one for each source with an Edit that concerns this cluster.
	Findings  map[model.Key]model.Finding
	DependsOn *routing.Dependencies
	// Wake is when the mere passing of time will change the plan, or zero.
	Wake   time.Time
	Memory Memory
}

type planner struct {
	Input
	plan Plan
	// labelsFrom is the answer of presentLenders, once that has been asked.
	labelsFrom string
	// vanished is the answer of clusterVanished, once that has been asked.
	vanished *bool
	// tripped is set if the breaker holds what would be deleted or handed over.
	tripped bool
	// unmatched has, for each source with an Edit, the new entries that match nothing on this cluster.
	unmatched map[model.Key][]routing.Suspect
	// bySource has the places of each source's live copies, once copiesOf has been asked.
	bySource map[model.Key][]model.Key
	// renamed has the answers of formerCopies.
	renamed map[*source.Source]map[string][]model.Key
	// staged is the answer of withRollouts, once that has been asked.
	staged map[string][]*source.Source
	// unknown has the answers of holdsUnknown.
	unknown map[*source.Source]bool
	// reach is the last Reach that mayUse has worked out. mayUse is asked about one source many times in a row.
	reach routing.Reach
}

// For plans one cluster.
func For(input Input) Plan {
	if plan, ok := planChanges(input); ok {
		return plan
	}
	return planSources(input, input.World.Reaching(input.Cluster.ID))
}

// planSources plans some sources, given oldest first, as if there were no others.
func planSources(input Input, sources []*source.Source) Plan {
	p := &planner{Input: input}
	p.plan.DependsOn = routing.NewDependencies(input.World, input.Cluster)
	p.plan.Memory.settled = make(map[model.Key]*model.Secret, len(input.Secrets))
	p.plan.Outcomes = make([]Outcome, 0, len(input.Secrets))

	p.examineEdits()

	// Sources claim targets, the oldest first.
	claims := make([]claim, 0, len(input.Secrets))
	withoutContent := map[*source.Source]*model.Problem{}
	for age, src := range sources {
		if problem := cmp.Or(p.firstDeliveryGate(src), p.World.LostLabelGate(src, p.Cluster)); problem != nil {
			p.plan.Outcomes = append(p.plan.Outcomes, Blocked(src, problem)...)
			continue
		}
		problem := p.contentProblem(src)
		if problem != nil {
			withoutContent[src] = problem
		}
		for _, namespace := range p.targetNamespaces(src) {
			key := model.Key{Namespace: namespace, Name: src.Spec.CopyName}
			p.noteDisplaced(key, src)
			// A source without content keeps its place in line. If the copy is its own already, the sweep says how that stands.
			if current := p.Secrets[key]; problem != nil && current != nil && current.Stamp != nil && current.Stamp.Source == src.Name {
				p.postpone(key, src, problem)
			} else {
				claims = append(claims, claim{key: key, src: src, age: age})
			}
		}
	}

	// Each target gets at most one owner, and is brought up to date for it.
	slices.SortFunc(claims, compareClaims)
	owners, conflicts := p.selectOwners(claims)
	// A hand-over is no loss, so the breaker is asked as if all were made. If it trips even so, none is.
	p.tripped = p.breakerTrips(owners)
	if p.tripped {
		owners, conflicts = p.selectOwners(claims)
	}
	p.plan.Outcomes = append(p.plan.Outcomes, conflicts...)
	for key := range byTarget(claims) {
		owner := owners[key]
		if owner == nil {
			continue
		}
		if problem := cmp.Or(withoutContent[owner], p.awaitHandOver(key, owner)); problem != nil {
			p.postpone(key, owner, problem)
		} else {
			p.deliver(key, owner)
		}
	}

	// Every other copy is deleted, kept or held.
	p.sweep(owners)
	p.rememberRemoved()
	p.plan.Memory.routine = routineOf(&p.plan, &p.Input)
	return p.plan
}

// postpone leaves a target as it is, and remembers how it last stood.
func (p *planner) postpone(key model.Key, src *source.Source, problem *model.Problem) {
	p.wait(src, key.Namespace, problem)
	if before, remembered := p.Memory.settled[key]; remembered {
		p.plan.Memory.settled[key] = before
	}
}

// deliver plans the write, if any, that brings a target up to date for its owner.
func (p *planner) deliver(key model.Key, src *source.Source) {
	current, registration := p.Secrets[key], p.registrationFor(key, src)
	want := src.Template.On(registration)
	if problem := cmp.Or(p.twinProblem(key, src, registration), p.sparedByPin(key, src)); problem != nil {
		p.postpone(key, src, problem)
		return
	}
	if p.wouldGoBack(key, src, want) {
		p.holdNewer(key, src)
		return
	}
	if problem := p.forgottenCertificate(key, src, want); problem != nil {
		p.postpone(key, src, problem)
		return
	}
	before, remembered := p.Memory.settled[key]
	action := Action{Key: key, Source: src, Content: want, Current: current, Stamp: p.stampFor(key, src, registration, want)}
	action.Repair = p.isRepair(&action)
	p.stampChange(&action)
	if remembered && before.Digest.Equal(want.Digest) && action.Stamp.Revision == "" {
		// Putting back what was there is no change of data, and restarts nothing.
		action.Stamp.Revision = before.Stamp.Revision
	}
	action.ChangesReads = src.Spec.Wiring.Restart && p.stampRestarts(&action.Stamp, key, want.Digest)
	switch {
	case current == nil:
		action.Verb = Create
	case current.Stamp != nil && current.Stamp.Source != src.Name && p.handsOver(key):
		action.Verb, action.HandOver = Update, true
	case current.Stamp == nil || current.Stamp.Source != src.Name || current.Stamp.Install != p.World.Install:
		action.Verb = Adopt
	case !current.Stamp.IsSameDelivery(action.Stamp) || !current.HasContent(want):
		action.Verb = Update
	default:
		if !p.isNewerThanHub(current.Stamp) {
			action.Stamp.Origin = current.Stamp.Origin
		}
		if *current.Stamp != action.Stamp {
			// The target stays ready meanwhile, since nothing changes for those who use the copy.
			action.Verb, action.StampOnly = Update, true
			p.plan.Actions = append(p.plan.Actions, action)
		}
		p.plan.Memory.settled[key] = current
		p.plan.Outcomes = append(p.plan.Outcomes, Outcome{Source: src, Namespace: key.Namespace, Copy: current})
		return
	}
	if remembered {
		p.plan.Memory.settled[key] = before
	}
	p.plan.Actions = append(p.plan.Actions, action)
	p.plan.Outcomes = append(p.plan.Outcomes, Outcome{Source: src, Namespace: key.Namespace, Problem: model.InFlight})
}

// registrationFor returns the registration that the copy is written for. Two
// registrations of one server both use the stamped one, so neither undoes the other's write.
func (p *planner) registrationFor(key model.Key, src *source.Source) remote.ID {
	current := p.Secrets[key]
	if current == nil || current.Stamp == nil {
		return p.Cluster.ID
	}
	old := current.Stamp
	if old.Registration != p.Cluster.ID && old.Source == src.Name && old.Install == p.World.Install && p.targetIntent(key, old) == routing.Wanted {
		return old.Registration
	}
	return p.Cluster.ID
}

// twinProblem says why a copy that is written for another registration cannot be written by this one, or returns nil.
func (p *planner) twinProblem(key model.Key, src *source.Source, registration remote.ID) *model.Problem {
	if registration == p.Cluster.ID {
		return nil
	}
	other := p.World.SourceOn(src.Name, registration)
	if problem := routing.Unavailable(other); problem != nil {
		return model.NewProblem(problem.Reason, "the copy is that of %s, which is the same server: %s", registration, problem.Message)
	}
	if src.Pin != nil && other.Pin != nil && src.Pin.Version != other.Pin.Version && !src.Template.SameData(other.Template) {
		return model.NewProblem(api.ReasonRolloutWaiting, "the copy is that of %s, which is the same server, and goes by that one's wave", registration)
	}
	if !other.Template.On(registration).Digest.Equal(src.Template.On(registration).Digest) {
		return model.NewProblem(api.ReasonConflict, "%s is the same server, and its copy %s is to have other data; list one of the two in %s",
			registration, key, api.AnnotationExcludeClusters)
	}
	if p.Secrets[key].Stamp.Inputs != stampedInputs(other) {
		return model.NewProblem(api.ReasonPending, "the copy is that of %s, which is the same server, and alone changes which inputs it has", registration)
	}
	return nil
}

// stampFor returns the stamp that a copy is to have. It leaves the revision empty if the data is about to change.
func (p *planner) stampFor(key model.Key, src *source.Source, registration remote.ID, want *content.Content) model.Stamp {
	stamp := model.Stamp{
		Source: src.Name, Target: key, Selection: p.selection(src), Registration: registration, Install: p.World.Install, OnDelete: src.Spec.OnDelete,
		LabelKeys: want.LabelKeys, AnnotationKeys: want.AnnotationKeys, Wired: model.WiredBy(&src.Spec.Wiring), Inputs: stampedInputs(src),
		Origin: p.originOf(src), Staging: p.stagingFor(key, src),
	}
	current := p.Secrets[key]
	if current != nil && current.Stamp != nil && current.Digest.Equal(want.Digest) {
		stamp.DeliveredAt = current.Stamp.DeliveredAt
	} else {
		stamp.DeliveredAt = model.FormatTime(p.Now)
	}
	if current == nil || current.Stamp == nil {
		return stamp
	}
	old := current.Stamp
	if registration != p.Cluster.ID {
		// Only the stamped registration knows how it was selected.
		stamp.Target, stamp.Selection, stamp.Inputs = old.Target, old.Selection, old.Inputs
	}
	// Data that somebody put in the copy by hand, ahead of the source, is still a change.
	if current.Digest.Equal(want.Digest) && !p.wasEdited(key) {
		stamp.Revision = old.Revision
	}
	if !p.Unwired[key] || old.Source != src.Name {
		stamp.Wired |= old.Wired
	}
	if list, known := p.TriedBy[key]; src.Pin.Trial() != "" && known {
		stamp.TriedBy = list
	} else if src.Pin.Trial() != "" || p.World.IgnoreRollouts {
		stamp.TriedBy = old.TriedBy
	}
	return stamp
}

// wasEdited reports whether somebody else has changed the data of the copy at a target since it was last up to date.
func (p *planner) wasEdited(key model.Key) bool {
	before, current := p.Memory.settled[key], p.Secrets[key]
	return before != nil && current.Stamp != nil && before.Stamp.Revision == current.Stamp.Revision && !before.Digest.Equal(current.Digest)
}

// wait records why a source's target in a namespace is not ready.
func (p *planner) wait(src *source.Source, namespace string, problem *model.Problem) {
	p.plan.Outcomes = append(p.plan.Outcomes, Outcome{Source: src, Namespace: namespace, Problem: problem})
}
