package app

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheHeapHasMostRoomAtTheStartOfABurst(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(100)
	percent := func() int {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	connections := make([]byte, 10*leastRoom)
	runtime.GC()

	sharded := newCollector(true)
	sharded.noteWork()
	sharded.idle.Stop()
	g.Expect(percent()).To(Equal(shardsPercent), "a replica with shards gets no more")

	c := newCollector(false)
	g.Expect(percent()).To(Equal(restPercent))
	g.Eventually(func() int { c.noteWork(); return percent() }).Should(Equal(burstPercent))
	g.Eventually(func() int { c.noteWork(); runtime.GC(); return percent() }).Should(Equal(restPercent))

	c.clusters.Store(int64(3 * len(connections) / heapPerCluster))
	g.Eventually(func() int { runtime.GC(); return percent() }).Should(Equal(100), "a heap gets more while clusters have yet to connect")
	c.clusters.Store(0)
	g.Eventually(func() int { runtime.GC(); return percent() }).Should(Equal(restPercent))

	runtime.KeepAlive(connections)
	g.Eventually(func() int { runtime.GC(); return percent() }).Should(BeNumerically(">", burstPercent), "a small heap gets more")
}
