package e2e

import (
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// guestKubeconfig writes rig.Guest's kubeconfig for the hub, and returns the file's path.
func guestKubeconfig() string {
	file := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(file, local.Kubeconfig(hub.Server.Address, rig.Guest), 0o600)).To(Succeed())
	return file
}

var _ = Describe("Targeting", func() {
	It("follows clusters and namespaces as they appear and are relabelled", portable, func() {
		label := keys{"spec": home}
		source("git", keys{"cluster-selector": "tier in (edge)", "namespace-selector": "spec=" + home, "namespaces": home + "-glob-*", "name": "renamed"})
		start()
		Eventually(state("git")).Should(say(api.ReasonNoTargets, "no cluster matches"))
		cluster := registerIn(home, "east", east.Credentials, keys{"tier": "edge"})
		Eventually(state("git")).Should(say(api.ReasonNoTargets, "no namespace matches"))

		labelled, globbed := newNamespace(east, unique("labelled"), label), newNamespace(east, home+"-glob-1", nil)
		Eventually(state("git")).Should(say(api.ReasonDelivered, "2 of 2"))
		Expect(tokenIn(east, labelled.Name, "renamed")()).To(Equal("v1"))
		Expect(uids(east)()).To(BeEmpty())
		edit(east, labelled, func(n *corev1.Namespace) { n.Labels = nil })
		Eventually(tokenIn(east, labelled.Name, "renamed")).Should(Equal(absent))
		Expect(tokenIn(east, globbed.Name, "renamed")()).To(Equal("v1"))
		edit(hub, cluster, func(c *v1beta2.Cluster) { c.Labels = nil })
		Eventually(tokenIn(east, globbed.Name, "renamed")).Should(Equal(absent))
	})

	It("creates a named namespace when asked, and never deletes it", portable, func() {
		register("east", east.Credentials)
		fresh := unique("fresh")
		secret := source("git", keys{"clusters": "east", "namespaces": fresh, "create-namespace": "true"})
		start()
		Eventually(tokenIn(east, fresh, "git")).Should(Equal("v1"))
		remove(hub, secret)
		Eventually(tokenIn(east, fresh, "git")).Should(Equal(absent))
		Expect(reread(east, &corev1.Namespace{ObjectMeta: in("", fresh)}).DeletionTimestamp).To(BeNil())
	})

	It("ships only the chosen keys, and keeps the last good copy through a bad choice", portable, func() {
		register("east", east.Credentials)
		must(hub.Kubectl(ctx, []byte(`{"apiVersion":"v1","kind":"Secret","type":"kubernetes.io/tls","metadata":{"name":"tls","annotations":
			{"secret-courier.io/clusters":"east","secret-courier.io/keys":"ca.crt"}},"stringData":{"ca.crt":"ca","tls.crt":"crt","tls.key":"PRIVATE"}}`),
			"apply", "-n", home, "-f", "-"))
		start()
		good := copyOn(east, "tls")
		Expect(good.Type).To(Equal(corev1.SecretTypeOpaque))
		Expect(good.Data).To(Equal(map[string][]byte{"ca.crt": []byte("ca")}))
		Expect(string(must(yaml.Marshal(good)))).NotTo(ContainSubstring("PRIVATE"))

		for value, phrase := range map[string]string{"ca.cert": `nearest is "ca.crt"`, "ca.crt=x, tls.crt = x": "would both become", " ": "is empty"} {
			annotate(newSecret(home, "tls", nil), keys{"keys": value})
			Eventually(state("tls")).Should(say(api.ReasonInvalid, api.AnnotationKeys, phrase))
		}
		caughtUpPruning(east, "east")
		Expect(copyOn(east, "tls").ResourceVersion).To(Equal(good.ResourceVersion))
	})

	It("reaches 2,000 namespaces with one request for each", extended, func() {
		const count = 2000
		// On a busy machine the watch cache drops a watch that lags, and opening it again would count as ours.
		large := spare("--watch-cache-sizes=secrets#0")
		var creations errgroup.Group
		creations.SetLimit(8)
		for i := range count {
			creations.Go(func() error { return large.EnsureNamespace(ctx, fmt.Sprintf("team-%d", i)) })
		}
		Expect(creations.Wait()).To(Succeed())
		register("large", large.Credentials)
		onTarget := requestsSince(large, func(r rig.Request) bool { return r.About.Resource != "" })
		// The Lease is renewed for as long as the spec takes.
		onHub := requestsSince(hub, func(r rig.Request) bool { return r.Writes() && r.About.Resource != "leases" })
		source("git", keys{"clusters": "large", "namespaces": "team-*"})
		start()
		Eventually(state("git"), "3m", "250ms").Should(say(api.ReasonDelivered, "2000 of 2000"))
		Expect(len(onTarget())).To(BeNumerically("~", count, 20))
		Expect(len(onHub())).To(BeNumerically("<", 30))
	})
})

var _ = Describe("The recipe", func() {
	BeforeEach(installInCluster)

	It("for GitLab workspaces serves each new namespace before a pipeline goes on", func() {
		const origin, name = "gitlab-workspaces", "workspace-registry"
		applySample("gitlab-workspaces.yaml")
		temporary(hub, &rbacv1.ClusterRoleBinding{
			ObjectMeta: in("", home), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "workspace-registry-waiter"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.Guest)}},
		})
		pipeline := func(namespace, timeout string) result {
			return execute(binary, "", "wait", name, "-n", origin, "--target", "in-cluster/"+namespace, "--timeout", timeout, "--kubeconfig", guestKubeconfig())
		}
		Eventually(can(hub, rig.Guest, "get", "secrets/"+name)).Should(BeTrue())
		controller := start("--trusted-namespaces", origin)
		first := newNamespace(hub, unique("gl-rd-ns"), nil).Name
		Expect(pipeline(first, "1m").Code).To(BeZero())
		Expect(must(hub.Secret(ctx, first, name)).Type).To(Equal(corev1.SecretTypeDockerConfigJson))
		Eventually(stateIn(origin, name)).Should(say(api.ReasonDelivered))

		By("not passing on a Ready that predates the namespace")
		Expect(controller.Stop()).To(Succeed())
		second := newNamespace(hub, unique("gl-rd-ns"), nil).Name
		Expect(pipeline(second, "300ms")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("there is no Secret "+second))))
		original := newSecret(origin, name, nil)
		edit(hub, original, func(s *corev1.Secret) { s.Labels = keys{"new": "label"} })
		Expect(pipeline(first, "0").Err).To(ContainSubstring("not a current copy"))
		start("--trusted-namespaces", origin)
		for _, namespace := range []string{first, second} {
			Expect(pipeline(namespace, "1m").Code).To(BeZero())
			Expect(must(hub.Secret(ctx, namespace, name)).Labels).To(HaveKey("new"))
		}
		remove(hub, original)
		Eventually(tokenIn(hub, first, name)).Should(Equal(absent))
		Eventually(tokenIn(hub, second, name)).Should(Equal(absent))
	})

	It("for Open Cluster Management serves labelled namespaces, on the hub and beyond", func() {
		const origin, name = "open-cluster-management", "open-cluster-management-image-pull-credentials"
		label := keys{"addon.open-cluster-management.io/namespace": "true"}
		annotate(registerIn("fleet", "east", east.Credentials, nil), keys{"allow-from": origin})
		onHub, onEast := newNamespace(hub, unique("addon"), label), newNamespace(east, unique("addon"), label)
		annotate(onHub, keys{"allow-from": origin})
		remove(east, newNamespace(east, unique("terminating"), label))
		applySample("ocm-addon-pull-secret.yaml")
		start()
		Eventually(stateIn(origin, name)).Should(say(api.ReasonDelivered, "2 of 2"))

		rotate(newSecret(origin, name, nil), "v2")
		succeeds("wait", name, "-n", origin, "--target", "east/"+onEast.Name, "--timeout=1m")
		Expect(tokenIn(east, onEast.Name, name)()).To(Equal("v2"))
		Eventually(tokenIn(hub, onHub.Name, name)).Should(Equal("v2"))
		edit(east, onEast, func(n *corev1.Namespace) { n.Labels = nil })
		Eventually(tokenIn(east, onEast.Name, name)).Should(Equal(absent))
	})
})
