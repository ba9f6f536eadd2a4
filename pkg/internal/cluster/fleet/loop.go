package fleet

import (
	"context"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
)

const (
	// progressInterval is how often a cluster is reconciled and reported while it has operations left.
	progressInterval = time.Second
	// After a reconcile, a worker pauses for this many times its duration. So planning
	// takes a bounded share of a core, however large the cluster or busy the hub.
	pauseFactor = 3
)

// loop is the state of one cluster's reconcile loop. Only the goroutine that has its turn uses it.
type loop struct {
	*worker
	memory reconcile.Memory
	queue  *queue
	// timer wakes the worker at due.
	timer *time.Timer
	// server and connection are those that the last reconcile saw. A change of either ends some back-offs.
	server     int
	connection *cache.Connection

	// last is when the last reconcile ended, and loading is set if it was waiting for a list.
	last    time.Time
	loading bool
	// due is when to reconcile next, or zero. It is never before pausedUntil.
	due         time.Time
	pausedUntil time.Time
	// unreportedSince is set while a report is being put off.
	unreportedSince time.Time
	// blocked is set if the last report said that nothing can be done on the cluster.
	blocked bool
}

// deliver runs a cluster's loop until the worker is stopped. Most clusters are
// idle most of the time, so the loop has a goroutine only while it has work.
func deliver(w *worker) {
	l := &loop{worker: w, queue: newQueue(w), due: time.Now()}
	l.memory = reconcile.MemoryAfter(w.deletions)
	l.timer = time.AfterFunc(time.Hour, w.enqueue)
	w.resume = l.takeTurn
	context.AfterFunc(w.ctx, w.enqueue)
	w.fleet.turns.add(w.resume)
}

// takeTurn reconciles, and sees the operations through. The reconcile that follows them mostly just
// reports, so it is left to the next turn: the clusters that still await their writes come first.
func (l *loop) takeTurn() {
	select {
	case <-l.wake:
		l.schedule(l.nextReconcile())
	default:
	}
	for busy := true; busy && l.ctx.Err() == nil; {
		busy = l.step()
	}
	if l.ctx.Err() != nil {
		l.timer.Stop()
		l.queue.drain()
		l.end()
		return
	}
	if l.due.IsZero() || time.Until(l.due) > progressInterval {
		l.cache.Idle()
	}
	l.setTimer()
	l.park()
}

// step waits for one event if there are operations, and reports whether any are left.
func (l *loop) step() bool {
	if !l.due.IsZero() && !time.Now().Before(l.due) {
		l.reconcile()
	}
	l.queue.dispatch()
	if l.queue.empty() {
		return false
	}
	if l.queue.awaitsRoom {
		// Nothing announces a free token or a faster pace, and the running jobs may all hang.
		l.schedule(time.Now().Add(progressInterval))
	}
	l.setTimer()
	select {
	case <-l.wake:
	case done := <-l.queue.results:
		l.finish(done)
	}
	l.schedule(l.nextReconcile())
	return !l.queue.empty()
}

func (l *loop) setTimer() {
	if l.due.IsZero() {
		l.timer.Stop()
	} else if left := time.Until(l.due); left > 0 {
		l.timer.Reset(left)
	} else {
		l.timer.Stop()
		l.enqueue()
	}
}

func (l *loop) schedule(at time.Time) {
	if !at.IsZero() {
		l.due = model.Earliest(l.due, model.Latest(at, l.pausedUntil))
	}
}

// nextReconcile returns when to reconcile after an event. While operations are under way,
// events mostly echo our own writes, and are batched. A change on the hub or an awaited list never is.
func (l *loop) nextReconcile() time.Time {
	if l.queue.empty() || l.loading || l.hubChanged() {
		return l.last
	}
	return l.last.Add(progressInterval)
}

func (l *loop) reconcile() {
	if l.hubChanged() {
		l.cache.Refresh()
	}
	began := time.Now()
	observed, connection := l.cache.Snapshot()
	l.noteConnection(observed.Server, connection)
	world := l.fleet.world.Load()
	input := reconcile.Input{
		World: world, Observed: observed, Recalled: l.recalled.Swap(nil), Memory: l.memory, Now: began, Backoff: l.queue.backoff.problemAt(began),
	}
	if renewed := l.fleet.scope.LeaseRenewed; renewed != nil {
		input.LeaseRenewed = renewed()
	}
	result := reconcile.Reconcile(input)
	l.memory, l.loading = result.Memory, !result.LoadingSince.IsZero()
	l.last = time.Now()
	l.due, l.pausedUntil = time.Time{}, l.last.Add(pauseFactor*l.last.Sub(began))

	if result.DependsOn != nil {
		l.schedule(l.queue.replace(&result, connection, world))
		l.queue.dispatch()
		l.planned(result.DependsOn)
	}
	l.cache.Follow(result.Watch)
	l.schedule(result.RequeueAt)
	if result.Report != nil {
		l.reportSoon(*result.Report, result.LoadingSince)
	}
}

// noteConnection drops what was learnt on an earlier connection, or of an earlier server.
func (l *loop) noteConnection(server int, connection *cache.Connection) {
	if connection != l.connection {
		l.queue.backoff.forgetFailures()
	}
	if server != l.server {
		l.queue.backoff = backoff{}
	}
	l.server, l.connection = server, connection
}

// reportSoon puts a report off while operations run or a list has just begun,
// since most end in a moment. A version of a source that has no report counts as under way.
func (l *loop) reportSoon(report reconcile.Report, loadingSince time.Time) {
	now := time.Now()
	first := l.unreportedSince.IsZero()
	if first {
		l.unreportedSince = now
	}
	// Operations put off only the first report. Those of a source that changes all the time never end.
	busy := (first && l.queue.busy()) || now.Sub(loadingSince) < progressInterval
	due := l.unreportedSince.Add(progressInterval)
	if busy && report.Problem == nil && !l.blocked && due.After(now) {
		l.schedule(due)
		return
	}
	l.unreportedSince, l.blocked = time.Time{}, report.Problem != nil
	l.report(report)
}

func (l *loop) finish(done *result) {
	operation, now := done.job.Operation, time.Now()
	l.queue.finish(done)
	switch failure := done.failure; {
	case done.dropped:
		l.schedule(now)
	case failure == nil:
		l.queue.backoff.succeeded(operation, now)
		l.memory.Record(operation, done.applied, now)
	case done.job.connection.Ended():
		// It was cut off on our side, which says nothing about the operation.
	default:
		if l.queue.backoff.failed(operation, failure, now) {
			l.log.Info("Cannot write; retrying", "object", operation.Subject.String(), "reason", failure.Reason, "why", failure.Message)
		}
		if failure.ConcernsCluster() {
			done.job.connection.Suspect()
		}
	}
}
