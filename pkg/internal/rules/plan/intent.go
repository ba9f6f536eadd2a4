package plan

import (
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// intent asks the stamped source whether it wants this copy, through the stamped registration.
func (p *planner) intent(key model.Key, stamp *model.Stamp) routing.Intent {
	intent := p.targetIntent(key, stamp)
	if intent != routing.Wanted {
		return intent
	}
	if problem := routing.Unavailable(p.World.Routes[stamp.Source].Present(stamp.Registration)); problem != nil && problem.Reason == api.ReasonForbidden {
		return routing.Forbidden
	}
	return routing.Wanted
}

// lack says why the intent for a copy is routing.Forbidden.
func (p *planner) lack(key model.Key, stamp *model.Stamp) model.Lack {
	if p.World.Intent(stamp.Source, stamp.Registration) != routing.Wanted {
		return model.LackOfGrant
	}
	src := p.World.Routes[stamp.Source].On(stamp.Registration)
	switch reach := p.World.Reach(src.Name.Namespace, src.Spec.Kind(), stamp.Registration); {
	case p.targetIntent(key, stamp) == routing.Wanted:
		return model.LackOfInput
	case reach.IsGranted(key.Namespace) && !reach.Includes(key.Namespace):
		return model.LackOfNamespace
	}
	return model.LackOfGrant
}

// targetIntent says whether the stamped source asks for this target. Unlike intent, it ignores whether the source may read its inputs.
func (p *planner) targetIntent(key model.Key, stamp *model.Stamp) routing.Intent {
	p.plan.DependsOn.Add(p.World, stamp.Source, stamp.Registration)
	if intent := p.World.Intent(stamp.Source, stamp.Registration); intent != routing.Wanted {
		return intent
	}
	// The kind of the copy goes with the version that a rollout pins the cluster to.
	route := p.World.Routes[stamp.Source]
	src := route.On(stamp.Registration)
	here := p.namespaceIntent(src, stamp.Registration, key.Namespace)
	if src.Spec.CopyName == key.Name {
		return here
	}
	// A copy that is to get another name or kind stays while the new one cannot be made.
	switch problem := routing.Unavailable(src); {
	case problem != nil && problem.Reason != api.ReasonPending:
		return routing.Invalid
	case here == routing.Forbidden || (problem != nil && route.Rollout != nil):
		return here
	}
	return routing.Unwanted
}

// namespaceIntent says whether a source, through one registration of this
// cluster, wants a copy in the namespace and may have it.
func (p *planner) namespaceIntent(src *source.Source, through remote.ID, name string) routing.Intent {
	namespace, exists := p.Namespaces[model.Key{Name: name}]
	switch {
	case name == model.AnyNamespace && src.Spec.SelectsNamespaces():
		return routing.Wanted // Only a presumed copy is there.
	case src.Spec.ExcludeNamespaces.Match(name):
		return routing.Unwanted
	case !exists && src.Spec.NamespaceSelector != nil && !src.Spec.Namespaces.Match(name):
		return routing.Undecided
	case !namespace.IsSelectedBy(src, name):
		return routing.Unwanted
	case !p.mayUse(src, through, name):
		return routing.Forbidden
	}
	home := src.Name.Namespace
	if watched := p.World.Namespaces[name]; p.Namespaces == nil && watched != nil && p.World.Scope.IsConfined() {
		namespace.AllowFrom = watched.AllowFrom
	}
	if through == remote.InCluster && !p.World.Policy.Trusts(home) &&
		!source.GrantedTargets(home, src.Spec.Kind(), source.ParseGrants(namespace.AllowFrom)).Match(name) {
		return routing.Forbidden
	}
	return routing.Wanted
}
