package fleet

import (
	"cmp"
	"time"
)

// An administrator's credentials are exempt from a server's own fairness, so we have to leave room for its other clients. A fixed rate would be too
// slow for one server and too fast for another. So the pace is a number of operations at once, which follows the server's answers: an operation that takes
// longer than the quickest has spent the difference in some queue, and no more than a few may be there. A distant server gets more at once, and a busy one fewer.

const (
	// queuedAtServer is how many operations may wait at the server. With that many it always has work, and another client waits behind no more.
	queuedAtServer = 6
	// firstWindow applies until there are answers to go by.
	firstWindow = 8
	// windowStep is what one answer adds to the window, or takes from it.
	windowStep = 0.5
	// sparePlaces are for other sources, beyond a window that slow answers have set.
	sparePlaces = 2
	// patience is how long an operation counts against the limit of all sources together. One that takes longer may hang, and must not keep the others waiting.
	patience = time.Second
	// recoveryStep is how long the ceiling takes to rise by one after a 429. Each refusal
	// costs a Retry-After of a second or more, so trying for more after every round of answers would be far slower.
	recoveryStep = 2 * time.Second
)

// pace is the state of one cluster. The zero value is that of an idle one.
type pace struct {
	// window is zero until an operation has ended. quickest is the least time that one has taken since the cluster was last idle.
	window   float64
	quickest time.Duration
	// hasSlowed is set once an answer since then has been slow. The window then applies to all sources together.
	hasSlowed bool
	// ceiling bounds the operations of all sources together, and rises from cutAt, which is when a 429 last lowered it. It is zero if none has.
	ceiling int
	cutAt   time.Time
	// refusals is the connection's count of 429s, as last seen.
	refusals int64
}

// share returns how many operations one of so many sources may have under way. Each has at least one, so none waits for another.
func (p *pace) share(sources int) int { return max(1, int(cmp.Or(p.window, firstWindow))/sources) }

// limit returns how many operations of all sources may be under way, leaving aside those that have outlasted patience.
func (p *pace) limit(now time.Time) int {
	limit := parallelJobs
	if p.hasSlowed {
		limit = int(p.window) + sparePlaces
	}
	if p.ceiling > 0 {
		limit = min(limit, p.ceiling+int(now.Sub(p.cutAt)/recoveryStep))
	}
	return limit
}

// noteAnswer takes in a small operation that has succeeded. running counts those that were under way as it ended, with itself.
func (p *pace) noteAnswer(took time.Duration, running int) {
	p.quickest = min(cmp.Or(p.quickest, took), took)
	step := windowStep
	if took > 0 && float64(running)*float64(took-p.quickest)/float64(took) > queuedAtServer {
		step, p.hasSlowed = -windowStep, true
	}
	p.window = min(max(cmp.Or(p.window, firstWindow)+step, queuedAtServer), parallelPerSource)
}

// noteRefusals halves the operations if the server has sent a 429 since the last call. One that began before the last cut says nothing new.
func (p *pace) noteRefusals(refusals int64, began time.Time, running int, now time.Time) {
	if refusals > p.refusals && !began.Before(p.cutAt) {
		p.ceiling, p.cutAt = max(sparePlaces, min(running, p.limit(now))/2), now
	}
	p.refusals = refusals
}

// rest forgets the times, since the way to the server may be another by the next change.
func (p *pace) rest() { p.window, p.quickest, p.hasSlowed = 0, 0, false }
