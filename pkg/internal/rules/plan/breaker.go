package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	// breakerSources is how many sources a cluster can always lose.
	breakerSources = 5
	// BreakerWindow is how long a deleted copy still counts as a loss.
	BreakerWindow = 10 * time.Minute
)

// Deletions returns the deletions that the breaker still counts, in order.
func (m Memory) Deletions() []model.Deletion {
	if len(m.deleted) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(m.deleted), func(a, b model.Deletion) int { return model.CompareKeys(a.Key, b.Key) })
}

// MemoryAfter returns the memory of a planner that knows only of these deletions.
func MemoryAfter(deletions []model.Deletion) (m Memory) {
	for _, deletion := range deletions {
		lazymap.Put(&m.deleted, deletion.Key, deletion)
	}
	return m
}

// breakerTrips reports whether the cluster would lose too many of its sources.
//
// Copies that the breaker holds already are among the removable ones, or a restart
// halfway through stamping them would release the rest.
func (p *planner) breakerTrips(owners map[model.Key]*source.Source) bool {
	removable := slices.DeleteFunc(p.unowned(owners), func(key model.Key) bool {
		return p.causeOfStay(key) != model.CauseUnwanted || p.awaitedSuccessor(key) != nil
	})
	p.carryDeletions(removable, owners)
	if !p.World.Policy.PruneBreaker || len(removable) == 0 {
		return false
	}
	losing, all := map[types.NamespacedName]bool{}, map[types.NamespacedName]bool{}
	for _, key := range removable {
		losing[p.Secrets[key].Stamp.Source] = true
	}
	for _, deleted := range p.plan.Memory.deleted {
		losing[deleted.Source], all[deleted.Source] = true, true
	}
	for key, secret := range p.Secrets {
		if !p.isLiveCopy(key) || secret.Stamp.Install != p.World.Install || secret.Stamp.Registration != p.Cluster.ID {
			continue
		}
		// A copy that changes hands counts for its next source, as it will in the next plan.
		if owner := owners[key]; owner != nil {
			all[owner.Name] = true
		} else {
			all[secret.Stamp.Source] = true
		}
	}
	return len(losing) > breakerSources && 2*len(losing) > len(all)
}

// carryDeletions passes on the recent deletions that are still losses.
func (p *planner) carryDeletions(removable []model.Key, owners map[model.Key]*source.Source) {
	if len(p.Memory.deleted) == 0 {
		return
	}
	underWay, delivering := map[model.Key]bool{}, map[types.NamespacedName]bool{}
	for _, key := range removable {
		underWay[key] = p.Secrets[key].Stamp.Held == ""
	}
	for _, owner := range owners {
		delivering[owner.Name] = true
	}
	for key, deleted := range p.Memory.deleted {
		_, refilled := owners[key]
		recreated := deleted.SourceGone && delivering[deleted.Source]
		spared := p.Secrets[key] != nil && p.isLiveCopy(key) && !underWay[key]
		if !refilled && !recreated && !spared && p.Now.Sub(deleted.At) < BreakerWindow {
			lazymap.Put(&p.plan.Memory.deleted, key, deleted)
		}
	}
}
