package status

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A source can get more targets, or other content, while it and its inputs stay the same: a cluster is registered or labelled,
// a grant is widened, or a drain ends. So its status has digests of the registrations, which wait works out anew from the hub.
// They cover only what bears on that source, or each change of a registration would rewrite every status.

// registrationsOf returns the digests of the registrations that bear on a source. It returns
// nil if no change of a registration could make a Ready status untrue.
func registrationsOf(world *routing.World, route *routing.Route) *api.RegistrationsStatus {
	src := route.Source
	if !src.Active() {
		return nil
	}
	covered := &api.RegistrationsStatus{Selector: src.Spec.Targeting().ClusterSelector, Labels: src.LabelsInVariables()}
	if len(route.Drained) > 0 {
		covered.Annotations = []string{api.AnnotationDrain}
	}
	// A namespace that the source names, and may not use, keeps it from being ready. One that it selects is passed over.
	mayWiden := src.Spec.SelectsNamespaces() && (route.IsConfined() || route.IsLimited())
	if mayWiden {
		covered.Annotations = append(covered.Annotations, api.AnnotationAllowFrom, api.AnnotationAllowClustersFrom, source.AnnotationRegisterRecord)
	}
	if covered.Selector == "" && len(covered.Labels)+len(covered.Annotations) == 0 {
		return nil
	}
	covered.Namespaces = hubNamespacesOf(route, world.Policy)
	if world.Scope.IsConfined() {
		// A command may see more than the controller does, so a glob would not mean the same to both.
		wanted := source.NewGlobs(strings.Join(covered.Namespaces, ","))
		covered.Namespaces = slices.DeleteFunc(world.Scope.Namespaces(), func(namespace string) bool { return !wanted.Match(namespace) })
	}

	covered.Digests = map[string]string{}
	for kind, registrations := range world.Registrations {
		covered.Digests[kind] = DigestOf(covered, registrations)
	}
	if mayWiden && world.Namespaces != nil {
		granting := routing.Registrations{}
		for name, namespace := range world.Namespaces {
			granting.AddNamespace(name, namespace)
		}
		covered.Digests[routing.KindNamespace] = DigestOf(covered, granting)
	}
	return covered
}

// hubNamespacesOf returns the names and globs of the hub's namespaces in which a source has clusters, or looks for them.
func hubNamespacesOf(route *routing.Route, policy model.Policy) (entries []string) {
	switch spec := &route.Source.Spec; {
	case spec.ClusterSelector == nil:
	case !spec.ClusterNamespaces.Empty():
		entries = spec.ClusterNamespaces.Entries()
	case policy.SingleTenant:
		entries = []string{"*"}
	default:
		entries = []string{route.Source.Name.Namespace}
	}
	scope := source.NewGlobs(strings.Join(entries, ","))
	for _, id := range slices.Concat(route.Clusters, route.Drained) {
		if id != remote.InCluster && !scope.Match(id.Namespace) {
			entries = append(entries, id.Namespace)
		}
	}
	if entries = slices.Compact(slices.Sorted(slices.Values(entries))); len(entries) > api.MaxListed {
		return []string{"*"}
	}
	return entries
}

// DigestOf sums up what a status covers of some registrations.
func DigestOf(covered *api.RegistrationsStatus, registrations routing.Registrations) string {
	namespaces := source.NewGlobs(strings.Join(covered.Namespaces, ","))
	// The empty text is an error, which leaves the selector nil as it should be.
	selector, _ := source.ParseSelector(covered.Selector)
	var digest uint64
	for _, registration := range registrations {
		if !namespaces.Match(registration.Namespace) {
			continue
		}
		if facts := factsOf(registration, covered, selector); len(facts) > 0 {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", registration.UID, facts))
			digest ^= binary.BigEndian.Uint64(sum[:])
		}
	}
	return fmt.Sprintf("%016x", digest)
}

func factsOf(registration remote.Registration, covered *api.RegistrationsStatus, selector labels.Selector) (facts []string) {
	if selector != nil {
		requirements, _ := selector.Requirements()
		if len(requirements) == 0 {
			facts = append(facts, "selected")
		}
		// Each requirement is checked on its own, since a cluster's labels may be spread over several registrations.
		for _, requirement := range requirements {
			if requirement.Matches(labels.Set(registration.Labels)) {
				facts = append(facts, "meets "+requirement.String())
			}
		}
	}
	for _, key := range covered.Labels {
		if value, found := registration.Labels[key]; found {
			facts = append(facts, "label "+key+"="+value)
		}
	}
	for _, key := range covered.Annotations {
		if value, found := registration.Annotations[key]; found {
			facts = append(facts, "annotation "+key+"="+value)
		}
	}
	return facts
}
