package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// rolloutSoak is a run of random edits and faults on a composed source with a rollout and a check. The first
// of its members is the canary. Each shared token is "good" or "bad" and then a number that grows, and the check fails for a bad one.
type rolloutSoak struct {
	*soak
	source, shared *corev1.Secret
	// kind is the value of that annotation.
	kind      string
	own       []*corev1.Secret
	tokens    []string
	histories []func() []string
	// forgiven is the number of the last token from which a copy may have gone back, since a rollback was asked for, a check failed or a copy was deleted.
	forgiven    int
	isGoingBack bool
}

// stagedCopies returns an empty object of each kind that the soak's copy can be.
func stagedCopies() []client.Object {
	return []client.Object{&corev1.Secret{ObjectMeta: in(home, "staged")}, &corev1.ConfigMap{ObjectMeta: in(home, "staged")}}
}

// textOf returns the data of a Secret or a ConfigMap.
func textOf(object client.Object) keys {
	data := keys{}
	switch object := object.(type) {
	case *corev1.ConfigMap:
		return object.Data
	case *corev1.Secret:
		for key, value := range object.Data {
			data[key] = string(value)
		}
	}
	return data
}

// stagedOn returns the data of each of the soak's copies that a cluster has.
func stagedOn(cluster *rig.Cluster) (found []keys) {
	GinkgoHelper()
	for _, object := range stagedCopies() {
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			Expect(err).NotTo(HaveOccurred())
			found = append(found, textOf(object))
		}
	}
	return found
}

// stagedHistory is tokenHistory for the soak's copy, of either kind. Each kind has a watch of its own,
// so the order is that of the resourceVersions, which one etcd gives out for both.
func stagedHistory(cluster *rig.Cluster) func() []string {
	type write struct {
		revision int
		token    string
	}
	var mu sync.Mutex
	var writes []write
	for _, list := range []client.ObjectList{&corev1.SecretList{}, &corev1.ConfigMapList{}} {
		stream := must(cluster.WatchIn(ctx, home, list))
		DeferCleanup(stream.Stop)
		go func() {
			defer GinkgoRecover()
			last := ""
			for event := range stream.ResultChan() {
				object, ok := event.Object.(client.Object)
				if !ok || object.GetName() != "staged" {
					continue
				}
				// A copy that is restamped or deleted after a change of kind shows its old token again, and that is no step back.
				if token := textOf(object)["token"]; event.Type == watch.Added || token != last {
					next := write{revision: must(strconv.Atoi(object.GetResourceVersion())), token: token}
					mu.Lock()
					writes, last = append(writes, next), token
					mu.Unlock()
				}
			}
		}()
	}
	return func() (tokens []string) {
		mu.Lock()
		defer mu.Unlock()
		slices.SortFunc(writes, func(a, b write) int { return cmp.Compare(a.revision, b.revision) })
		for _, w := range writes {
			tokens = append(tokens, w.token)
		}
		return slices.Compact(tokens)
	}
}

func (s *rolloutSoak) changeKind() {
	s.kind = map[string]string{"Secret": "ConfigMap", "ConfigMap": "Secret"}[s.kind]
	annotate(s.source, keys{"kind": s.kind})
}

func (s *rolloutSoak) rotate(kind string) {
	s.tokens = append(s.tokens, fmt.Sprint(kind, len(s.tokens)))
	rotate(s.shared, s.tokens[len(s.tokens)-1])
}

// handOver replaces the source with one of another name, as Kustomize does.
func (s *rolloutSoak) handOver() {
	former := s.source
	s.source = newSecret(home, unique("staged"), inWaves(keys{
		"name": "staged", "kind": s.kind, "keys": "token, own", "from": "shared, own-${cluster.name}", "rollout-check": "works",
	}))
	s.source.Data = nil
	create(hub, s.source)
	if former != nil {
		remove(hub, former)
	}
}

// runChecks ends each Job as its Pod would, by the copy on its cluster.
func (s *rolloutSoak) runChecks() {
	for _, at := range s.members {
		for _, job := range must(jobsOn(at.cluster)()) {
			if len(job.Status.Conditions) > 0 {
				continue
			}
			copies := stagedOn(at.cluster)
			if len(copies) != 1 {
				continue // Its Pod would wait for the repair. After a change of kind, the copy that stays is the one on trial.
			}
			data := copies[0]
			passes := !strings.HasPrefix(data["token"], "bad") && !strings.HasPrefix(data["own"], "bad")
			s.isGoingBack = s.isGoingBack || !passes
			Expect(client.IgnoreNotFound(at.cluster.Status().Update(ctx, withEnd(&job, passes)))).To(Succeed())
		}
	}
}

// checkPromises holds all that the clusters have had to promises 4 and 9.
func (s *rolloutSoak) checkPromises() {
	for i, history := range s.histories {
		tokens := history()
		if i > 0 {
			Expect(tokens).NotTo(ContainElement(HavePrefix("bad")), "a bad token has got past the canary, to %s", s.members[i].name)
		}
		for j := 1; j < len(tokens); j++ {
			before, after := slices.Index(s.tokens, tokens[j-1]), slices.Index(s.tokens, tokens[j])
			Expect(after > before || before <= s.forgiven).To(BeTrue(), "%s went back unasked: %v", s.members[i].name, tokens)
		}
	}
}

func (s *rolloutSoak) step() {
	i := s.random.IntN(len(s.members))
	at := s.members[i]
	switch action := s.random.IntN(30); {
	case action < 3:
		s.rotate("good")
	case action < 5:
		s.rotate("bad")
	case action < 7:
		setKey(s.own[i], "own", unique([]string{"good", "good", "bad"}[s.random.IntN(3)]))
	case action < 8:
		s.isGoingBack = true
		courier("rollback", s.source.Name, "-n", home, "--timeout=1s")
	case action < 10:
		courier("promote", s.source.Name, "-n", home, "--timeout=1s")
	case action < 11:
		s.handOver()
	case action < 12:
		deleteAll(hub, "", "v1", "Secret", client.HasLabels{api.VersionPrefix + "number"})
	case action < 13:
		// The last wave's copy is what tells a hub without versions that the fleet holds something else, so one of them stays.
		s.isGoingBack = true // Until its wave begins, a repair has the stable version.
		for _, object := range stagedCopies() {
			Expect(client.IgnoreNotFound(s.members[1].cluster.Delete(ctx, object))).To(Succeed())
		}
	case action < 14:
		at.relay.Cut()
	case action < 15:
		at.pause(true)
	case action < 19:
		at.mend()
	case action < 20 && s.shards > 1:
		s.leader.Signal(syscall.SIGTERM)
		s.startReplica()
	case action < 20:
		s.kill()
	case action < 22:
		s.changeKind()
	}
}

var _ = Describe("A soak of a rollout", Label("soak"), func() {
	DescribeTable("lets no bad value past the canary, and ends with a good one everywhere", long, func(shards int, firstKind string) {
		steps, seed := soakSize(100)
		DeferCleanup(freeLease)
		allowRead("*")
		s := &rolloutSoak{soak: &soak{random: rand.New(rand.NewPCG(seed, 0)), shards: shards}, shared: source("shared", nil), kind: firstKind, forgiven: -1}
		s.rotate("good")
		clusters := []*rig.Cluster{east, west, spare()}
		allowConfigMaps(clusters...)
		for i, cluster := range clusters {
			at := newMember(inShard(fmt.Sprint("edge", i, "-"), i%2), "bystander", cluster)
			at.registration = register(at.name, at.credentials())
			create(cluster, newCheck(keys{api.LabelCheck: "true"}))
			s.members, s.histories = append(s.members, at), append(s.histories, stagedHistory(cluster))
			s.own = append(s.own, create(hub, plainSecret(home, "own-"+at.name, keys{"own": "good"})))
		}
		s.handOver()
		for range shards {
			s.startReplica()
		}
		delivered(s.source.Name)

		for range steps {
			s.step()
			time.Sleep(time.Duration(s.random.Int64N(int64(shards) * int64(300*time.Millisecond))))
			s.runChecks()
			if s.isGoingBack {
				s.forgiven, s.isGoingBack = len(s.tokens)-1, false
			}
			s.checkPromises()
		}

		for i, at := range s.members {
			at.mend()
			setKey(s.own[i], "own", "good")
		}
		s.rotate("good")
		tokenOfKind := token
		if s.kind == "ConfigMap" {
			tokenOfKind = publicToken
		}
		Eventually(func() (string, error) {
			s.runChecks()
			found, err := state(s.source.Name)()
			if strings.HasPrefix(found, string(api.ReasonRolloutHalted)) || strings.HasPrefix(found, string(api.ReasonRolledBack)) {
				courier("promote", s.source.Name, "-n", home, "--timeout=1s")
			}
			return found + " " + must(tokenOfKind(s.members[2].cluster, "staged")()), err
		}, "2m").Should(And(HavePrefix("Delivered:"), HaveSuffix(s.tokens[len(s.tokens)-1])))
		for _, cluster := range clusters {
			Eventually(stagedOn).WithArguments(cluster).Should(ConsistOf(keys{"token": s.tokens[len(s.tokens)-1], "own": "good"}), "the other kind goes")
		}
		s.checkPromises()
		AddReportEntry("tokens", fmt.Sprintf("%d made; the canary had %v, and the last cluster %v", len(s.tokens), s.histories[0](), s.histories[2]()))
	}, Entry("with one replica", 1, "Secret"), Entry("with shards", 2, "ConfigMap"))
})
