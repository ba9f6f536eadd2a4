package records

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	// pendingDelay is how long a delivery may be under way before the record shows that.
	pendingDelay = 15 * time.Second
	// maxRows is about how many targets fit in a record of maxParts objects. Rows beyond it are not built, since they would be left out anyway.
	maxRows = 200_000
)

// recorded says for which versions of its sources a stored record lists no target as Delivered that is not.
type recorded struct {
	// nothingDelivered is set if it lists no target as Delivered at all.
	nothingDelivered bool
	// versions has the sources with a target that is not ready. One whose targets are all ready needs no entry, since Delivered is then true of it.
	versions map[model.Key]string
}

// versionsIn returns the ClusterState's Recorded for a state, which may be later than the record.
func (r recorded) versionsIn(state *model.ClusterState) map[model.Key]string {
	if !r.nothingDelivered {
		return r.versions
	}
	versions := make(map[model.Key]string, len(state.Sources))
	maps.Copy(versions, r.versions)
	for name, src := range state.Sources {
		// A command cannot work out a version that varies by cluster. It goes by Recorded for
		// every target of such a source, so none is added for it here.
		if !src.Varies {
			versions[name] = src.Version
		}
	}
	return versions
}

// history is what one build of a cluster's record passes to the next.
type history struct {
	// record is nil before the first. It is immutable.
	record *Record
	// lastContact is the last time at which the cluster is known to have answered, or zero.
	lastContact time.Time
	// pendingSince has, for each source whose delivery is under way, when that began.
	pendingSince map[model.Key]time.Time
}

// resumed returns the history that follows from an earlier run's record. stopped is the
// last time at which that run is known to have been alive, or zero.
func resumed(stored *Record, stopped time.Time) history {
	h := history{record: stored, lastContact: ptr.Deref(stored.LastContact, metav1.Time{}).Time}
	if ptr.Deref(stored.Reachable, false) {
		h.lastContact = stored.Since.Time
		if stored.Targets > 0 {
			// It was being watched or listed until the end.
			h.lastContact = model.Latest(h.lastContact, stopped)
		}
	}
	return h
}

// builder makes the record of one cluster from its last state. It is pure.
type builder struct {
	previous history
	// state is nil if there has been none that covers the whole cluster.
	state   *model.ClusterState
	stateAt time.Time
	now     time.Time
	// ignored is set if the cluster is of an Argo CD project that --argocd-projects does not list.
	ignored bool
	// sources are all those on the hub.
	sources map[model.Key]*source.Source

	// invalid has the resourceVersion of those whose targets are kept from the previous record.
	invalid  map[model.Key]string
	next     history
	recorded recorded
	// due is when the passing of time will change the record, or zero.
	due time.Time
	// worst is the most urgent problem of a target.
	worst *model.Problem
}

// build completes a record that has only the fields from the cluster's registrations, and leaves it in b.next.
func (b *builder) build(record Record) {
	b.next.record, b.next.lastContact = &record, b.previous.lastContact
	previous := b.previous.record
	if previous != nil && len(record.Fingerprints) == 0 {
		// Credentials that are missing, broken or disputed do not make it another cluster.
		record.Fingerprints = previous.Fingerprints
	}
	if b.state == nil && previous != nil {
		b.keepState(previous)
		return
	}
	problem := model.NewProblem(api.ReasonPending, "the controller has not looked at the cluster yet")
	if b.state != nil {
		b.addGroups()
		b.setReachable()
		problem = b.conclude()
	}
	record.Reason, record.Message, record.Since = problem.Reason, problem.Message, metav1.Unix(b.now.Unix(), 0)
	if previous != nil && previous.Reason == record.Reason {
		record.Since = previous.Since
	}
}

// keepState lets what an earlier run saw stand until the cluster is reported on.
func (b *builder) keepState(previous *Record) {
	fresh := *b.next.record
	*b.next.record = *previous
	record := b.next.record
	record.Kind, record.Registrations, record.Labels, record.CertificateExpiry = fresh.Kind, fresh.Registrations, fresh.Labels, fresh.CertificateExpiry
	record.TokenExpiry, record.TokenRenewed, record.Expires = fresh.TokenExpiry, fresh.TokenRenewed, fresh.Expires
	record.TokenFirstSeen, record.TokenReplaced = fresh.TokenFirstSeen, fresh.TokenReplaced
	record.Fingerprints, record.DisplayName, record.Grants = fresh.Fingerprints, fresh.DisplayName, fresh.Grants
	record.Outline = fresh.Outline
}

func (b *builder) addGroups() {
	record := b.next.record
	var previous []api.TargetGroup
	if b.previous.record != nil {
		previous = b.previous.record.Groups
	}
	g := newGrouper(previous)
	for _, leftover := range b.state.Leftovers {
		g.add(leftoverRow(leftover), b.stateAt)
	}
	record.Listed, record.Leftovers = b.state.LeftoversKnown, len(b.state.Leftovers)
	b.recorded = recorded{nothingDelivered: b.state.Problem != nil}

	unchanged := map[string]bool{}
	// If there is no room for all, those with the most targets are left out.
	fewestFirst := func(x, y model.Key) int {
		return cmp.Or(cmp.Compare(b.state.Sources[x].Count, b.state.Sources[y].Count), model.CompareKeys(x, y))
	}
	for _, name := range slices.SortedFunc(maps.Keys(b.state.Sources), fewestFirst) {
		if b.addSource(g, name, previous) {
			unchanged[name.String()] = true
		}
	}
	b.addInvalid(g, previous)
	record.Groups = g.groups()
	for _, group := range previous {
		if group.Fate == "" && unchanged[group.Source] {
			record.Groups = append(record.Groups, group)
			record.Targets += len(group.Namespaces)
			record.ReadyTargets += len(group.Namespaces)
		}
	}
	slices.SortFunc(record.Groups, compareGroups)
}

// addSource adds the rows of a source. It adds none and returns true if the source's
// previous groups are to stay, because its delivery may end in a moment.
func (b *builder) addSource(g *grouper, name model.Key, previous []api.TargetGroup) (unchanged bool) {
	record, src := b.next.record, b.state.Sources[name]
	var worst *model.Problem
	ready := 0
	for _, target := range src.Targets {
		if worst = moreUrgent(worst, target.Problem); target.Problem == nil {
			ready++
		}
	}
	since, wasPending := b.previous.pendingSince[name]
	if !wasPending {
		since = b.stateAt
	}
	// A rollout that ends soon costs no write for each cluster. The source's own status names its clusters meanwhile.
	if worst != nil && (worst.Reason == api.ReasonPending || (worst.Reason == src.WaveReason && deliveredTargets(previous, name.String()) == src.Count)) {
		lazymap.Put(&b.next.pendingSince, name, since)
		if due := since.Add(pendingDelay); due.After(b.now) && b.state.Problem == nil && wasDelivered(previous, name.String()) {
			b.due = model.Earliest(b.due, due)
			return true
		}
	}
	if worst != nil {
		lazymap.Put(&b.recorded.versions, name, src.Version)
		b.worst = moreUrgent(b.worst, model.NewProblem(worst.Reason, "%s: %s", name, worst.Message))
	}
	record.Targets += src.Count
	record.ReadyTargets += ready
	if record.Targets > maxRows {
		record.Omitted += src.Count
		return false
	}
	for _, target := range src.Targets {
		g.add(targetRow(name.String(), src, target), since)
	}
	return false
}

// moreUrgent returns the more urgent of two problems, of which either may be nil. The result does
// not depend on their order, or records would be rewritten for nothing.
func moreUrgent(a, b *model.Problem) *model.Problem {
	if a == nil || (b != nil && cmp.Or(model.ByUrgency(b.Reason, a.Reason), cmp.Compare(b.Message, a.Message)) < 0) {
		return b
	}
	return a
}

// deliveredTargets counts a source's targets in the previous groups. It returns -1 if any of them was not Delivered.
func deliveredTargets(previous []api.TargetGroup, source string) (count int) {
	if !wasDelivered(previous, source) {
		return -1
	}
	for _, group := range previous {
		if group.Source == source && group.Fate == "" {
			count += len(group.Namespaces)
		}
	}
	return count
}

// wasDelivered reports whether all of a source's targets in the previous groups were Delivered. That is also true if it had none.
func wasDelivered(previous []api.TargetGroup, source string) bool {
	return !slices.ContainsFunc(previous, func(group api.TargetGroup) bool {
		return group.Source == source && group.Fate == "" && group.Reason != api.ReasonDelivered
	})
}

func (b *builder) setReachable() {
	record, problem := b.next.record, b.state.Problem
	// A cluster that stays unusable may answer some request at each retry. That is not worth a write.
	if previous := b.previous.record; problem == nil || previous == nil || previous.LastContact == nil {
		b.next.lastContact = model.Latest(b.next.lastContact, b.state.LastContact)
	}
	if problem == nil || problem.ConcernsCluster() {
		record.Reachable = new(problem == nil)
	}
	if problem != nil && problem.ConcernsCluster() && !b.next.lastContact.IsZero() {
		record.LastContact = new(metav1.Unix(b.next.lastContact.Unix(), 0))
	}
}

// conclude returns the cluster's reason.
func (b *builder) conclude() *model.Problem {
	record := b.next.record
	switch {
	case b.state.Problem != nil:
		return b.state.Problem
	case record.Drained:
		return routing.Draining
	case b.worst != nil:
		return b.worst
	case record.Targets > 0:
		return &model.Problem{Reason: api.ReasonDelivered}
	case len(b.next.pendingSince) > 0:
		return model.InFlight
	case b.ignored:
		return model.NewProblem(api.ReasonNoTargets, "no source reaches it, because it belongs to an Argo CD project that --argocd-projects does not list; "+
			"if you trust that project's members, list it there")
	}
	return &model.Problem{Reason: api.ReasonNoTargets}
}
