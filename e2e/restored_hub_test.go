package e2e

import (
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// restoreHub serves a backup as this spec's hub from now on. It is busy enough to overtake the original's resourceVersions.
func restoreHub(backup rig.Backup) {
	original := hub
	DeferCleanup(func() { hub = original })
	hub = serveBackup(backup)
	churn(hub, 100)
}

// awaitRenewals waits until the controller has renewed its Lease twice, so that what it writes next bears a renewal that came after this call.
func awaitRenewals(allowance time.Duration) {
	GinkgoHelper()
	renewed := func() time.Time {
		return reread(hub, &coordinationv1.Lease{ObjectMeta: in(rig.ControllerNamespace, "secret-courier")}).Spec.RenewTime.Time
	}
	Eventually(renewed).Should(BeTemporally(">", time.Now().Add(allowance)))
	Eventually(renewed).Should(BeTemporally(">", renewed()))
}

var _ = Describe("A hub that is restored, and restarts its controller,", func() {
	It("neither puts an old value back nor deletes a newer source's copy, until somebody decides", long, func() {
		registerBoth()
		allowRead("*")
		rotated := map[string]*corev1.Secret{}
		for _, name := range []string{"same", "new", "remade", "promoted", "pruned", "edited"} {
			rotated[name] = source(name, keys{"clusters": "east"})
		}
		widened, input := source("widened", keys{"clusters": "east"}), sourceWithData("input", nil, nil)
		composed("composed", keys{"clusters": "east", "from": "input"})
		source("optional", keys{"clusters": "east", "from": "extra?"})
		source("untouched", keys{"clusters": "east"})
		controller := start()
		Eventually(uids(east)).Should(HaveLen(10))
		backup := backUp(hub)

		By("a source that is made before the next renewal of the Lease, and changes after it")
		source("sudden", keys{"clusters": "east"})
		awaitRenewals(0)
		for _, secret := range rotated {
			rotate(secret, "v2")
		}
		rotate(input, "v2")
		annotate(widened, keys{"clusters": "east,west"})
		sourceWithData("extra", nil, keys{"extra": "yes"})
		source("late", keys{"clusters": "east"})
		for _, name := range slices.AppendSeq([]string{"composed"}, maps.Keys(rotated)) {
			Eventually(token(east, name)).Should(Equal("v2"))
		}
		Eventually(dataIn(east, home, "optional")).Should(HaveKey("extra"))
		copyOn(west, "widened")
		copyOn(east, "late")
		Expect(controller.Stop()).To(Succeed())
		before := must(uids(east)())

		restoreHub(backup)
		held := func() {
			GinkgoHelper()
			caughtUpPruning(east, "east")
			caughtUpPruning(west, "west")
			Expect(uids(east)()).To(Equal(before))
			Expect(token(west, "widened")()).To(Equal("v1"))
			for _, name := range slices.AppendSeq([]string{"composed"}, maps.Keys(rotated)) {
				Expect(token(east, name)()).To(Equal("v2"), name)
				Eventually(state(name)).Should(say(api.ReasonHubRestored, "promote"))
			}
			Eventually(state("optional")).Should(say(api.ReasonInputNotFound, "moved or restored"))
			delivered("untouched")
		}
		controller = start()
		held()
		Expect(succeeds("prune", "--yes")).To(And(
			haveRow(home+"/east", home+"/late", "HubRestored", "stays"), haveRow(home+"/east", home+"/sudden", "HubRestored", "stays")))
		Expect(waitsOnce("late", "--for=removed")).To(fail("copy remains"))

		By("an edit that brings no new data, and another restart")
		annotate(rotated["edited"], keys{"on-conflict": "fail"})
		held()
		Expect(controller.Stop()).To(Succeed())
		By("and the manager of the data changes a label while no controller runs")
		time.Sleep(time.Second) // managedFields have whole seconds.
		Expect(hub.Apply(ctx, corev1ac.Secret("edited", home).WithData(map[string][]byte{"token": []byte("v1")}).WithLabels(keys{"chart": "2"}), client.FieldOwner("helm"))).To(Succeed())
		start()
		held()

		By("each way out")
		rotate(rotated["same"], "v2")
		rotate(rotated["new"], "v3")
		rotate(input, "v3")
		remove(hub, rotated["remade"])
		source("remade", keys{"clusters": "east"})
		for _, name := range []string{"promoted", "optional", "widened"} {
			Eventually(courier).WithArguments("promote", name, "-n", home).Should(HaveField("Code", 0))
		}
		succeeds("prune", "--yes", "--source", home+"/pruned")
		for name, want := range (keys{"same": "v2", "new": "v3", "composed": "v3", "remade": "v1", "promoted": "v1", "pruned": "v1", "optional": "v1"}) {
			Eventually(token(east, name)).Should(Equal(want), name)
			delivered(name)
		}
		Expect(dataIn(east, home, "optional")()).NotTo(HaveKey("extra"))
		Eventually(token(west, "widened")).Should(Equal(absent))
		Expect(token(east, "edited")()).To(Equal("v2"))

		By("and the copies that were let go are ordinary ones again")
		remove(hub, rotated["same"])
		Eventually(token(east, "same")).Should(Equal(absent))
	})

	It("holds with shards too, and beside a rollout", long, func() {
		registerOneInEachShard()
		plain, staged := source("plain", keys{"cluster-selector": "*"}), source("staged", inWaves(nil))
		controller := start("--shards=2")
		delivered("plain")
		delivered("staged")
		backup := backUp(hub)
		awaitRenewals(5 * time.Second)
		rotate(plain, "v2")
		rotate(staged, "v2")
		source("late", keys{"cluster-selector": "*"})
		for _, name := range []string{"plain", "staged", "late"} {
			delivered(name)
		}
		Expect(controller.Stop()).To(Succeed())
		stopped := time.Now()

		restoreHub(backup)
		time.Sleep(time.Until(stopped.Add(5 * time.Second))) // No real restore is quicker than the allowance for clocks.
		start("--shards=2")
		caughtUpPruning(east, eastName)
		caughtUpPruning(west, westName)
		Expect(tokens("plain")()).To(Equal("v2 v2"))
		Expect(tokens("staged")()).To(Equal("v2 v2"))
		Expect(tokens("late")()).To(Equal("v1 v1"))
		for _, name := range []string{"plain", "staged"} {
			Eventually(courier).WithArguments("promote", name, "-n", home).Should(HaveField("Code", 0))
			Eventually(tokens(name)).Should(Equal("v1 v1"), name)
		}
	})
})

var _ = Describe("A controller that merely crashes", func() {
	It("is not taken for a restore: what changed meanwhile is delivered and deleted", extended, func() {
		register("east", east.Credentials)
		rotated, deleted := source("rotated", keys{"clusters": "east"}), source("deleted", keys{"clusters": "east"})
		controller := startProcess(hub.Server.Address)
		delivered("rotated")
		delivered("deleted")
		awaitLedger()
		controller.Kill()
		rotate(rotated, "v2")
		remove(hub, deleted)
		start()
		Eventually(token(east, "rotated")).Should(Equal("v2"))
		succeeds("wait", "deleted", "-n", home, "--for=removed")
	})
})

var _ = Describe("A new install", func() {
	It("puts back no data from a source that Velero has only just created", extended, func() {
		register("east", east.Credentials)
		secret, controller := source("git", keys{"clusters": "east"}), start()
		delivered("git")
		Expect(controller.Stop()).To(Succeed())
		remove(hub, secret)
		start(secondInstall())

		restored := plainSecret(home, "git", keys{"token": "v0"})
		restored.Annotations, restored.Labels = secret.Annotations, keys{"velero.io/restore-name": "nightly"}
		// Times have whole seconds, and the source must be later than the copy.
		time.Sleep(time.Second)
		create(hub, restored)
		Eventually(state("git")).Should(say(api.ReasonHubRestored))
		Expect(token(east, "git")()).To(Equal("v1"))

		time.Sleep(2 * time.Second)
		rotate(restored, "v2")
		Eventually(token(east, "git")).Should(Equal("v2"))
	})

	It("puts back no data that is older than a copy, and drops no optional input that was left behind", func() {
		register("east", east.Credentials)
		allowRead("*")
		extra := sourceWithData("extra", nil, keys{"extra": "yes"})
		source("optional", keys{"clusters": "east", "from": "extra?"})
		secret := source("git", keys{"clusters": "east", "on-conflict": "adopt"})
		controller := start()
		delivered("git")
		delivered("optional")
		Expect(controller.Stop()).To(Succeed())

		By("restoring an old version with its managedFields, as Velero does")
		rotate(secret, "v0")
		edit(hub, secret, func(s *corev1.Secret) {
			s.ManagedFields[0].Manager, s.ManagedFields[0].Time = "before-the-backup", new(metav1.NewTime(time.Now().Add(-time.Hour)))
		})
		remove(hub, extra)
		start(secondInstall())
		Eventually(state("git")).Should(say(api.ReasonHubRestored))
		Eventually(state("optional")).Should(say(api.ReasonInputNotFound, "moved or restored"))
		caughtUpPruning(east, "east")
		Expect(token(east, "git")()).To(Equal("v1"))
		Expect(dataIn(east, home, "optional")()).To(HaveKey("extra"))

		sourceWithData("extra", nil, keys{"extra": "again"})
		rotate(secret, "v2")
		delivered("git")
		Eventually(dataIn(east, home, "optional")).Should(HaveKeyWithValue("extra", "again"))
	})
})
