package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var _ = Describe("register looks ahead", func() {
	BeforeEach(func() { DeferCleanup(removeAccounts) })

	It("and gives up no namespace that has a copy to delete", func() {
		dropped := newNamespace(east, unique("dropped"), nil).Name
		register("edge", east.Credentials)
		git := source("git", keys{"clusters": "edge", "namespaces": home + "," + dropped})
		source("kept", keys{"clusters": "edge", "namespaces": dropped, "on-delete": "keep"})
		start()
		delivered("git")
		delivered("kept")
		Eventually(published).ShouldNot(BeEmpty())
		narrowing := registeringEast("--namespaces", home)
		complaint := []string{dropped + "/git (from " + home + "/git)", api.AnnotationNamespaces, "prune --cluster " + home + "/edge"}
		refused(narrowing, complaint...)
		Expect(accountObjects(east)).To(BeEmpty())
		succeeds(registeringEast("--namespaces", home+","+dropped)...)
		refused(narrowing, complaint...)

		annotate(git, keys{"namespaces": home})
		Eventually(tokenIn(east, dropped, "git")).Should(Equal(absent))
		Expect(succeeds(narrowing...)).To(containAll("on-delete: keep", dropped+"/kept"))
		Expect(succeeds(narrowing...)).NotTo(ContainSubstring(dropped))
	})

	It("and makes no cluster ambiguous, but renews the token of one that is", func() {
		cluster := register("edge", alteredKubeconfig(west.Credentials, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			cluster.CertificateAuthorityData = must(rig.NewAuthority()).Certificate
		}))
		complaint := []string{string(api.ReasonClusterAmbiguous), "Cluster " + home + "/edge", api.AnnotationCredentialsFrom + "=edge-access"}
		refused(registeringEast(), complaint...)
		Expect(accountObjects(east)).To(BeEmpty())

		annotate(cluster, keys{"credentials-from": "edge-access"})
		Expect(succeeds(registeringEast()...)).NotTo(ContainSubstring(string(api.ReasonClusterAmbiguous)))
		annotate(cluster, keys{"credentials-from": "another"})
		Expect(succeeds(registeringEast()...)).To(And(containAll(complaint...), ContainSubstring("Revoked the old token")))
	})
})
