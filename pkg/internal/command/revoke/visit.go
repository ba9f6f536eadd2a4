package revoke

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/readers"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	// fewNamespaces is how many namespaces of a cluster have their Pods listed one by one. With more, one list of all takes fewer requests.
	fewNamespaces = 8
	// sameTime is the difference between two clocks that the headers' whole seconds can feign.
	sameTime = 2 * time.Second
)

var unendedPods = metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}

// visit is one reading of one cluster.
type visit struct {
	*site
	client *kube.Client
	// hubAhead is how far the hub's clock is ahead of ours. The controller's is taken to be the same.
	hubAhead time.Duration

	clock  kube.Clock
	report *Report
	// copies has, by namespace, the places where a Pod may be reading a value of the source.
	copies map[string][]*readers.Copy
}

// run reads the copies, and then the Pods. In that order, a Pod that starts in between is judged, and none is missed.
func (v *visit) run(ctx context.Context) {
	if err := v.readCopies(v.clock.Observing(ctx)); err != nil {
		v.report.addUnchecked(v.cluster.ID.String(), failure.Explain(v.cluster, metav1.NamespaceAll, err))
		return
	}
	if err := v.readPods(ctx); err != nil {
		v.report.addUnchecked(v.cluster.ID.String(), failure.Explain(v.cluster, metav1.NamespaceAll, err))
		return
	}
	v.report.Clusters++
}

// readCopies looks for the copies by name, and not by label, so that it also finds those that have been cloned or have lost the label.
func (v *visit) readCopies(ctx context.Context) error {
	type selection struct {
		kind    source.Kind
		options metav1.ListOptions
	}
	var selections []selection
	for _, name := range v.names() {
		selections = append(selections, selection{source.KindOf(name), metav1.SingleObject(metav1.ObjectMeta{Name: source.ObjectName(name)})})
	}
	if v.hasMore {
		for _, kind := range v.kinds {
			selections = append(selections, selection{kind, metav1.ListOptions{LabelSelector: api.LabelManaged}})
		}
	}
	seen := map[model.Key]bool{}
	for _, selected := range selections {
		err := cache.EachOfKind(ctx, v.client, selected.kind, selected.options, func(secret *corev1.Secret) {
			if key := (model.Key{Namespace: secret.Namespace, Name: secret.Name}); !seen[key] && v.concerns(key, secret) {
				seen[key] = true
				v.addCopy(key, secret)
			}
		})
		if apierrors.IsForbidden(err) && !v.hasMore {
			return v.getCopies(ctx, err)
		} else if err != nil {
			return err
		}
	}
	for key, isTarget := range v.places {
		if isTarget && !seen[key] && key.Namespace != model.AnyNamespace {
			v.addCopy(key, nil)
		}
	}
	return nil
}

// getCopies is for credentials that may not list the whole cluster. It returns that refusal if a copy may be in a namespace that is not known.
func (v *visit) getCopies(ctx context.Context, refusal error) error {
	places := maps.Clone(v.places)
	for _, namespace := range slices.Concat(register.ConfinedTo(v.cluster), v.cluster.Namespaces) {
		for _, name := range v.names() {
			key := model.Key{Namespace: namespace, Name: name}
			lazymap.Put(&places, key, places[key])
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(places), model.CompareKeys) {
		if key.Namespace == model.AnyNamespace {
			return refusal
		}
		switch secret, err := cache.Copy(v.client, key).Get(ctx); {
		case apierrors.IsNotFound(err) && places[key]:
			v.addCopy(key, nil)
		case apierrors.IsNotFound(err):
		case err != nil:
			return failure.Explain(v.cluster, key.Namespace, err)
		case v.concerns(key, secret):
			v.addCopy(key, secret)
		}
	}
	return nil
}

// concerns reports whether a Secret is a copy of the source, or is where the source is to have one.
// The latter may have an earlier value too, as the copy of a source that this one is to take over from does.
func (v *visit) concerns(key model.Key, secret *corev1.Secret) bool {
	_, isRecorded := v.places[key]
	isOthers := secret.Annotations[api.StampSource] != ""
	return secret.UID != v.src.UID && (v.places[key] || (isRecorded && !isOthers) || secret.Annotations[api.StampSource] == v.src.Name.String())
}

// addCopy takes nil for a target that is empty.
func (v *visit) addCopy(key model.Key, secret *corev1.Secret) {
	ahead := v.clock.Ahead - v.hubAhead
	if ahead.Abs() < sameTime {
		ahead = 0
	}
	copied := readers.NewCopy(key, secret, v.src.Template, ahead)
	lazymap.Put(&v.copies, key.Namespace, append(v.copies[key.Namespace], copied))
	if secret == nil {
		return
	}
	v.report.Copies++
	stamp := copied.Stamp()
	isOurs := stamp != nil && stamp.Source == v.src.Name
	if isOurs {
		v.report.noteStamp(stamp)
	}
	if copied.Holds == api.HoldsCurrent {
		return
	}
	old := OldCopy{Cluster: v.cluster.ID.String(), Namespace: key.Namespace, Name: key.Name, Holds: copied.Holds}
	switch {
	case v.places[key]:
		old.Message = "it has not been brought up to date; to see why, run secret-courier status " + v.src.Name.String()
		if copied.Holds == api.HoldsStale {
			// The hub has a change that is still on its way.
			v.report.noteChange(v.src.DataOrInputsEdited())
		}
	case isOurs:
		old.Message = "it is no longer delivered; to delete it, run secret-courier prune --source " + v.src.Name.String() + " --yes"
	default:
		kind, object := model.ObjectAt(key)
		old.Message = fmt.Sprintf("it was made from a copy, and is not kept up to date; to delete it, run kubectl delete %s %s -n %s",
			words.Fold(kind.String()), object.Name, object.Namespace)
	}
	v.report.OldCopies = append(v.report.OldCopies, old)
}

func (v *visit) readPods(ctx context.Context) error {
	if len(v.copies) > fewNamespaces {
		if err := v.listPods(ctx, metav1.NamespaceAll); !apierrors.IsForbidden(err) {
			return err
		}
	}
	// The readers in the namespaces that may be listed are worth knowing even if another may not be.
	var refused error
	for _, namespace := range slices.Sorted(maps.Keys(v.copies)) {
		if err := v.listPods(ctx, namespace); !apierrors.IsForbidden(err) && err != nil {
			return err
		} else if err != nil && refused == nil {
			refused = v.explainRefusal(namespace, err)
		}
	}
	return refused
}

func (v *visit) listPods(ctx context.Context, namespace string) error {
	_, err := kube.Each(ctx, kube.NewFeed(v.client.Core.Pods(namespace), unendedPods), func(pod *corev1.Pod) {
		for _, copied := range v.copies[pod.Namespace] {
			if found, isReader := readers.Judge(pod, copied, time.Now().Add(v.clock.Ahead)); isReader {
				v.report.Readers = append(v.report.Readers, newReader(v.cluster.ID, pod, found))
			}
		}
	})
	return err
}

func (v *visit) explainRefusal(namespace string, err error) *model.Problem {
	problem := failure.ExplainFor(model.ForReaders, v.cluster, namespace, err)
	if problem.Reason == api.ReasonForbidden && v.cluster.ID == remote.InCluster {
		return model.NewProblem(api.ReasonForbidden, "you may not list pods in the hub's namespace %s; get that right there", namespace)
	}
	return problem
}
