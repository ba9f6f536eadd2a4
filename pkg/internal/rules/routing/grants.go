package routing

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// access is all that limits who may use which namespaces of one cluster.
type access struct {
	// grants come from the cluster's registrations, and from their Namespace on the hub.
	grants []source.Grants
	// namespaces, unless empty, are the only ones that its registration opens to anybody. They are sorted.
	namespaces []string
	// digest identifies both, and is empty if there are neither.
	digest string
	// partlyHidden is set while one of its registrations cannot be listed. It gets no first delivery then.
	partlyHidden bool
}

func newAccess(cluster *remote.Cluster, namespace *source.HubNamespace) access {
	a := access{namespaces: cluster.Namespaces}
	for _, registration := range cluster.Registrations {
		if grant := registration.Annotations[api.AnnotationAllowFrom]; grant != "" && !registration.Outranked {
			a.grants = append(a.grants, source.ParseGrants(grant))
		}
	}
	if namespace != nil && namespace.Clusters.Text != "" {
		a.grants = append(a.grants, namespace.Clusters)
	}
	if len(a.grants)+len(a.namespaces) > 0 {
		described := fmt.Appendf(nil, "%q", a.namespaces)
		for _, grant := range a.grants {
			described = fmt.Appendf(described, "%q", grant.Text)
		}
		a.digest = fmt.Sprintf("%.16x", sha256.Sum256(described))
	}
	return a
}

// accessToHub is for a controller that may not list Namespaces, and so cannot learn of their grants
// from the hub as a cluster. It has only a digest, by which a change of those wakes that cluster.
func accessToHub(namespaces map[string]*source.HubNamespace) access {
	var described []byte
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		described = fmt.Appendf(described, "%q%q", name, namespaces[name].AllowFrom)
	}
	return access{digest: fmt.Sprintf("%.16x", sha256.Sum256(described))}
}

func (a access) equal(other access) bool {
	return a.partlyHidden == other.partlyHidden && a.digest == other.digest
}

func (a access) opens(namespace string) bool {
	_, listed := slices.BinarySearch(a.namespaces, namespace)
	return listed || len(a.namespaces) == 0
}

// granted is the rule of tenancy: it returns the namespaces of a cluster that the sources of a hub namespace may use.
// On the hub itself, each Namespace has its own say instead.
func (d *directory) granted(home string, kind source.Kind, id remote.ID) source.Globs {
	if id == remote.InCluster || id.Namespace == home || d.policy.Trusts(home) {
		return source.EveryNamespace
	}
	return source.GrantedTargets(home, kind, d.access[id].grants...)
}

// permits reports whether the sources of a hub namespace may use a cluster at all, and so may learn of it.
func (d *directory) permits(home string, id remote.ID) bool {
	return !d.granted(home, source.Secret, id).Empty()
}

// Reach is the part of one cluster that the sources of one hub namespace may use for one kind of copy.
type Reach struct {
	home    string
	kind    source.Kind
	cluster remote.ID
	access
	granted source.Globs
}

// Reach returns the part of a cluster that the sources of a hub namespace may use.
func (w *World) Reach(home string, kind source.Kind, id remote.ID) Reach {
	return Reach{home: home, kind: kind, cluster: id, access: w.directory.access[id], granted: w.directory.granted(home, kind, id)}
}

// IsOf reports whether this is the Reach of a hub namespace on a cluster.
func (r Reach) IsOf(home string, kind source.Kind, id remote.ID) bool {
	return r.home == home && r.kind == kind && r.cluster == id
}

// Includes reports whether the sources may use a namespace of the cluster.
func (r Reach) Includes(namespace string) bool {
	return r.opens(namespace) && r.granted.Match(namespace)
}

// IsGranted reports whether a grant covers a namespace, which the cluster's registration may still leave out.
func (r Reach) IsGranted(namespace string) bool { return r.granted.Match(namespace) }

// OutOfReach says why a source may not use a namespace of a cluster that it reaches, or returns nil.
// It is the same whether or not that namespace exists.
func (w *World) OutOfReach(src *source.Source, cluster *remote.Cluster, namespace string) *model.Problem {
	home := src.Name.Namespace
	switch r := w.Reach(home, src.Spec.Kind(), cluster.ID); {
	case !r.granted.Match(namespace) && r.kind == source.ConfigMap:
		return model.NewProblem(api.ReasonForbidden, "on this cluster, only a grant with a colon covers ConfigMaps; ask the owner of %s to add %s:%s to its %s",
			Describe(cluster.Registrations[0]), home, namespace, api.AnnotationAllowFrom)
	case !r.granted.Match(namespace):
		registration := cluster.Registrations[0]
		return model.NewProblem(api.ReasonForbidden, "on this cluster, namespace %s may deliver only to %s; ask the owner of %s to add %s:%s to its %s",
			home, r.granted, Describe(registration), home, namespace, api.AnnotationAllowFrom)
	case !r.opens(namespace):
		return model.NewProblem(api.ReasonForbidden, "the cluster is limited to other namespaces; add %s to the key namespaces of Secret %s/%s",
			namespace, cluster.ID.Namespace, cmp.Or(cluster.LimitedBy, cluster.Credentials.Secret))
	}
	return nil
}

// IsConfined reports whether a narrow grant keeps the source out of some namespaces of one of its clusters.
func (r *Route) IsConfined() bool { return r.confined }

// IsLimited reports whether the registration of one of the source's clusters opens only some namespaces.
func (r *Route) IsLimited() bool { return r.limited }

// Grants returns the grants of a cluster, as they were written.
func (w *World) Grants(id remote.ID) (texts []string) {
	for _, grant := range w.directory.access[id].grants {
		texts = append(texts, grant.Text)
	}
	return texts
}

// AccessDigest identifies the grants of a cluster, and the namespaces that it is limited to. It is empty if there are neither.
func (w *World) AccessDigest(id remote.ID) string { return w.directory.access[id].digest }

// IsCurrent reports whether a state is about a cluster as it is registered, and cannot lack a target that a wider grant has opened since.
func (w *World) IsCurrent(id remote.ID, state *model.ClusterState) bool {
	return state.IsAbout(w.Clusters[id]) && (state.Access == "" || state.Access == w.AccessDigest(id))
}

func (r *router) notGranted(registration remote.Registration) *model.Problem {
	unseen := ""
	if r.namespacesHidden {
		unseen = ". The hub's Namespaces may not be listed, so " + api.AnnotationAllowClustersFrom + " is not seen"
	}
	return model.NewProblem(api.ReasonForbidden,
		"the cluster takes no %ss from namespace %s; annotate %s with %s, or add %s to --trusted-namespaces%s",
		r.route.Source.Spec.Kind(), r.home, Describe(registration), neededGrant(r.route.Source), r.home, unseen)
}

// neededGrant returns the narrowest annotation that would let a source use a cluster.
func neededGrant(src *source.Source) string {
	spec, targets := &src.Spec, "TARGET-NAMESPACES"
	if all := slices.Concat(spec.Namespaces.Names, spec.Namespaces.Patterns); len(all) == 1 && spec.NamespaceSelector == nil {
		targets = all[0]
	}
	return api.AnnotationAllowFrom + "=" + src.Name.Namespace + ":" + targets
}
