// Package revoke answers whether the earlier values of a source can be revoked. It is behind status --readers, wait --for=safe-to-revoke and revoke-old.
//
// scope.go says which clusters may hold a copy, visit.go reads one of them, and verdict.go judges the Report of them all.
package revoke

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/readers"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
	"github.com/secret-courier/secret-courier/remote"
)

// Report is what the clusters were found to hold of one source. Scripts read its JSON form: extend it, never change it.
type Report struct {
	// DataChanged is when the data last changed. It is absent if no copy says that it has changed since its first delivery.
	DataChanged *metav1.Time `json:"dataChanged,omitempty"`
	// Clusters counts the clusters that were read for readers and old copies.
	Clusters int `json:"clusters"`
	// Copies counts the copies on those clusters.
	Copies int `json:"copies"`
	// OldCopies are the Secrets that do not have the source's present data.
	OldCopies []OldCopy `json:"oldCopies"`
	// Readers has every Pod that reads a copy, the problems first.
	Readers []Reader `json:"readers"`
	// Unchecked are the clusters, or parts of one, that could not be read.
	Unchecked []Unchecked `json:"unchecked"`
	// NeverSeen are the clusters that the source does not reach, and whose copies the controller has never listed.
	NeverSeen []string `json:"neverSeen,omitempty"`
}

// NewReport returns one whose lists are empty, and not null, in JSON.
func NewReport() *Report {
	return &Report{OldCopies: []OldCopy{}, Readers: []Reader{}, Unchecked: []Unchecked{}}
}

// OldCopy is a copy, or another Secret at a target, that may have an earlier value.
type OldCopy struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Namespace is the Secret's namespace.
	Namespace string `json:"namespace"`
	// Name is the Secret's name.
	Name string `json:"name"`
	// Holds says what is there, such as stale or unknown.
	Holds api.Holds `json:"holds"`
	// Message says why it may have an earlier value.
	Message string `json:"message"`
}

// Reader is a Pod that reads a copy. It has nothing of the Pod's spec.
type Reader struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Namespace is the Pod's namespace.
	Namespace string `json:"namespace"`
	// Pod is the Pod's name.
	Pod string `json:"pod"`
	// Holds says which value the Pod has: current, stale or unknown.
	Holds api.Holds `json:"holds"`
	// Workload is Kind/name, and is absent for a bare Pod.
	Workload string `json:"workload,omitempty"`
	// Doubt says why Holds is unknown: PlainVolume, Immutable, Refreshing, NoTime or NoContent.
	Doubt readers.Doubt `json:"doubt,omitempty"`
	// Reads is how the container that decides Holds reads the copy: env, subPath or volume.
	Reads readers.Way `json:"reads"`
	// Started is when that container started.
	Started *metav1.Time `json:"started,omitempty"`
	// Terminating is set if the Pod is being deleted.
	Terminating bool `json:"terminating,omitempty"`
	// Replace is the command that gives the Pod the present value. It is absent if the Pod has that, or needs only time.
	Replace string `json:"replace,omitempty"`
}

// Unchecked is a cluster, or a part of one, that could not be read. The cluster is * for those that are not even known.
type Unchecked struct {
	// Cluster is the cluster, or * if there may be some that you cannot list.
	Cluster string `json:"cluster"`
	// Reason says why in one word.
	Reason api.Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message"`
}

const unknownClusters = "*"

func newReader(cluster remote.ID, pod *corev1.Pod, found readers.Finding) Reader {
	workload := readers.WorkloadOf(pod)
	reader := Reader{
		Cluster: cluster.String(), Namespace: pod.Namespace, Pod: pod.Name, Workload: workload.String(),
		Holds: found.Holds, Doubt: found.Doubt, Reads: found.Way, Terminating: pod.DeletionTimestamp != nil,
	}
	if !found.Started.IsZero() {
		reader.Started = new(metav1.NewTime(found.Started))
	}
	if found.Holds != api.HoldsCurrent && !reader.Terminating {
		reader.Replace = replaceCommand(pod, workload)
	}
	return reader
}

// replaceCommand quotes the names, since whoever can create a Pod can give it an owner of any name.
func replaceCommand(pod *corev1.Pod, workload readers.Workload) string {
	namespace := words.ShellWord(pod.Namespace)
	switch wiring.Kind(workload.Kind) {
	case wiring.Deployment, wiring.StatefulSet, wiring.DaemonSet:
		return fmt.Sprintf("kubectl rollout restart %s -n %s", words.ShellWord(words.Fold(workload.Kind)+"/"+workload.Name), namespace)
	}
	return fmt.Sprintf("kubectl delete pod %s -n %s", words.ShellWord(pod.Name), namespace)
}

func (r Reader) finding() readers.Finding { return readers.Finding{Holds: r.Holds, Doubt: r.Doubt} }

// Passes reports whether the reader allows the earlier values to be revoked.
func (r Reader) Passes(trustVolumes bool) bool { return r.finding().Passes(trustVolumes) }

func (r *Report) addUnchecked(cluster string, problem *model.Problem) {
	r.Unchecked = append(r.Unchecked, Unchecked{Cluster: cluster, Reason: problem.Reason, Message: problem.Message})
}

func (r *Report) add(other *Report) {
	r.Clusters, r.Copies = r.Clusters+other.Clusters, r.Copies+other.Copies
	r.OldCopies, r.Readers, r.Unchecked = append(r.OldCopies, other.OldCopies...), append(r.Readers, other.Readers...), append(r.Unchecked, other.Unchecked...)
	if other.DataChanged != nil {
		r.noteChange(other.DataChanged.Time)
	}
}

// finish orders the lists.
func (r *Report) finish() {
	slices.SortFunc(r.Readers, func(a, b Reader) int {
		return cmp.Or(readers.WorstFirst(a.finding(), b.finding()),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Pod, b.Pod))
	})
	slices.SortFunc(r.OldCopies, func(a, b OldCopy) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(r.Unchecked, func(a, b Unchecked) int { return cmp.Compare(a.Cluster, b.Cluster) })
}

// noteStamp takes the last change of a copy's data. A first delivery is none: a new source, or a cluster that
// joins, must not make the value that is to be revoked look new. A stamp with no times does not show a change either.
func (r *Report) noteStamp(stamp *model.Stamp) {
	if at, isFirst := stamp.ChangedAt.Last(); !isFirst {
		r.noteChange(at)
	}
}

// noteChange passes over the zero time.
func (r *Report) noteChange(at time.Time) {
	if at.After(ptr.Deref(r.DataChanged, metav1.Time{}).Time) {
		r.DataChanged = new(metav1.NewTime(at))
	}
}
