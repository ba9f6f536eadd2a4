package app

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// These are the figures of the sizing formula in docs/scale.md.
const (
	baseMemory       = 64 << 20
	memoryPerCluster = 256 << 10
	// spareFiles is how many open files are reserved for the hub, the probes and metrics, and connections that are opening or closing.
	spareFiles = 256
	// leastCachedClients is how many connections are reserved for the clusters that are not watched, if the capacity is large enough.
	leastCachedClients = 256
)

// gcPercent is the default of GOGC. Most of the heap is idle connections, so Go's own 100 would nearly
// double a large fleet's memory. This value keeps the peak within memoryPerCluster.
const gcPercent = 30

// Capacity is what this process may use.
type Capacity struct {
	// Memory is in bytes, and Files counts open files. Either is math.MaxInt64 if there is no limit.
	Memory, Files int64
}

// ReadCapacity returns the limits of this process, and tunes the garbage collector. The memory limit is GOMEMLIMIT
// or, without that, 85% of the container's limit. The collector is given that limit, so that it works harder near it
// instead of overrunning it. It is also given gcPercent, unless GOGC is set.
func ReadCapacity() Capacity {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if limit, err := memlimit.FromCgroup(); err == nil && os.Getenv("GOMEMLIMIT") == "" && limit < math.MaxInt64 {
		// The rest is for what Go does not count: the program's own pages, and the kernel's buffers.
		debug.SetMemoryLimit(int64(limit / 100 * 85))
	}
	return Capacity{Memory: debug.SetMemoryLimit(-1), Files: openFilesLimit()}
}

// Connections is how many clusters can be connected at once.
func (c Capacity) Connections() int {
	return int(max(2, min((c.Memory-baseMemory)/memoryPerCluster, c.Files-spareFiles, math.MaxInt32)))
}

// WatchedClusters is the default of --max-watched-clusters.
func (c Capacity) WatchedClusters() int {
	return c.Connections() - min(leastCachedClients, max(1, c.Connections()/8))
}

// CachedClients is the default of --client-cache-size: the connections that the watched clusters leave.
func (c Capacity) CachedClients(watched int) int {
	return max(c.Connections()-watched, c.Connections()-c.WatchedClusters())
}
