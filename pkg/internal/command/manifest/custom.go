package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Custom is a custom resource of a kind that we do not read. Only the controller's flags say whether it is a fleet manager's cluster.
type Custom struct {
	CustomKey
	Labels, Annotations map[string]string
}

// CustomKey identifies a Custom. Its namespace is as the file has it.
type CustomKey struct {
	Resource schema.GroupResource
	Kind     string
	types.NamespacedName
}

// readCustom returns nil for one of Kubernetes' oldest kinds, whose groups have no dot.
func readCustom(kind metav1.TypeMeta, document json.RawMessage) *Custom {
	resource, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind())
	if !strings.Contains(resource.Group, ".") {
		return nil
	}
	// It may be nothing of ours, so a value of the wrong type is no error.
	object, _ := decode[struct {
		Metadata metadata `json:"metadata"`
	}](document)
	name := types.NamespacedName{Namespace: object.Metadata.Namespace, Name: object.Metadata.Name}
	return &Custom{
		CustomKey: CustomKey{Resource: resource.GroupResource(), Kind: kind.Kind, NamespacedName: name},
		Labels:    object.Metadata.Labels, Annotations: object.Metadata.Annotations,
	}
}

// splitCustom takes the custom resources out of some manifests. One that has a key of ours stays there too, to be reported as not checked.
func splitCustom(all []*Manifest) (manifests []*Manifest, custom []*Custom) {
	for _, m := range all {
		if m.custom != nil {
			custom = append(custom, m.custom)
		}
	}
	return slices.DeleteFunc(all, func(m *Manifest) bool { return m.custom != nil && !m.foreign }), custom
}
