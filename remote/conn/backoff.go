package conn

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstDelay = 250 * time.Millisecond
	// With its jitter and one request that hangs, the longest delay still brings
	// a cluster back within a minute of its return.
	longestDelay = 30 * time.Second
)

// Backoff is the jittered delay after the given number of failures in a row.
func Backoff(failures int) time.Duration {
	return wait.Jitter(min(firstDelay<<min(max(failures-1, 0), 10), longestDelay), 0.25)
}

// Sleep waits for the duration, and reports false if ctx ended first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
