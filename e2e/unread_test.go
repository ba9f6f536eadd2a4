package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var _ = Describe("A cluster that has not been read since a restart", func() {
	It("may hold copies if its Cluster was made again without a status, but not if it is new", func() {
		cluster := register("east", east.Credentials)
		Expect(hub.Register(ctx, rig.NewClusterObject(home, "building"), west.Credentials)).To(Succeed())
		secret := source("git", keys{"clusters": "east"})
		source("live", keys{"clusters": "east"})
		controller := start()
		Eventually(whoHolds("--cluster", "east")).Should(ConsistOf("git east ~ Delivered current", "live east ~ Delivered current"))
		succeeds("prune")
		Expect(controller.Stop()).To(Succeed())
		remove(hub, cluster)
		remove(hub, secret)
		// Times of creation have whole seconds.
		time.Sleep(time.Until(reread(hub, rig.NewKubeconfigSecret(home, "east", nil)).CreationTimestamp.Add(time.Second)))
		create(hub, rig.NewClusterObject(home, "east"))
		Expect(courier("prune")).To(fail("1 cluster was skipped", home+"/east"))
		Expect(planWith(hub.KubeconfigFile, sourceManifest("live", "secret-courier.io/clusters: building"), "--strict")).To(HaveField("Code", 1))
		start()
		Eventually(clusterState("east")).Should(say(api.ReasonClusterNotReady))
		Expect(waitsOnce("git", "--for=removed")).To(fail("1 copy remains"))
	})

	It("keeps a mistyped optional input from being accepted", func() {
		register("east", east.Credentials)
		away := register("west", west.Credentials)
		allowRead("*")
		sourceWithData("shared", nil, keys{"token": "shared"})
		sourceWithData("for-west", nil, keys{"token": "own"})
		secret := composed("git", keys{"clusters": "east,west", "from": "shared, for-${cluster.name}?"})
		controller := start()
		delivered("git")
		pauseCluster(away, true)
		Eventually(clusterState("west")).Should(say(api.ReasonClusterPaused))
		Expect(controller.Stop()).To(Succeed())
		start()
		caughtUpPruning(east, "east")
		annotate(secret, keys{"from": "shared, fro-${cluster.name}?"})
		caughtUpPruning(east, "east")
		pauseCluster(away, false)
		caughtUpPruning(west, "west")
		Expect(token(west, "git")()).To(Equal("own"))
	})

	It("counts for a deleted source that had selected it, if its record is lost", extended, func() {
		link, credentials := relayTo(west)
		register("west", credentials)
		register("east", east.Credentials)
		secret, controller := source("git", keys{"clusters": "west"}), start()
		delivered("git")
		awaitLedger()
		Expect(controller.Stop()).To(Succeed())
		link.Cut()
		remove(hub, secret)
		deleteAll(hub, api.Group, api.GroupVersion.Version, "ClusterDelivery")
		start()
		Eventually(clusterState("west")).Should(say(api.ReasonClusterUnreachable))
		Expect(courier("wait", "git", "-n", home, "--for=removed", "--timeout=5s")).To(fail())
		Eventually(waitsOnce).WithArguments("git", "--for=removed").Should(fail("1 copy remains", home+"/west"))
		link.Restore()
		succeeds("wait", "git", "-n", home, "--for=removed", "--timeout=1m")
		Expect(token(west, "git")()).To(Equal(absent))
	})

	It("counts for a source that its record lacks, since the hub may have been restored", long, func() {
		link, credentials := relayTo(west)
		register("west", credentials)
		source("anchor", keys{"clusters": "west"})
		controller := start()
		Eventually(whoHolds("--cluster", "west")).Should(ConsistOf("anchor west ~ Delivered current"))
		Expect(controller.Stop()).To(Succeed())
		link.Cut()
		start()
		Eventually(clusterState("west")).Should(say(api.ReasonClusterUnreachable))
		late := source("late", keys{"clusters": "west"})
		Eventually(state("late")).Should(say(api.ReasonClusterUnreachable))
		remove(hub, late)
		Expect(courier("wait", "late", "-n", home, "--for=removed", "--timeout=3s")).To(fail())
		Eventually(waitsOnce).WithArguments("late", "--for=removed").Should(fail("1 copy remains"))
	})
})

var _ = Describe("A cluster's record", func() {
	It("keeps the targets of a source that turns invalid, until that goes", func() {
		register("east", east.Credentials)
		source("fine", keys{"clusters": "east"})
		bad := source("bad", keys{"clusters": "east"})
		start()
		Eventually(whoHolds("--cluster", "east")).Should(ConsistOf("bad east ~ Delivered current", "fine east ~ Delivered current"))
		annotate(bad, keys{"on-delete": "never"})
		Eventually(state("bad")).Should(say(api.ReasonInvalid))
		remove(east, copyOn(east, "bad"))
		Eventually(whoHolds("--cluster", "east")).Should(ConsistOf("bad east ~ Invalid none", "fine east ~ Delivered current"))
		Expect(succeeds("clusters", "-n", home)).To(haveRow("east", "Invalid", "1/2"))
		remove(hub, bad)
		Eventually(clusterState("east")).Should(say(api.ReasonDelivered))
	})

	It("shows at once that a kept copy was pruned, although no source reaches the cluster", func() {
		register("east", east.Credentials)
		secret := source("git", keys{"clusters": "east", "on-delete": "keep"})
		start("--list-interval=1h")
		delivered("git")
		remove(hub, secret)
		Eventually(overview).Should(haveRow(home+"/east", "kept"))
		Expect(courier("wait", "git", "-n", home, "--for=removed", "--timeout=1h")).To(fail("is kept on"))
		succeeds("prune", "--yes", "--source", home+"/git")
		succeeds("wait", "git", "-n", home, "--for=removed")
	})
})
