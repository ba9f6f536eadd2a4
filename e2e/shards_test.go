package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	shardingLabel   = api.Prefix + "sharding"
	recordedByLabel = api.Prefix + "recorded-by-shard"
)

// shardOf computes the shard of a cluster in home, by the rule in docs/architecture.md.
func shardOf(name string, count int) int {
	return int(xxhash.Sum64String(home+"/"+name) % uint64(count))
}

// inShard returns a name with the prefix that puts a cluster in the given one of two shards.
func inShard(prefix string, shard int) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); shardOf(name, 2) == shard {
			return name
		}
	}
}

// serves reads from a replica's log which shards it delivers to.
func serves(replica rig.Controller) func() []int {
	return func() (shards []int) {
		log := replica.Log()
		for shard := range 4 {
			began, ended := fmt.Sprintf("\"Serving a shard\" shard=%d\n", shard), fmt.Sprintf("\"Stopped serving a shard\" shard=%d\n", shard)
			if strings.Count(log, began) > strings.Count(log, ended) {
				shards = append(shards, shard)
			}
		}
		return shards
	}
}

// startPair starts two replicas with two shards. The first has east's shard and writes status, and the second has west's.
func startPair(secondHub string, flags ...string) (first, second *rig.Process) {
	GinkgoHelper()
	flags = append(flags, "--shards=2")
	first = startProcess(hub.Server.Address, flags...)
	Eventually(serves(first)).Should(Equal([]int{0, 1}))
	second = startProcess(secondHub, flags...)
	Eventually(serves(second)).Should(Equal([]int{1}))
	Expect(serves(first)()).To(Equal([]int{0}), "it stops before the other begins")
	return first, second
}

// recordedBy reads the shard's label on a cluster's record.
func recordedBy(name string) (string, error) {
	var record api.ClusterDelivery
	err := hub.Get(ctx, client.ObjectKey{Namespace: home, Name: name}, &record)
	return record.Labels[recordedByLabel], err
}

// These are set by registerOneInEachShard.
var (
	eastName, westName string
	westLink           *rig.Relay
)

// registerOneInEachShard puts east in the first of two shards, and west in the second.
func registerOneInEachShard() {
	eastName, westName = inShard("east", 0), inShard("west", 1)
	register(eastName, east.Credentials)
	var credentials []byte
	westLink, credentials = relayTo(west)
	register(westName, credentials)
}

var _ = Describe("Shards", func() {
	everywhere := keys{"cluster-selector": "*"}
	BeforeEach(registerOneInEachShard)

	It("are shared with a new replica at no write, and give the status, the views and the rollouts of one", SpecPriority(1), func() {
		secret := source("git", everywhere)
		first := startProcess(hub.Server.Address, "--shards=2")
		delivered("git")
		Eventually(func() string { return courier("status", "--cluster", westName, "-n", home).Out }).Should(haveRow(home+"/git", home, "current"))
		written, before := writesSince(west), must(statusOf(home, "git"))

		second := startProcess(hub.Server.Address, "--shards=2")
		Eventually(serves(second)).Should(Equal([]int{1}))
		Expect(serves(first)()).To(Equal([]int{0}))
		caughtUp(westName)
		Expect(written()).To(BeEmpty())
		Expect(statusOf(home, "git")).To(Equal(before))

		By("rolling out across both, and back")
		annotate(secret, inWaves(keys{"rollout-promotion": "manual"}))
		delivered("git")
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		Expect(tokens("git")()).To(BeElementOf("v2 v1", "v1 v2"))
		succeeds("promote", "git", "-n", home)
		Expect(waitFor("git").Code).To(BeZero())
		Expect(tokens("git")()).To(Equal("v2 v2"))
		succeeds("rollback", "git", "-n", home)
		Eventually(tokens("git")).Should(Equal("v1 v1"))

		By("showing what a cluster of the other replica holds while it is away")
		plain := source("plain", everywhere)
		delivered("plain")
		westLink.Cut()
		rotate(plain, "v2")
		Eventually(state("plain")).Should(say(api.ReasonClusterUnreachable, westName))
		Eventually(statusOf).WithArguments(home, "plain").Should(HaveField("NotReady", ConsistOf(HaveField("Holds", api.HoldsStale))))
		remove(hub, plain)
		Eventually(overview).Should(haveRow(home+"/"+westName, "pending"))
		Expect(first.Log()).NotTo(ContainSubstring(logCannotUseCluster))

		By("warning as soon as the last has stopped")
		Expect(second.Stop()).To(Succeed())
		Expect(first.Stop()).To(Succeed())
		Expect(courier("status", "-n", home).Err).To(ContainSubstring("no controller is running"))
	})

	It("delay only the clusters of a replica that is killed, and call nothing there ready meanwhile", long, func() {
		secret := source("git", everywhere)
		first, second := startPair(hub.Server.Address)
		delivered("git")
		second.Kill()
		rotate(secret, "v2")
		Eventually(token(east, "git")).Should(Equal("v2"))
		Expect(serves(first)()).To(Equal([]int{0}), "east did not wait for the hand-over")
		Expect(waitFor("git").Code).To(BeZero())
		Expect(token(west, "git")()).To(Equal("v2"))

		By("killing the one that writes status, in the middle of a rollout")
		annotate(secret, inWaves(keys{"rollout-promotion": "manual"}))
		delivered("git")
		third := startProcess(hub.Server.Address, "--shards=2")
		Eventually(serves(third)).Should(HaveLen(1))
		rotate(secret, "v3")
		awaitsPromotion("git", 2)
		first.Kill()
		succeeds("promote", "git", "-n", home)
		Expect(waitFor("git").Code).To(BeZero())
		Expect(tokens("git")()).To(Equal("v3 v3"))
	})

	It("each read only their own records, and take over those with no label or a wrong one", extended, func() {
		source("git", everywhere)
		single := startProcess(hub.Server.Address)
		delivered("git")
		Eventually(recordedBy).WithArguments(eastName).Should(BeEmpty())
		Eventually(recordedBy).WithArguments(westName).Should(BeEmpty())
		Expect(single.Stop()).To(Succeed())
		record := &api.ClusterDelivery{ObjectMeta: in(home, westName)}
		Expect(hub.Patch(ctx, record, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"`+recordedByLabel+`":"0-of-2"}}}`)))).To(Succeed())

		lists := requestsSince(hub, func(r rig.Request) bool { return r.Verb == "list" && r.About.Resource == "clusterdeliveries" })
		startProcess(hub.Server.Address, "--shards=2")
		Eventually(recordedBy).WithArguments(eastName).Should(Equal("0-of-2"))
		Eventually(recordedBy).WithArguments(westName).Should(Equal("1-of-2"))
		Eventually(lists).Should(HaveEach(HaveField("URI", MatchRegexp(`recorded-by-shard\+notin\+%28[01]-of-2%29`))))
	})

	It("say why a removed rollout holds its source back while the versions cannot be deleted", extended, func() {
		secret := source("git", inWaves(keys{"rollout-promotion": "manual"}))
		gateway, _ := gatewayTo(hub)
		startProcess(gateway.Address, "--shards=2")
		delivered("git")
		Eventually(serves(startProcess(hub.Server.Address, "--shards=2"))).Should(Equal([]int{1}))
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		gateway.Set(refusing(http.MethodDelete, must(storedVersions())[0].Name, http.StatusForbidden))
		annotate(secret, keys{"rollout": "-", "rollout-soak": "-", "rollout-promotion": "-"})
		rotate(secret, "v3")
		Eventually(state("git")).Should(say(api.ReasonForbidden, "delete Secrets there"))
		Expect(tokens("git")()).To(Equal("v2 v1"))
		gateway.Set(nil)
		delivered("git")
		Expect(tokens("git")()).To(Equal("v3 v3"))
	})

	It("keep out a replica with another number of them until the last has gone", long, func() {
		secret := source("git", everywhere)
		history := tokenHistory(west, "git")
		single := startProcess(hub.Server.Address, "--leader-elect")
		delivered("git")
		three := startProcess(hub.Server.Address, "--shards=3")
		rotate(secret, "v2")
		delivered("git")
		Consistently(three.Log, 5*time.Second).ShouldNot(ContainSubstring(logReadTheHub))
		Expect(single.Stop()).To(Succeed())
		Eventually(serves(three)).Should(HaveLen(3))
		Eventually(three.Log).Should(ContainSubstring(logReadTheHub))

		// The one that began to hold the Lease leaves, and the other goes on holding it.
		other := startProcess(hub.Server.Address, "--shards=3")
		Eventually(serves(other)).Should(HaveLen(1))
		two := startProcess(hub.Server.Address, "--shards=2")
		Expect(three.Stop()).To(Succeed())
		rotate(secret, "v3")
		Consistently(two.Log, 20*time.Second).ShouldNot(ContainSubstring(logReadTheHub))
		delivered("git")
		Expect(other.Stop()).To(Succeed())
		rotate(secret, "v4")
		delivered("git")
		Expect(serves(two)()).To(HaveLen(2))
		Eventually(history).Should(Equal([]string{"v1", "v2", "v3", "v4"}))
		Eventually(recordedBy).WithArguments(westName).Should(Equal("1-of-2"))
		Eventually(func() ([]corev1.ConfigMap, error) {
			var reports corev1.ConfigMapList
			err := hub.List(ctx, &reports, client.HasLabels{shardingLabel})
			return reports.Items, err
		}).Should(HaveLen(2))
	})
})
