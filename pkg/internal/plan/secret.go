package plan

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Secret is a Secret on a target cluster, with a digest in place of its data.
type Secret struct {
	UID             types.UID
	ResourceVersion string
	Type            corev1.SecretType
	Immutable       bool
	Terminating     bool
	Digest          source.Digest

	// Labels and Annotations leave out the stamp, and are nil if nothing else is there.
	Labels          map[string]string
	Annotations     map[string]string
	Finalizers      []string
	OwnerReferences []metav1.OwnerReference

	// Stamp is nil if the Secret is not a copy.
	Stamp *Stamp
	// Labelled is set if the Secret has the label by which copies are watched.
	Labelled bool
	// Protected is set if the Secret is one of this hub's sources or registrations.
	Protected bool
}

var stampKeys = Stamp{}.Annotations()

// NewSecret reduces a Secret.
func NewSecret(secret *corev1.Secret) *Secret {
	reduced := &Secret{
		UID: secret.UID, ResourceVersion: secret.ResourceVersion,
		Type: secret.Type, Immutable: ptr.Deref(secret.Immutable, false), Terminating: secret.DeletionTimestamp != nil,
		Digest:     source.NewDigest(secret.Data),
		Labels:     except(secret.Labels, map[string]string{api.LabelManaged: ""}),
		Finalizers: secret.Finalizers, OwnerReferences: secret.OwnerReferences,
		Annotations: except(secret.Annotations, stampKeys),
		Labelled:    secret.Labels[api.LabelManaged] == "true",
	}
	if source.IsCopy(secret) {
		reduced.Stamp = parseStamp(secret.Annotations)
	}
	return reduced
}

func except(all, unwanted map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if _, drop := unwanted[key]; drop {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

// IsCurrentCopyOf reports whether the Secret is a copy of the source as that is now.
func (s *Secret) IsCurrentCopyOf(src *source.Source) bool {
	return s.Stamp != nil && s.Stamp.Source == src.Name && !s.Terminating &&
		s.Stamp.LabelKeys == src.Content.LabelKeys && s.Stamp.AnnotationKeys == src.Content.AnnotationKeys &&
		s.holds(src, s.Stamp.Registration)
}

func (s *Secret) holds(src *source.Source, registration remote.ID) bool {
	content := &src.Content
	if !s.Labelled || s.Stamp.Revision == "" || s.Type != content.Type || s.Immutable != content.Immutable || !s.Digest.Equal(content.Digest) {
		return false
	}
	for key, want := range content.Labels {
		if got, found := s.Labels[key]; !found || got != want {
			return false
		}
	}
	for key := range content.Annotations {
		if got, found := s.Annotations[key]; !found || got != annotationValue(src, key, registration) {
			return false
		}
	}
	return true
}

func annotationValue(src *source.Source, key string, registration remote.ID) string {
	if key == api.NephioClusterName && src.Spec.Nephio {
		return registration.Name
	}
	return src.Content.Annotations[key]
}
