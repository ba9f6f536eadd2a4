// Package checkjob decides what the Job of a rollout's check says about a version. It is pure.
//
// A cluster fails only for something that the version may have brought, and is skipped if it does not let the check run.
// No message passes on the words of a Job or a Pod, since they may quote the Secret.
package checkjob

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// patience is how long a Job that has started may have no Pod, with no cause in sight, before its cluster is skipped.
const patience = 5 * time.Second

// Evidence is what one read has found.
type Evidence struct {
	Job *batchv1.Job
	// Containers names the CronJob's own containers.
	Containers []string
	Pods       []*corev1.Pod
	// PodsHidden and EventsHidden are set if the credentials may not list those.
	PodsHidden, EventsHidden bool
	// EventsFix says how to let them list events.
	EventsFix string
	// Refused is set if an event says that the Job's Pod was refused. Refusal is the cause, if that may be shown.
	Refused bool
	Refusal string
	// NeverScheduled is set if the Job's Pods have gone, and their events say that no node could take them.
	NeverScheduled bool
	Now            time.Time
}

// History is what earlier reads have found, which matters because a Job's deadline deletes its Pods. The zero value knows nothing.
type History struct {
	// Obstacle is why the cluster is skipped, or nil. It passes to a Job that replaces this one,
	// so that the cluster does not come and go in its wave at each new try.
	Obstacle *model.Problem
	// needsNode is set if the obstacle lasts until a Pod has a node. Any other ends as soon as there is a Pod.
	needsNode bool

	// The rest is about this Job alone.
	job          types.UID
	podlessSince time.Time
	hadPod       bool
	cannotPull   bool
	// disrupted is set if the cluster itself has ended every Pod that was last seen.
	disrupted bool
}

// Finding is the verdict on a Job.
type Finding struct {
	Verdict model.Verdict
	// Why is nil if the verdict is Healthy.
	Why *model.Problem
	// Spent is set if the Job is to be deleted now. Either it has passed and would still fail
	// at its deadline, or it has ended without trying the value and has to make way for another.
	Spent bool
	// History is for the next call of Judge.
	History History
}

// Judge gives the verdict on a check's Job.
func Judge(e Evidence, earlier History) Finding {
	history := e.update(earlier)
	finding := e.judge(history)
	finding.History = history
	return finding
}

func (e Evidence) judge(history History) Finding {
	hasFailed := failure(e.Job) != nil
	successes := e.podsThat(func(pod *corev1.Pod) bool { return endingOf(pod, e.Containers) == passed })
	switch {
	case IsComplete(e.Job):
		return Finding{Verdict: model.Healthy}
	case len(successes) >= max(1, int(ptr.Deref(e.Job.Spec.Completions, 1))):
		return Finding{Verdict: model.Healthy, Spent: hasFailed || slices.ContainsFunc(successes, e.hasSidecar)}
	case slices.ContainsFunc(e.Pods, e.failsBehindSidecar):
		return e.fail("has failed, although a sidecar keeps its Pod running; see that Pod's log")
	case hasFailed && !RanOutOfTime(e.Job) && !history.disrupted:
		return e.fail("has failed; see its Pod's log")
	case history.Obstacle != nil:
		return Finding{Verdict: model.Skipped, Why: history.Obstacle, Spent: hasFailed}
	case !hasFailed:
		return Finding{Why: e.problem(api.ReasonPending, "has not finished")}
	case history.cannotPull:
		return e.fail("did not finish in time, because its image could not be pulled; see the events of its Pod")
	case e.PodsHidden:
		return e.fail("did not finish in time, as when it hangs or its image cannot be pulled; see the events of its Pod")
	}
	return e.fail("did not finish in time; see the events of its Pod")
}

// update adds the evidence to the history.
func (e Evidence) update(h History) History {
	if h.job != e.Job.UID {
		h = History{job: e.Job.UID, Obstacle: h.Obstacle, needsNode: h.needsNode}
	}
	h.hadPod = h.hadPod || len(e.Pods) > 0 || CountsPods(e.Job)
	if !h.hadPod && e.Job.Status.StartTime != nil && h.podlessSince.IsZero() {
		h.podlessSince = e.Now
	}
	if len(e.Pods) > 0 {
		h.disrupted = len(e.podsThat(isDisrupted)) == len(e.Pods)
	}
	if live := e.podsThat(isLive); len(live) > 0 {
		h.cannotPull = slices.ContainsFunc(live, cannotPull)
	}
	switch {
	case e.NeverScheduled || slices.ContainsFunc(e.Pods, isUnschedulable):
		h.Obstacle, h.needsNode = e.problem(api.ReasonPending, "cannot run: its Pod cannot be scheduled; see the events of that Pod"), true
	case failure(e.Job) != nil && h.disrupted:
		h.Obstacle, h.needsNode = e.problem(api.ReasonPending, "cannot run: its Pod was evicted, or refused by its node; see the events of that Pod"), true
	case ptr.Deref(e.Job.Spec.Suspend, false):
		h.Obstacle, h.needsNode = e.problem(api.ReasonPending, "cannot run: something has suspended it, as a queue for Jobs does"), false
	case !h.hadPod:
		h.Obstacle = e.whyNoPod(h)
	case !h.needsNode || e.PodsHidden || slices.ContainsFunc(e.Pods, isScheduled):
		h.Obstacle, h.needsNode = nil, false
	}
	return h
}

// whyNoPod returns nil while the Pod may simply be on its way.
func (e Evidence) whyNoPod(h History) *model.Problem {
	look := fmt.Sprintf("run there kubectl events -n %s --for job/%s", e.Job.Namespace, e.Job.Name)
	overdue := RanOutOfTime(e.Job) || (!h.podlessSince.IsZero() && e.Now.Sub(h.podlessSince) >= patience)
	switch {
	case e.Refused:
		return e.problem(api.ReasonRejected, "cannot run: its Pod is not admitted; "+cmp.Or(e.Refusal, "for the cause, "+look))
	case !overdue:
		return h.Obstacle
	case e.EventsHidden:
		return e.problem(api.ReasonRejected, "cannot run: it gets no Pod; for the cause, "+look+
			". The cluster's credentials may not list events, which would show it; "+e.EventsFix)
	}
	return e.problem(api.ReasonRejected, "cannot run: it gets no Pod; for the cause, "+look)
}

// failsBehindSidecar reports whether the check has failed in a Pod that will never end, so that the Job will neither notice nor try again.
func (e Evidence) failsBehindSidecar(pod *corev1.Pod) bool {
	return isLive(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever && endingOf(pod, e.Containers) == failed && e.hasSidecar(pod)
}

func (e Evidence) hasSidecar(pod *corev1.Pod) bool { return hasSidecar(pod, e.Containers) }

func (e Evidence) podsThat(match func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(e.Pods), func(pod *corev1.Pod) bool { return !match(pod) })
}

func (e Evidence) fail(how string) Finding {
	return Finding{Verdict: model.Failed, Why: e.problem(api.ReasonPending, how)}
}

func (e Evidence) problem(reason api.Reason, what string) *model.Problem {
	return model.NewProblem(reason, "the check, Job %s/%s, %s", e.Job.Namespace, e.Job.Name, what)
}
