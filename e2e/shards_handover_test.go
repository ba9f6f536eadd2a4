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

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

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
	everywhere := keys{"cluster-selector": "*"}
	BeforeEach(registerOneInEachShard)

	It("put no copy back when a frozen replica wakes", extended, func() {
		secret := source("git", everywhere)
		// Its view of the hub stays old, so that only its lapsed Lease keeps it from writing.
		toHub, stallHub := stallingGateway(hub)
		first, second := startPair(toHub.Address)
		delivered("git")
		history := tokenHistory(west, "git")
		stallHub()
		freeze(second)
		rotate(secret, "v2")
		Eventually(token(west, "git")).Should(Equal("v2"))
		Expect(serves(first)()).To(Equal([]int{0, 1}))
		second.Signal(syscall.SIGCONT)
		Eventually(func() bool { return second.Ended() || (len(serves(first)()) == 1 && len(serves(second)()) == 1) }).Should(BeTrue())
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
		Eventually(state("new")).Should(say(api.ReasonPending, eastName))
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
		Eventually(state("git")).Should(say(api.ReasonRolloutHalted, "was removed"))
		succeeds("promote", "git", "-n", home)
		delivered("git")
		Eventually(history).Should(Equal([]string{"v1", "v2"}))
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
})
