package fleet

import (
	"errors"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/remote/conn"
)

const (
	// freeRetries is how often a job whose plan was outdated is tried again at once.
	freeRetries = 3
	// A write that has stood for calm has not been fought over.
	calm        = time.Minute
	firstTruce  = 5 * time.Second
	longestWait = 5 * time.Minute
)

// brakes slow down single jobs that fail or are undone, and never a whole
// cluster. A job with a new goal is not held back by an old one's record.
type brakes struct {
	failures map[subject]*brake
	fights   map[subject]*brake
}

type brake struct {
	goal    string
	count   int
	until   time.Time
	problem *plan.Problem
}

func newBrakes() brakes { return brakes{failures: map[subject]*brake{}, fights: map[subject]*brake{}} }

// check returns until when a job has to wait, and the problem to show for it, if any.
func (b brakes) check(j *job, now time.Time) (time.Time, *plan.Problem) {
	if fight := b.fights[j.subject]; fight != nil && fight.goal == j.goal && fight.until.After(now) {
		return fight.until, plan.NewProblem(api.ReasonConflict,
			"something keeps undoing our changes to %s, so we back off; find it in the object's managedFields, and stop it", j.subject)
	}
	// A failure stays on show while it is retried, so that the status does not flicker.
	if failure := b.failures[j.subject]; failure != nil && failure.goal == j.goal {
		return failure.until, failure.problem
	}
	return time.Time{}, nil
}

// failed reports whether the problem is news.
func (b brakes) failed(j *job, err error, problem *plan.Problem, now time.Time) bool {
	failure := advance(b.failures, j)
	if errors.Is(err, errOutdated) && failure.count <= freeRetries {
		return false
	}
	delay := conn.Backoff(failure.count)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		delay = max(delay, min(time.Duration(seconds)*time.Second, calm))
	}
	news := failure.problem == nil || *failure.problem != *problem
	failure.until, failure.problem = now.Add(delay), problem
	return news
}

func (b brakes) succeeded(j *job, now time.Time) {
	delete(b.failures, j.subject)
	if j.tolerance == 0 {
		return
	}
	fight := advance(b.fights, j)
	fight.until = now
	if excess := fight.count - j.tolerance; excess >= 0 {
		fight.until = now.Add(min(firstTruce<<min(excess, 10), longestWait))
	}
}

func advance(records map[subject]*brake, j *job) *brake {
	record := records[j.subject]
	if record == nil || record.goal != j.goal {
		record = &brake{goal: j.goal}
		records[j.subject] = record
	}
	record.count++
	return record
}

// prune forgets the failures of jobs that are no longer planned, and fights that have died down.
func (b brakes) prune(planned map[subject]bool, now time.Time) {
	maps.DeleteFunc(b.failures, func(s subject, _ *brake) bool { return !planned[s] })
	maps.DeleteFunc(b.fights, func(_ subject, fight *brake) bool { return now.Sub(fight.until) > calm })
}
