package records

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A cluster whose registration goes while it may hold copies keeps its record, with the reason Deregistered.
// Nothing else shows that those values are still out there. The record stays until the cluster is registered again, or somebody deletes it.

// namedSources is how many sources a warning names.
const namedSources = 5

const deregisteredFix = "if it lives on, register it again and run secret-courier drain; if it is gone, or those credentials are revoked, run secret-courier unregister --forget"

// departure is how a cluster stood when its registration went.
type departure struct {
	cluster *remote.Cluster
	// state is the last from its worker, or nil. The worker may have written copies since.
	state *model.ClusterState
	// selected has a row for each source that reached it.
	selected []api.TargetGroup
}

func newDeparture(last *routing.World, id remote.ID, state *model.ClusterState) *departure {
	d := &departure{cluster: last.Clusters[id], state: state}
	for _, src := range last.Reaching(id) {
		d.selected = append(d.selected, api.TargetGroup{
			Source: src.Name.String(), Name: src.Spec.CopyName, Namespaces: []string{model.AnyNamespace}, Holds: api.HoldsUnknown,
			Stamp: api.GroupStamp{OnDelete: string(src.Spec.OnDelete)},
		})
	}
	return d
}

// lastRecord returns the record that the cluster would have had at that moment, with any source that it does not show yet.
func (d *departure) lastRecord(last history, install model.Install) *Record {
	// Far enough ahead that deliveries under way count too.
	b := &builder{previous: last, state: d.state, stateAt: time.Now(), now: time.Now().Add(2 * pendingDelay)}
	var read memory
	fresh := describe(d.cluster, install)
	fresh.Fingerprints = read.fingerprintsOf(d.cluster)
	b.build(fresh)
	record, shown := b.next.record, map[string]bool{}
	for _, group := range record.Groups {
		shown[group.Source] = shown[group.Source] || mayHaveCopies(group) || group.Reason != api.ReasonPending
	}
	if !d.cluster.Lifecycle.IsNew() {
		record.Groups = slices.Concat(record.Groups, slices.DeleteFunc(d.selected, func(group api.TargetGroup) bool { return shown[group.Source] }))
	}
	// The worker may not have reported a pause yet, so the registrations are checked for one.
	isMoving := func(registration remote.Registration) bool {
		return source.IsMoving(&metav1.ObjectMeta{Annotations: registration.Annotations})
	}
	record.Reason = api.ReasonPending
	if routing.ManagersPause(d.cluster) != nil || slices.ContainsFunc(d.cluster.Registrations, isMoving) {
		record.Reason = api.ReasonClusterPaused
	}
	return record
}

// deregistered turns a cluster's last record into the Deregistered record that stays on the hub. It returns nil if no record needs to stay.
// livesOn is set if the hub still has a registration of the cluster, but only one that gives no way to it.
func deregistered(last *Record, livesOn bool, now metav1.Time) *Record {
	// Deleting a Cluster API Cluster destroys its machines, unless it is paused, as it is during a move to another hub.
	if last == nil || (slices.ContainsFunc(last.Registrations, isClusterAPI) && last.Reason != api.ReasonClusterPaused && (!livesOn || !wasReached(last))) {
		return nil
	}
	record := Record{
		Cluster: last.Cluster, Kind: last.Kind, Registrations: last.Registrations, Labels: last.Labels, Fingerprints: last.Fingerprints, Install: last.Install,
		Reason: api.ReasonDeregistered, Since: now, LastContact: last.LastContact, Listed: last.Listed, Omitted: last.Omitted, Leftovers: last.Omitted,
		DisplayName: last.DisplayName, Message: "its registration has gone, so nothing updates or removes its copies; " + deregisteredFix,
	}
	for _, group := range last.Groups {
		// A copy that came through another registration of the same server is in that one's record.
		if !mayHaveCopies(group) || group.Cause == string(model.CauseOtherRegistration) {
			continue
		}
		group.Reason, group.Fate, group.Cause, group.Message = "", string(model.Held), string(model.CauseDeregistered), ""
		if group.Holds == api.HoldsCurrent || group.Since == nil {
			// Its source changes while nothing follows the cluster.
			group.Holds, group.Since, group.SourceResourceVersion = api.HoldsUnknown, &now, ""
		}
		record.Groups, record.Leftovers = append(record.Groups, group), record.Leftovers+len(group.Namespaces)
	}
	if record.Leftovers == 0 || len(record.Registrations) == 0 {
		return nil
	}
	slices.SortFunc(record.Groups, compareGroups)
	return &record
}

// Unread returns what a record says once the controller no longer reads its namespace, and so cannot update it.
func Unread(stored *Record, why string) *Record {
	record := stored
	if stored.Reason != api.ReasonDeregistered {
		empty := &Record{Cluster: stored.Cluster, Kind: stored.Kind, Registrations: stored.Registrations, Reason: api.ReasonDeregistered, Since: stored.Since, Listed: stored.Listed}
		record = cmp.Or(deregistered(stored, true, stored.Since), empty)
	}
	record.Message = unreadMessage(why)
	return record
}

func unreadMessage(why string) string {
	return "nothing updates or removes its copies, since " + why + ". If it is gone, or those credentials are revoked, run secret-courier unregister --forget"
}

// wasReached reports whether a cluster has answered, or had other credentials than its Cluster's by which it may have.
func wasReached(record *Record) bool {
	return record.Listed || ptr.Deref(record.Reachable, false) || record.LastContact != nil || !isClusterAPI(record.Registrations[0])
}

// MainRegistration returns the registration that says what becomes of a cluster when they all go: its Cluster if it has one, and otherwise the first. The hub itself has none.
func MainRegistration(cluster *remote.Cluster) (_ api.RegistrationReference, found bool) {
	all := references(cluster)
	if len(all) == 0 {
		return api.RegistrationReference{}, false
	}
	return all[max(0, slices.IndexFunc(all, isClusterAPI))], true
}

// replaceLost makes a record for each cluster whose registration and record have both gone while no controller ran, or are both in a
// namespace that is no longer read. Nothing says what it held, so the record omits a leftover, which may be any source's.
func (w *Writer) replaceLost(found map[remote.ID]*Record) {
	if w.options.Unseen == nil {
		return
	}
	world := w.currentWorld()
	for id, registration := range w.options.Unseen() {
		whyUnread := world.Scope.WhyUnread(id.Namespace)
		// A Cluster that has been deleted has taken its machines along.
		if found[id] != nil || !w.options.Has(id) || (isClusterAPI(registration) && whyUnread == "") {
			continue
		}
		message := "its registration and its record went while no controller ran, so it may hold a copy of any source; " + deregisteredFix
		if whyUnread != "" {
			message = unreadMessage(whyUnread)
		}
		w.edit(id, func(e *entry) {
			e.awaited, e.stored = true, &Record{
				Cluster: id.String(), Kind: registration.Kind, Registrations: []api.RegistrationReference{registration}, Install: world.Install.UID,
				Reason: api.ReasonDeregistered, Since: metav1.Now().Rfc3339Copy(), Omitted: 1, Leftovers: 1, Message: message,
			}
		})
		w.writer.Enqueue(id, 0, writer.Urgent)
	}
}

func isClusterAPI(registration api.RegistrationReference) bool {
	return registration.Kind == "Cluster" && strings.HasPrefix(registration.APIVersion, "cluster.x-k8s.io/")
}

// noteDeparture settles what becomes of the record of a cluster whose registration has gone, and returns its new entry.
func (w *Writer) noteDeparture(id remote.ID, e entry, world *routing.World) entry {
	last := e.history
	if e.stored != nil {
		last = resumed(e.stored, w.options.Stopped)
	}
	record := last.record
	if e.departure != nil && (record == nil || record.Reason != api.ReasonDeregistered) {
		record = e.departure.lastRecord(last, world.Install)
	}
	if record == nil || record.Reason != api.ReasonDeregistered {
		if record = deregistered(record, world.Unusable[id] != nil, metav1.Now().Rfc3339Copy()); record != nil {
			w.warnOfCopiesLeft(id, record)
		}
	}
	w.edit(id, func(now *entry) {
		if now.departure == e.departure {
			now.departure = nil
		}
		now.memory, now.stored, now.awaited, now.onHub = memory{}, record, record != nil, false
		e = *now
	})
	return e
}

// keepDeregistered stores the record of a deregistered cluster. If the stored record is deleted while its namespace
// is still there, somebody has asked to forget the cluster, and it is not written again.
func (w *Writer) keepDeregistered(ctx context.Context, id remote.ID, e entry) error {
	record := e.stored
	if e.onHub {
		forgotten, err := w.options.Store.wasDeleted(ctx, id)
		if err != nil {
			return err
		}
		if forgotten {
			record = nil
		}
	}
	err := w.options.Store.write(ctx, id, record)
	if err == nil {
		w.edit(id, func(e *entry) { e.stored, e.awaited, e.onHub = record, record != nil, record != nil })
	}
	return err
}

// eventLeftBehind means that a cluster which still has copies is no longer registered, so nothing updates or removes them.
//   - Type: Warning
//   - Object: the registration that has gone
const eventLeftBehind = "CopiesLeftBehind"

func (w *Writer) warnOfCopiesLeft(id remote.ID, record *Record) {
	sources := map[string]bool{}
	for _, group := range record.Groups {
		sources[source.Quote(group.Source)] = true
	}
	names := slices.Sorted(maps.Keys(sources))
	if more := len(names) - namedSources; more > 0 {
		names = append(names[:namedSources], fmt.Sprintf("and %d more", more))
	}
	w.warn(id, record.Registrations[0], eventLeftBehind, fmt.Sprintf(
		"cluster %s is no longer registered, so nothing updates or removes its copies (%d, from %s); %s", id, record.Leftovers, strings.Join(names, ", "), deregisteredFix))
}
