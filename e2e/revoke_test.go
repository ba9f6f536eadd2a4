package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// runningPod creates a Pod in home, and reports as a kubelet would that its containers started at some time.
func runningPod(cluster *rig.Cluster, name string, started time.Time, changes ...func(*corev1.PodSpec)) *corev1.Pod {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(cluster.Create(ctx, account(home, "default")))).To(Succeed())
	pod := &corev1.Pod{ObjectMeta: in(home, name), Spec: corev1.PodSpec{Containers: newTemplate(name).Spec.Containers}}
	for _, change := range changes {
		change(&pod.Spec)
	}
	return restartPod(cluster, create(cluster, pod), started)
}

func restartPod(cluster *rig.Cluster, pod *corev1.Pod, started time.Time) *corev1.Pod {
	GinkgoHelper()
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: running}}
	Expect(cluster.Status().Update(ctx, pod)).To(Succeed())
	return pod
}

// readersOf reads status --readers, as a line for each reader, old copy and unchecked cluster.
func readersOf(name string) func() ([]string, error) {
	return func() (lines []string, _ error) {
		found, err := decode[struct {
			Readers, OldCopies []struct{ Cluster, Namespace, Pod, Name, Holds string }
			Unchecked          []struct{ Cluster, Reason string }
		}](courier("status", name, "--readers", "-n", home, "-o", "json"))
		for _, r := range append(found.Readers, found.OldCopies...) {
			lines = append(lines, strings.ReplaceAll(fmt.Sprint(r.Cluster, " ", r.Namespace, "/", r.Pod, r.Name, " ", r.Holds), home+"/", ""))
		}
		for _, cluster := range found.Unchecked {
			lines = append(lines, strings.TrimPrefix(cluster.Cluster, home+"/")+" "+cluster.Reason)
		}
		return lines, err
	}
}

// safeToRevoke looks once, unless a flag says otherwise.
func safeToRevoke(name string, flags ...string) result {
	return courier(append([]string{"wait", name, "-n", home, "--for=safe-to-revoke", "--timeout=0"}, flags...)...)
}

func failWith(phrases ...string) OmegaMatcher {
	return And(HaveField("Code", 1), HaveField("Err", containAll(phrases...)))
}

func passWith(phrases ...string) OmegaMatcher {
	return And(HaveField("Code", 0), HaveField("Out", containAll(phrases...)))
}

// hubSecretsWith names the Secrets on the hub that have a text in their data, also in the base64 of a stored version's entries.
func hubSecretsWith(text string) (names []string) {
	var all corev1.SecretList
	Expect(hub.List(ctx, &all)).To(Succeed())
	encoded := string(must(json.Marshal([]byte(text))))
	for _, secret := range all.Items {
		for _, value := range secret.Data {
			if string(value) == text || strings.Contains(string(value), encoded) {
				names = append(names, secret.Name)
			}
		}
	}
	return names
}

var _ = Describe("An earlier value", func() {
	everywhere := keys{"cluster-selector": "*"}
	before, after := func() time.Time { return time.Now().Add(-time.Hour) }, func() time.Time { return time.Now().Add(10 * time.Minute) }

	It("is safe to revoke once no container has it, whatever becomes of other keys and of the copy", func() {
		registerBoth()
		secret, controller := sourceWithData("db", everywhere, keys{"token": "v1", "user": "app"}), start()
		delivered("db")
		Expect(safeToRevoke("db", "--timeout=1m")).To(failBeforeTimeout("since its first delivery", "--changed-within=0"))
		Expect(safeToRevoke("db", "--changed-within=0")).To(passWith("no known reader"))
		reader := runningPod(east, "reader", before(), readingSecret("db", "token"))
		runningPod(west, "puller", before(), func(pod *corev1.PodSpec) { pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "db"}} })
		// The last change is moved into the past, so that a container can have started between it and the rotation.
		Expect(controller.Stop()).To(Succeed())
		for _, cluster := range []*rig.Cluster{east, west} {
			edit(cluster, copyOn(cluster, "db"), func(s *corev1.Secret) { s.Annotations[api.StampChangedAt] = "2020-01-01T00:00:00Z" })
		}
		controller = start()
		Expect(safeToRevoke("db", "--timeout=1m")).To(failBeforeTimeout("has not changed for", "--changed-within"))
		runningPod(west, "other-key", before(), readingSecret("db", "user"))

		rotate(secret, "v2")
		delivered("db")
		Expect(readersOf("db")()).To(HaveExactElements("east reader stale", "west other-key current"))
		Expect(safeToRevoke("db")).To(failWith("kubectl delete pod reader -n "+home, "1 Pod may have"))
		restartPod(east, reader, after())
		Expect(safeToRevoke("db")).To(passWith("last changed", "2 on 2 clusters", "2 Pods"))

		By("a repair being no change, also after a restart")
		changed := copyOn(west, "db").Annotations[api.StampChangedAt]
		remove(west, copyOn(west, "db"))
		Eventually(token(west, "db")).Should(Equal("v2"))
		Expect(controller.Stop()).To(Succeed())
		edit(west, copyOn(west, "db"), func(s *corev1.Secret) { s.Data["user"] = []byte("root") })
		Expect(readersOf("db")()).To(HaveExactElements("west other-key stale", "east reader current", "west db stale"))
		start()
		Expect(safeToRevoke("db", "--timeout=1m")).To(passWith("2 Pods"))
		Expect(copyOn(west, "db").Annotations).To(HaveKeyWithValue(api.StampChangedAt, changed))
	})

	It("is not safe to revoke on a cluster that is offline, paused, forbidden or deregistered", func() {
		DeferCleanup(removeAccounts)
		succeeds(registeringEast("--namespaces", home)...)
		relay, credentials := relayTo(west)
		registration := registerSecret("west", credentials)
		registerSecret("unrelated", local.Kubeconfig(rig.FreeAddress(), rig.Admin))
		secret := source("db", keys{"clusters": "edge,west"})
		start()
		delivered("db")
		rotate(secret, "v2")
		delivered("db")
		Eventually(readersOf("db")).Should(HaveExactElements("edge Forbidden"))
		Expect(safeToRevoke("db")).To(failWith("may not list pods", "register "+home+"/edge --readers"))
		succeeds(registeringEast("--readers")...)
		Expect(safeToRevoke("db", "--timeout=1m")).To(passWith("2 on 2 clusters", "never been read", home+"/unrelated"))

		relay.Cut()
		Expect(readersOf("db")()).To(HaveExactElements("west ClusterUnreachable"))
		relay.Restore()
		annotate(registration, keys{"paused": "true"})
		Expect(safeToRevoke("db")).To(failWith("Could not check " + home + "/west: ClusterPaused"))
		remove(hub, registration)
		Eventually(readersOf("db")).Should(ContainElement("west Deregistered"))
		annotate(secret, keys{"clusters": "edge"})
		delivered("db")
		Expect(safeToRevoke("db")).To(failWith("west: Deregistered", "--forget"))
		succeeds("unregister", home+"/west", "--forget")
		Expect(safeToRevoke("db", "--timeout=1m")).To(passWith("1 on 1 cluster"))
	})

	It("is not made to look replaced by a cluster that only catches up", extended, func() {
		registerBoth()
		secret := source("db", everywhere)
		start()
		delivered("db")
		succeeds("pause", "--cluster", "west", "-n", home)
		Eventually(clusterState("west")).Should(say(api.ReasonClusterPaused))
		rotate(secret, "v2")
		Eventually(token(east, "db")).Should(Equal("v2"))
		resumed := time.Now().Truncate(time.Second).Add(2 * time.Second)
		time.Sleep(time.Until(resumed))
		succeeds("resume", "--cluster", "west", "-n", home)
		succeeds("wait", "db", "-n", home, "--timeout=1m")
		found := must(decode[struct{ DataChanged time.Time }](courier("status", "db", "--readers", "-n", home, "-o", "json")))
		Expect(found.DataChanged).To(And(Not(BeZero()), BeTemporally("<", resumed)))
	})

	It("counts in a copy that is kept, cloned or waits to be taken over", func() {
		registerBoth()
		secret := source("db", keys{"clusters": "east,west", "on-delete": "keep"})
		start("--prune=false")
		delivered("db")
		clone, elsewhere := copyOn(east, "db"), newNamespace(east, unique("clone"), nil).Name
		clone.ObjectMeta = metav1.ObjectMeta{Namespace: elsewhere, Name: "db", Annotations: clone.Annotations}
		create(east, clone)
		annotate(secret, keys{"clusters": "east"})
		delivered("db")
		rotate(secret, "v2")
		delivered("db")
		Expect(readersOf("db")()).To(ConsistOf("east "+elsewhere+"/db stale", "west db stale"))
		Expect(safeToRevoke("db")).To(failWith("prune --source", "kubectl delete secret db -n "+elsewhere, "2 copies may have"))

		source("successor", keys{"clusters": "east", "name": "db"})
		Eventually(readersOf("successor")).Should(ConsistOf("east db stale"))
		Expect(safeToRevoke("successor")).To(HaveField("Code", 1))
	})

	It("is judged by the cluster's own clock", func() {
		gateway, credentials := gatewayTo(east)
		register("east", credentials)
		source("db", everywhere)
		start()
		delivered("db")
		runningPod(east, "reader", after(), readingSecret("db", ""))
		Expect(readersOf("db")()).To(HaveExactElements("east reader current"))
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			// The first value of a header counts.
			response.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			server.ServeHTTP(response, request)
		})
		Expect(readersOf("db")()).To(HaveExactElements("east reader stale"))
	})

	It("is destroyed by revoke-old, for each cluster, but not in favour of one that has failed", func() {
		registerBoth()
		gone := registerSecret("gone", local.Kubeconfig(rig.FreeAddress(), rig.Admin))
		allowRead("token-*")
		input := func(cluster string) *corev1.Secret {
			return plainSecret(home, "token-"+cluster, keys{"token": "leaked"})
		}
		for _, cluster := range []string{"east", "west", "gone"} {
			create(hub, input(cluster))
		}
		composed("db", inWaves(keys{"from": "token-${cluster.name}", "rollout-promotion": "manual"}))
		start()
		Eventually(rolloutOf("db")).Should(HaveField("StableVersion", 1))
		for i, cluster := range []string{"east", "west"} {
			rotate(input(cluster), "new-"+cluster)
			Eventually(rolloutOf("db")).Should(And(HaveField("Version", i+2), HaveField("Phase", api.RolloutAwaitingPromotion)))
		}
		remove(hub, gone)
		remove(hub, input("gone"))
		succeeds("unregister", home+"/gone", "--forget")
		Eventually(safeToRevoke).WithArguments("db").Should(failWith("1 copy may have", "its rollout has not ended"))

		revokeOld := func(flags ...string) result {
			return courier(append([]string{"revoke-old", "db", "-n", home, "--timeout=1m"}, flags...)...)
		}
		Expect(revokeOld()).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring("add --yes"))))
		succeeds("rollback", "db", "-n", home)
		Expect(revokeOld("--yes")).To(failWith("nothing was changed", "promote "+home+"/db --all"))
		Expect(safeToRevoke("db", "--timeout=1m")).To(failBeforeTimeout("version 3 has failed"))
		succeeds("promote", "db", "-n", home)
		awaitsPromotion("db", 3)
		Expect(hubSecretsWith("leaked")).NotTo(BeEmpty())

		Expect(revokeOld("--yes")).To(passWith("safe to revoke"))
		Expect(tokens("db")()).To(Equal("new-east new-west"))
		Expect(hubSecretsWith("leaked")).To(BeEmpty())
		Expect(courier("rollback", "db", "-n", home)).To(failWith("no earlier version"))
		Expect(revokeOld("--yes")).To(passWith("safe to revoke"))
		user := string(rig.Admin)
		Expect(succeeds("history", "db", "-n", home)).To(containAll("rollback by "+user+", promote by "+user, "revoke-old by "+user))
	})

	It("is counted on the other clusters by status --cluster, and clusters shows who may deliver", func() {
		registerBoth()
		allowRead("*")
		for _, cluster := range []string{"east", "west"} {
			create(hub, plainSecret(home, "token-"+cluster, keys{"own": cluster}))
		}
		source("shared", everywhere)
		source("alone", keys{"clusters": "east"})
		composed("own", keys{"cluster-selector": "*", "from": "token-${cluster.name}"})
		source("mixed", keys{"cluster-selector": "*", "from": "token-${cluster.name}"})
		start()
		row := func(name, shared string) OmegaMatcher {
			return haveRow(home+"/"+name, home, "Delivered", "current", "-", shared)
		}
		Eventually(func() string { return courier("status", "--cluster", "east", "-n", home).Out }).Should(And(
			row("shared", "1 other cluster"), row("alone", "no other cluster"), row("own", "no other cluster"), row("mixed", `1 other cluster \(token\)`)))

		annotate(&corev1.Namespace{ObjectMeta: in("", home)}, keys{"allow-clusters-from": "team-a:shop,\n team-b:*"})
		Eventually(func() string { return courier("clusters", "-n", home).Out }).Should(containAll("GRANTS", "team-a:shop, team-b:*"))
	})
})
