//go:build upgrade

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

var _ = DescribeTable("An upgrade goes on delivering to a cluster that register has confined, and can renew its token", Label("upgrade"), func(from release) {
	from.useHub()
	DeferCleanup(removeAccounts)
	create(east, account(home, "builder"))
	from.succeeds(registeringEast("--namespaces", home, "--wiring", "-l", "env=prod")...)
	pull := pullSource("pull", keys{"cluster-selector": "env=prod", "service-accounts": "builder"})
	source("steady", keys{"clusters": "edge"})
	old := from.start("--leader-elect")
	delivered("pull")
	delivered("steady")
	Expect(old.Stop()).To(Succeed())
	var serviceAccount, oldToken string
	Expect(accountObjects(east)).To(And(ContainElement(HavePrefix("ServiceAccount "), &serviceAccount), ContainElement(HavePrefix("Secret "), &oldToken)))
	steady, oldKubeconfig := contentsOnEast()["steady"], storedKubeconfig(hub)

	By("today's controller using the release's account")
	applyToHub(rig.Path)
	start("--leader-elect")
	rotate(pull, "v2")
	delivered("pull")
	Expect(token(east, "pull")()).To(Equal("v2"))

	By("today's register knowing that account for its own, and keeping its rights")
	Expect(succeeds(registeringEast()...)).To(And(containAll("Found ServiceAccount", "Revoked the old token"), Not(ContainSubstring("not revoked"))))
	Expect(storedKubeconfig(hub)).NotTo(Equal(oldKubeconfig))
	Expect(accountObjects(east)).To(ConsistOf(
		serviceAccount, And(HavePrefix("Secret "), Not(Equal(oldToken))), HavePrefix("Role "+home), HavePrefix("RoleBinding "+home)))
	Expect(listingWith(storedKubeconfig(hub), metav1.NamespaceDefault)()).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	Expect(reread(hub, &corev1.Secret{ObjectMeta: in(home, "edge-access")}).Labels).To(HaveKeyWithValue("env", "prod"))
	rotate(pull, "v3")
	delivered("pull")
	Expect(token(east, "pull")()).To(Equal("v3"))
	Expect(pullSecretsOf(east, home, "builder")()).To(Equal(references("pull")))
	Expect(contentsOnEast()).To(HaveKeyWithValue("steady", steady))

	By("today's unregister removing what the release has made")
	from.succeeds("register", "old", "-n", home, "--from-kubeconfig", east.KubeconfigFile, "--server", east.Config.Host, "--token-lifetime=1h")
	succeeds("unregister", "old", "-n", home, "--from-kubeconfig", east.KubeconfigFile, "--yes")
	Expect(accountObjects(east)).To(And(HaveLen(4), ContainElement(serviceAccount)))
}, everyReleaseSince(secondRelease))
