package records

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// groupSize is the most namespaces in a group, so that any group fits in one ClusterDelivery.
const groupSize = 2000

// row is one target or leftover.
type row struct {
	groupKey
	namespace string
	message   string
}

// groupKey is what the rows of a group have in common.
type groupKey struct {
	source, name string
	reason       api.Reason
	fate         model.Fate
	cause        model.Cause
	holds        api.Holds
	// since is in Unix seconds, and is zero if holds is current.
	since   int64
	version string
	stamp   api.GroupStamp
}

func targetRow(name string, src *model.SourceState, target model.Target) row {
	r := row{namespace: target.Namespace, groupKey: groupKey{source: name, name: src.CopyName, reason: api.ReasonDelivered, holds: target.Holds}}
	if target.Stamp != nil {
		r.stamp = groupStamp(target.Stamp)
	}
	if target.Problem != nil {
		r.reason, r.message = target.Problem.Reason, target.Problem.Message
		if r.holds == api.HoldsCurrent {
			r.version = src.Version
		}
	}
	return r
}

func leftoverRow(leftover model.Leftover) row {
	r := row{namespace: leftover.Key.Namespace, groupKey: groupKey{
		source: bounded(leftover.Stamp.Source.String()), name: leftover.Key.Name, fate: leftover.Fate, cause: leftover.Cause,
		holds: leftover.Holds, version: leftover.Version, stamp: groupStamp(leftover.Stamp),
	}}
	r.message = leftover.Lack.Advice()
	if leftover.Problem != nil {
		r.message = leftover.Problem.Message
	}
	return r
}

func groupStamp(stamp *model.Stamp) api.GroupStamp {
	return api.GroupStamp{OnDelete: string(stamp.OnDelete), Selector: bounded(stamp.Selection.Selector), LabelsFrom: bounded(stamp.Selection.LabelsFrom)}
}

// bounded shortens a value from a stamp if it is longer than any that the controller writes. Anybody on the cluster can write a stamp.
func bounded(text string) string {
	if len(text) > 600 {
		return source.Quote(text)
	}
	return text
}

// grouper collects rows into groups, and gives each the time since when it has held what it holds.
type grouper struct {
	// earlier has the times of the previous record.
	earlier map[place]int64
	rows    map[groupKey][]row
}

type place struct {
	source, namespace, name string
	holds                   api.Holds
}

func newGrouper(previous []api.TargetGroup) *grouper {
	g := &grouper{earlier: map[place]int64{}, rows: map[groupKey][]row{}}
	for _, group := range previous {
		if group.Since == nil {
			continue
		}
		for _, namespace := range group.Namespaces {
			g.earlier[place{group.Source, namespace, group.Name, group.Holds}] = group.Since.Unix()
		}
	}
	return g
}

// add adds a row. Unless the row is current, it keeps its time from the previous record, or gets seen if it is new.
func (g *grouper) add(r row, seen time.Time) {
	if r.holds != api.HoldsCurrent {
		r.since = cmp.Or(g.earlier[place{r.source, r.namespace, r.name, r.holds}], seen.Unix())
	}
	g.rows[r.groupKey] = append(g.rows[r.groupKey], r)
}

func (g *grouper) groups() []api.TargetGroup {
	groups := slices.Grow([]api.TargetGroup(nil), len(g.rows))
	for groupKey, rows := range g.rows {
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.namespace, b.namespace) })
		for chunk := range slices.Chunk(rows, groupSize) {
			group := api.TargetGroup{
				Source: groupKey.source, Name: groupKey.name, Reason: groupKey.reason, Fate: string(groupKey.fate), Cause: string(groupKey.cause),
				Message: chunk[0].message, Holds: groupKey.holds, SourceResourceVersion: groupKey.version, Stamp: groupKey.stamp,
			}
			if groupKey.since != 0 {
				group.Since = new(metav1.Unix(groupKey.since, 0))
			}
			for _, r := range chunk {
				group.Namespaces = append(group.Namespaces, r.namespace)
			}
			groups = append(groups, group)
		}
	}
	return groups
}

// compareGroups orders groups so that those which matter least come last, where a full record leaves
// them out. Leftovers come before targets, and small groups before large ones.
func compareGroups(a, b api.TargetGroup) int {
	return cmp.Or(cmp.Compare(b.Fate, a.Fate), cmp.Compare(len(a.Namespaces), len(b.Namespaces)),
		cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespaces[0], b.Namespaces[0]))
}
