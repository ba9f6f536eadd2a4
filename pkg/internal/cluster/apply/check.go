package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/checkjob"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	// checkLifetime is how long people have to read the log of a check that has failed. The cluster itself then deletes the Job.
	checkLifetime = 24 * time.Hour
	// With more namespaces than this, one list finds the CronJob.
	maxCronJobReads = 20
)

// Check never fails, since the rollout's timeout bounds how long it is tried. Its result says why a Job cannot be made.
func (p performer) Check(ctx context.Context, asked reconcile.Check) (reconcile.Applied, error) {
	return reconcile.Applied{Check: p.check(ctx, asked)}, nil
}

func (p performer) check(ctx context.Context, asked reconcile.Check) reconcile.CheckResult {
	result := asked.Last
	job, namespace, err := p.ensureJob(ctx, asked, &result)
	if err != nil {
		return p.cannotCheck(result, namespace, err)
	}
	evidence, err := p.gatherEvidence(ctx, job)
	if err != nil {
		return p.cannotCheck(result, namespace, err)
	}
	evidence.Containers, evidence.Now = result.Template.Containers, asked.Now
	finding := checkjob.Judge(evidence, result.History)
	if finding.Spent {
		// If this fails, a Job that has passed is deleted when the rollout ends, and any other at the next read.
		_ = p.deleteJob(ctx, namespace, job.Name)
	}
	result.Verdict, result.Tried, result.Why, result.History = finding.Verdict, finding.Verdict != model.Skipped, finding.Why, finding.History
	return result
}

// cannotCheck skips a cluster that lacks something or refuses. Any other error may pass, and proves nothing.
func (p performer) cannotCheck(result reconcile.CheckResult, namespace string, err error) reconcile.CheckResult {
	problem := failure.ExplainFor(model.ForChecks, p.connection.Cluster(), namespace, err)
	result.Verdict, result.Tried = model.Unproven, false
	if _, lacks := errors.AsType[*model.Problem](err); lacks || problem.Reason == api.ReasonForbidden || problem.Reason == api.ReasonRejected {
		result.Verdict = model.Skipped
	}
	result.Why = model.NewProblem(problem.Reason, "the check cannot run: %s", problem.Message)
	return result
}

// ensureJob notes in the result where the Job is, and what it was made from. It also returns the namespace that it got to.
func (p performer) ensureJob(ctx context.Context, asked reconcile.Check, result *reconcile.CheckResult) (*batchv1.Job, string, error) {
	namespaces := asked.Namespaces
	var job *batchv1.Job
	if result.Namespace != "" {
		found, err := kube.Call(ctx, p.client.Batch.Jobs(result.Namespace).Get, asked.JobName, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil || result.History.Obstacle == nil:
			// A Job that can run is judged whatever becomes of its CronJob.
			return found, result.Namespace, err
		default:
			job, namespaces = found, []string{result.Namespace}
		}
	}
	_, name := asked.Source.Spec.Rollout.CronJob()
	cronJob, namespace, err := p.findCronJob(ctx, name, namespaces)
	if job != nil {
		// A Job that exists is still read if its CronJob cannot be.
		if isEdited := cronJob != nil && checkjob.TemplateOf(cronJob).Revision != result.Template.Revision; !isEdited {
			return job, job.Namespace, nil
		}
		// The edit may well remove what keeps the Job from running, and a Job's Pod cannot be edited.
		err = p.deleteJob(ctx, namespace, job.Name)
	}
	if err != nil {
		return nil, namespace, err
	}
	jobs := p.client.Batch.Jobs(namespace)
	job, err = kube.Call(ctx, jobs.Get, asked.JobName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		job, err = kube.Call(ctx, jobs.Create, newJob(asked, &cronJob.Spec.JobTemplate), metav1.CreateOptions{})
	}
	if err == nil {
		result.Namespace, result.Template = namespace, checkjob.TemplateOf(cronJob)
	}
	return job, namespace, err
}

// findCronJob passes over one without the label. That is its owner's consent to being run.
func (p performer) findCronJob(ctx context.Context, name string, namespaces []string) (*batchv1.CronJob, string, error) {
	where := "namespace " + namespaces[0]
	if len(namespaces) > 1 {
		where += " or another that the source spells out"
	}
	if len(namespaces) > maxCronJobReads {
		found := map[string]bool{}
		feed := kube.NewFeed(p.client.Batch.CronJobs(metav1.NamespaceAll), metav1.SingleObject(metav1.ObjectMeta{Name: name}))
		if _, err := kube.Each(ctx, feed, func(cronJob *batchv1.CronJob) { found[cronJob.Namespace] = true }); err == nil {
			namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool { return !found[namespace] })
		}
	}
	for _, namespace := range namespaces {
		cronJob, err := kube.Call(ctx, p.client.Batch.CronJobs(namespace).Get, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, namespace, err
		}
		if consents, _ := source.ParseBool(cronJob.Labels[api.LabelCheck]); consents {
			return cronJob, namespace, nil
		}
	}
	return nil, "", model.NewProblem(api.ReasonPending, "there is no CronJob %s with the label %s=true in %s; create or label it, or set %s to NAMESPACE/NAME",
		name, api.LabelCheck, where, api.AnnotationRolloutCheck)
}

func newJob(asked reconcile.Check, template *batchv1.JobTemplateSpec) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: asked.JobName, Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
	metav1.SetMetaDataLabel(&job.ObjectMeta, api.LabelCheck, "true")
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, api.StampSource, asked.Source.Name.String())
	job.Spec.Suspend, job.Spec.TTLSecondsAfterFinished = nil, new(int32(checkLifetime.Seconds()))
	// Without a deadline, a Job that cannot start would never finish, and so never be deleted.
	timeout := int64(asked.Source.Spec.Rollout.Timeout.Seconds())
	job.Spec.ActiveDeadlineSeconds = new(min(timeout, ptr.Deref(job.Spec.ActiveDeadlineSeconds, timeout)))
	return job
}

// RemoveCheck leaves any failure to the Job's time to live.
func (p performer) RemoveCheck(ctx context.Context, asked reconcile.RemoveCheck) (reconcile.Applied, error) {
	_ = p.deleteJob(ctx, asked.Job.Namespace, asked.Job.Name)
	return reconcile.Applied{}, nil
}

func (p performer) deleteJob(ctx context.Context, namespace, name string) error {
	return kube.Do(ctx, func(ctx context.Context) error {
		return p.client.Batch.Jobs(namespace).Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
}
