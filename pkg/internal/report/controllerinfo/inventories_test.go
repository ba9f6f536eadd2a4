package controllerinfo

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// A cluster in an inventory is the first seven characters of the SHA-256 of its namespace/name, in base64.
const storedInventories = `{
	"install": "uid", "installCreated": "2001-09-09T01:46:40Z", "trustedNamespaces": ["ops"], "singleTenant": false,
	"prune": false, "pruneBreaker": false, "pruneDelaySeconds": 0, "hasClusters": true, "clustersInUse": "hEctmA5zZF0DSg",
	"clusterKinds": ["rancher", "ocm"],
	"unknownKinds": {"ocm": "it is forbidden"},
	"inventories": {"rancher": "zZF0DSghEctmA5", "ocm": "zZF0DSg"}
}`

func TestTheStoredInventories(t *testing.T) {
	g := NewWithT(t)
	stored, err := Parse(&corev1.ConfigMap{Data: map[string]string{"controller.json": storedInventories}})
	g.Expect(err).NotTo(HaveOccurred())

	clusters := map[remote.ID]*remote.Cluster{}
	for _, name := range []string{"fleet/west", "fleet/east"} {
		clusters[remote.ParseID(name)] = &remote.Cluster{Registrations: []remote.Registration{{Inventory: "rancher"}}}
	}
	written := New(&routing.World{Install: stored.Identity(), Policy: stored.Policy(), Snapshot: routing.Snapshot{
		Clusters: clusters, UnknownKinds: stored.UnknownKinds, LastListed: map[string]routing.Members{"ocm": stored.Inventories["ocm"]},
	}}, nil)
	written.Kinds = stored.Kinds
	g.Expect(json.Marshal(written)).To(MatchJSON(storedInventories))
}
