// Package manifest reads the files of plan -f, and works out what applying each object would leave on the hub.
//
// A file may hold a Secret in the clear, one that SOPS has encrypted, or an object from which another controller makes
// a Secret. The last two do not show everything, so a Forecast also says what is not known. Nothing here makes a request,
// and no message quotes a value.
package manifest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// The kinds of Manifest that commands tell apart. Every other kind makes a Secret.
const (
	KindSecret    = "Secret"
	KindCluster   = "Cluster"
	KindNamespace = "Namespace"
	KindConfigMap = "ConfigMap"
)

// Manifest is an object in a file that is a Secret, makes one, or is a Cluster, a Namespace or a ConfigMap.
type Manifest struct {
	File string
	// Document is the object's place in the file, counted from 1.
	Document int
	Kind     string
	// Secret is the Secret as far as the manifest tells. For a Cluster or a Namespace, it has only that object's metadata.
	Secret *corev1.Secret

	// paused is a Cluster's spec.paused, or nil if the manifest does not give it.
	paused *bool
	// gaps is nil if the manifest tells everything about its Secret.
	gaps *gaps
	// misplaced is a warning about keys of ours that are written where they do not reach the Secret, or is empty.
	misplaced string
	// foreign is set for an object of an unknown kind that has one of our keys. Its Secret is empty.
	foreign bool
	// given is the Secret's metadata as the file has it, if the document has one of our keys.
	given string
	// custom is set for a custom resource of an unknown kind.
	custom *Custom
}

// Name returns the namespace and name of the Secret, the Cluster or the Namespace.
func (m *Manifest) Name() types.NamespacedName {
	return types.NamespacedName{Namespace: m.Secret.Namespace, Name: m.Secret.Name}
}

// IsNamed reports whether the name is usable. It is not if it is encrypted, or is a variable that some tool has yet to replace.
// A source is checked in full even if its namespace is one.
func (m *Manifest) IsNamed() bool {
	return len(validation.IsDNS1123Subdomain(m.Secret.Name)) == 0 && !isEncrypted(m.Secret.Namespace) &&
		(!hasVariable(m.Secret.Namespace) || source.IsSource(m.Secret))
}

// Subject is what messages call the manifest.
func (m *Manifest) Subject() string {
	if m.IsNamed() {
		return m.Name().String()
	}
	return fmt.Sprintf("document %d of %s", m.Document, m.File)
}

// HasGaps reports whether the manifest leaves something of its Secret unknown, so that a Forecast needs the Secret on the hub.
func (m *Manifest) HasGaps() bool { return m.gaps != nil }

// NamespaceWarning returns the likely mistake in the annotations of a Namespace, or an empty text.
func (m *Manifest) NamespaceWarning() string {
	if namespace := source.NewHubNamespace(m.Secret); namespace != nil {
		return namespace.Warning
	}
	return ""
}
