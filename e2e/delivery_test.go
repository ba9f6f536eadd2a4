package e2e

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var _ = Describe("Delivery", func() {
	It("serves the Nephio sample, each cluster in its own time", portable, func() {
		const remote = "config-management-system"
		Expect(east.EnsureNamespace(ctx, remote)).To(Succeed())
		registerIn("default", "edge01", east.Credentials, nil)
		late := create(hub, rig.NewClusterObject("default", "edge02"))
		start()
		applySample("nephio-git-token.yaml")

		first := copyIn(east, remote, "git-token")
		Expect(first.Type).To(Equal(corev1.SecretTypeBasicAuth))
		Expect(first.Data).To(Equal(map[string][]byte{"username": []byte("nephio"), "password": []byte("replace-me")}))
		Expect(first.Annotations).To(And(HaveKeyWithValue(api.NephioApp, "bootstrap"), HaveKeyWithValue(api.NephioClusterName, "edge01")))

		progress := stateIn("default", "git-token")
		Eventually(progress).Should(say(api.ReasonClusterNotReady, "edge02", "not initialized"))
		Expect(hub.Initialize(ctx, late)).To(Succeed())
		Eventually(progress).Should(say(api.ReasonClusterNotReady, "default/edge02-kubeconfig"))
		create(hub, rig.NewKubeconfigSecret("default", "edge02", west.Credentials))
		Eventually(progress).Should(say(api.ReasonNamespaceNotFound, remote))
		newNamespace(west, remote, nil)
		Expect(copyIn(west, remote, "git-token").Annotations).To(HaveKeyWithValue(api.NephioClusterName, "edge02"))
		Eventually(progress).Should(say(api.ReasonDelivered, "2 of 2"))
	})

	It("matches cluster names exactly, as people type them", portable, func() {
		register("edge10", west.Credentials)
		Expect(hub.Initialize(ctx, create(hub, rig.NewClusterObject(home, "edge1")))).To(Succeed())
		start()
		source("exact", nephio("edge1"))
		source("trailing", nephio("edge1,"))
		source("comma", nephio(","))
		source("no-opt-in", keys{api.NephioClusterName: "edge10"})
		source("both", nephio("Edge1, edge10"))
		copyOn(west, "both")
		Eventually(state("exact")).Should(say(api.ReasonClusterNotReady, "edge1-kubeconfig"))

		create(hub, rig.NewKubeconfigSecret(home, "edge1", east.Credentials))
		Eventually(uids(east)).Should(And(HaveLen(3), HaveKey("exact"), HaveKey("trailing"), HaveKey("both")))
		caughtUp("edge10")
		Consistently(uids(west)).Should(HaveLen(1))
	})

	It("serves a healthy cluster while unready, unknown and hung ones are listed first", long, func() {
		hung, credentials := relayTo(west)
		hung.Freeze()
		names := []string{"absent", create(hub, rig.NewClusterObject(home, "booting")).Name}
		for i := range 36 {
			names = append(names, register(fmt.Sprintf("dead%d", i), credentials).Name)
		}
		register("healthy", east.Credentials)
		secret := source("git", nephio(strings.Join(append(names, "healthy"), ",")))
		controller := start()

		Eventually(token(east, "git")).Should(Equal("v1"))
		rotate(secret, "v2")
		Eventually(token(east, "git")).Should(Equal("v2"))
		Expect(controller.Log()).NotTo(ContainSubstring(logCannotUseCluster), "the healthy cluster had to wait for a hung one to time out")
		Eventually(hung.Dials).Should(BeNumerically(">=", 36))
		Eventually(func() (*api.SecretDeliveryStatus, error) { return statusOf(home, "git") }).Should(And(
			HaveField("Reasons", Equal(map[api.Reason]int{api.ReasonClusterNotFound: 1, api.ReasonClusterNotReady: 1, api.ReasonClusterUnreachable: 36})),
			HaveField("NotReady", HaveLen(20))))
		Expect(succeeds("status", "git", "-n", home)).To(ContainSubstring("and 18 more"))
		Expect(overview()).To(haveRow("git", "ClusterNotFound", "1/39", "36 ClusterUnreachable"))
	})

	Context("of one source to one cluster", func() {
		var secret *corev1.Secret
		var controller rig.Controller
		BeforeEach(func() {
			register("east", east.Credentials)
			secret = source("git", keys{"clusters": "east"})
			controller = start()
			delivered("git")
		})

		It("mirrors keys, and leaves other people's labels", portable, func() {
			edit(east, copyOn(east, "git"), func(s *corev1.Secret) { s.Labels["theirs"], s.Data["extra"] = "stays", []byte("goes") })
			edit(hub, secret, func(s *corev1.Secret) {
				s.Labels, s.Data = keys{"ours": "x"}, map[string][]byte{"renamed": []byte("v1")}
			})
			Eventually(func() *corev1.Secret { return copyOn(east, "git") }).Should(And(
				HaveField("Data", Equal(secret.Data)), HaveField("Labels", And(HaveKey("theirs"), HaveKey("ours")))))
			edit(hub, secret, func(s *corev1.Secret) { s.Labels = nil })
			delivered("git")
			Expect(copyOn(east, "git").Labels).To(And(HaveKey("theirs"), Not(HaveKey("ours"))))
		})

		It("repairs a copy that is edited, unlabelled or deleted, under the same revision", portable, func() {
			before := copyOn(east, "git")
			edit(east, before.DeepCopy(), func(s *corev1.Secret) { s.Data["token"] = []byte("edited") })
			Eventually(token(east, "git")).Should(Equal("v1"))
			edit(east, before.DeepCopy(), func(s *corev1.Secret) { s.Labels, s.Data["token"] = nil, []byte("hidden") })
			Eventually(token(east, "git")).Should(Equal("v1"))
			remove(east, before)
			after := copyOn(east, "git")
			Expect(after.UID).NotTo(Equal(before.UID))
			Expect(after.Annotations[api.StampRevision]).To(Equal(before.Annotations[api.StampRevision]))
		})

		It("replaces the copy for a new type, and for new immutable data", portable, func() {
			for _, password := range []string{"first", "second"} {
				before := copyOn(east, "git")
				remove(hub, secret)
				secret = newSecret(home, "git", keys{"clusters": "east"})
				secret.Type, secret.Immutable, secret.Data = corev1.SecretTypeBasicAuth, ptr.To(true), map[string][]byte{"password": []byte(password)}
				create(hub, secret)
				delivered("git")
				Expect(copyOn(east, "git")).To(And(HaveField("UID", Not(Equal(before.UID))), HaveField("Type", secret.Type),
					HaveField("Data", secret.Data), HaveField("Immutable", HaveValue(BeTrue()))))
			}
		})

		It("carries over nothing by which another tool would claim the copy", portable, func() {
			edit(hub, secret, func(s *corev1.Secret) {
				s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Token", Name: "t", UID: "1"}}
				s.Finalizers = []string{"example.com/hold"}
				s.Labels = keys{"app.kubernetes.io/instance": "x", "kustomize.toolkit.fluxcd.io/name": "x", "team": "a"}
				s.Annotations[corev1.LastAppliedConfigAnnotation], s.Annotations["argocd.argoproj.io/tracking-id"], s.Annotations["note"] = "{}", "x", "n"
			})
			DeferCleanup(func() { edit(hub, secret, func(s *corev1.Secret) { s.Finalizers = nil }) })
			delivered("git")
			copied := copyOn(east, "git")
			Expect(copied.OwnerReferences).To(BeEmpty())
			Expect(copied.Finalizers).To(BeEmpty())
			Expect(copied.Labels).To(Equal(keys{"team": "a", api.LabelManaged: "true"}))
			Expect(copied.Annotations).To(HaveKey("note"))
			for key := range copied.Annotations {
				Expect(key).To(Or(Equal("note"), HavePrefix(api.StampPrefix)))
			}
		})

		It("writes nothing anywhere after a restart, or for new credentials", func() {
			Eventually(events("git")).Should(ContainElement("Delivered"))
			Expect(controller.Stop()).To(Succeed())
			// The Lease says that the controller runs again.
			onEast := writesSince(east)
			onHub := requestsSince(hub, func(r rig.Request) bool { return r.Writes() && !aboutSentinel(r) && r.About.Resource != "leases" })
			watches := requestsSince(east, func(r rig.Request) bool {
				return r.Verb == "watch" && r.About.Resource == "secrets" && r.Stage == "ResponseStarted"
			})
			start()
			Eventually(watches).Should(HaveLen(1))
			setCredentials("east", append(east.Credentials, "# renewed\n"...))
			Eventually(watches).Should(HaveLen(2))
			Expect(onHub()).To(BeEmpty())
			caughtUp("east")
			// These writes record the sentinel.
			Eventually(onHub).Should(ContainElement(HaveField("About.Name", ledgerPart)))
			ledger, census := HaveField("About.Name", ledgerPart), HaveField("About.Name", "secret-courier")
			Eventually(onHub).Should(ContainElement(census))
			// The census may count the sentinel once more, before it has been fetched.
			Consistently(func() []rig.Request { return append(onEast(), onHub()...) }, pastPruning).Should(
				WithTransform(func(all []rig.Request) []rig.Request {
					return slices.DeleteFunc(all, func(r rig.Request) bool { return r.About.Name == "secret-courier" })
				}, Or(ConsistOf(ledger), ConsistOf(ledger, HaveField("About.Resource", "clusterdeliveries")))))
		})

		It("does nothing for a paused source", portable, func() {
			annotate(secret, keys{"paused": " True "})
			Eventually(state("git")).Should(say(api.ReasonPaused))
			rotate(secret, "v2")
			Eventually(state("git")).Should(say(api.ReasonPaused))
			caughtUp("east")
			Consistently(token(east, "git")).Should(Equal("v1"))
			annotate(secret, keys{"paused": "-"})
			Eventually(token(east, "git")).Should(Equal("v2"))
		})
	})

	It("waits out a terminating namespace", func() {
		doomed := newNamespace(east, unique("doomed"), nil)
		register("east", east.Credentials)
		source("git", keys{"clusters": "east", "namespaces": doomed.Name})
		start()
		delivered("git")
		// No controller manager runs here, so we empty the namespace for it.
		remove(east, doomed)
		Eventually(func() error { return east.Create(ctx, newSecret(doomed.Name, "probe", nil), client.DryRunAll) }).ShouldNot(Succeed())
		remove(east, copyIn(east, doomed.Name, "git"))
		Eventually(state("git")).Should(say(api.ReasonNamespaceNotFound, "terminating"))

		reread(east, doomed).Spec.Finalizers = nil
		Expect(east.SubResource("finalize").Update(ctx, doomed)).To(Succeed())
		Eventually(state("git")).Should(say(api.ReasonNamespaceNotFound, "does not exist"))
		newNamespace(east, doomed.Name, nil)
		Eventually(tokenIn(east, doomed.Name, "git")).Should(Equal("v1"))
	})
})
