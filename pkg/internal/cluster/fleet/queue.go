package fleet

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/apply"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

const (
	// parallelJobs bounds the operations under way on one cluster.
	parallelJobs = 32
	// parallelPerSource bounds those of one source, however well the server answers. The other places are kept for other sources, in case that one's writes are slow.
	parallelPerSource = 24
	// An operation that has failed before may hang again, so retries get only some of the places.
	parallelRetries = 4
	// No large write begins while this many bytes are on their way to the cluster. On a slow link, small ones queue behind them.
	// A source that has so many on its own does not count against the others, in case its writes hang.
	parallelBytes = 256 << 10
)

// job is an operation in the queue.
type job struct {
	*reconcile.Operation
	// connection is the one through which the cluster was read for the job's plan. The job runs on no other.
	connection *cache.Connection
	// due is when the job's back-off ended. It is zero unless the job is a retry.
	due time.Time
	// started is when it was given its place.
	started time.Time
}

func (j *job) isRetry() bool { return !j.due.IsZero() }
func (j *job) size() int     { return j.Request.Traits().Size }
func (j *job) isLarge() bool { return j.size() > reconcile.SmallSize }

func (j *job) dependsOnAny(sources map[types.NamespacedName]bool) bool {
	return slices.ContainsFunc(j.Sources, func(name types.NamespacedName) bool { return sources[name] })
}

type result struct {
	job     *job
	applied reconcile.Applied
	failure *apply.Failure
	// dropped is set if the job became stale before it could begin.
	dropped bool
	// began and ended are the times of its requests.
	began, ended time.Time
}

// queue has one cluster's operations. Only the cluster's loop calls its methods.
type queue struct {
	*worker
	backoff backoff
	pace    pace
	results chan *result

	// Large writes wait apart from the rest, so that neither kind holds up the other.
	small, large []*job
	// plannedFrom is what the plan of the waiting jobs depended on. validIn is the last world that was compared with it.
	plannedFrom *routing.Dependencies
	validIn     *routing.World

	running map[reconcile.Subject]*job
	// perSource counts the running jobs by the first of their sources, and largeBytesPerSource splits largeBytes in the same way.
	perSource, largeBytesPerSource map[types.NamespacedName]int
	// severalSources is set if the last plan's jobs are not all for one source.
	severalSources bool
	// Each running job counts toward exactly one of these.
	retries, smallJobs, largeBytes int
	// awaitsRoom is set if the last dispatch left a job waiting for one of the fleet's tokens, or for the pace.
	awaitsRoom bool
}

func newQueue(w *worker) *queue {
	return &queue{worker: w, results: make(chan *result, parallelJobs)}
}

func (q *queue) busy() bool  { return len(q.running) > 0 }
func (q *queue) empty() bool { return len(q.running)+len(q.small)+len(q.large) == 0 }

// replace takes the operations of a new plan. It leaves out those that are
// running or backing off, and returns when the first of the latter is due, or zero.
func (q *queue) replace(result *reconcile.Result, connection *cache.Connection, world *routing.World) (next time.Time) {
	now := time.Now()
	q.small, q.large, q.severalSources = nil, nil, false
	q.validIn, q.plannedFrom = world, result.DependsOn
	for _, operation := range result.Operations {
		q.severalSources = q.severalSources || sourceOf(operation) != sourceOf(result.Operations[0])
		due, _ := q.backoff.check(operation, now)
		switch j := (&job{Operation: operation, connection: connection, due: due}); {
		case due.After(now):
			next = model.Earliest(next, due)
		case q.running[j.Subject] != nil:
		case j.isLarge():
			q.large = append(q.large, j)
		default:
			q.small = append(q.small, j)
		}
	}
	// Retries come last, those that have been due for longest first.
	order := func(a, b *job) int { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.Turn, b.Turn)) }
	slices.SortStableFunc(q.small, order)
	slices.SortStableFunc(q.large, order)
	q.backoff.prune(result.Operations, now)
	return next
}

// dispatch starts as many jobs as there is room for.
func (q *queue) dispatch() {
	q.dropStale()
	q.awaitsRoom = false
	// Large ones first: they take few places, and would never get one from thousands of small ones.
	q.large = q.startFrom(q.large)
	q.small = q.startFrom(q.small)
	if len(q.small)+len(q.large) == 0 {
		// A world holds the data of every source, so an old one must not stay alive.
		q.small, q.large, q.validIn = nil, nil, nil
	}
}

// startFrom starts jobs in their order until one finds no room, and returns those that still wait.
// It passes over the jobs of a source that has used up its own places, so that they hold up no other source's.
func (q *queue) startFrom(waiting []*job) []*job {
	for next := 0; next < len(waiting); {
		switch j := waiting[next]; {
		case q.hasUsedItsShare(j) && q.severalSources:
			next++
		case !q.hasUsedItsShare(j) && q.start(j):
			waiting = slices.Delete(waiting, next, next+1)
		default:
			return waiting
		}
	}
	return waiting
}

// sourceOf returns the source against whose share an operation counts, or the zero value if it has none.
func sourceOf(operation *reconcile.Operation) types.NamespacedName {
	if len(operation.Sources) == 0 {
		return types.NamespacedName{}
	}
	return operation.Sources[0]
}

// hasUsedItsShare reports whether a job has to wait for other jobs of its own source.
func (q *queue) hasUsedItsShare(j *job) bool {
	source := sourceOf(j.Operation)
	return len(j.Sources) > 0 && (q.perSource[source] >= q.pace.share(max(1, len(q.perSource))) || (j.isLarge() && !j.isRetry() && q.largeBytesPerSource[source] >= parallelBytes))
}

// sharedLargeBytes is largeBytes, less those of one source that fills parallelBytes on its own.
func (q *queue) sharedLargeBytes() int {
	for _, bytes := range q.largeBytesPerSource {
		if bytes >= parallelBytes {
			return q.largeBytes - bytes
		}
	}
	return q.largeBytes
}

// start reports whether there was room for the job.
func (q *queue) start(j *job) bool {
	release, now := func() {}, time.Now()
	switch {
	case len(q.running) >= parallelJobs:
		return false
	case q.isAtPace(now):
		q.awaitsRoom = true
		return false
	case j.isRetry():
		if q.retries >= parallelRetries {
			return false
		}
	case j.isLarge():
		if q.sharedLargeBytes() >= parallelBytes {
			return false
		}
	case q.smallJobs > 0:
		release = q.fleet.extraJobs.TryAcquire()
		if release == nil {
			q.awaitsRoom = true
			return false
		}
	}
	if j.started = now; !q.busy() {
		q.pace.refusals = j.connection.Refusals() // Those of lists, and of earlier work, say nothing about these writes.
	}
	lazymap.Put(&q.running, j.Subject, j)
	q.count(j, 1)
	plannedFrom := q.plannedFrom
	go func() {
		done := q.run(j, plannedFrom)
		release()
		q.results <- &done
	}()
	return true
}

// isAtPace reports whether as many jobs have begun lately, and not ended, as the pace allows.
func (q *queue) isAtPace(now time.Time) bool {
	room := q.pace.limit(now)
	for _, j := range q.running {
		if now.Sub(j.started) < patience {
			room--
		}
	}
	return room <= 0
}

// run carries a job out. It is the only method that runs outside the cluster's loop.
func (q *queue) run(j *job, plannedFrom *routing.Dependencies) result {
	if j.isLarge() {
		release, err := q.fleet.largeWrites.Acquire(q.ctx, j.size())
		if err != nil {
			return result{job: j, dropped: true}
		}
		defer release()
		if world := q.fleet.world.Load(); plannedFrom.ClusterChangedIn(world) || j.dependsOnAny(plannedFrom.ChangedSources(world)) {
			return result{job: j, dropped: true}
		}
	}
	began := time.Now()
	applied, failure := q.applier.Apply(j.connection, j.Operation)
	return result{job: j, applied: applied, failure: failure, began: began, ended: time.Now()}
}

func (q *queue) count(j *job, sign int) {
	if len(j.Sources) > 0 {
		lazymap.Put(&q.perSource, j.Sources[0], q.perSource[j.Sources[0]]+sign)
		if q.perSource[j.Sources[0]] == 0 {
			delete(q.perSource, j.Sources[0])
		}
	}
	switch {
	case j.isRetry():
		q.retries += sign
	case j.isLarge():
		q.largeBytes += sign * j.size()
		lazymap.Put(&q.largeBytesPerSource, sourceOf(j.Operation), q.largeBytesPerSource[sourceOf(j.Operation)]+sign*j.size())
	default:
		q.smallJobs += sign
	}
}

// dropStale takes out the jobs whose sources have changed since their plan. The
// others stay, so a source that changes all the time delays no other.
func (q *queue) dropStale() {
	if len(q.small)+len(q.large) == 0 {
		return
	}
	switch world := q.fleet.world.Load(); {
	case q.connection().Ended() || q.plannedFrom.ClusterChangedIn(world):
		q.small, q.large = nil, nil
	case world != q.validIn:
		changed := q.plannedFrom.ChangedSources(world)
		stale := func(j *job) bool { return j.dependsOnAny(changed) }
		q.small, q.large = slices.DeleteFunc(q.small, stale), slices.DeleteFunc(q.large, stale)
		q.validIn = world
	}
}

// connection is the one that all waiting jobs share. There must be one.
func (q *queue) connection() *cache.Connection {
	if len(q.small) > 0 {
		return q.small[0].connection
	}
	return q.large[0].connection
}

// finish must be called with each of the results.
func (q *queue) finish(done *result) {
	q.audit(done)
	if !done.dropped {
		q.adjustPace(done)
	}
	delete(q.running, done.job.Subject)
	q.count(done.job, -1)
	if len(q.running) == 0 {
		q.running, q.perSource, q.largeBytesPerSource = nil, nil, nil // A map never shrinks, and most clusters are idle.
	}
	if q.empty() {
		q.pace.rest()
	}
}

// adjustPace takes the result of a job that has made requests, and still counts as running.
func (q *queue) adjustPace(done *result) {
	q.pace.noteRefusals(done.job.connection.Refusals(), done.began, len(q.running), done.ended)
	if done.failure == nil && !done.job.isLarge() {
		q.pace.noteAnswer(done.ended.Sub(done.began), len(q.running))
	}
}

// drain waits for the jobs that are running.
func (q *queue) drain() {
	for q.busy() {
		q.finish(<-q.results)
	}
}
