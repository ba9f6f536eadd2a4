package fleet

import (
	"sync/atomic"
	"time"
)

// lull is longer than the gap between two Secrets of one kubectl apply.
const lull = 200 * time.Millisecond

// operations counts those of the whole process. It is safe for concurrent use.
type operations struct {
	running   atomic.Int64
	lastEnded atomic.Pointer[time.Time]
}

func (o *operations) begin() { o.running.Add(1) }

func (o *operations) end() {
	o.lastEnded.Store(new(time.Now()))
	o.running.Add(-1)
}

// Delivering reports whether an operation is under way on any cluster, or was a moment ago.
func (l Limits) Delivering() bool {
	if l.operations.running.Load() > 0 {
		return true
	}
	ended := l.operations.lastEnded.Load()
	return ended != nil && time.Since(*ended) < lull
}
