package plan_test

import (
	"testing"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	shared   = "fleet/edge"
	toShared = "clusters=" + shared
)

// grantAll sets allow-clusters-from on the namespace fleet.
func (h *hub) grantAll(grants string) {
	h.Namespaces = map[string]*source.HubNamespace{"fleet": {Clusters: source.ParseGrants(grants)}}
	h.ClustersVersion++
}

func TestGrantsAddUp(t *testing.T) {
	h, s := newHub(), newServer("team", "apps", "api", "kube-system")
	h.register(shared, "allow-from=team:apps")
	h.register("other/edge")
	h.grantAll("team:team, other:api")
	h.source(pull, "clusters=fleet/edge,other/edge", "namespaces=*,api,missing", "create-namespace=true")
	expect(t, "outcomes", outcomes(h.sync(t, shared, s)), "pull>api Forbidden, pull>apps Pending, pull>missing Forbidden, pull>team Pending")
	expect(t, "refused", h.world.Routes[key(pull)].Refusals[0].Cluster.String(), "other/edge")
}

func TestNarrowingANamespacesGrantWakesItsClustersAndDropsTheirOperations(t *testing.T) {
	h, s := newHub(), newServer("apps", "api")
	h.register(shared)
	h.register(edge)
	h.grantAll("team")
	h.source(pull, "clusters=fleet/edge,edge", "namespaces=apps,api")
	p, other := h.plan(shared, s), h.plan(edge, newServer())
	h.grantAll("team:apps")
	expect(t, "changed", p.DependsOn.ChangedIn(h.route()), true)
	expect(t, "its source changed", p.DependsOn.ChangedSources(h.world)[key(pull)], true)
	expect(t, "another namespace's cluster changed", other.DependsOn.ChangedIn(h.world), false)
}

func TestACopyOutsideANarrowedGrantIsHeld(t *testing.T) {
	for name, change := range map[string]func(*hub){
		"as it is":           func(*hub) {},
		"if it is renamed":   func(h *hub) { h.source(pull, toShared, "namespaces=api", "name=other") },
		"if a glob names it": func(h *hub) { h.source(pull, toShared, "namespaces=api*") },
		"if a rival asks":    func(h *hub) { h.source("team/rival", toShared, "namespaces=api", "name=pull", adopt) },
	} {
		t.Run(name, func(t *testing.T) {
			h, s := newHub(), newServer("apps", "api")
			h.register(shared, "allow-from=team")
			h.source(pull, toShared, "namespaces=api")
			h.sync(t, shared, s)
			h.register(shared, "allow-from=team:apps")
			change(h)
			p := h.afterDelay(t, shared, s)
			expect(t, "actions", actions(p), nothing)
			expect(t, "leftovers", leftovers(p), "api/pull held Forbidden")
			expect(t, "the lack", p.Leftovers[0].Lack, model.LackOfGrant)
		})
	}
}

func TestNoCopyIsPresumedOutsideAGrant(t *testing.T) {
	h := newHub()
	cluster := h.register(shared, "allow-from=team:apps")
	h.source(pull, toShared, "namespaces=apps,api")
	presumed := plan.Presume(nil, h.route(), cluster, h.world.Reaching(cluster.ID))
	expect(t, "presumed", len(presumed) == 1 && presumed[key("apps/pull")] != nil, true)
}

func TestAClusterIsWokenWhenTheRegistrationOfACopyThereOpensOtherNamespaces(t *testing.T) {
	h, s := newHub(), newServer("apps")
	h.register(edge)
	h.register("team/twin").Namespaces = []string{"apps"}
	h.source(pull, "clusters=twin", "namespaces=apps")
	h.sync(t, "team/twin", s)
	p := h.plan(edge, s)
	h.register("team/twin").Namespaces = []string{"api"}
	expect(t, "changed", p.DependsOn.ChangedIn(h.route()), true)
}

func TestWhatAnUnlistedInventoryMayHideGetsNoFirstDelivery(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.registerAs(edge, "Cluster Cluster")
	h.Clusters[remote.ParseID(edge)].Registrations[1].Inventory = "rancher"
	h.source(pull, toEdge)
	h.sync(t, edge, s)
	h.LastListed = h.world.Inventories()

	h.registerAs(edge, "Cluster")
	h.register("team/core")
	h.register("stranger/shop", "allow-from=*")
	h.UnknownKinds = map[string]string{"rancher": "it is forbidden"}
	h.restart()
	h.source("team/lab", "cluster-selector=env!=prod")
	h.source("team/searched", "clusters=shop", "cluster-namespaces=*")
	h.source("team/exact", "clusters=stranger/shop")
	p := h.sync(t, edge, s)
	expect(t, "where it had a part", outcomes(p), "lab>team ClusterNotReady, pull>team Delivered")
	expect(t, "where it had none", actions(h.sync(t, "team/core", newServer("team"))), "create team/lab")
	expect(t, "on a namesake", outcomes(h.sync(t, "stranger/shop", newServer("team"))), "exact>team Pending, searched>team ClusterAmbiguous")
	expect(t, "what is carried on", h.world.Inventories()["rancher"], h.LastListed["rancher"])

	h.UnknownKinds = nil
	h.ClustersVersion++
	expect(t, "woken once it is listed", p.DependsOn.ChangedIn(h.route()), true)
	expect(t, "what is carried on then", len(h.world.Inventories()), 0)
}

func TestEachUnlistedInventoryHidesOnlyWhatItHad(t *testing.T) {
	h := newHub()
	for _, kind := range []string{"ocm", "rancher"} {
		h.register("team/" + kind).Registrations[0].Inventory = kind
	}
	h.LastListed = h.Inventories()
	h.source(pull, "cluster-selector=*")

	h.UnknownKinds = map[string]string{"karmada": "its CRD is missing"}
	expect(t, "unsure of a kind that had no cluster", h.route().Routes[key(pull)].Unsure != nil, false)

	h.UnknownKinds = map[string]string{"ocm": "it is forbidden", "rancher": "it is forbidden"}
	for kind := range h.UnknownKinds {
		h.register("team/" + kind)
		expect(t, kind, outcomes(h.plan("team/"+kind, newServer("team"))), "pull>team ClusterNotReady")
	}
	expect(t, "unsure", h.route().Routes[key(pull)].Unsure != nil, true)
}
