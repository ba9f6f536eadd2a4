package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	shardingLabel   = api.Prefix + "sharding"
	recordedByLabel = api.Prefix + "recorded-by-shard"
)

// shardOf is the documented rule.
func shardOf(name string, count int) int {
	return int(xxhash.Sum64String(home+"/"+name) % uint64(count))
}

// inShard returns a cluster's name that falls in one of two shards.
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

// tokenHistory reads every token that a copy in home has from now on, in order.
func tokenHistory(cluster *rig.Cluster, name string) func() []string {
	stream := must(cluster.WatchIn(ctx, home, &corev1.SecretList{}))
	DeferCleanup(stream.Stop)
	var mu sync.Mutex
	var tokens []string
	go func() {
		for event := range stream.ResultChan() {
			if secret, ok := event.Object.(*corev1.Secret); ok && secret.Name == name {
				mu.Lock()
				tokens = slices.Compact(append(tokens, string(secret.Data["token"])))
				mu.Unlock()
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(tokens)
	}
}

// heldBack is an answer whose body waits while the lock is held.
type heldBack struct {
	http.ResponseWriter
	lock *sync.RWMutex
}

func (h heldBack) Unwrap() http.ResponseWriter { return h.ResponseWriter }

func (h heldBack) Write(body []byte) (int, error) {
	h.lock.RLock()
	defer h.lock.RUnlock()
	return h.ResponseWriter.Write(body)
}

var _ = Describe("Shards", func() {
	var eastName, westName string
	var westLink *rig.Relay
	everywhere := keys{"cluster-selector": "*"}
	BeforeEach(func() {
		eastName, westName = inShard("east", 0), inShard("west", 1)
		register(eastName, east.Credentials)
		var credentials []byte
		westLink, credentials = relayTo(west)
		register(westName, credentials)
	})

	It("are shared with a new replica at no write, and give the status, the views and the rollouts of one", func() {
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
		Expect(first.Log()).NotTo(ContainSubstring("Cannot use the cluster"))

		By("warning as soon as the last has stopped")
		Expect(second.Stop()).To(Succeed())
		Expect(first.Stop()).To(Succeed())
		Expect(courier("status", "-n", home).Err).To(ContainSubstring("no controller is running"))
	})

	It("delay only the clusters of a replica that is killed, and call nothing there ready meanwhile", extended, func() {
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

	It("put no copy back when a frozen replica wakes", extended, func() {
		secret := source("git", everywhere)
		// Its view of the hub stays old, so that only its lapsed Lease keeps it from writing.
		toHub, stallHub := stallingGateway(hub)
		first, second := startPair(toHub.Address)
		delivered("git")
		history := tokenHistory(west, "git")
		stallHub()
		second.Signal(syscall.SIGSTOP)
		DeferCleanup(second.Signal, syscall.SIGCONT)
		rotate(secret, "v2")
		Eventually(token(west, "git")).Should(Equal("v2"))
		Expect(serves(first)()).To(Equal([]int{0, 1}))
		second.Signal(syscall.SIGCONT)
		Eventually(serves(first)).Should(HaveLen(1))
		Eventually(serves(second)).Should(HaveLen(1))
		caughtUp(westName)
		Expect(history()).To(Equal([]string{"v1", "v2"}))
	})

	DescribeTable("put no copy back when a replica takes over whose watch is behind", extended, func(short keys) {
		secret := source("git", short)
		gateway, _ := gatewayTo(hub)
		var watches sync.RWMutex
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			// With a rollout, only the watch on its versions is held back.
			query := request.URL.Query()
			if query.Has("watch") && strings.HasSuffix(request.URL.Path, "/secrets") && query.Has("labelSelector") == (short["rollout"] != "") {
				response = heldBack{ResponseWriter: response, lock: &watches}
			}
			server.ServeHTTP(response, request)
		})
		first, second := startPair(gateway.Address)
		delivered("git")
		if short["rollout"] != "" {
			rotate(secret, "v0")
			delivered("git")
		}
		history := tokenHistory(east, "git")
		watches.Lock()
		release := sync.OnceFunc(watches.Unlock)
		DeferCleanup(release)
		want := []string{"v1", "v2"}
		if short["rollout"] != "" {
			// A rollback leaves the source's data as it is, so only the stored state tells of it.
			succeeds("rollback", "git", "-n", home)
			want = []string{"v0", "v1"}
		} else {
			rotate(secret, "v2")
		}
		Eventually(history).Should(Equal(want))

		Expect(first.Stop()).To(Succeed())
		lease := &coordinationv1.Lease{ObjectMeta: in(rig.ControllerNamespace, "secret-courier-shard-0")}
		Eventually(func() string { return *reread(hub, lease).Spec.HolderIdentity }).ShouldNot(BeEmpty())
		Consistently(history, 3*time.Second).Should(Equal(want))
		release()
		Eventually(serves(second)).Should(Equal([]int{0, 1}))
		caughtUp(eastName)
		Expect(history()).To(Equal(want))
	}, Entry("on the source", everywhere), Entry("on the stored versions", inWaves(nil)))

	DescribeTable("hold back only the clusters whose registrations may be old", extended, func(refusal int) {
		// This one is registered by a Secret, and is in east's shard.
		other := inShard("other", 0)
		endpoint, credentials := simulate()
		registerSecret(other, credentials)
		setTier := func(tier string) {
			edit(hub, rig.NewClusterObject(home, eastName), func(c *v1beta2.Cluster) { c.Labels = keys{"tier": tier} })
		}
		setTier("core")
		secret := newSecret(home, "git", keys{"clusters": eastName, "substitute": "token"})
		secret.Data["token"] = []byte("${cluster.labels.tier}")
		create(hub, secret)
		gateway, _ := gatewayTo(hub)
		var watches sync.RWMutex
		var failing atomic.Bool
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			switch ofClusters := strings.HasSuffix(request.URL.Path, "/clusters"); {
			case ofClusters && failing.Load():
				rig.Refuse(response, refusal, "not now")
			case ofClusters && request.URL.Query().Has("watch"):
				server.ServeHTTP(heldBack{ResponseWriter: response, lock: &watches}, request)
			default:
				server.ServeHTTP(response, request)
			}
		})
		first, second := startPair(gateway.Address)
		delivered("git")
		history := tokenHistory(east, "git")
		watches.Lock()
		release := sync.OnceFunc(watches.Unlock)
		DeferCleanup(release)
		failing.Store(refusal != 0)
		setTier("edge")
		Eventually(history).Should(Equal([]string{"core", "edge"}))

		Expect(first.Stop()).To(Succeed())
		source("new", everywhere)
		Eventually(endpoint.Value).WithArguments(home, "new", "token").Should(Equal("v1"))
		Eventually(second.Log).Should(ContainSubstring("Holding clusters back"))
		Expect(state("new")()).To(say(api.ReasonPending, eastName))
		release()
		failing.Store(false)
		delivered("new")
		Expect(history()).To(Equal([]string{"core", "edge"}))
	}, Entry("behind a stalled watch", 0), Entry("of a kind that cannot be listed", http.StatusInternalServerError),
		Entry("of a kind that may no longer be listed", http.StatusForbidden))

	It("put no copy back when a rollout is removed and set again while nobody runs the rollouts", extended, func() {
		secret := source("git", inWaves(keys{"rollout-promotion": "manual"}))
		first, second := startPair(hub.Server.Address)
		delivered("git")
		history := tokenHistory(west, "git")
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		first.Kill()
		annotate(secret, keys{"rollout": "-", "rollout-soak": "-", "rollout-promotion": "-"})
		// Once this has arrived, the second replica has seen the removal.
		source("later", keys{"clusters": westName})
		Eventually(token(west, "later")).Should(Equal("v1"))
		annotate(secret, inWaves(keys{"rollout-promotion": "manual"}))
		Eventually(serves(second)).Should(Equal([]int{0, 1}))
		caughtUp(westName)
		Expect(slices.IsSorted(history())).To(BeTrue(), "west had %v", history())

		By("removing it for good, with another replica on west")
		Eventually(serves(startProcess(hub.Server.Address, "--shards=2"))).Should(Equal([]int{1}))
		annotate(secret, keys{"rollout": "-", "rollout-soak": "-", "rollout-promotion": "-"})
		delivered("git")
		Eventually(history).Should(Equal([]string{"v1", "v2"}))
	})

	It("say why a removed rollout holds its source back while the versions cannot be deleted", extended, func() {
		secret := source("git", inWaves(keys{"rollout-promotion": "manual"}))
		gateway, _ := gatewayTo(hub)
		startProcess(gateway.Address, "--shards=2")
		delivered("git")
		Eventually(serves(startProcess(hub.Server.Address, "--shards=2"))).Should(Equal([]int{1}))
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/secrets/") {
				rig.Refuse(response, http.StatusForbidden, "not for you")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		annotate(secret, keys{"rollout": "-", "rollout-soak": "-", "rollout-promotion": "-"})
		Eventually(state("git")).Should(say(api.ReasonForbidden, "delete Secrets there"))
		Expect(tokens("git")()).To(Equal("v2 v1"))
		gateway.Set(nil)
		delivered("git")
		Expect(tokens("git")()).To(Equal("v2 v2"))
	})

	It("count as unknown while their replica cannot read the hub's Secrets", extended, func() {
		source("git", everywhere)
		gateway, _ := gatewayTo(hub)
		startPair(gateway.Address)
		delivered("git")
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.URL.Path == "/api/v1/secrets" {
				rig.Refuse(response, http.StatusForbidden, "not for you")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		gateway.CloseClientConnections()
		lease := &coordinationv1.Lease{ObjectMeta: in(rig.ControllerNamespace, "secret-courier-shard-1")}
		behind := func() string { return reread(hub, lease).Labels[api.Prefix+"report-behind"] }
		Eventually(behind).Should(Equal("true"))
		gateway.Set(nil)
		Eventually(behind).Should(Equal("false"))
	})

	It("count as unknown while their report cannot be stored", extended, func() {
		source("git", everywhere)
		gateway, _ := gatewayTo(hub)
		address := rig.FreeAddress()
		first := startProcess(hub.Server.Address, "--shards=2", "--metrics-bind-address="+address)
		Eventually(serves(first)).Should(HaveLen(2))
		Eventually(serves(startProcess(gateway.Address, "--shards=2"))).Should(Equal([]int{1}))
		caughtUp(westName)
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/configmaps") {
				rig.Refuse(response, http.StatusForbidden, "over quota")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		source("other", everywhere)
		Eventually(token(west, "other")).Should(Equal("v1"), "deliveries go on")
		Eventually(state("git"), "2m").Should(say(api.ReasonPending, westName, "shard 1 has not reported"))
		Eventually(func() string { return courier("status", "-n", home).Err }).Should(containAll("not reporting", "secret-courier-shard-1"))
		Expect(courier("wait", "absent", "--for=removed", "--timeout=0", "-n", home).Err).To(ContainSubstring("while a shard is not reporting"))
		grant(hub, home, mayRead(api.GroupVersion.Group, "secretdeliveries", "clusterdeliveries"))
		grant(hub, rig.ControllerNamespace, mayRead("", "configmaps"))
		Expect(asGuest("clusters", "-n", home, "--controller-namespace", rig.ControllerNamespace).Err).To(ContainSubstring("not reporting"), "that needs no right on Leases")
		Expect(rig.Scrape(ctx, address)).To(And(
			HaveKeyWithValue(`secret_courier_shard_reporting{shard="0"}`, 1.0), HaveKeyWithValue(`secret_courier_shard_reporting{shard="1"}`, 0.0)))

		gateway.Set(nil)
		delivered("git")
		delivered("other")
		Eventually(rig.Scrape).WithArguments(ctx, address).Should(HaveKeyWithValue(`secret_courier_shard_reporting{shard="1"}`, 1.0))
	})

	It("pass on what the breaker has counted", extended, func() {
		var sources []*corev1.Secret
		for i := range 7 {
			sources = append(sources, source(fmt.Sprint("mass-", i), keys{"clusters": westName}))
		}
		first, second := startPair(hub.Server.Address)
		Eventually(uids(west)).Should(HaveLen(7))
		for _, secret := range sources[:5] {
			remove(hub, secret)
		}
		Eventually(uids(west)).Should(HaveLen(2))
		caughtUp(westName)
		Expect(second.Stop()).To(Succeed())
		Eventually(serves(first)).Should(HaveLen(2))
		remove(hub, sources[5])
		Eventually(copyOn).WithArguments(west, sources[5].Name).Should(HaveField("Annotations", HaveKey(api.StampHeld)))
		Eventually(overview).Should(haveRow(home+"/"+westName, "held"))
	})

	It("keep out a replica with another number of them until the last has gone", extended, func() {
		secret := source("git", everywhere)
		history := tokenHistory(west, "git")
		single := startProcess(hub.Server.Address, "--leader-elect")
		delivered("git")
		three := startProcess(hub.Server.Address, "--shards=3")
		rotate(secret, "v2")
		delivered("git")
		Consistently(three.Log, 5*time.Second).ShouldNot(ContainSubstring("Read the hub"))
		Expect(single.Stop()).To(Succeed())
		Eventually(serves(three)).Should(HaveLen(3))

		// The one that began to hold the Lease leaves, and the other goes on holding it.
		other := startProcess(hub.Server.Address, "--shards=3")
		Eventually(serves(other)).Should(HaveLen(1))
		two := startProcess(hub.Server.Address, "--shards=2")
		Expect(three.Stop()).To(Succeed())
		rotate(secret, "v3")
		Consistently(two.Log, 20*time.Second).ShouldNot(ContainSubstring("Read the hub"))
		delivered("git")
		Expect(other.Stop()).To(Succeed())
		rotate(secret, "v4")
		delivered("git")
		Expect(serves(two)()).To(HaveLen(2))
		Expect(history()).To(Equal([]string{"v1", "v2", "v3", "v4"}))
		Eventually(recordedBy).WithArguments(westName).Should(Equal("1-of-2"))
		Eventually(func() ([]corev1.ConfigMap, error) {
			var reports corev1.ConfigMapList
			err := hub.List(ctx, &reports, client.HasLabels{shardingLabel})
			return reports.Items, err
		}).Should(HaveLen(2))
	})
})
