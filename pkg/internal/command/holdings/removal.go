package holdings

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Removal is the evidence on whether the copies of a deleted source have gone from every cluster.
type Removal struct {
	Records  Records
	Liveness Liveness
	// Controller is nil if its ConfigMap cannot be read.
	Controller *controllerinfo.Info
	// Ledger has the sources that the hub remembers, unless LedgerErr says why it cannot be read.
	Ledger    map[model.Key]*routing.Remembered
	LedgerErr error
	// Registered are the clusters that the ledger names.
	Registered []remote.ID
}

// Verdict passes only if the hub remembers that the source has gone, no record has a copy of it, and the records are known to be complete.
func (r Removal) Verdict(name model.Key, src *Source) Verdict {
	table := OfSource(name, src, r.Records)
	remaining := slices.DeleteFunc(slices.Concat(table.Leftovers, table.Targets), func(row Row) bool { return row.Holds == api.HoldsNone })
	verdict := Verdict{Remaining: remaining, Progress: words.Count(len(remaining), "copy remains", "copies remain")}
	switch kept := slices.IndexFunc(remaining, func(row Row) bool { return row.Fate == model.Kept }); {
	case !src.Gone():
		verdict.Err = fmt.Errorf("%s is still a source; delete it, or take our annotations off it", name)
	case kept >= 0:
		verdict.FinalIfItLasts = true // A prune that has just ended may not be on record yet.
		verdict.Err = fmt.Errorf("%s is kept on %s: %s. If you have just done that, try again: a cluster that is not watched "+
			"shows it only at its next list", name, remaining[kept].Cluster, status.Advice(remaining[kept].Cause, name.String()))
	case len(remaining) > 0:
		verdict.Err = fmt.Errorf("%s of %s, on %s", verdict.Progress, name, words.FirstOf(clustersOf(remaining), 5))
	case r.Records.OnlyIn != nil:
		verdict.Err = poll.Final(fmt.Errorf("%s has no copy that you can see, but %s", name, r.Records.Limitation()))
	default:
		return r.withNoCopyOnRecord(name)
	}
	return verdict
}

// withNoCopyOnRecord decides whether the absence of a source from every record proves that it has no copy.
func (r Removal) withNoCopyOnRecord(name model.Key) Verdict {
	verdict := Verdict{Err: r.checkRecordsAreCurrent(name), Progress: waitingForController}
	switch remembered, unseen := r.Ledger[name], neverSeen(r.Records); {
	case verdict.Err != nil:
	case r.LedgerErr != nil:
		verdict.Err = poll.FinalIfRefused(fmt.Errorf("cannot tell whether %s was ever a source here: %w", name, r.LedgerErr))
	case remembered == nil:
		// No record would list a misspelt name either.
		verdict.FinalIfItLasts = true
		verdict.Err = fmt.Errorf("this hub remembers no source %s, so it cannot tell where copies of it may be; check the name and -n. "+
			"If it was deleted before a move or an upgrade of the hub, look on the clusters with secret-courier prune --source %s", name, name)
	case remembered.End == routing.Moved:
		verdict.Err = poll.Final(fmt.Errorf("%s was moved to another hub, and not deleted; ask that one", name))
	case remembered.End == "":
		verdict.Err = fmt.Errorf("the controller has not reported that %s has gone; if this lasts, check that it is running", name)
	case len(unseen) > 0:
		verdict.Success = fmt.Sprintf("%s has no copy on the clusters that have been seen. It was not seen to select the others, which may have one from before: %s",
			name, words.FirstOf(unseen, 5))
	default:
		verdict.Success = fmt.Sprintf("%s has no copy on any known cluster", name)
	}
	return verdict
}

// checkRecordsAreCurrent returns an error if the records may lack a copy of a source. They are written one by one, and fall
// behind when the whole fleet changes, so it also compares them with the removals in the controller's ConfigMap.
func (r Removal) checkRecordsAreCurrent(name model.Key) error {
	stored, info := r.Records, r.Controller
	switch {
	case r.Liveness.Outage() != "":
		return errors.New("cannot tell whether copies remain while " + r.Liveness.Outage())
	case len(stored.ByID) == 0 && (info == nil || info.HasClusters):
		return errors.New("cannot tell whether copies remain, since no cluster has a record; " + NoRecordsHint)
	}
	for id, record := range stored.ByID {
		switch {
		case !records.OmitsLeftovers(record):
		case record.Reason == api.ReasonDeregistered:
			return fmt.Errorf("cannot tell whether copies remain on %s: %s", id, record.Message)
		default:
			return fmt.Errorf("cannot tell whether copies remain on %s, whose record has no room for all; use secret-courier prune --source %s", id, name)
		}
	}
	if info == nil {
		return nil
	}
	if notes := words.UnknownKinds("the controller", info.UnknownKinds); len(notes) > 0 {
		return fmt.Errorf("cannot tell whether copies remain, since %s", notes[0])
	}
	if unrecorded := r.unrecorded(name); len(unrecorded) > 0 {
		return fmt.Errorf("cannot tell whether copies remain on %s, for lack of a record; if this lasts, %s", words.FirstOf(unrecorded, 5), NoRecordsHint)
	}
	for id, removals := range info.RemovalsByCluster() {
		copies, mayBeOurs := 0, false
		for _, removal := range removals {
			copies += removal.Copies
			if slices.Contains(removal.Sources, name.String()) {
				return fmt.Errorf("a copy of %s remains on %s", name, id)
			}
			mayBeOurs = mayBeOurs || removal.MayBeOf(func(other model.Key) bool { return other == name })
		}
		if record := stored.ByID[id]; mayBeOurs && (record == nil || record.Leftovers < copies) {
			return fmt.Errorf("cannot tell whether copies remain on %s, whose record is behind; if this lasts, %s", id, NoRecordsHint)
		}
	}
	return nil
}

// unrecorded returns the clusters that a source may have reached, and that have no record. Their labels are not known, so any selector counts.
func (r Removal) unrecorded(name model.Key) (clusters []string) {
	remembered, isInUse, policy := r.Ledger[name], r.Controller.InUse.Contains(), r.Controller.Policy()
	for _, id := range r.Registered {
		if r.Records.ByID[id] != nil || remembered == nil || !isInUse(id) {
			continue
		}
		if remembered.Accepted == nil || remembered.MayHaveAskedFor(name.Namespace, id, policy, func(labels.Selector) bool { return true }) {
			clusters = append(clusters, id.String())
		}
	}
	slices.Sort(clusters)
	return clusters
}

// neverSeen returns the clusters on which the controller has never listed all of the copies.
func neverSeen(stored Records) (clusters []string) {
	for _, id := range stored.IDs() {
		if record := stored.ByID[id]; !record.Listed && record.Omitted <= 0 {
			clusters = append(clusters, id.String())
		}
	}
	return clusters
}

func clustersOf(all []Row) (clusters []string) {
	for _, row := range all {
		clusters = append(clusters, row.Cluster)
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}
