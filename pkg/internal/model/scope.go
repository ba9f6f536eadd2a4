package model

import (
	"fmt"
	"slices"
)

// Scope is the part of the hub that a controller reads. The zero value is the whole hub.
// Nothing is known of a namespace that is not read, so no source or cluster counts as gone because it is there.
type Scope struct {
	// Watched is the value of --watch-namespaces with the controller's own namespace, sorted. It is empty without that flag.
	Watched []string `json:"watchNamespaces,omitempty"`
	// Forbidden has those of them that cannot be read, each with a right that the controller lacks there.
	Forbidden map[string]string `json:"forbiddenNamespaces,omitempty"`
	// HidingClusters has those of the latter that had clusters when they were last read, sorted.
	HidingClusters []string `json:"forbiddenNamespacesWithClusters,omitempty"`
}

// IsConfined reports whether only some namespaces are watched.
func (s Scope) IsConfined() bool { return len(s.Watched) > 0 }

// Watches reports whether a namespace is meant to be read. The hub itself, as a cluster, has the empty one.
func (s Scope) Watches(namespace string) bool {
	_, isListed := slices.BinarySearch(s.Watched, namespace)
	return isListed || !s.IsConfined() || namespace == ""
}

// Reads reports whether the sources and registrations of a namespace are seen.
func (s Scope) Reads(namespace string) bool {
	return s.Watches(namespace) && s.Forbidden[namespace] == ""
}

// Namespaces returns the namespaces that are read. It is empty for the whole hub, and only then, since a controller cannot run without its own.
func (s Scope) Namespaces() []string {
	return slices.DeleteFunc(slices.Clone(s.Watched), func(namespace string) bool { return !s.Reads(namespace) })
}

// WhyUnread returns the cause and the fix if a namespace is not read, and otherwise "".
func (s Scope) WhyUnread(namespace string) string {
	switch {
	case s.Reads(namespace):
		return ""
	case s.Watches(namespace):
		return fmt.Sprintf("the controller may not %s in namespace %s, and so reads nothing there; "+
			"check that the namespace exists, and has the Role and RoleBinding secret-courier-watch", s.Forbidden[namespace], namespace)
	}
	return fmt.Sprintf("the controller does not watch namespace %s; add it to --watch-namespaces, or to the Helm value watchNamespaces", namespace)
}
