package source

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// AnnotationRegisterRecord has what the command register has granted to a registration's credentials.
const AnnotationRegisterRecord = "register." + api.Prefix + "record"

// These are the annotations that have an effect on a hub Namespace, and on a registration.
var (
	namespaceKeys    = []string{api.AnnotationAllowFrom, api.AnnotationAllowClustersFrom, api.AnnotationAllowRead}
	registrationKeys = []string{api.AnnotationAllowFrom, api.AnnotationAuth, api.AnnotationCredentialsFrom, api.AnnotationDrain}
)

// HubNamespace is what our annotations on a Namespace of the hub say. It is immutable.
type HubNamespace struct {
	UID     types.UID
	Consent Consent
	// Clusters is the value of allow-clusters-from: who may use the clusters that are registered in the Namespace.
	Clusters Grants
	// AllowFrom is the value of allow-from: who may deliver into the Namespace.
	AllowFrom string
	// Warning is about the first of our keys that has no effect, or is empty.
	Warning string
}

// NewHubNamespace reads a Namespace's annotations. It returns nil if they grant nothing and need no warning.
func NewHubNamespace(namespace metav1.Object) *HubNamespace {
	annotations := namespace.GetAnnotations()
	read := &HubNamespace{
		UID: namespace.GetUID(), Consent: NewConsent(namespace), Clusters: ParseGrants(annotations[api.AnnotationAllowClustersFrom]),
		AllowFrom: annotations[api.AnnotationAllowFrom], Warning: warnOfKeys("Namespace", annotations, namespace.GetLabels(), namespaceKeys),
	}
	if read.Consent.Names.Empty() && read.Clusters.Text == "" && read.AllowFrom == "" && read.Warning == "" {
		return nil
	}
	return read
}

// Equal reports whether both say the same.
func (n *HubNamespace) Equal(other *HubNamespace) bool {
	return n.UID == other.UID && n.Clusters.Text == other.Clusters.Text && n.AllowFrom == other.AllowFrom && n.Warning == other.Warning &&
		slices.Equal(n.Consent.Names.Names, other.Consent.Names.Names) && slices.Equal(n.Consent.Names.Patterns, other.Consent.Names.Patterns)
}

// warnOfKeys returns a warning about the first of our keys on a hub object that has
// no effect, or "". known has the annotations that this kind of object can have.
func warnOfKeys(kind string, annotations, labels map[string]string, known []string) string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		switch {
		case !meantForUs(key):
		case !slices.Contains(known, key):
			return fmt.Sprintf("%s is not an annotation of a %s, and has no effect; %s", Quote(key), kind, adviceOnKey(kind, key, known))
		case key == api.AnnotationAllowFrom || key == api.AnnotationAllowClustersFrom:
			if fault := ParseGrants(annotations[key]).Fault; fault != nil {
				return fmt.Sprintf("%s: %v", key, fault)
			}
		}
	}
	for _, key := range known {
		if _, isLabel := labels[key]; isLabel {
			return key + " is a label here, and has no effect; make it an annotation"
		}
	}
	return ""
}

// adviceOnKey says what to do about an unknown annotation. It suggests a known one
// only if that is close: a wild guess could be drain, which deletes every copy.
func adviceOnKey(kind, key string, known []string) string {
	if kind == "Secret" && slices.Contains(credentialsLabels, key) {
		return "make it a label, or remove it"
	}
	if meant, _ := nearest(key, known); isTypoOf(key, meant) {
		return "did you mean " + meant + "?"
	}
	names := make([]string, len(known))
	for i, annotation := range known {
		names[i] = path.Base(annotation)
	}
	return "remove it, or use one of " + strings.Join(names, ", ")
}
