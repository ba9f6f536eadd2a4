package preview

import (
	"sync"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// This file says what becomes of the copies on one recorded cluster, and gathers the facts about them that --strict judges.

// addFates applies the rules of removal to the copies that a cluster may hold. For each source, it returns one leftover: a held one if there is any.
func (b *statusBuilder) addFates(id remote.ID, record *records.Record) map[model.Key]model.Leftover {
	was, is := b.before.Clusters[id], b.after.Clusters[id]
	switch {
	case was == nil || was.Lifecycle.IsNew() || isDestroyed(b.before, b.after, id):
		return nil
	case is == nil:
		return b.addStranded(id)
	}
	isUnread := problemOf(is, record) != nil || !record.Listed
	if isUnread {
		b.addWithdrawals(id)
	}
	if routing.Pause(is) != nil && routing.Pause(was) == nil {
		for _, src := range b.before.Reaching(id) {
			if b.shows(src.Name, id) {
				b.hold(src.Name, id, model.Cause(api.ReasonClusterPaused), false)
			}
		}
	}

	fates := map[model.Key]model.Leftover{}
	copies, now := records.Copies(record, b.before), time.Now()
	causesBefore := sync.OnceValue(func() map[model.Key]model.Cause {
		causes := map[model.Key]model.Cause{}
		for _, leftover := range plan.ForecastFor(b.before, was, nil, copies, now).Leftovers {
			causes[leftover.Key] = leftover.Cause
		}
		return causes
	})
	for _, leftover := range plan.ForecastFor(b.after, is, nil, copies, now).Leftovers {
		name := leftover.Stamp.Source
		// On the hub itself each Namespace has its own grant, and to the rules an unseen one has none.
		if !b.shows(name, id) || (id == remote.InCluster && leftover.Cause == model.CauseForbidden) {
			continue
		}
		if fates[name].Fate != model.Held {
			fates[name] = leftover
		}
		if leftover.Fate != model.Pending {
			b.output.Leftovers = append(b.output.Leftovers, survey.NewLeftover(id, leftover))
		}
		if leftover.Fate == model.Held && !isUnread {
			b.hold(name, id, leftover.Cause, causesBefore()[leftover.Key] == leftover.Cause)
		}
	}
	return fates
}

// addStranded holds the copies on a cluster that would no longer be registered.
func (b *statusBuilder) addStranded(id remote.ID) map[model.Key]model.Leftover {
	fates := map[model.Key]model.Leftover{}
	for _, src := range routing.Withdrawn(b.before, b.after, id) {
		if _, counted := fates[src.Name]; !counted && b.shows(src.Name, id) {
			fates[src.Name] = model.Leftover{Fate: model.Held, Cause: model.CauseDeregistered}
			b.hold(src.Name, id, model.CauseDeregistered, false)
		}
	}
	return fates
}

// addWithdrawals adds the sources that the change takes off a cluster on which the controller can do nothing now.
func (b *statusBuilder) addWithdrawals(id remote.ID) {
	for _, src := range routing.Withdrawn(b.before, b.after, id) {
		if b.shows(src.Name, id) {
			b.facts.withdraw(src.Name, id, b.output.Remarks)
		}
	}
}

func (b *statusBuilder) hold(name model.Key, id remote.ID, cause model.Cause, already bool) {
	b.facts.held = append(b.facts.held, heldCopy{sourceOnCluster: sourceOnCluster{name.String(), id.String()}, cause: cause, already: already, asked: b.asked.Has(name)})
}
