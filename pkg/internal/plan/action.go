package plan

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

// Verb is a kind of Action.
type Verb string

// The verbs, as they are shown.
const (
	Create Verb = "create"
	Update Verb = "update"
	// Adopt overwrites a Secret that was not this source's copy in this install.
	Adopt Verb = "adopt"
	// Restamp changes the stamp of a leftover, and nothing else.
	Restamp Verb = "restamp"
	Delete  Verb = "delete"
)

// Action is one change to one target.
type Action struct {
	Verb Verb
	Key  Key
	// Source is nil for Restamp and Delete.
	Source *source.Source
	// Current is nil for Create.
	Current *Secret
	// Stamp has no Revision if a new one is to be drawn.
	Stamp Stamp
	// Repair is set if the target has had this very data before.
	Repair bool
}

// Replaces reports whether the server would refuse the change as an update, so
// that the Secret has to be deleted and created.
func (a Action) Replaces() bool {
	if a.Current == nil || a.Source == nil {
		return false
	}
	content := &a.Source.Content
	return a.Current.Type != content.Type ||
		(a.Current.Immutable && (!content.Immutable || !a.Current.Digest.Equal(content.Digest)))
}

// CreatesNamespace reports whether the target's namespace is to be created if it is missing.
func (a Action) CreatesNamespace() bool {
	return a.Verb == Create && a.Source.Spec.CreateNamespace && a.Source.Spec.Namespaces.Lists(a.Key.Namespace)
}

// Secret builds what Create, Update and Adopt write. It shares the source's data.
func (a Action) Secret(newRevision func() string) *corev1.Secret {
	content := &a.Source.Content
	secret := &corev1.Secret{ObjectMeta: a.inheritedMetadata(), Type: content.Type, Data: content.Data}
	if content.Immutable {
		secret.Immutable = ptr.To(true)
	}
	maps.Copy(secret.Labels, content.Labels)
	secret.Labels[api.LabelManaged] = "true"
	for key := range content.Annotations {
		secret.Annotations[key] = annotationValue(a.Source, key, a.Stamp.Registration)
	}
	if a.Stamp.Revision == "" {
		a.Stamp.Revision = newRevision()
	}
	for key, value := range a.Stamp.Annotations() {
		if value != "" {
			secret.Annotations[key] = value
		}
	}
	return secret
}

// inheritedMetadata is what others have put on the Secret at the target.
func (a Action) inheritedMetadata() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: a.Key.Namespace, Name: a.Key.Name, Labels: map[string]string{}, Annotations: map[string]string{}}
	current := a.Current
	if current == nil {
		return meta
	}
	if !a.Replaces() {
		meta.UID, meta.ResourceVersion = current.UID, current.ResourceVersion
	}
	if current.Stamp == nil {
		// An adopted Secret sheds the claims of whoever made it.
		meta.Labels, meta.Annotations = source.PortableLabels(current.Labels), source.PortableAnnotations(current.Annotations)
		return meta
	}
	meta.Finalizers, meta.OwnerReferences = current.Finalizers, current.OwnerReferences
	maps.Copy(meta.Labels, current.Labels)
	maps.Copy(meta.Annotations, current.Annotations)
	for key := range strings.SplitSeq(current.Stamp.LabelKeys, ",") {
		delete(meta.Labels, key)
	}
	for key := range strings.SplitSeq(current.Stamp.AnnotationKeys, ",") {
		delete(meta.Annotations, key)
	}
	return meta
}
