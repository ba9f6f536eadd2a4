package manifest

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Change is the manifests as a change leaves them, and as they were before it. Without HasBase, Before is empty because that is not known.
type Change struct {
	After, Before             []*Manifest
	CustomAfter, CustomBefore []*Custom
	HasBase                   bool
}

// All returns the manifests of both sides.
func (c Change) All() []*Manifest { return slices.Concat(c.After, c.Before) }

// Object identifies what a manifest leaves on the hub. It is the same for a Secret and for an object that makes that Secret.
type Object struct {
	Kind string
	Name types.NamespacedName
}

// Object returns what the manifest leaves on the hub.
func (m *Manifest) Object() Object {
	if m.Kind == KindCluster || m.Kind == KindNamespace || m.Kind == KindConfigMap {
		return Object{Kind: m.Kind, Name: m.Name()}
	}
	return Object{Kind: KindSecret, Name: m.Name()}
}

// ByObject indexes manifests. Of several for one object the last counts, as it does when they are applied.
func ByObject(manifests []*Manifest) map[Object]*Manifest {
	all := make(map[Object]*Manifest, len(manifests))
	for _, m := range manifests {
		all[m.Object()] = m
	}
	return all
}

// Deleted returns the manifests of the objects that the change no longer has, and those of which that cannot be told for lack of a name.
func (c Change) Deleted() []*Manifest {
	before, after := ByObject(c.Before), ByObject(c.After)
	return slices.DeleteFunc(slices.Clone(c.Before), func(m *Manifest) bool {
		return m.foreign || (m.IsNamed() && (after[m.Object()] != nil || before[m.Object()] != m))
	})
}

// Unreadable returns the manifests with our keys that are on only one side of the change, and too uncertain to plan with, as when
// SOPS has encrypted their metadata. Nothing says what the change does to them. It returns none without a base.
func (c Change) Unreadable() []*Manifest {
	if !c.HasBase {
		return nil
	}
	// One from before that has a name is planned as deleted, or gives way to a manifest that is judged itself.
	unnamed := slices.DeleteFunc(slices.Clone(c.Before), (*Manifest).IsNamed)
	changed := slices.Concat(onlyIn(c.After, c.Before), onlyIn(unnamed, c.After))
	return slices.DeleteFunc(changed, func(m *Manifest) bool { return m.foreign || m.Forecast(nil, false).Obstacle == "" })
}

// onlyIn returns the manifests that have our keys, and whose metadata none of some others has.
func onlyIn(manifests, others []*Manifest) []*Manifest {
	texts := sets.New("")
	for _, m := range others {
		texts.Insert(m.given)
	}
	return slices.DeleteFunc(slices.Clone(manifests), func(m *Manifest) bool { return texts.Has(m.given) })
}

// LeavesSecret reports whether the Secret normally stays when the object that makes it is deleted.
func (m *Manifest) LeavesSecret() bool { return m.gaps != nil && m.gaps.leavesSecret }

// SharesSecret reports whether the Secret keeps the labels and annotations that others have put on it.
func (m *Manifest) SharesSecret() bool { return m.gaps != nil && m.gaps.writer != "" }

// AppliedTo records on a stand-in for a live object that this manifest was applied to it.
// A Forecast then removes what this manifest has, and the next one lacks.
func (m *Manifest) AppliedTo(live *corev1.Secret) {
	owned := func(keys iter.Seq[string]) map[string]struct{} {
		fields := map[string]struct{}{}
		for key := range keys {
			fields["f:"+key] = struct{}{}
		}
		return fields
	}
	fields := map[string]any{
		"f:metadata": map[string]any{"f:labels": owned(maps.Keys(m.Secret.Labels)), "f:annotations": owned(maps.Keys(m.Secret.Annotations))},
		"f:data":     owned(maps.Keys(m.Secret.Data)),
	}
	if m.paused != nil {
		fields["f:spec"] = owned(slices.Values([]string{"paused"}))
	}
	manager := appliers[0]
	if m.SharesSecret() {
		manager = m.gaps.writer
	}
	encoded, _ := json.Marshal(fields) // Strings always encode.
	live.ManagedFields = append(live.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(string(encoded))})
}
