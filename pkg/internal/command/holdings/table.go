package holdings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/remote"
)

// Table says what each target holds, and which copies are left over. It is the JSON form of
// status --all-targets and status --cluster, and is released: extend it, never change it.
type Table struct {
	// Cluster is set for status --cluster.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Targets has every target.
	Targets []Row `json:"targets"`
	// Leftovers has every copy that no source is delivering.
	Leftovers []Row `json:"leftovers"`
	// Notes says what is left out, or may be out of date.
	Notes []string `json:"notes,omitempty"`
}

// Row is a target, which has a Reason, or a leftover copy, which has a Fate and a Cause.
type Row struct {
	place
	// Reason is set for a target, and says in one word why it is in its state.
	Reason api.Reason `json:"reason,omitempty"`
	// Fate is set for a leftover: pending, held or kept.
	Fate model.Fate `json:"fate,omitempty"`
	// Cause is why a leftover has its fate.
	Cause model.Cause `json:"cause,omitempty"`
	// Holds says what is there: current, stale, none or unknown.
	Holds api.Holds `json:"holds"`
	// Version is the version of a rollout that the cluster holds. It is absent once that is complete on every cluster.
	Version int `json:"version,omitempty"`
	// Since is when Holds took its value. It is absent for current.
	Since *metav1.Time `json:"since,omitempty"`
	// Message names the cause and the fix. Of several entries that are alike, only the first has it.
	Message string `json:"message,omitempty"`
	// Name is the copy's, if there is a record of it.
	Name string `json:"name,omitempty"`
	// SharedWith is set for a copy with status --cluster, if it is known.
	SharedWith *Sharing `json:"sharedWith,omitempty"`
}

// place is where one source may have a copy.
type place struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Namespace is the namespace in which the copy belongs.
	Namespace string `json:"namespace"`
}

// FateOrder lists the fates of a leftover, the one that most needs attention first.
var FateOrder = []model.Fate{model.Held, model.Pending, model.Kept}

// HoldsOrder lists what a target may hold, the state that most needs attention first.
var HoldsOrder = []api.Holds{api.HoldsStale, api.HoldsUnknown, api.HoldsNone, api.HoldsCurrent}

// compareRows puts problems first.
func compareRows(a, b Row) int {
	return cmp.Or(model.ByUrgency(a.Reason, b.Reason), cmp.Compare(slices.Index(FateOrder, a.Fate), slices.Index(FateOrder, b.Fate)),
		cmp.Compare(slices.Index(HoldsOrder, a.Holds), slices.Index(HoldsOrder, b.Holds)),
		cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Namespace, b.Namespace))
}

// OfCluster returns the table of one cluster. Sources are keyed by namespace/name, and lack those that the caller may not see.
func OfCluster(record *records.Record, sources map[string]*Source) Table {
	builder := tableBuilder{
		records: map[remote.ID]*records.Record{remote.ParseID(record.Cluster): record}, sources: sources,
		wanted: func(_, cluster string) bool { return cluster == record.Cluster },
	}
	table, cluster := builder.build(), newCluster(record)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if rollout := sources[name].Status.Rollout; slices.Contains(HeldBack(rollout), record.Cluster) {
			cluster.holdBack(name, rollout, record)
		}
	}
	table.Cluster = &cluster
	return table
}

// SourceTable is the table of one source, with what it was made from.
type SourceTable struct {
	Table
	Name    types.NamespacedName
	Source  *Source
	Records Records
}

// OfSource returns the table of one source. The records must have been read after the source's status:
// that status says which version the records stand for, and says it only of records that are at least as new.
func OfSource(name types.NamespacedName, src *Source, stored Records) SourceTable {
	builder := tableBuilder{
		records: stored.ByID, sources: map[string]*Source{name.String(): src},
		wanted: func(of, _ string) bool { return of == name.String() },
	}
	return SourceTable{Table: builder.build(), Name: name, Source: src, Records: stored}
}

// Missing counts the targets that the source's status has, and the table lacks.
func (t SourceTable) Missing() int {
	if !t.Source.Reported() {
		return 0
	}
	return t.Source.Status.Targets + status.DrainedTargets(&t.Source.Status) - len(t.Targets)
}

// WhyIncomplete says why the source may have more targets than the table. It is empty if the table has them all.
func (t SourceTable) WhyIncomplete() string {
	var full []string
	for _, id := range t.Records.IDs() {
		if t.Records.ByID[id].Omitted > 0 {
			full = append(full, id.String())
		}
	}
	missing := words.Count(t.Missing(), "target is", "targets are")
	switch {
	case !t.Source.UnreportedSince().IsZero():
		return "the controller has not reported on this version of the Secret, so these are the targets of an earlier one"
	case t.Missing() <= 0:
		return ""
	case t.Records.OnlyIn != nil:
		return missing + " not shown"
	case len(full) > 0:
		return fmt.Sprintf("%s not shown; there is no room for all in the record of %s", missing, words.FirstOf(full, 5))
	}
	return fmt.Sprintf("%s in no cluster's record yet; if this lasts, %s", missing, NoRecordsHint)
}
