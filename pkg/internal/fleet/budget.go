package fleet

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// extraJobs bounds memory when a whole fleet has work at once, as on a first start.
	extraJobs = 256
	loanTime  = time.Second
)

// budget lends places for a cluster's jobs beyond its first. That one needs no
// place, nobody waits for one, and a loan lapses by itself, so clusters that hang
// cannot use the budget up.
type budget struct{ places *semaphore.Weighted }

func newBudget() budget { return budget{places: semaphore.NewWeighted(extraJobs)} }

// borrow returns nil if there is no place.
func (b budget) borrow() (giveBack func()) {
	if !b.places.TryAcquire(1) {
		return nil
	}
	release := sync.OnceFunc(func() { b.places.Release(1) })
	lapse := time.AfterFunc(loanTime, release)
	return func() {
		lapse.Stop()
		release()
	}
}
