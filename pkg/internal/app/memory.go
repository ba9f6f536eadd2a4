package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// These are the values of GOGC.
const (
	// restPercent also follows a collection amid work, which has taken much of that work's garbage for live.
	restPercent = 25
	// burstPercent leaves room for a whole rotation.
	burstPercent = 55
	// shardsPercent takes the place of both. Shards are there to bound a replica's memory, and their reports would fill any room.
	shardsPercent = 15
)

const (
	// leastRoom keeps a small heap from being collected all the time.
	leastRoom = 8 << 20
	// heapPerCluster is about what a watched cluster comes to take, with its garbage. Collecting early on the way there would gain little.
	heapPerCluster = 100 << 10
	idleDelay      = time.Second
)

// collector tunes the garbage collector, unless GOGC is set.
//
// Most of the heap is idle connections, so it gets less room than Go would give it. On a large fleet, a collection
// then takes as long as a rotation. So one is made after each burst of work, and the next burst can run without.
type collector struct {
	idle *time.Timer
	// burst is the percent from the start of a burst of work until the next collection, and rest the one at other times.
	burst, rest int
	// clusters counts those that this replica is to watch.
	clusters atomic.Int64

	mu      sync.Mutex
	working bool
	percent int
	// collectedAt is how many bytes had been allocated at the last collection that was made for a burst.
	collectedAt int64
}

func newCollector(sharded bool) *collector {
	c := &collector{burst: burstPercent, rest: restPercent}
	if sharded {
		c.burst, c.rest = shardsPercent, shardsPercent
	}
	c.idle = time.AfterFunc(idleDelay, c.endBurst)
	c.afterEachCollection()
	return c
}

func (c *collector) noteWork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.working {
		c.working = true
		c.setPercent(c.burst)
	}
	c.idle.Reset(idleDelay)
}

func (c *collector) endBurst() {
	live, allocated := readHeap()
	c.mu.Lock()
	c.working = false
	due := allocated-c.collectedAt > live/10
	if due {
		c.collectedAt = allocated
	} else {
		c.setPercent(c.rest)
	}
	c.mu.Unlock()
	if due {
		runtime.GC()
	}
}

// afterEachCollection leaves a piece of garbage, whose cleanup leaves the next.
func (c *collector) afterEachCollection() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPercent(c.rest)
	runtime.AddCleanup(new(*collector), (*collector).afterEachCollection, c)
}

// setPercent needs the lock.
func (c *collector) setPercent(percent int) {
	live, _ := readHeap()
	room := max(leastRoom, c.clusters.Load()*heapPerCluster-live)
	percent = max(percent, int(100*room/max(live, room)))
	if percent != c.percent && os.Getenv("GOGC") == "" {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
}

func readHeap() (live, allocated int64) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	return int64(heap[0].Value.Uint64()), int64(heap[1].Value.Uint64())
}
