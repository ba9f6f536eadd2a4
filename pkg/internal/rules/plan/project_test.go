package plan_test

import (
	"fmt"
	"strings"
	"testing"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

func (h *hub) registerFor(project, id string, entries ...string) *remote.Cluster {
	cluster := h.register(id, entries...)
	cluster.Registrations[0].Project = project
	return cluster
}

func TestRoutingToTheClustersOfProjects(t *testing.T) {
	const everywhere, hint = " cluster-namespaces=*", "--argocd-projects"
	for name, test := range map[string]struct{ home, annotations, reached, refused, says string }{
		"not by name":                      {home: "argocd", annotations: "clusters=lab", refused: "lab ClusterNotFound", says: hint},
		"nor from afar":                    {home: "platform", annotations: "clusters=lab" + everywhere, refused: "lab ClusterNotFound", says: hint},
		"nor by its full name":             {home: "platform", annotations: "clusters=argocd/lab", refused: "argocd/lab ClusterNotFound", says: hint},
		"nor by a name with a slash":       {home: "argocd", annotations: "clusters=eu/lab", refused: "eu/lab ClusterNotFound", says: hint},
		"nor by Nephio's annotation":       {home: "argocd", annotations: nephio + " nephio.org/cluster-name=lab", refused: "lab ClusterNotFound", says: hint},
		"nor by its own grant":             {home: "team", annotations: "clusters=argocd/lab", refused: "argocd/lab ClusterNotFound", says: hint},
		"a stranger is not told of it":     {home: "other", annotations: "clusters=argocd/lab", refused: "argocd/lab ClusterNotFound", says: "check the name"},
		"by selector, only if listed":      {home: "argocd", annotations: "cluster-selector=env=prod", reached: "argocd/listed"},
		"by name, if listed":               {home: "argocd", annotations: "clusters=listed", reached: "argocd/listed"},
		"a listed project's grant counts":  {home: "team", annotations: "clusters=argocd/listed", reached: "argocd/listed"},
		"it hides no cluster elsewhere":    {home: "argocd", annotations: "clusters=core" + everywhere, reached: "fleet/core"},
		"it makes no name ambiguous":       {home: "platform", annotations: "clusters=core" + everywhere, reached: "fleet/core"},
		"the real one is what is proposed": {home: "argocd", annotations: "clusters=core", refused: "core ClusterNotFound", says: "if you mean fleet/core"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub()
			h.policy.ArgoCDProjects = source.NewGlobs("infra-*")
			h.register("fleet/core", "allow-from=argocd")
			h.registerFor("team-x", "argocd/core", "env=prod")
			h.registerFor("team-x", "argocd/lab", "env=prod", "allow-from=team")
			h.registerFor("team-x", "argocd/eu/lab")
			h.registerFor("infra-a", "argocd/listed", "env=prod", "allow-from=*")
			h.source(test.home+"/pull", strings.Fields(test.annotations)...)
			route := h.route().Routes[key(test.home+"/pull")]
			expect(t, "reached", summary(route.Clusters, remote.ID.String), test.reached)
			expect(t, "refused", summary(route.Refusals, func(r routing.Refusal) string { return fmt.Sprint(r.Cluster, " ", r.Problem.Reason) }), test.refused)
			if test.says != "" && !strings.Contains(route.Refusals[0].Problem.Message, test.says) {
				t.Errorf("%q does not say %q", route.Refusals[0].Problem.Message, test.says)
			}
		})
	}
}

func TestCopiesOnTheClusterOfAProjectAreHeld(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge, "env=prod")
	h.register("team/core", "env=prod")
	h.source(pull, "cluster-selector=env=prod")
	h.source("team/named", "clusters=edge,core")
	h.source("team/deleted", toEdge)
	h.sync(t, edge, s)

	// Without its label, it would lose the selector's copy if it were an ordinary cluster.
	h.registerFor("team-x", edge)
	h.sourceWith("team/named", rotate, "clusters=edge,core")
	h.remove("team/deleted")
	expect(t, "actions", actions(h.sync(t, edge, s)), nothing)
	expect(t, "leftovers", leftovers(h.afterDelay(t, edge, s)), "team/deleted held ArgoCDProject, team/named held ArgoCDProject, team/pull held ArgoCDProject")
	expect(t, "copies", len(s.secrets), 3)

	h.registerFor("team-x", edge).Registrations[0].Annotations[api.AnnotationDrain] = "true"
	expect(t, "actions of a drain", actions(h.sync(t, edge, s)), "delete team/deleted, delete team/named, delete team/pull")
}

func TestAProjectThatTakesARetiredNameHoldsUpNoDrain(t *testing.T) {
	h, s := delivered(t)
	h.registerFor("team-x", edge)
	h.register("team/renamed").Registrations[0].Annotations[api.AnnotationDrain] = "true"
	expect(t, "actions", actions(h.sync(t, "team/renamed", s)), "delete team/pull")
}

func TestAClustersNamespacesLimitItsTargets(t *testing.T) {
	h, s := newHub(), newServer("app-a", "app-b", "named")
	h.register(edge)
	h.source(pull, toEdge, "namespaces=app-*,named")
	h.sync(t, edge, s)

	h.register(edge).Namespaces = []string{"app-a"}
	h.sourceWith(pull, rotate, toEdge, "namespaces=app-*,named,new", "create-namespace=true")
	expect(t, "actions", actions(h.sync(t, edge, s)), "update app-a/pull")
	p := h.afterDelay(t, edge, s)
	expect(t, "outcomes", outcomes(p), "pull>app-a Delivered, pull>named Forbidden, pull>new Forbidden")
	expect(t, "leftovers", leftovers(p), "app-b/pull held Forbidden, named/pull held Forbidden")
	expect(t, "the lack", p.Leftovers[0].Lack, model.LackOfNamespace)
}

func TestAProjectDelaysNoFirstDeliveryToANamesake(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register("fleet/prod", "allow-from=team")
	h.registerFor("team-x", "argocd/prod", "allow-from=team")
	h.source(pull, "clusters=prod", "cluster-namespaces=*")
	expect(t, "actions", actions(h.sync(t, "fleet/prod", s)), "create team/pull")
	expect(t, "actions on the project's cluster", actions(h.sync(t, "argocd/prod", newServer("team"))), nothing)
}

func TestTheLimitOfAnotherRegistration(t *testing.T) {
	const alias = "team/alias"
	for limit, stamped := range map[string]string{"team": edge, "apps": alias} {
		t.Run(limit, func(t *testing.T) {
			h, s := newHub(), newServer("team", "apps")
			h.register(edge)
			h.register(alias)
			h.source(pull, "clusters=edge,alias")
			h.sync(t, edge, s)
			before := h.sync(t, alias, s)

			h.register(edge).Namespaces = []string{limit}
			h.sync(t, alias, s)
			expect(t, "the stamp", s.secrets[key(pull)].Annotations[api.StampRegistration], stamped)
			expect(t, "woken", before.DependsOn.ChangedIn(h.world), true)
			expect(t, "changed", before.DependsOn.ChangedSources(h.world)[key(pull)], true)
			expect(t, "leftovers", leftovers(h.sync(t, edge, s)), nothing)
		})
	}
}
