package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var inventoryResources = keys{
	"clusterprofile": "clusterprofiles.multicluster.x-k8s.io", "rancher": "clusters.provisioning.cattle.io",
	"ocm": "managedclusters.cluster.open-cluster-management.io", "karmada": "clusters.cluster.karmada.io",
	"kamaji": "tenantcontrolplanes.kamaji.clastix.io", "hypershift": "hostedclusters.hypershift.openshift.io",
}

// useInventoryHub gives the spec a hub of its own, since CRDs and cluster-scoped objects would outlive it.
func useInventoryHub() {
	useBareHub()
	Expect(hub.ApplyCRDs(ctx, rig.CRDs()...)).To(Succeed())
}

// serveKinds installs on the hub the CRDs by which these kinds of cluster are registered.
func serveKinds(kinds ...string) {
	GinkgoHelper()
	var files []string
	for _, kind := range kinds {
		file := filepath.Join(GinkgoT().TempDir(), kind+".yaml")
		Expect(os.WriteFile(file, must(rig.InventoryCRD(ctx, kind)), 0o600)).To(Succeed())
		files = append(files, file)
	}
	Expect(hub.ApplyCRDs(ctx, files...)).To(Succeed())
}

// changeKindRights applies or deletes the shipped RBAC that lets the controller read these kinds of cluster. The verb is kubectl's.
func changeKindRights(verb string, kinds ...string) {
	GinkgoHelper()
	args := []string{verb}
	for _, kind := range kinds {
		args = append(args, "-f", rig.Path("config", "components", "cluster-kind-"+kind, "rbac.yaml"))
	}
	must(hub.Kubectl(ctx, nil, args...))
	// kubectl auth can-i needs the resource to be served.
	resource, group, _ := strings.Cut(inventoryResources[kinds[len(kinds)-1]], ".")
	Eventually(func() bool {
		return create(hub, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: string(rig.ControllerAccount), ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: group, Resource: resource},
		}}).Status.Allowed
	}).Should(Equal(verb == "apply"))
}

// registerFromYAML creates a registration on the hub, with its status. In the manifest, $HOME stands for home, and $SERVER and $CA
// for the target's address and CA.
func registerFromYAML(target *rig.Cluster, manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	values := strings.NewReplacer("$HOME", home, "$SERVER", "https://"+target.Server.Address, "$CA", base64.StdEncoding.EncodeToString(local.Authority.Certificate))
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(values.Replace(manifest)), object)).To(Succeed())
	status := object.Object["status"]
	Eventually(func() error { return hub.Create(ctx, object) }).Should(Succeed()) // Discovery may lag.
	if status != nil {
		setStatus(object, string(must(yaml.Marshal(status))))
	}
	return object
}

func setStatus(object *unstructured.Unstructured, status string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"status":%s}`, must(yaml.YAMLToJSON([]byte(status))))
	Expect(hub.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

// statusWithCondition returns the YAML of a status in which this condition is true.
func statusWithCondition(condition string) string {
	return `{conditions: [{type: ` + condition + `, status: "True", reason: Fine, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`
}

type secretData = map[string][]byte

func createOnHub(namespace, name string, data secretData) *corev1.Secret {
	GinkgoHelper()
	Expect(hub.EnsureNamespace(ctx, namespace)).To(Succeed())
	return create(hub, &corev1.Secret{ObjectMeta: in(namespace, name), Data: data})
}

func giveTo(secret *corev1.Secret, cluster string) {
	GinkgoHelper()
	edit(hub, secret, func(s *corev1.Secret) { s.Labels = keys{"secret-courier.io/credentials-for": cluster} })
}

func bearer() secretData { return secretData{"token": []byte(local.Token(rig.Courier))} }

func bearerWithCA(key string) secretData {
	data := bearer()
	data[key] = local.Authority.Certificate
	return data
}

func clusterProfileManifest(name, provider, extension string) string {
	return `{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: ` + name + `, namespace: $HOME, labels: {env: prod}},
  spec: {clusterManager: {name: test}}, status: {accessProviders: [{name: ` + provider + `, cluster: {server: "$SERVER", certificate-authority-data: $CA,
  extensions: [{name: client.authentication.k8s.io/exec, extension: ` + extension + `}]}}]}}`
}

func karmadaManifest(name, secret string) string {
	return `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: ` + name + `, labels: {env: prod}},
  spec: {syncMode: Push, apiEndpoint: "$SERVER", secretRef: {namespace: $HOME, name: ` + secret + `}}}`
}

const (
	rancherCluster = `{apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {name: edge, namespace: $HOME, labels: {env: prod}}}`
	hostedCluster  = `{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {name: hosted, namespace: $HOME, labels: {env: prod}},
  spec: {etcd: {managementType: Managed, managed: {storage: {type: PersistentVolume}}}, networking: {}, platform: {type: None},
    pullSecret: {name: pull}, release: {image: "registry.example/release:4"}, services: [
      {service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}, {service: OAuthServer, servicePublishingStrategy: {type: Route}},
      {service: Konnectivity, servicePublishingStrategy: {type: Route}}, {service: Ignition, servicePublishingStrategy: {type: Route}}]},
  status: {kubeconfig: {name: hosted-access}}}`
)

// documentedKinds returns a file with the example of the docs, as Windows would save it.
func documentedKinds() string {
	_, example, _ := strings.Cut(string(must(os.ReadFile(rig.Path("docs", "connect.md")))), "```yaml\nkinds:")
	example, _, _ = strings.Cut(example, "```")
	file := filepath.Join(GinkgoT().TempDir(), "kinds.yaml")
	Expect(os.WriteFile(file, []byte("\ufeffkinds:"+strings.ReplaceAll(example, "\n", "\r\n")), 0o600)).To(Succeed())
	return file
}

var _ = Describe("Inventories", extended, func() {
	BeforeEach(useInventoryHub)

	It("delivers to a cluster of each kind once that is ready, and the commands know them all", func() {
		builtin := []string{"clusterprofile", "rancher", "ocm", "karmada", "kamaji", "hypershift"}
		serveKinds(append(builtin, "sveltos")...)
		changeKindRights("apply", builtin...)
		role := create(hub, &rbacv1.ClusterRole{ObjectMeta: in("", "sveltos"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"lib.projectsveltos.io"}, Resources: []string{"sveltosclusters"}, Verbs: []string{"get", "list", "watch"}},
		}})
		create(hub, &rbacv1.ClusterRoleBinding{ObjectMeta: in("", role.Name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.ControllerAccount)}}})
		healthy := statusWithCondition("ControlPlaneHealthy")
		clusters := []struct {
			kind, name, secret string
			data               secretData
			manifest, ready    string
		}{
			{"rancher", "edge", "edge-kubeconfig", secretData{"value": east.Credentials}, rancherCluster, `{ready: true}`},
			{"ocm", home, "secret-courier", bearer(), `{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: $HOME},
  spec: {hubAcceptsClient: true, managedClusterClientConfigs: [{url: "$SERVER", caBundle: $CA}]}}`, statusWithCondition("ManagedClusterConditionAvailable")},
			{"karmada", "member", "member-access", bearerWithCA("caBundle"), karmadaManifest("member", "member-access"), statusWithCondition("Ready")},
			{"kamaji", "tenant", "tenant-admin-kubeconfig", secretData{"admin.conf": east.Credentials},
				`{apiVersion: kamaji.clastix.io/v1alpha1, kind: TenantControlPlane, metadata: {name: tenant, namespace: $HOME}}`,
				`{kubernetesResources: {version: {status: Ready}}}`},
			{"hypershift", "hosted", "hosted-access", secretData{"kubeconfig": east.Credentials}, hostedCluster, statusWithCondition("Available")},
			{"clusterprofile", "plain", "plain", bearer(), clusterProfileManifest("plain", "secretreader", `{clusterName: plain}`), healthy},
			{"clusterprofile", "synced", "synced-secret-courier", bearer(), clusterProfileManifest("synced", "open-cluster-management", `{clusterName: synced}`), healthy},
			{"clusterprofile", "user", "user-kubeconfig", secretData{"config": west.Credentials},
				clusterProfileManifest("user", "kubeconfig-secretreader", `{name: user-kubeconfig, key: config}`), healthy},
			{"sveltos", "svelte", "renewed", secretData{"re-kubeconfig": east.Credentials}, `{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster,
  metadata: {name: svelte, namespace: $HOME}, spec: {kubeconfigName: renewed, kubeconfigKeyName: re-kubeconfig}}`, `{ready: true}`},
		}
		for _, c := range clusters {
			if secret := createOnHub(home, c.secret, c.data); c.kind == "clusterprofile" {
				giveTo(secret, c.name)
			}
			source("to-"+c.name, keys{"clusters": c.name, "wait-for": "Ready"})
		}
		start("--cluster-kinds= Rancher, OCM", "--cluster-kinds=karmada,kamaji", "--cluster-kinds=hypershift", "--cluster-kinds=ClusterProfile",
			"--cluster-kinds-file="+documentedKinds())
		objects := map[string]*unstructured.Unstructured{}
		for _, c := range clusters {
			By(c.kind + " " + c.name)
			objects[c.name] = registerFromYAML(east, c.manifest)
			Eventually(state("to-" + c.name)).Should(say(api.ReasonClusterNotReady))
			setStatus(objects[c.name], c.ready)
			Eventually(token(east, "to-"+c.name)).Should(Equal("v1"))
		}
		for _, c := range clusters {
			Eventually(knownClusters()).Should(HaveKeyWithValue(c.name, And(HaveField("Kind", c.kind), HaveField("Reason", "Delivered"))))
		}
		Expect(courier("clusters", "-n", home).Err).To(containAll("the controller cannot list clusters of the kind hive", "is forbidden"))
		succeeds("wait", "to-svelte", "-n", home, "--target", "svelte/"+home, "--timeout=1m")
		Expect(courier("plan", "-n", home)).To(And(HaveField("Code", 0), HaveField("Out", Not(ContainSubstring("ClusterNotFound")))))

		By("moving a cluster to another server in its object alone")
		Expect(hub.Patch(ctx, objects["member"], client.RawPatch(types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"apiEndpoint":%q}}`, west.Server.Address)))).To(Succeed())
		Eventually(token(west, "to-member")).Should(Equal("v1"))

		By("draining a cluster-scoped one")
		Expect(succeeds("drain", home+"/member", "--yes")).To(containAll("on Cluster member.", "is drained"))
		Expect(token(west, "to-member")()).To(Equal(absent))
	})

	It("keeps credentials out of copies, and other Secrets from a server that a registration chooses", func() {
		serveKinds("clusterprofile", "karmada")
		changeKindRights("apply", "clusterprofile", "karmada")
		registerSecret("west", west.Credentials)
		annotate(&corev1.Namespace{ObjectMeta: in("", home)}, keys{"allow-read": "*"})
		access := createOnHub(home, "access", bearer())
		source("composed", keys{"clusters": "west", "from": "access"})
		source("git", keys{"clusters": "edge"})
		start("--cluster-kinds=clusterprofile,karmada")
		delivered("composed")

		edge := registerFromYAML(east, clusterProfileManifest("edge", "secretreader", `{clusterName: access}`))
		setStatus(edge, statusWithCondition("ControlPlaneHealthy"))
		Eventually(state("git")).Should(say(api.ReasonInvalidCredentials, "nothing ties it", "secret-courier.io/credentials-for=edge"))
		Eventually(state("composed")).Should(say(api.ReasonForbidden, "can never be one"))
		remove(hub, edge)
		delivered("composed")

		edge = registerFromYAML(east, clusterProfileManifest("edge", "secretreader", `{clusterName: access}`))
		setStatus(edge, statusWithCondition("ControlPlaneHealthy"))
		giveTo(access, "edge")
		delivered("git")

		By("taking a matching name for no consent, unlike an owner")
		seen, namesake := recordArrivals(east), createOnHub(home, "namesake", bearer())
		named := registerFromYAML(east, strings.Replace(clusterProfileManifest("namesake", "secretreader", `{clusterName: namesake}`), "$SERVER", seen.URL, 1))
		setStatus(named, statusWithCondition("ControlPlaneHealthy"))
		source("named", keys{"clusters": "namesake"})
		Eventually(state("named")).Should(say(api.ReasonInvalidCredentials, "secret-courier.io/credentials-for=namesake"))
		Expect(seen.Tokens()).To(BeEmpty())
		edit(hub, namesake, func(s *corev1.Secret) {
			s.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(named, named.GroupVersionKind())}
		})
		delivered("named")

		By("letting a kubeconfig stand in for a profile that has only a cloud's plugin, if it has that one's CA")
		setStatus(registerFromYAML(east, clusterProfileManifest("cloud", "google", `{}`)), statusWithCondition("ControlPlaneHealthy"))
		standIn := registerSecret("cloud", must(rig.NewAuthority()).Kubeconfig(west.Server.Address, "token"))
		source("cloud", keys{"clusters": "cloud"})
		Eventually(state("cloud")).Should(say(api.ReasonClusterAmbiguous, "ClusterProfile "+home+"/cloud"))
		edit(hub, standIn, func(s *corev1.Secret) { s.Data["kubeconfig"] = east.Credentials })
		delivered("cloud")

		By("giving a reason for a member in Pull mode")
		Expect(hub.EnsureNamespace(ctx, "karmada-cluster")).To(Succeed())
		setStatus(registerFromYAML(east, `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: pulled, annotations: {secret-courier.io/allow-from: $HOME}},
  spec: {syncMode: Pull}}`), statusWithCondition("Ready"))
		source("pulled", keys{"clusters": "karmada-cluster/pulled"})
		Eventually(state("pulled")).Should(say(api.ReasonInvalidCredentials, "has no spec.secretRef.name", "Pull mode"))
	})

	It("takes a kind that is missing or forbidden for unknown, and goes on with the others", func() {
		registerSecret("west", west.Credentials)
		annotate(&corev1.Namespace{ObjectMeta: in("", home)}, keys{"allow-read": "*"})
		createOnHub(home, "member", bearerWithCA("caBundle"))
		createOnHub(home, "harmless", secretData{"url": []byte("https://git.example")})
		git, kept := source("git", keys{"clusters": "member,west"}), source("kept", keys{"clusters": "member", "on-delete": "keep"})
		changeKindRights("apply", "karmada")
		first := start("--cluster-kinds=karmada")
		Eventually(token(west, "git")).Should(Equal("v1"))
		Eventually(first.Log).Should(ContainSubstring("does not serve clusters.cluster.karmada.io"))

		By("finding a CRD that comes late")
		serveKinds("karmada")
		setStatus(registerFromYAML(east, karmadaManifest("member", "member")), statusWithCondition("Ready"))
		delivered("git")
		delivered("kept")
		remove(hub, kept)
		Eventually(whoHolds("--cluster", "member")).Should(ConsistOf("git member ~ Delivered current", "kept member ~ kept stale"))
		published := func() string {
			return reread(hub, &corev1.ConfigMap{ObjectMeta: in(rig.ControllerNamespace, "secret-courier")}).Data["controller.json"]
		}
		Eventually(published).Should(ContainSubstring(home + "/kept"))

		By("telling a caller who may not list it")
		grant(hub, home, mayRead("", "secrets"), mayRead("cluster.x-k8s.io", "clusters"), mayRead(api.Group, "clusterdeliveries"))
		Expect(asGuest("plan", "-n", home).Err).To(containAll("you cannot list clusters of the kind karmada", "forbidden"))
		Expect(asGuest("drain", "member", "-n", home).Err).To(ContainSubstring("you cannot list clusters of the kind karmada"))

		By("restarting without the right to list it")
		Expect(first.Stop()).To(Succeed())
		changeKindRights("delete", "karmada")
		rotate(git, "v2")
		source("leak", keys{"clusters": "west", "from": "member"})
		source("composed", keys{"clusters": "west", "from": "harmless"})
		second := start("--cluster-kinds=karmada")
		Eventually(token(west, "git")).Should(Equal("v2"))
		delivered("composed")
		Eventually(state("leak")).Should(say(api.ReasonPending, "may be the credentials of a cluster of the kind karmada"))
		Eventually(knownClusters()).Should(HaveKeyWithValue("member", And(HaveField("Kind", "karmada"), HaveField("Reason", "ClusterNotReady"))))
		Expect(whoHolds("--cluster", "member")()).To(ConsistOf("git member ~ ClusterNotReady unknown", "kept member ~ kept stale"))
		Eventually(published).Should(containAll(home+"/kept", `"unknownKinds":{"karmada"`))
		Expect(courier("wait", "never", "-n", home, "--for=removed", "--timeout=1s")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("kind karmada"))))
		Expect(second.Log()).NotTo(ContainSubstring(logCopiesLeftBehind))

		changeKindRights("apply", "karmada")
		Eventually(token(east, "git")).Should(Equal("v2"))
		Eventually(state("leak")).Should(say(api.ReasonForbidden, "can never be one"))
		Expect(token(west, "leak")()).To(Equal(absent))
		Eventually(whoHolds("--cluster", "member")).Should(ConsistOf("git member ~ Delivered current", "kept member ~ kept stale"))
		Expect(succeeds("prune", "--source", home+"/kept", "--yes")).To(ContainSubstring("Deleted 1 copy"))
		Eventually(published).ShouldNot(Or(ContainSubstring(home+"/kept"), ContainSubstring("unknownKinds")))

		By("prune not calling a fleet clean that it has not seen")
		must(hub.Kubectl(ctx, nil, "delete", "crd", inventoryResources["karmada"]))
		Expect(courier("prune")).To(And(HaveField("Code", 1), HaveField("Err", containAll("copies may remain", "kind karmada"))))
	})

	It("lets Rancher add its labels to a Cluster of the same name, and reads a ClusterProfile in its newer version", func() {
		Expect(hub.InstallClusterCRD(ctx)).To(Succeed())
		serveKinds("rancher", "clusterprofile")
		must(hub.Kubectl(ctx, nil, "patch", "crd", inventoryResources["clusterprofile"], "--type=json", "-p", `[{"op":"replace","path":"/spec/versions/0/served","value":false}]`))
		changeKindRights("apply", "rancher", "clusterprofile")
		register("edge", east.Credentials)
		rancher := registerFromYAML(east, rancherCluster)
		giveTo(createOnHub(home, "plain", bearer()), "plain")
		setStatus(registerFromYAML(west, strings.Replace(clusterProfileManifest("plain", "secretreader", `{clusterName: plain}`), "v1alpha1", "v1alpha2", 1)), statusWithCondition("ControlPlaneHealthy"))
		source("git", keys{"cluster-selector": "env=prod"})
		controller := start("--cluster-kinds=rancher,clusterprofile")
		delivered("git")
		Expect(token(east, "git")()).To(Equal("v1"))
		Expect(token(west, "git")()).To(Equal("v1"))
		Eventually(knownClusters()).Should(HaveKeyWithValue("edge", HaveField("Kind", "cluster-api")))

		By("neither selecting nor emptying it by the labels that are left while Rancher cannot be listed")
		Eventually(func() keys {
			return reread(hub, &corev1.ConfigMap{ObjectMeta: in(rig.ControllerNamespace, "secret-courier")}).Data
		}).Should(ContainElement(MatchRegexp(`"inventories":\{[^}]*"rancher"`)))
		Expect(controller.Stop()).To(Succeed())
		changeKindRights("delete", "rancher")
		source("lab", keys{"cluster-selector": "env!=prod"})
		source("named", keys{"clusters": "edge"})
		start("--cluster-kinds=rancher,clusterprofile")
		Eventually(state("named")).Should(say(api.ReasonClusterNotReady, "kind rancher"))
		Eventually(overview).Should(haveRow(home+"/edge", "held", "RegistrationGone"))
		Expect(uids(east)()).To(And(HaveLen(1), HaveKey("git")))
		changeKindRights("apply", "rancher")
		delivered("named")

		edit(hub, rancher, func(cluster *unstructured.Unstructured) { cluster.SetLabels(nil) })
		Eventually(token(east, "git")).Should(Equal(absent))
	})
})
