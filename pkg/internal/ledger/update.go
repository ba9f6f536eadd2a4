// Package ledger keeps what the hub's objects no longer say: the last accepted targeting of each source, what became of the sources
// that have gone, and the labels of clusters with several registrations. The rules that go by it are in packages routing and plan.
//
// update.go and clusters.go bring a ledger up to date with a snapshot of the hub, and are pure. A Keeper does that
// for a controller. The ledger is stored in ConfigMaps, so that it outlasts a restart and the commands can read it.
package ledger

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Retention is how long a source is remembered after no cluster can hold a copy of it any more.
const Retention = 30 * 24 * time.Hour

// draft is a ledger that is being changed. It copies a map only when it first changes that, since most snapshots change nothing.
type draft struct {
	routing.Ledger
	ownsSources, ownsNewData, ownsClusters bool
}

func (d *draft) changed() bool { return d.ownsSources || d.ownsNewData || d.ownsClusters }

// edit applies a function to a source's entry, or to the zero value if there is none, and stores the result.
func (d *draft) edit(name model.Key, change func(*routing.Remembered)) {
	var entry routing.Remembered
	before := d.Sources[name]
	if before != nil {
		entry = *before
	}
	change(&entry)
	if before == nil || entry != *before {
		d.sources()[name] = new(entry)
	}
}

// sources returns the map of sources for writing. The first call copies it.
func (d *draft) sources() map[model.Key]*routing.Remembered {
	if !d.ownsSources {
		d.Sources, d.ownsSources = cloneOrMake(d.Sources), true
	}
	return d.Sources
}

// newData returns the map NewData for writing. The first call copies it.
func (d *draft) newData() map[model.Key]time.Time {
	if !d.ownsNewData {
		d.NewData, d.ownsNewData = cloneOrMake(d.NewData), true
	}
	return d.NewData
}

func cloneOrMake[Key comparable, Value any](all map[Key]Value) map[Key]Value {
	clone := make(map[Key]Value, len(all)+1)
	maps.Copy(clone, all)
	return clone
}

// Preview returns the ledger of the first snapshot as a controller would have it after seeing each snapshot in turn. It
// is for the commands, and stores nothing. For a source that the ledger does not have, the present targeting is accepted.
func Preview(now time.Time, snapshots ...*routing.Snapshot) routing.Ledger {
	d, data := draft{Ledger: snapshots[0].Ledger}, newDataWatcher(now)
	for _, snapshot := range snapshots {
		d.follow(snapshot, now)
		d.followClusters(snapshot.Clusters, now)
		data.follow(&d, snapshot, now)
	}
	return d.Ledger
}

// follow records the sources that a snapshot has, and how each of the others has gone.
func (d *draft) follow(snapshot *routing.Snapshot, now time.Time) {
	now = stored(now)
	for name, src := range snapshot.Sources {
		// A source is fetched within moments, and noting it before that would cost a second write.
		if !errors.Is(src.Err, source.ErrUnfetched) {
			d.edit(name, func(entry *routing.Remembered) { noteSource(entry, src, now) })
		}
	}
	end := func(name model.Key, how routing.End, departure source.Departure) {
		// A source has vanished only if it was looked for.
		if snapshot.Sources[name] == nil && (how != routing.Vanished || snapshot.Scope.Reads(name.Namespace)) {
			d.edit(name, func(entry *routing.Remembered) { noteEnd(entry, how, departure, now) })
		}
	}
	for name, departure := range snapshot.Departed {
		if departure.Watched {
			end(name, routing.Deleted, departure)
		} else {
			end(name, routing.Vanished, departure)
		}
	}
	for name := range snapshot.Lost {
		end(name, routing.Lost, source.Departure{})
	}
	for name := range snapshot.Moved {
		end(name, routing.Moved, source.Departure{})
	}
	for name, entry := range d.Sources {
		if entry.End == "" {
			end(name, routing.Vanished, source.Departure{})
		}
	}
}

// noteSource updates the entry of a source that exists.
func noteSource(entry *routing.Remembered, src *source.Source, now time.Time) {
	wasSeenValid := entry.UID == src.UID && entry.Accepted != nil
	entry.UID, entry.Movable = src.UID, src.Movable
	entry.End, entry.Ended, entry.Cleared = "", time.Time{}, time.Time{}
	if src.Err != nil {
		return
	}
	entry.OnDelete, entry.HadConfigMaps = src.Spec.OnDelete, entry.HadConfigMaps || src.Spec.Kind() == source.ConfigMap
	// Only a request that changes while we know the source counts as a promotion. One that
	// a source is first seen with has come along from another hub, or from a manifest.
	request := src.Spec.Rollout.Request.String()
	isPromoted := wasSeenValid && request != "" && request != entry.Request
	entry.Request = request
	if isPromoted {
		entry.Promoted = now
	}
	switch {
	case entry.Accepted == nil:
		entry.Accepted = src.Spec.Targeting()
	case isPromoted:
		// A promotion accepts an edit of the inputs only. A cluster or a namespace
		// that matches nothing has to be corrected, or its copies pruned.
		accepted := *entry.Accepted
		accepted.From = src.Spec.Targeting().From
		entry.Accepted = &accepted
	}
}

// noteEnd updates the entry of a source that has gone. One with clusterctl's label that
// went unseen is taken to have been moved, and the copies of a moved source are kept.
func noteEnd(entry *routing.Remembered, how routing.End, departure source.Departure, now time.Time) {
	isAnother := departure.UID != "" && departure.UID != entry.UID
	if entry.End == "" || isAnother {
		entry.Ended, entry.Cleared = now, time.Time{}
	}
	if how == routing.Vanished && entry.Movable {
		how = routing.Moved
	}
	entry.End, entry.UID, entry.OnDelete = how, cmp.Or(departure.UID, entry.UID), cmp.Or(departure.OnDelete, entry.OnDelete)
	if how == routing.Moved {
		entry.OnDelete = source.Keep
	}
}

// accept makes a valid source's present targeting the one that later edits are compared with.
func (d *draft) accept(src *source.Source) {
	if present := src.Spec.Targeting(); d.Sources[src.Name] != nil && !present.Equal(d.Sources[src.Name].Accepted) {
		d.edit(src.Name, func(entry *routing.Remembered) { entry.Accepted = present })
	}
}

// Accept returns a ledger in which the present targeting of some valid sources is accepted.
func Accept(ledger routing.Ledger, sources ...*source.Source) routing.Ledger {
	d := draft{Ledger: ledger}
	for _, src := range sources {
		d.accept(src)
	}
	return d.Ledger
}

// needsSweep reports whether a source has gone, and either may still have copies somewhere or is due to be forgotten.
func needsSweep(entry *routing.Remembered, now time.Time) bool {
	return entry.End != "" && (entry.Cleared.IsZero() || now.Sub(entry.Cleared) >= Retention)
}

// sweep marks the sources that have gone and can have no copy left as Cleared, and forgets what is older
// than the Retention. mayBeHeld reports whether any cluster could hold a copy of a source at the time asOf.
func (d *draft) sweep(mayBeHeld func(model.Key) bool, asOf time.Time) {
	for name, entry := range d.Sources {
		switch {
		case !needsSweep(entry, asOf) || asOf.Sub(entry.Ended) < recordsSettle:
		case mayBeHeld(name):
			d.edit(name, func(entry *routing.Remembered) { entry.Cleared = time.Time{} })
		case entry.Cleared.IsZero():
			// With no copy left, there is nothing that a typo in a new source of this name could take away.
			d.edit(name, func(entry *routing.Remembered) { entry.Cleared, entry.Accepted, entry.Meant = stored(asOf), nil, nil })
		default:
			delete(d.sources(), name)
		}
	}
	for name, at := range d.NewData {
		if asOf.Sub(at) >= Retention {
			delete(d.newData(), name)
		}
	}
	d.sweepClusters(asOf)
}

// recordsSettle is how long the ClusterDelivery objects may take to show the copies
// of a source that was made and deleted at once. A source is not swept before that.
const recordsSettle = 5 * time.Minute

// stored returns a time as it comes back from a ConfigMap, so that an entry equals itself after a round trip.
func stored(at time.Time) time.Time { return at.UTC().Truncate(time.Millisecond) }

// Ended returns the sources that have gone in one way.
func Ended(ledger routing.Ledger, how routing.End) (names []model.Key) {
	for name, entry := range ledger.Sources {
		if entry.End == how {
			names = append(names, name)
		}
	}
	return names
}
