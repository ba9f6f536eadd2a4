package e2e

import (
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// behind makes a change that the controller has not seen when wait first looks.
func behind(controller *rig.Process, change func()) {
	GinkgoHelper()
	succeeds("wait", "git", "-n", home, "--timeout=1m")
	controller.Signal(syscall.SIGSTOP)
	change()
	early := courier("wait", "git", "-n", home, "--timeout=0")
	controller.Signal(syscall.SIGCONT)
	Expect(early).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("registrations"))))
	succeeds("wait", "git", "-n", home, "--timeout=1m")
}

var _ = Describe("wait takes no Ready from before", func() {
	var controller *rig.Process
	BeforeEach(func() {
		registerIn(home, "east", east.Credentials, keys{"env": "prod", "site": "a"})
		controller = startProcess(hub.Server.Address, outlastsHub)
	})

	It("a cluster was labelled", func() {
		cluster := register("west", west.Credentials)
		source("git", keys{"cluster-selector": "env=prod"})
		behind(controller, func() { edit(hub, cluster, func(c *v1beta2.Cluster) { c.Labels = keys{"env": "prod"} }) })
		Expect(token(west, "git")()).To(Equal("v1"))
	})

	It("a cluster was registered, and is not held up by a Secret that registers none", func() {
		create(hub, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "argo-itself", Labels: keys{"argocd.argoproj.io/secret-type": "cluster", "env": "prod"}},
			StringData: keys{"name": "in-cluster", "server": "https://kubernetes.default.svc"}})
		source("git", keys{"cluster-selector": "env!=dev"})
		behind(controller, func() { registerSecret("west", west.Credentials) })
		Expect(token(west, "git")()).To(Equal("v1"))
	})

	It("a cluster was labelled, but needs no right to see that", func() {
		source("git", keys{"cluster-selector": "env=prod"})
		grant(hub, home, rbacv1.PolicyRule{APIGroups: []string{"", api.Group}, Resources: []string{"secrets", "secretdeliveries"}, Verbs: []string{"get"}})
		Expect(asGuest("wait", "git", "-n", home, "--timeout=1m").Code).To(BeZero())
	})

	It("a drain was ended", func() {
		cluster := register("west", west.Credentials)
		annotate(cluster, keys{"drain": "true"})
		source("git", keys{"clusters": "east,west"})
		behind(controller, func() { annotate(cluster, keys{"drain": "-"}) })
		Expect(token(west, "git")()).To(Equal("v1"))
	})

	It("a grant was widened, on the registration or on its Namespace", func() {
		platform := newNamespace(hub, unique("platform"), nil)
		cluster := registerIn(platform.Name, "west", west.Credentials, nil)
		annotate(cluster, keys{"allow-from": home + ":" + home})
		second, third := newNamespace(west, home+"-second", nil).Name, newNamespace(west, home+"-third", nil).Name
		source("git", keys{"clusters": platform.Name + "/west", "namespaces": home + "*"})
		behind(controller, func() { annotate(cluster, keys{"allow-from": home + ":" + home + "," + home + ":" + second}) })
		Expect(tokenIn(west, second, "git")()).To(Equal("v1"))
		behind(controller, func() { annotate(platform, keys{"allow-clusters-from": home + ":" + third}) })
		Expect(tokenIn(west, third, "git")()).To(Equal("v1"))
	})

	It("a variable got another value", func() {
		secret := newSecret(home, "git", keys{"clusters": "east", "substitute": "token"})
		secret.Data["token"] = []byte("${cluster.labels.site}")
		create(hub, secret)
		behind(controller, func() {
			edit(hub, rig.NewClusterObject(home, "east"), func(c *v1beta2.Cluster) { c.Labels["site"] = "b" })
		})
		Expect(token(east, "git")()).To(Equal("b"))
	})
})

var _ = Describe("wait takes no Ready from before an inventory", extended, func() {
	It("had a cluster more, whether or not its objects have a namespace", func() {
		useInventoryHub()
		serveKinds("rancher", "karmada")
		changeKindRights("apply", "rancher", "karmada")
		registerSecret("east", east.Credentials)
		giveTo(createOnHub(home, "edge-kubeconfig", secretData{"value": west.Credentials}), "edge")
		giveTo(createOnHub(home, "member-access", bearerWithCA("caBundle")), "member")
		source("git", keys{"clusters": "east", "cluster-selector": "env=prod"})
		controller := startProcess(hub.Server.Address, "--cluster-kinds=rancher,karmada", outlastsHub)
		behind(controller, func() { setStatus(registerFromYAML(west, rancherCluster), `{ready: true}`) })
		Expect(token(west, "git")()).To(Equal("v1"))
		behind(controller, func() {
			setStatus(registerFromYAML(west, karmadaManifest("member", "member-access")), statusWithCondition("Ready"))
		})
	})
})
