package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const rancherDisplayName = "provisioning.cattle.io/management-cluster-display-name"

// importIntoRancher registers a cluster as Rancher does one that is imported.
func importIntoRancher(name, shown string, cluster *rig.Cluster) *unstructured.Unstructured {
	GinkgoHelper()
	createOnHub(home, name+"-kubeconfig", secretData{"value": cluster.Credentials})
	return registerFromYAML(cluster, fmt.Sprintf(`{apiVersion: provisioning.cattle.io/v1, kind: Cluster,
  metadata: {name: %s, namespace: $HOME, annotations: {%s: %s}}, status: {ready: true}}`, name, rancherDisplayName, shown))
}

var _ = Describe("Beside fleet managers,", func() {
	It("plan --strict passes no change to one of their clusters unseen", extended, func() {
		useInventoryHub()
		serveKinds("rancher")
		changeKindRights("apply", "rancher")
		labelled := func(ring string) string {
			return fmt.Sprintf("{apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {name: edge, namespace: %s, labels: {ring: %s}}}", home, ring)
		}
		importIntoRancher("edge", "edge", west)
		must(hub.Kubectl(ctx, nil, "label", "clusters.provisioning.cattle.io", "edge", "-n", home, "ring=prod"))
		source("git", keys{"cluster-selector": "ring=prod"})
		start("--cluster-kinds=rancher")
		delivered("git")
		Eventually(published).ShouldNot(BeEmpty())

		files := keys{"git": annotatedManifest("git", keys{"cluster-selector": "ring=prod"}), "edge": labelled("prod")}
		base := "--base=" + writeManifests(GinkgoT().TempDir(), files)
		for _, statusOnly := range []string{"--status-only", "--status-only=false"} {
			plan := func(edge string, flags ...string) result {
				changed := writeManifests(GinkgoT().TempDir(), overlaid(files, keys{"edge": edge}))
				return planWith(hub.KubeconfigFile, "", append(flags, "-f", changed, "--strict", statusOnly)...)
			}
			Expect(plan(labelled("prod"), base)).To(And(HaveField("Code", 0), HaveField("Err", Not(ContainSubstring("Cluster "+home+"/edge")))))
			Expect(plan(labelled("prod"))).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("only --base shows"))))
			Expect(plan(labelled("dev"), base)).To(fail("Cluster "+home+"/edge", "it alters"))
			Expect(plan(labelled("dev"))).To(fail("Cluster "+home+"/edge", "it alters"))
			Expect(plan("", base)).To(fail("Cluster "+home+"/edge", "deletes"))
		}
	})

	It("HyperShift's Cluster and argocd-agent's Secret are no clusters, and no copy is lost or forgotten by that", func() {
		twin := rig.NewClusterObject(home, "twin")
		twin.Labels = keys{"env": "prod"}
		twin.Spec.ControlPlaneRef = v1beta2.ContractVersionedObjectReference{APIGroup: "hypershift.openshift.io", Kind: "HostedControlPlane", Name: "hosted"}
		Expect(hub.Register(ctx, twin, local.Kubeconfig(rig.FreeAddress(), rig.Courier))).To(Succeed())
		Expect(hub.Initialize(ctx, twin)).To(Succeed())
		argoCluster("agent", west, keys{"server": west.Config.Host + "?agentName=agent"})
		direct := argoCluster("direct", east, nil)
		source("all", keys{"cluster-selector": "env=prod"})
		source("to-twin", keys{"clusters": "twin"})
		source("to-agent", keys{"clusters": "agent"})
		start()
		delivered("all")
		Eventually(state("to-twin")).Should(say(api.ReasonClusterNotFound, "HyperShift", "--cluster-kinds"))
		Eventually(state("to-agent")).Should(say(api.ReasonClusterNotFound, "argocd-agent", "secret-courier register"))
		Eventually(knownClusters()).Should(And(HaveLen(1), HaveKey("direct")))

		By("serving each once it has credentials of its own")
		registerSecret("agent", west.Credentials)
		delivered("to-agent")
		access := registerSecret("twin", west.Credentials)
		delivered("to-twin")

		By("remembering the copies of a cluster that is left with only such a registration")
		remove(hub, access)
		edit(hub, direct, func(s *corev1.Secret) { s.Data["server"] = []byte(east.Config.Host + "?agentName=direct") })
		gone := HaveField("Reason", "Deregistered")
		Eventually(knownClusters()).Should(And(HaveKeyWithValue("twin", gone), HaveKeyWithValue("direct", gone)))
		source("late", keys{"cluster-selector": "env=prod", "exclude-clusters": "agent"})
		Eventually(state("late")).Should(say(api.ReasonNoTargets, "no cluster matches: "))
		Expect(token(east, "all")()).To(Equal("v1"))
		Expect(token(west, "to-twin")()).To(Equal("v1"))
		succeeds("unregister", "direct", "-n", home, "--forget")
	})

	It("Rancher's display names find clusters, and a rename neither moves nor deletes a copy", extended, func() {
		useInventoryHub()
		serveKinds("rancher")
		changeKindRights("apply", "rancher")
		shop, lab := importIntoRancher("c-east", "Shop", east), importIntoRancher("c-west", "lab", west)
		named := source("named", keys{"clusters": "shop"})
		others := source("others", keys{"cluster-selector": "*", "exclude-clusters": "shop"})
		source("early", keys{"clusters": "prod"})
		controller := start("--cluster-kinds=rancher")
		delivered("named")
		delivered("others")
		Expect(uids(east)()).To(And(HaveLen(1), HaveKey("named")))
		Expect(uids(west)()).To(And(HaveLen(1), HaveKey("others")))
		Eventually(func() string { return courier("clusters", "-n", home).Out }).Should(haveRow("c-east", "shop", "rancher"))
		Eventually(whoHolds("--cluster", "shop")).Should(ConsistOf("named c-east ~ Delivered current"))
		succeeds("wait", "named", "-n", home, "--target", "shop/"+home)
		Expect(succeeds("pause", "--cluster", "lab", "-n", home)).To(ContainSubstring("c-west"))
		succeeds("resume", "--cluster", "lab", "-n", home)

		By("swapping the names while no controller runs")
		Expect(controller.Stop()).To(Succeed())
		annotate(shop, keys{rancherDisplayName: "lab"})
		annotate(lab, keys{rancherDisplayName: "shop"})
		rotate(named, "v2")
		rotate(others, "v2")
		start("--cluster-kinds=rancher")
		Eventually(token(east, "named")).Should(Equal("v2"))
		Eventually(overview).Should(haveRow(home+"/c-west", "held", "ClusterAmbiguous"))
		caughtUpPruning(west, "c-west")
		Expect(token(west, "others")()).To(Equal("v1"))
		Expect(token(west, "named")()).To(Equal(absent))
		Expect(token(east, "others")()).To(Equal(absent))
		Eventually(func() string { return courier("status", "named", "-n", home).Out }).Should(ContainSubstring("still stands for " + home + "/c-east"))

		By("following an edit of the source")
		annotate(others, keys{"exclude-clusters": "c-west"})
		Eventually(token(east, "others")).Should(Equal("v2"))
		Eventually(token(west, "others")).Should(Equal(absent))

		By("taking a name that a source has waited for")
		annotate(shop, keys{rancherDisplayName: "prod"})
		Eventually(state("early")).Should(say(api.ReasonClusterNotFound, "write "+home+"/c-east in"))
		Expect(token(east, "early")()).To(Equal(absent))
	})

	It("a credential plugin gets the config of a kubeconfig and of Argo CD, and Azure's cloud", func() {
		program := filepath.Join(GinkgoT().TempDir(), "login")
		Expect(os.WriteFile(program, fmt.Appendf(nil, `#!/bin/sh
echo "$AAD_ENVIRONMENT_NAME $KUBERNETES_EXEC_INFO" > "$0.$1"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}'
`, local.Token(rig.Courier)), 0o700)).To(Succeed())
		register("plain", alteredKubeconfig(byPlugin(program, "plain", "AAD_ENVIRONMENT_NAME"), func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			user.Exec.ProvideClusterInfo = true
			cluster.Extensions = map[string]runtime.Object{"client.authentication.k8s.io/exec": &runtime.Unknown{Raw: []byte(`{"clusterName":"plain"}`)}}
		}))
		argo := argoCluster("argo", west, nil)
		edit(hub, argo, func(s *corev1.Secret) {
			_, tls, _ := strings.Cut(string(s.Data["config"]), ",")
			s.Data["config"] = []byte(`{"execProviderConfig":{"apiVersion":"client.authentication.k8s.io/v1","command":"login","args":["argo"],` +
				`"env":{"AAD_ENVIRONMENT_NAME":"shop"},"provideClusterInfo":true,"config":{"clusterName":"argo"}},` + tls)
		})
		register("forged", byPlugin(program, "forged", "KUBERNETES_EXEC_INFO"))
		source("git", keys{"clusters": "plain,argo"})
		source("forged", keys{"clusters": "forged"})
		start("--exec-namespaces", home, "--exec-commands", program)
		delivered("git")
		for _, name := range []string{"plain", "argo"} {
			Expect(string(must(os.ReadFile(program + "." + name)))).To(And(HavePrefix("shop "), ContainSubstring(`"config":{"clusterName":"`+name+`"}`)))
		}
		Eventually(state("forged")).Should(say(api.ReasonInvalidCredentials, "sets KUBERNETES_EXEC_INFO"))
	})

	It("register does not say that it has checked a token that a proxy drops", func() {
		DeferCleanup(removeAccounts)
		const claim = "Checked the token"
		proxy, _ := gatewayTo(east)
		registerThrough := func(fault rig.Fault) result {
			proxy.Set(fault)
			return courier(registeringEast("--server", proxy.URL)...)
		}
		loggedInAs := func(user rig.User) rig.Fault {
			return func(response http.ResponseWriter, request *http.Request, server http.Handler) {
				request.Header.Set("Authorization", "Bearer "+local.Token(user))
				server.ServeHTTP(response, request)
			}
		}
		Expect(registerThrough(loggedInAs(rig.Guest))).To(And(HaveField("Code", 1), HaveField("Err", containAll("another user's", "--server"))))
		Expect(accountObjects(east)).To(BeEmpty())

		dropped := registerThrough(loggedInAs(rig.Courier))
		Expect(dropped.Code).To(BeZero(), dropped.Err)
		Expect(dropped.Out + dropped.Err).To(And(containAll("are unchecked", "Tailscale"), Not(ContainSubstring(claim))))

		old := registerThrough(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/selfsubjectreviews") {
				rig.Refuse(response, http.StatusNotFound, "")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		Expect(old.Code).To(BeZero(), old.Err)
		Expect(old.Out + old.Err).To(And(ContainSubstring("does not say whose"), Not(ContainSubstring(claim))))
		Expect(registerThrough(nil).Out).To(ContainSubstring(claim))
	})
})
