package apply

import (
	"context"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/checkjob"
)

// gatherEvidence reads what a check's Job does not say itself. It does without what it may not list, since credentials need not have those rights.
func (p performer) gatherEvidence(ctx context.Context, job *batchv1.Job) (checkjob.Evidence, error) {
	evidence := checkjob.Evidence{Job: job}
	if checkjob.IsComplete(job) {
		return evidence, nil
	}
	pods := kube.NewFeed(p.client.Core.Pods(job.Namespace), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
	_, err := kube.Each(ctx, pods, func(pod *corev1.Pod) {
		if metav1.IsControlledBy(pod, job) {
			evidence.Pods = append(evidence.Pods, pod)
		}
	})
	if evidence.PodsHidden = apierrors.IsForbidden(err); err != nil && !evidence.PodsHidden {
		return evidence, err
	}
	switch {
	case len(evidence.Pods) > 0 || job.Status.StartTime == nil:
		return evidence, nil
	case !checkjob.CountsPods(job):
		err = p.readRefusal(ctx, &evidence)
	case checkjob.RanOutOfTime(job):
		err = p.readScheduling(ctx, &evidence)
	default:
		return evidence, nil
	}
	if evidence.EventsHidden = apierrors.IsForbidden(err); evidence.EventsHidden {
		evidence.EventsFix = model.ForChecks.Fix(p.connection.Cluster(), evidence.Job.Namespace)
		return evidence, nil
	}
	return evidence, err
}

// readRefusal finds the last time that the Job's Pod was refused.
func (p performer) readRefusal(ctx context.Context, evidence *checkjob.Evidence) error {
	var last time.Time
	selection := fields.Set{"involvedObject.uid": string(evidence.Job.UID), "reason": "FailedCreate"}
	return p.eachEvent(ctx, evidence.Job.Namespace, selection, func(event *corev1.Event) {
		if !event.LastTimestamp.Time.Before(last) {
			last, evidence.Refused, evidence.Refusal = event.LastTimestamp.Time, true, failure.ExplainRefusedPod(event.Message)
		}
	})
}

// readScheduling finds out whether the Pods that a deadline has deleted were all still waiting for a node. Nobody may have seen them.
func (p performer) readScheduling(ctx context.Context, evidence *checkjob.Evidence) error {
	job := evidence.Job
	var unschedulable, scheduled bool
	err := p.eachEvent(ctx, job.Namespace, fields.Set{"involvedObject.kind": "Pod"}, func(event *corev1.Event) {
		// An earlier Job may have had the same name.
		if strings.HasPrefix(event.InvolvedObject.Name, job.Name+"-") && !event.CreationTimestamp.Before(&job.CreationTimestamp) {
			unschedulable = unschedulable || event.Reason == "FailedScheduling"
			scheduled = scheduled || event.Reason == "Scheduled" || event.Source.Component == "kubelet"
		}
	})
	evidence.NeverScheduled = unschedulable && !scheduled
	return err
}

func (p performer) eachEvent(ctx context.Context, namespace string, selection fields.Set, visit func(*corev1.Event)) error {
	_, err := kube.Each(ctx, kube.NewFeed(p.client.Core.Events(namespace), metav1.ListOptions{FieldSelector: selection.String()}), visit)
	return err
}
