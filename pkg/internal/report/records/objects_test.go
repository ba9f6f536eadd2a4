package records

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/remote"
)

func TestEveryClusterAndPartHasAValidNameOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	g.Expect(objectName("edge01.example", 0)).To(Equal("edge01.example"))
	taken := map[string]bool{}
	for _, cluster := range []string{"edge", "edge_", "edge:", "a@b", "a/b", "---", "é", "", strings.Repeat("x", 300), objectName("edge", 1), objectName("a@b", 0)} {
		for part := range maxParts {
			name := objectName(cluster, part)
			g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
			g.Expect(taken).NotTo(HaveKey(name))
			taken[name] = true
		}
	}
}

// wideRecord has full groups of the longest names, and the most and longest labels.
func wideRecord(groups int) *Record {
	cluster := fixtures.Cluster("east")
	cluster.Labels = map[string]string{}
	for i := range 2 * outline.MaxLabels {
		cluster.Labels[fmt.Sprintf("%0253d/%063d", i, i)] = strings.Repeat("v", 63)
	}
	record := describe(cluster, model.Install{})
	record.Listed, record.Targets = true, groups*groupSize
	namespaces := make([]string, groupSize)
	for i := range namespaces {
		namespaces[i] = fmt.Sprintf("%063d", i)
	}
	for i := range groups {
		record.Groups = append(record.Groups, api.TargetGroup{Source: fmt.Sprint("team/s", i), Namespaces: namespaces})
	}
	return &record
}

func TestNoObjectOutgrowsEtcdAndWhatIsLeftOutIsCounted(t *testing.T) {
	for groups, omitted := range map[int]int{0: 0, 3: 0, 4: 0, 24: 0, 40: 16 * groupSize} {
		g, record := NewWithT(t), wideRecord(groups)
		objects := split(record, "system")
		for _, object := range objects {
			g.Expect(json.Marshal(object)).To(WithTransform(func(encoded []byte) int { return len(encoded) }, BeNumerically("<", 1<<20)))
		}
		joined := join(objects)[east.ID]
		g.Expect(joined.Omitted).To(Equal(omitted))
		g.Expect(joined.Listed).To(Equal(omitted == 0))
		g.Expect(joined.Groups).To(HaveLen(groups - omitted/groupSize))
	}
}

func TestPartsOfTwoWritesAreNotMixed(t *testing.T) {
	g := NewWithT(t)
	older, newer := split(wideRecord(5), "system"), split(wideRecord(6), "system")
	joined := join([]*api.ClusterDelivery{older[1], newer[0]})[east.ID]
	g.Expect(joined.Listed).To(BeFalse())
	g.Expect(joined.Omitted).To(Equal(3 * groupSize))
}

func TestAnObjectSpeaksOnlyForAClusterOfItsOwnNamespace(t *testing.T) {
	object := split(&Record{Cluster: "fleet/prod"}, "system")[0]
	NewWithT(t).Expect(join([]*api.ClusterDelivery{object})).To(HaveKey(remote.ParseID("fleet/prod")))
	object.Namespace = "tenant"
	NewWithT(t).Expect(join([]*api.ClusterDelivery{object})).To(BeEmpty())
}

// Hubs hold such records across upgrades, so never edit this to make a test pass: add another.
const storedRecord = `{"cluster":"team/east","kind":"cluster-api","install":"install","reason":"Delivered","since":"2026-01-01T00:00:00Z",
"registrations":[{"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"Cluster","name":"east","uid":"east"}],
"reachable":true,"listed":true,"targets":4,"readyTargets":2,"leftovers":2,"groups":[
{"source":"team/broken","name":"broken","namespaces":["app"],"fate":"held","cause":"Breaker","holds":"stale","since":"2026-01-01T00:00:00Z","stamp":{"onDelete":"delete"}},
{"source":"team/kept","name":"kept","namespaces":["app"],"fate":"kept","cause":"OnDeleteKeep","holds":"stale","since":"2026-01-01T00:00:00Z","stamp":{"onDelete":"keep"}},
{"source":"team/same","name":"same","namespaces":["app"],"reason":"Delivered","holds":"current","stamp":{"onDelete":"delete"}},
{"source":"team/changed","name":"changed","namespaces":["app"],"reason":"Delivered","holds":"current","stamp":{"onDelete":"delete"}},
{"source":"team/unwired","name":"unwired","namespaces":["app"],"reason":"Forbidden","holds":"current","sourceResourceVersion":"7","stamp":{"onDelete":"delete"}},
{"source":"team/refused","name":"refused","namespaces":["app"],"reason":"Rejected","holds":"none","since":"2026-01-01T00:00:00Z"}]}`

func TestAStoredRecordIsUnderstood(t *testing.T) {
	g, record := NewWithT(t), &Record{}
	g.Expect(json.Unmarshal([]byte(storedRecord), record)).To(Succeed())
	g.Expect(encode(record)).To(MatchJSON(storedRecord))
	g.Expect(isAbout(record, east)).To(BeTrue())
	g.Expect(isAbout(record, fixtures.Cluster("east", fixtures.Rebuilt))).To(BeFalse())

	world := fixtures.World(east, fixtures.Source("same", "1"), fixtures.Source("changed", "2"), fixtures.Source("unwired", "7"), fixtures.Source("refused", "1"),
		fixtures.Source("unrecorded", "1"), fixtures.Source("new", "1"))
	recalled := recall(record, world, map[model.Key]string{model.ParseKey("team/same"): "1", model.ParseKey("team/changed"): "1", model.ParseKey("team/unrecorded"): "1"})
	known := reconcile.Known{Unseen: recalled.Copies, Listed: model.Listed{Any: recalled.Listed}}
	holds := map[string]api.Holds{}
	for name, src := range world.Sources {
		holds[name.Name] = known.Holds(src, "app")
	}
	g.Expect(holds).To(Equal(map[string]api.Holds{"same": "current", "changed": "unknown", "unwired": "current", "refused": "none", "unrecorded": "unknown", "new": "none"}))
	leftovers := plan.ForecastFor(world, east, nil, recalled.Copies, record.Since.Time).Leftovers
	g.Expect(leftovers).To(HaveExactElements(HaveField("Cause", model.CauseOnDeleteKeep), HaveField("Cause", model.CauseBreaker)))
}
