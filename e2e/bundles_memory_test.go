package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var _ = Describe("What the hub has lost", extended, func() {
	It("does not cost a bundle a CA that came after the backup, even if its kind changes", long, func() {
		DeferCleanup(forgetCertificates)
		first, second, third := newAuthority("first"), newAuthority("second"), newAuthority("third")
		allowRead("*")
		allowConfigMaps(east)
		register("east", east.Credentials)
		root := authorityInput("root", first)
		src := composed("trust", keys{"clusters": "east", "from": "root", "keys": "ca.crt", "merge": "ca.crt", "overlap": "720h"})
		controller := start()
		Eventually(bundleOn(east)).Should(trust(first))
		backup := backUp(hub)
		awaitRenewals(0)
		replaceAuthority(root, second.pem)
		Eventually(bundleOn(east)).Should(trust(first, second))
		Expect(controller.Stop()).To(Succeed())
		stop := keepsTrusting(east, second)

		restoreHub(backup)
		replaceAuthority(root, third.pem)
		annotate(src, keys{"kind": "ConfigMap"})
		start()
		Eventually(state("trust")).Should(say(api.ReasonHubRestored, "no record"))
		Expect(bundleOn(east)()).To(trust(first, second))

		replaceAuthority(root, second.pem+third.pem)
		succeeds("wait", "trust", "-n", home, "--timeout=1m")
		Expect(reread(east, &corev1.ConfigMap{ObjectMeta: in(home, "trust")}).Data["ca.crt"]).To(trust(first, second, third))
		stop()
	})

	DescribeTable("does not make a copy that it may no longer list count as removed", func(isSelected bool) {
		registerBoth()
		withdraw := allowConfigMaps(east)
		for _, cluster := range []*rig.Cluster{east, west} {
			edit(cluster, &corev1.Namespace{ObjectMeta: in("", home)}, func(n *corev1.Namespace) { n.Labels["trusts"] = home })
		}
		src := source("ca", public(keys{"clusters": "east, west"}))
		if isSelected {
			annotate(src, keys{"namespace-selector": "trusts=" + home})
		}
		controller := start()
		Eventually(whoHolds("--cluster", home+"/east")).Should(ContainElement(ContainSubstring("current")))
		Eventually(whoHolds("--cluster", home+"/west")).Should(ContainElement(ContainSubstring("Forbidden")))
		Expect(controller.Stop()).To(Succeed())
		withdraw()
		remove(hub, &api.ClusterDelivery{ObjectMeta: in(home, "east")})

		controller = start()
		Eventually(whoHolds("--cluster", home+"/east")).Should(ContainElement(ContainSubstring("Forbidden")))
		By("remembering that across a restart")
		Expect(controller.Stop()).To(Succeed())
		start()
		remove(hub, src)
		// West has never had the right, and its record says so.
		Eventually(courier).WithArguments("wait", "ca", "-n", home, "--for=removed", "--timeout=0").Should(
			And(failWith("east", "may not list configmaps"), Not(failWith("west"))))

		allowConfigMaps(east)
		succeeds("wait", "ca", "-n", home, "--for=removed", "--timeout=1m")
		Expect(publicToken(east, "ca")()).To(Equal(absent))
	},
		Entry("in a named namespace", false),
		Entry("in a selected namespace", true),
	)
})
