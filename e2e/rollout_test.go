package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// inWaves returns the annotations of a source that is rolled out to east, and then to west.
func inWaves(more keys) keys {
	all := keys{"cluster-selector": "*", "rollout": "1", "rollout-soak": "0s"}
	maps.Copy(all, more)
	return all
}

// tokens reads the token of a copy in home on east and on west, as in "v2 v1".
func tokens(name string) func() (string, error) {
	return func() (string, error) {
		first, eastErr := token(east, name)()
		second, westErr := token(west, name)()
		return first + " " + second, errors.Join(eastErr, westErr)
	}
}

// storedVersions lists the Secrets in which the controller keeps the versions of rollouts.
func storedVersions() ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := hub.List(ctx, &list, client.InNamespace(rig.ControllerNamespace), client.MatchingFields{"type": string(api.SecretTypeVersion)})
	return list.Items, err
}

// awaitsPromotion waits until a version is healthy on east.
func awaitsPromotion(name string, version int) {
	GinkgoHelper()
	Eventually(state(name)).Should(say(api.ReasonRolloutWaiting, fmt.Sprint("version ", version, " is at wave 1"), "promote"))
}

// rolloutOf reads the rollout in the status of a source in home. It is empty if there is none.
func rolloutOf(name string) func() (api.RolloutStatus, error) {
	return func() (api.RolloutStatus, error) {
		status, err := statusOf(home, name)
		if err != nil || status.Rollout == nil {
			return api.RolloutStatus{}, err
		}
		return *status.Rollout, nil
	}
}

// waitFor runs secret-courier wait on a source in home, for up to a minute.
func waitFor(name string) result { return courier("wait", name, "-n", home, "--timeout=1m") }

// failBeforeTimeout matches the result of a wait that gave up by itself, with all the phrases in its error.
func failBeforeTimeout(phrases ...string) OmegaMatcher {
	return And(HaveField("Code", 1), HaveField("Err", And(containAll(phrases...), Not(ContainSubstring("timed out")))))
}

var _ = Describe("A rollout", func() {
	BeforeEach(registerBoth)

	It("holds later waves to the stable version, goes on over a restart, and can be promoted and rolled back", func() {
		secret := source("git", inWaves(keys{"rollout-promotion": " Manual", "namespaces": home + "*"}))
		controller := start()
		Expect(waitFor("git").Code).To(BeZero())
		Expect(courier("promote", "git", "-n", home)).To(failBeforeTimeout("nothing to promote"))
		Expect(courier("rollback", "git", "-n", home)).To(failBeforeTimeout("no earlier version"))
		draft := fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"git","annotations":%s},"stringData":{"token":"draft"}}`, must(json.Marshal(secret.Annotations)))
		Expect(execute(binary, draft, "plan", "-f", "-", "-n", home, "--kubeconfig", hub.KubeconfigFile).Out).To(And(
			haveRow("1", "next 1", home+"/east"), haveRow("2", "the rest", home+"/west"),
			haveRow("update", home+"/east", "~token"), haveRow("RolloutWaiting", home+"/west")))

		Eventually(whoHolds("git", "--all-targets")).Should(And(HaveLen(2), HaveEach(HaveSuffix("Delivered current"))))
		quietUntil := time.Now().Add(15 * time.Second) // A longer wait is recorded.
		records := requestsSince(hub, func(r rig.Request) bool {
			return r.Writes() && r.About.Resource == "clusterdeliveries" && r.Received.Before(quietUntil)
		})
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		Expect(tokens("git")()).To(Equal("v2 v1"))
		Expect(whoHolds("git", "--all-targets")()).To(ConsistOf("git east ~ Delivered current", "git west ~ RolloutWaiting stale"))
		Expect(succeeds("status", "git", "-n", home)).To(And(haveRow("1", "next 1", "1/1", "healthy, waits for promote"), haveRow("2", "the rest", "0/1", "waiting")))
		Expect(hub.Kubectl(ctx, nil, "get", "secretdeliveries", "-n", home)).To(And(haveRow("NAME", "VERSION", "WAVE"), haveRow("git", "RolloutWaiting", "2", "1")))
		Expect(succeeds("clusters", "-n", home)).To(And(haveRow("east", "Delivered"), haveRow("west", "RolloutWaiting", "0/1")))
		Expect(succeeds("status", "--cluster", "west", "-n", home)).To(HavePrefix(home + "/west: RolloutWaiting for"))
		Expect(records()).To(BeEmpty())

		By("also for a repair and a new namespace, after a restart")
		Expect(controller.Stop()).To(Succeed())
		remove(west, copyOn(west, "git"))
		other := newNamespace(west, home+"-other", nil).Name
		start()
		Eventually(tokenIn(west, other, "git")).Should(Equal("v1"))
		Eventually(tokens("git")).Should(Equal("v2 v1"))
		succeeds("promote", "git", "-n", home)
		Expect(waitFor("git").Code).To(BeZero())
		Expect(tokens("git")()).To(Equal("v2 v2"))

		succeeds("rollback", "git", "-n", home)
		Expect(waitFor("git")).To(failBeforeTimeout("RolledBack", "version 2", "rollback"))
		Eventually(tokens("git")).Should(Equal("v1 v1"))
		Eventually(succeeds).WithArguments("status", "git", "-n", home, "--all-targets").Should(And(
			HavePrefix(home+"/git: RolledBack, the stable version 1 is on 2 of 2 clusters"), haveRow(home+"/east", "RolledBack", "version 1"),
			ContainSubstring("3 targets: 3 at version 1")))
		Eventually(func() string { return succeeds("clusters", "-n", home) }).Should(haveRow("east", "RolledBack", "0/1"))
		Expect(succeeds("status", "--cluster", "east", "-n", home)).To(And(
			HavePrefix(home+"/east: RolledBack for"), ContainSubstring(home+"/git: version 2 was rolled back to version 1")))
		rotate(secret, "v3")
		succeeds("promote", "git", "-n", home, "--all")
		Expect(waitFor("git").Code).To(BeZero())
		Expect(tokens("git")()).To(Equal("v3 v3"))
		Expect(succeeds("history", "git", "-n", home)).To(And(haveRow(`3 \(stable\)`, "~token", "Complete"), haveRow("2", "~token", "RolledBack"), haveRow("1", `\+token`, "Complete")))
		Eventually(events("git")).Should(ContainElements("VersionStored", "WaveStarted", "AwaitingPromotion", "Promoted", "RolloutComplete", "RolledBack"))

		Eventually(storedVersions).Should(HaveLen(2))
		annotate(secret, keys{"rollout": "-", "rollout-soak": "-", "rollout-promotion": "-"})
		delivered("git")
		Eventually(storedVersions).Should(BeEmpty())
	})

	It("waits for the workloads that it has restarted, and restarts them again when it goes back", SpecPriority(1), func() {
		web := create(east, newDeployment("web", readingSecret("git", "token")))
		secret, rolls := source("git", inWaves(keys{"restart": "true", "rollout-timeout": "1h"})), templatesSeen()
		start()
		delivered("git")
		report := func(available int32) {
			live := currentDeployment(web)
			patch := client.MergeFrom(live.DeepCopy())
			live.Status = appsv1.DeploymentStatus{ObservedGeneration: live.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: available, AvailableReplicas: available}
			Expect(east.Status().Patch(ctx, live, patch)).To(Succeed())
		}
		rotate(secret, "v2")
		Eventually(state("git")).Should(say(api.ReasonPending, "Deployment "+home+"/web", "not all available"))
		Expect(tokens("git")()).To(Equal("v2 v1"))
		report(1)
		Expect(waitFor("git").Code).To(BeZero())

		rotate(secret, "crashes")
		Eventually(rolls).Should(HaveKeyWithValue("web", 2))
		report(0)
		Eventually(state("git")).Should(say(api.ReasonPending, "not all available"))
		By("also for a later version that changes nothing more for them")
		setKey(secret, "other", "added")
		annotate(secret, keys{"rollout-timeout": "5s"})
		Expect(waitFor("git")).To(failBeforeTimeout("RolledBack", home+"/east", "Deployment "+home+"/web"))
		Eventually(rolls).Should(HaveKeyWithValue("web", 3))
		Expect(tokens("git")()).To(Equal("v2 v2"))
	})

	It("names the clusters that it skips, and goes on without one that refuses every write", func() {
		relay, credentials := relayTo(west)
		relay.Close()
		register("away", credentials)
		gateway, through := gatewayTo(west)
		setCredentials("west", through)
		secret := source("git", inWaves(keys{"rollout": "2", "rollout-soak": "1h", "rollout-on-failure": "halt"}))
		start()
		Eventually(tokens("git")).Should(Equal("v1 v1"))
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method == http.MethodPut {
				rig.Refuse(response, http.StatusForbidden, "no")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		rotate(secret, "v2")
		Eventually(func() string { return succeeds("status", "git", "-n", home) }).Should(And(
			haveRow("1", "next 2", "1/2, 1 skipped", "soaking,", `(59m\d+s|1h0m0s) left`), ContainSubstring("Wave 1 skips "+home+"/away, which is ClusterUnreachable")))
		succeeds("promote", "git", "-n", home)
		Eventually(rolloutOf("git")).Should(HaveField("StableVersion", 2))
		Eventually(state("git")).Should(say(api.ReasonRejected, home+"/west", "refuses"))
		Expect(tokens("git")()).To(Equal("v2 v1"))
		gateway.Set(nil)
		Eventually(tokens("git")).Should(Equal("v2 v2"))
	})

	It("gives no cluster a certificate with the wrong key", func() {
		pair := func() map[string][]byte {
			certificate, key, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
			Expect(err).NotTo(HaveOccurred())
			return map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
		}
		secret, next := newSecret(home, "tls", inWaves(nil)), pair()
		secret.Type, secret.Data = corev1.SecretTypeTLS, pair()
		create(hub, secret)
		start()
		delivered("tls")
		writes := writesSince(east)
		setKey(secret, corev1.TLSCertKey, string(next[corev1.TLSCertKey]))
		Expect(waitFor("tls")).To(failBeforeTimeout("RolledBack", "tls.key is not the key"))
		caughtUp("east")
		Expect(writes()).To(BeEmpty())
		setKey(secret, corev1.TLSPrivateKeyKey, string(next[corev1.TLSPrivateKeyKey]))
		Expect(waitFor("tls").Code).To(BeZero())
		Expect(copyOn(west, "tls").Data).To(Equal(next))
	})

	It("stages every input, and outlasts a source that is replaced", func() {
		allowRead("*")
		shared, own := source("shared", nil), create(hub, plainSecret(home, "for-west", keys{"own": "v1"}))
		extra := create(hub, plainSecret(home, "extra", keys{"extra": "kept"}))
		view := func() *corev1.Secret {
			secret := newSecret(home, "view", inWaves(keys{"from": "shared, extra?, for-${cluster.name}?", "substitute": "name", "rollout-promotion": "manual"}))
			secret.Data = map[string][]byte{"name": []byte("${cluster.name}")}
			return secret
		}
		create(hub, view())
		start("--prune-delay=1h")
		delivered("view")
		rotate(shared, "v2")
		awaitsPromotion("view", 2)
		setKey(own, "own", "v2")
		awaitsPromotion("view", 3)
		Expect(dataIn(west, home, "view")()).To(Equal(keys{"token": "v1", "own": "v1", "name": "west", "extra": "kept"}))
		Expect(dataIn(east, home, "view")()).To(Equal(keys{"token": "v2", "name": "east", "extra": "kept"}))

		By("waiting for an optional input that has gone")
		remove(hub, extra)
		Eventually(state("view")).Should(say(api.ReasonPending, "optional input", "extra"))
		create(hub, plainSecret(home, "extra", keys{"extra": "kept"}))
		awaitsPromotion("view", 3)

		remove(hub, view())
		Eventually(overview).ShouldNot(haveRow("view"))
		create(hub, view())
		awaitsPromotion("view", 3)
		Expect(tokens("view")()).To(Equal("v2 v1"))

		By("and its versions are neither inputs nor sources")
		stored := &must(storedVersions())[0]
		annotate(stored, keys{"allow-read": "true", "clusters": home + "/east"})
		create(hub, newSecret(stored.Namespace, "thief", keys{"clusters": home + "/east", "from": stored.Name}))
		Eventually(stateIn(stored.Namespace, "thief")).Should(say(api.ReasonForbidden, "can never be one"))
		Eventually(stateIn(stored.Namespace, stored.Name)).Should(say(api.ReasonInvalid, "type"))
	})

	It("halts if its versions are lost, whether or not the controller sees them go", func() {
		secret := source("git", inWaves(keys{"rollout-promotion": "manual"}))
		controller := start()
		delivered("git")
		lose := func() { deleteAll(hub, "", "v1", "Secret", client.InNamespace(rig.ControllerNamespace)) }
		rotate(secret, "v2")
		awaitsPromotion("git", 2)
		Expect(controller.Stop()).To(Succeed())
		lose()
		start()
		Eventually(state("git")).Should(say(api.ReasonRolloutHalted, "lost"))
		Expect(tokens("git")()).To(Equal("v2 v1"))
		succeeds("promote", "git", "-n", home)
		awaitsPromotion("git", 1)

		lose()
		Eventually(state("git")).Should(say(api.ReasonRolloutHalted, "lost"))
		caughtUp("west")
		Expect(tokens("git")()).To(Equal("v2 v1"))
		succeeds("promote", "git", "-n", home, "--all")
		Expect(waitFor("git").Code).To(BeZero())
		remove(hub, secret)
		Eventually(storedVersions).Should(BeEmpty())
	})

	It("finds what the clusters hold although the source was paused, and takes no older version for a lost one", func() {
		secret := source("git", keys{"cluster-selector": "*"})
		start()
		delivered("git")
		annotate(secret, inWaves(keys{"rollout-promotion": "manual", "paused": "true"}))
		Eventually(storedVersions).Should(HaveLen(1))
		rotate(secret, "v2")
		annotate(secret, keys{"paused": "-"})
		awaitsPromotion("git", 2)
		Expect(tokens("git")()).To(Equal("v2 v1"))
		Expect(rolloutOf("git")()).To(HaveField("StableVersion", 1))

		succeeds("promote", "git", "-n", home)
		delivered("git")
		Eventually(storedVersions).Should(ContainElement(HaveField("Annotations", Not(HaveKey(api.VersionPrefix+"state")))))
		series := copyOn(west, "git").Annotations[api.StampVersion]
		deleteAll(hub, "", "v1", "Secret", client.MatchingLabels{api.VersionPrefix + "number": "2"})
		Eventually(copyOn).WithArguments(west, "git").ShouldNot(HaveField("Annotations", HaveKeyWithValue(api.StampVersion, series)))
		Eventually(rolloutOf("git")).Should(And(HaveField("Phase", api.RolloutComplete), HaveField("PreviousVersion", 0)))
		Expect(courier("rollback", "git", "-n", home)).To(failBeforeTimeout("no earlier version"))
		Expect(tokens("git")()).To(Equal("v2 v2"))
	})

	It("changes nothing without the right to store versions, and lets a user act with patch alone", func() {
		secret := source("git", inWaves(keys{"rollout-promotion": "manual"}))
		gateway, _ := gatewayTo(hub)
		startProcess(gateway.Address)
		delivered("git")
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/secrets") {
				rig.Refuse(response, http.StatusForbidden, "forbidden")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		rotate(secret, "v2")
		late := source("new", inWaves(keys{"rollout-promotion": "manual"}))
		for _, name := range []string{"git", "new"} {
			Eventually(state(name)).Should(say(api.ReasonForbidden, "create, patch and delete Secrets"))
		}
		caughtUpPruning(east, "east")
		Expect(tokens("git")()).To(Equal("v1 v1"))
		Expect(tokens("new")()).To(Equal(absent + " " + absent))
		rotate(late, "v2")
		caughtUp("east")
		gateway.Set(nil)
		awaitsPromotion("git", 2)
		Eventually(tokens("new")).Should(Equal("v2 v2"), "the first version that is stored replaces nothing")

		grant(hub, home, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"patch"}})
		Expect(succeeds("promote", "git", "-n", home, "--as", string(rig.Guest))).To(ContainSubstring("Asked for promote"))
		Eventually(tokens("git")).Should(Equal("v2 v2"))
	})
})
