package plan

import (
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// NamespaceMissing is the problem of a target whose namespace does not exist.
func NamespaceMissing(name string) *model.Problem {
	return model.NewProblem(api.ReasonNamespaceNotFound, "namespace %s does not exist; create it, or set %s=true", name, api.AnnotationCreateNamespace)
}

// NamespaceTerminating is the problem of a target whose namespace is being deleted.
func NamespaceTerminating(name string) *model.Problem {
	return model.NewProblem(api.ReasonNamespaceNotFound, "namespace %s is terminating; create it again once it has gone", name)
}

// RequestedNamespaces returns the namespaces in which the sources may want copies. The result may have repeats.
func RequestedNamespaces(sources []*source.Source, existing map[model.Key]model.Namespace) (names []string) {
	for _, src := range sources {
		names = append(names, src.Spec.Namespaces.Names...)
		if !src.Spec.SelectsNamespaces() {
			continue
		}
		for key, namespace := range existing {
			if namespace.IsSelectedBy(src, key.Name) {
				names = append(names, key.Name)
			}
		}
	}
	return names
}

// targetNamespaces returns the namespaces in which a source can have a copy
// now, and records an outcome for those in which it has to wait.
func (p *planner) targetNamespaces(src *source.Source) []string {
	var targets []string
	consider := func(name string) {
		if problem := p.namespaceProblem(src, name); problem != nil {
			p.wait(src, name, problem)
		} else {
			targets = append(targets, name)
		}
	}
	for _, name := range src.Spec.Namespaces.Names {
		consider(name)
	}
	if !src.Spec.SelectsNamespaces() {
		return targets
	}
	if p.Namespaces == nil {
		p.wait(src, model.AnyNamespace, p.namespacesUnknown())
	}
	selected := p.selectedNamespaces(src)
	if len(selected) > source.MaxSelectedNamespaces {
		// The copies are still wanted, so they stay as they are.
		p.wait(src, model.AnyNamespace, model.NewProblem(api.ReasonInvalid, "%d namespaces match, over the limit of %d on one cluster; narrow %s or %s",
			len(selected), source.MaxSelectedNamespaces, api.AnnotationNamespaces, api.AnnotationNamespaceSelector))
		return targets
	}
	for _, name := range selected {
		consider(name)
	}
	return targets
}

// selectedNamespaces returns the namespaces that the source's globs and selector add to the ones that it names.
func (p *planner) selectedNamespaces(src *source.Source) (names []string) {
	for key, namespace := range p.Namespaces {
		if !namespace.Terminating && !src.Spec.Namespaces.Lists(key.Name) && namespace.IsSelectedBy(src, key.Name) &&
			p.mayUse(src, p.Cluster.ID, key.Name) && !p.isItself(src, key.Name) {
			names = append(names, key.Name)
		}
	}
	return names
}

// mayUse reports whether a registration of this cluster, and its grants, open the namespace to a source.
func (p *planner) mayUse(src *source.Source, through remote.ID, namespace string) bool {
	if !p.reach.IsOf(src.Name.Namespace, src.Spec.Kind(), through) {
		p.reach = p.World.Reach(src.Name.Namespace, src.Spec.Kind(), through)
	}
	return p.reach.Includes(namespace)
}

// isItself reports whether the source's target in this namespace is the source.
// That can be so on any cluster, since a registration may point at the hub.
func (p *planner) isItself(src *source.Source, namespace string) bool {
	key := model.Key{Namespace: namespace, Name: src.Spec.CopyName}
	existing := p.Secrets[key]
	return key == src.Name && (p.Cluster.ID == remote.InCluster || (existing != nil && existing.UID == src.UID))
}

// namespaceProblem says why a source cannot have its copy in a namespace now, or returns nil.
func (p *planner) namespaceProblem(src *source.Source, name string) *model.Problem {
	namespace, exists := p.Namespaces[model.Key{Name: name}]
	granted := p.namespaceIntent(src, p.Cluster.ID, name) == routing.Wanted
	switch {
	case p.isItself(src, name):
		return model.NewProblem(api.ReasonConflict, "the target is the source itself; set %s or %s", api.AnnotationNamespaces, api.AnnotationName)
	case p.Cluster.ID == remote.InCluster && name == src.Name.Namespace && isInput(src, src.Spec.CopyName):
		return model.NewProblem(api.ReasonConflict, "the target is one of the source's inputs; set %s or %s", api.AnnotationNamespaces, api.AnnotationName)
	case !p.mayUse(src, p.Cluster.ID, name):
		return p.World.OutOfReach(src, p.Cluster, name)
	case p.Namespaces == nil && granted:
		return nil // The write will tell.
	case p.Namespaces == nil && (p.Cluster.ID != remote.InCluster || !p.World.Scope.IsConfined()):
		return p.namespacesUnknown()
	case p.Namespaces == nil && !p.World.Scope.Reads(name):
		return model.NewProblem(api.ReasonForbidden, "%s", p.World.Scope.WhyUnread(name))
	case p.Namespaces != nil && !exists && !src.Spec.CreateNamespace:
		return NamespaceMissing(name)
	case !granted:
		home := src.Name.Namespace
		grant := home
		if src.Spec.Kind() == source.ConfigMap {
			grant += ":" + name
		}
		return model.NewProblem(api.ReasonForbidden,
			"hub namespace %s takes no %ss from namespace %s; annotate it with %s=%s, or add %s to --trusted-namespaces",
			name, src.Spec.Kind(), home, api.AnnotationAllowFrom, grant, home)
	case namespace.Terminating:
		return NamespaceTerminating(name)
	}
	return nil
}

func (p *planner) namespacesUnknown() *model.Problem {
	if p.Cluster.ID == remote.InCluster && p.World.Scope.IsConfined() {
		return model.NewProblem(api.ReasonForbidden, "with --watch-namespaces, the controller may not list the hub's namespaces; "+
			"name them in %s, or give it a ClusterRole to list and watch namespaces", api.AnnotationNamespaces)
	}
	if p.Cluster.ID == remote.InCluster {
		return model.NewProblem(api.ReasonForbidden, "the controller may not list the hub's namespaces; %s", model.InClusterFix)
	}
	return model.NewProblem(api.ReasonForbidden,
		"the cluster's credentials may not list namespaces; name the namespaces in %s, or %s", api.AnnotationNamespaces, model.ForDelivery.Fix(p.Cluster, ""))
}
