package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	labelAccountID = "register.secret-courier.io/id"
	accountKinds   = "secrets,serviceaccounts,rolebindings,roles,clusterrolebindings,clusterroles"
	// everyToken begins each token that an API server signs.
	everyToken = "eyJ"
)

// registering returns the arguments that register a cluster as edge, in home. Later flags override these.
func registering(cluster *rig.Cluster, flags ...string) []string {
	return append([]string{"register", "edge", "-n", home, "--from-kubeconfig", cluster.KubeconfigFile, "--server", cluster.Config.Host}, flags...)
}

// registeringEast is registering for east, with flags that make it work without kube-controller-manager.
func registeringEast(flags ...string) []string {
	return registering(east, append([]string{"--token-lifetime=1h"}, flags...)...)
}

// accountObjects lists all that register has made on a cluster, with UIDs, rules and subjects.
func accountObjects(cluster *rig.Cluster) (all []string) {
	GinkgoHelper()
	const each = `jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} {.metadata.uid} {.rules}{.subjects}{"\n"}{end}`
	for line := range strings.Lines(must(cluster.Kubectl(ctx, nil, "get", accountKinds, "-A", "-l", labelAccountID, "-o", each))) {
		all = append(all, strings.TrimSpace(line))
	}
	return all
}

// removeAccounts deletes what secret-courier register has made on east.
func removeAccounts() {
	must(east.Kubectl(ctx, nil, "delete", accountKinds, "-A", "-l", labelAccountID, "--wait=false"))
}

// storedKubeconfig reads the kubeconfig that secret-courier register has stored on a hub for the cluster edge.
func storedKubeconfig(on *rig.Cluster) []byte {
	GinkgoHelper()
	return must(on.Secret(ctx, home, "edge-access")).Data["kubeconfig"]
}

func storedCluster() *clientcmdapi.Cluster {
	GinkgoHelper()
	return must(clientcmd.Load(storedKubeconfig(hub))).Clusters["edge"]
}

// listingWith returns a function that tries to list the Secrets in a namespace with a kubeconfig.
func listingWith(kubeconfig []byte, namespace string) func() error {
	cluster := must(rig.Connect("stored", kubeconfig, GinkgoT().TempDir(), ""))
	return func() error { return cluster.List(ctx, &corev1.SecretList{}, client.InNamespace(namespace)) }
}

// kubeconfigFile writes a user's kubeconfig, after a change.
func kubeconfigFile(address string, user rig.User, change func(*clientcmdapi.Cluster)) string {
	GinkgoHelper()
	config, file := must(clientcmd.Load(local.Kubeconfig(address, user))), filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	if change != nil {
		change(config.Clusters["rig"])
	}
	Expect(clientcmd.WriteToFile(*config, file)).To(Succeed())
	return file
}

// proxyTo starts an HTTP proxy that leads only to the cluster, and counts its tunnels.
func proxyTo(cluster *rig.Cluster) (string, *atomic.Int32) {
	tunnels := &atomic.Int32{}
	proxy := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		defer GinkgoRecover()
		tunnels.Add(1)
		server := must(net.Dial("tcp", cluster.Server.Address))
		caller, _, err := http.NewResponseController(response).Hijack()
		Expect(err).NotTo(HaveOccurred())
		must(io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"))
		go func() { _, _ = io.Copy(caller, server) }()
		_, _ = io.Copy(server, caller) // It ends when the command does.
		_, _ = server.Close(), caller.Close()
	}))
	DeferCleanup(proxy.Close)
	return proxy.URL, tunnels
}

// refused runs a command that must fail with all the phrases.
func refused(args []string, phrases ...string) {
	GinkgoHelper()
	r := courier(args...)
	Expect(r.Code).To(Equal(1), r.Out+r.Err)
	Expect(r.Err).To(containAll(phrases...))
	Expect(r.Out + r.Err).NotTo(ContainSubstring(everyToken))
}

var _ = Describe("register", func() {
	BeforeEach(func() { DeferCleanup(removeAccounts) })

	It("gives the controller what the flags say, and no more", func() {
		other := newNamespace(east, unique("other"), nil).Name
		create(east, account(home, "builder"))
		out := succeeds(registeringEast("-l", "env=prod")...)
		Expect(out).To(containAll("✓ Stored it on the hub", "expires at", "kubectl annotate secret SECRET secret-courier.io/clusters=edge -n "+home))
		Expect(out).NotTo(ContainSubstring(everyToken))
		pullSource("pull", keys{"cluster-selector": "env=prod", "service-accounts": "builder"})
		start()
		Eventually(token(east, "pull")).Should(Equal("v1"))
		Eventually(state("pull")).Should(say(api.ReasonForbidden, "may not list ServiceAccounts", "run secret-courier register "+home+"/edge --wiring --from-context"))

		By("renewing with other rights")
		registration := &corev1.Secret{ObjectMeta: in(home, "edge-access")}
		annotate(registration, keys{"allow-from": "team-a"})
		Expect(succeeds(registeringEast("--wiring", "--namespaces", home, "-l", "ring=1")...)).
			To(And(containAll("Revoked the old token", "The rights have changed"), Not(ContainSubstring("not revoked"))))
		delivered("pull")
		Expect(pullSecretsOf(east, home, "builder")()).To(Equal(references("pull")))
		Expect(reread(hub, registration).Labels).To(Equal(keys{api.Prefix + "cluster": "edge", "env": "prod", "ring": "1"}))
		Expect(registration.Annotations).To(HaveKeyWithValue(api.AnnotationAllowFrom, "team-a"))
		Expect(accountObjects(east)).To(ConsistOf(
			HavePrefix("ServiceAccount kube-system/"), HavePrefix("Secret kube-system/"), HavePrefix("Role "+home), HavePrefix("RoleBinding "+home)))
		Eventually(listingWith(storedKubeconfig(hub), other)).Should(MatchError(apierrors.IsForbidden, "IsForbidden"))
		source("outside", keys{"clusters": "edge", "namespaces": other})
		Eventually(state("outside")).Should(say(api.ReasonForbidden))
	})

	It("keeps the rights and the token's lifetime, until a flag names them", long, func() {
		confined := ConsistOf(HavePrefix("ServiceAccount "+home), HavePrefix("Secret "+home),
			And(HavePrefix("Role "+home), containAll("deployments", "jobs")), HavePrefix("RoleBinding "+home))
		kept := containAll("Kept from the last run: --namespaces="+home+" --wiring=true --checks=true --readers=false --configmaps=false "+
			"--token-lifetime=2h --account-namespace="+home, "expires at")
		renew := func() {
			GinkgoHelper()
			Expect(succeeds(registering(east)...)).To(And(kept, ContainSubstring("Revoked the old token"), Not(ContainSubstring("have changed"))))
			Expect(accountObjects(east)).To(confined)
		}
		Expect(succeeds(registering(east, "--namespaces", home, "--wiring", "--checks", "--token-lifetime=2h", "--account-namespace", home)...)).
			NotTo(ContainSubstring("Kept"))
		renew()
		Expect(succeeds(registering(east, "--dry-run")...)).To(And(HavePrefix("# Kept from the last run"), Not(ContainSubstring("ClusterRole"))))

		By("reading the lifetime from the token, if an earlier release recorded only the expiry")
		registration := must(hub.Secret(ctx, home, "edge-access"))
		const record, lifetime = "register.secret-courier.io/record", `,"tokenLifetimeSeconds":7200`
		Expect(registration.Annotations[record]).To(ContainSubstring(lifetime))
		annotate(registration, keys{record: strings.Replace(registration.Annotations[record], lifetime, "", 1)})
		renew()

		By("reading them from the cluster, if the registration was deleted")
		remove(hub, registration)
		renew()

		Expect(succeeds(registering(east, "--namespaces= * ", "--wiring=false")...)).To(
			containAll("Kept from the last run: --checks=true --readers=false --configmaps=false --token-lifetime=2h",
				"Secrets and rollout checks in every namespace", "The rights have changed"))
		Expect(succeeds(registering(east, "--token-lifetime=0", "--dry-run")...)).To(containAll("kind: ClusterRole", "kubernetes.io/service-account-token"))
	})

	It("leaves the account of another hub or name alone, even where its registration was copied", func() {
		succeeds(registeringEast()...)
		first, original := accountObjects(east), must(hub.Secret(ctx, home, "edge-access"))
		original.ResourceVersion = ""
		create(west, original)
		Expect(succeeds(registeringEast("--kubeconfig", west.KubeconfigFile, "--namespaces", home)...)).To(ContainSubstring("Its old token is not revoked"))
		again := registeringEast("--namespaces", home)
		again[1] = "again"
		succeeds(again...)
		Expect(accountObjects(east)).To(And(HaveLen(12), ContainElements(first)))

		By("finding its own account after the registration was deleted")
		remove(hub, original)
		Expect(succeeds(registeringEast("--namespaces", home)...)).To(containAll("Found ServiceAccount", "Revoked the old token", "Removed ClusterRoleBinding"))
	})

	It("keeps a name on its cluster, and says when it takes one from Argo CD", func() {
		argo := argoCluster("Edge", east, nil)
		Expect(succeeds(registeringEast()...)).To(ContainSubstring("takes the place of the credentials in Argo CD's Secret " + argo.Name))
		stored := storedKubeconfig(hub)
		refused(registering(west, "--token-lifetime=1h"), "edge is registered for "+east.Server.Address, "another address", "delete the hub's Secret "+home+"/edge-access")
		Expect(accountObjects(west)).To(BeEmpty())

		By("refusing a cluster that has neither the account nor the CA")
		removeAccounts()
		refused(registeringEast("--from-kubeconfig", kubeconfigFile(east.Server.Address, rig.Admin, func(c *clientcmdapi.Cluster) {
			other, _, err := cert.GenerateSelfSignedCertKey("rebuilt.example", nil, nil)
			Expect(err).NotTo(HaveOccurred())
			c.CertificateAuthorityData = append(other, c.CertificateAuthorityData...)
		})), "another CA", "rebuilt")
		Expect(storedKubeconfig(hub)).To(Equal(stored))

		By("renewing on one that has lost only the account")
		Expect(succeeds(registeringEast()...)).To(And(ContainSubstring("Created ServiceAccount"), Not(ContainSubstring("Argo CD"))))
	})

	It("runs the caller's plugin, and stores neither that nor a path", func() {
		directory := GinkgoT().TempDir()
		login := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, local.Token(rig.Admin))
		config := must(clientcmd.LoadFromFile(hub.KubeconfigFile))
		config.Contexts["cloud"] = &clientcmdapi.Context{Cluster: "cloud", AuthInfo: "cloud"}
		config.Clusters["cloud"] = &clientcmdapi.Cluster{Server: east.Config.Host, CertificateAuthority: "ca.crt"}
		config.AuthInfos["cloud"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo", Args: []string{login},
		}}
		both := filepath.Join(directory, "both")
		Expect(clientcmd.WriteToFile(*config, both)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(directory, "ca.crt"), local.Authority.Certificate, 0o600)).To(Succeed())

		succeeds(registeringEast("--kubeconfig", both, "--from-kubeconfig=", "--from-context=cloud")...)
		Expect(string(storedKubeconfig(hub))).NotTo(Or(ContainSubstring("exec"), ContainSubstring("ca.crt"), ContainSubstring(local.Token(rig.Admin))))
		Expect(storedCluster().CertificateAuthorityData).To(Equal(local.Authority.Certificate))

		By("reading the same as a file with one context")
		delete(config.Contexts, config.CurrentContext)
		config.CurrentContext = ""
		Expect(clientcmd.WriteToFile(*config, both)).To(Succeed())
		Expect(succeeds(registeringEast("--from-kubeconfig", both)...)).To(ContainSubstring("Revoked the old token"))
	})

	It("stores a way to the cluster that verifies its certificate", func() {
		By("pinning the name that the certificate has")
		byName := strings.Replace(east.Config.Host, "127.0.0.1", "localhost", 1)
		succeeds(registeringEast("--server", byName)...)
		Expect(storedCluster()).To(And(HaveField("Server", byName), HaveField("TLSServerName", "127.0.0.1")))

		By("believing an address that only the hub can reach")
		closed := "https://" + rig.FreeAddress()
		Expect(succeeds(registeringEast("--server", closed)...)).To(containAll("its rights at "+east.Config.Host, closed+" cannot be reached from here"))
		Expect(storedCluster().Server).To(Equal(closed))

		By("going through the hub's proxy")
		proxy, tunnels := proxyTo(east)
		succeeds(registeringEast("--proxy-url", proxy)...)
		Expect(storedCluster().ProxyURL).To(Equal(proxy))
		Expect(tunnels.Load()).To(BeNumerically(">", 0))

		By("skipping verification only when told to")
		insecure := registeringEast("--account-namespace", home, "--from-kubeconfig", kubeconfigFile(east.Server.Address, rig.Admin, func(c *clientcmdapi.Cluster) {
			c.CertificateAuthorityData, c.InsecureSkipTLSVerify = nil, true
		}))
		refused(insecure, "no CA that the cluster publishes fits", "--allow-insecure-tls")
		succeeds(append(insecure, "--allow-insecure-tls")...)
		Expect(storedCluster().InsecureSkipTLSVerify).To(BeTrue())
		create(east, &corev1.ConfigMap{ObjectMeta: in(home, "kube-root-ca.crt"), Data: keys{"ca.crt": string(local.Authority.Certificate)}})
		succeeds(insecure...)
		Expect(storedCluster()).To(And(HaveField("InsecureSkipTLSVerify", false), HaveField("CertificateAuthorityData", local.Authority.Certificate)))
	})

	It("works for the administrator of one namespace on each side", func() {
		grant(hub, home, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "create", "update"}})
		grant(east, home, rbacv1.PolicyRule{APIGroups: []string{"", rbacv1.GroupName},
			Verbs:     []string{"get", "list", "watch", "create", "update", "patch", "delete"},
			Resources: []string{"secrets", "serviceaccounts", "serviceaccounts/token", "roles", "rolebindings"}})
		asGuest := registeringEast("--kubeconfig", kubeconfigFile(hub.Server.Address, rig.Guest, nil),
			"--from-kubeconfig", kubeconfigFile(east.Server.Address, rig.Guest, nil), "--namespaces", home, "--account-namespace", home)
		refused(append(asGuest, "--wiring"), "cannot grant rights that you do not have")
		Expect(accountObjects(east)).To(BeEmpty())
		succeeds(asGuest...)
		Expect(succeeds(asGuest...)).To(ContainSubstring("Revoked the old token"))
		Expect(accountObjects(east)).To(HaveLen(4))
	})

	It("prints objects that a server accepts in a dry run, and writes nothing", func() {
		out := succeeds(registering(east, "--dry-run", "--wiring", "--checks", "--proxy-url=http://me:hunter2@127.0.0.1:1")...)
		Expect(out).NotTo(Or(ContainSubstring(local.Token(rig.Admin)), ContainSubstring(everyToken), ContainSubstring("hunter2")))
		Expect(accountObjects(east)).To(BeEmpty())
		Expect(uids(hub)()).To(BeEmpty())
		Expect(strings.Fields(must(east.Kubectl(ctx, []byte(out), "create", "--dry-run=server", "--validate=false", "-f", "-", "-o", `jsonpath={.kind}{" "}`)))).
			To(Equal([]string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Secret", "Secret"}))
	})

	It("renews a long-lived token while the controller delivers and wires", extended, func() {
		cluster := spare()
		DeferCleanup(must(local.StartControllerManager(cluster, "serviceaccount-token")).Kill)
		create(cluster, account(home, "builder"))
		everything := registering(cluster, "--wiring", "--checks", "--readers", "--timeout=1m")
		Expect(succeeds(everything...)).To(And(ContainSubstring("does not expire"), Not(ContainSubstring(everyToken))))
		var roles rbacv1.ClusterRoleList
		Expect(cluster.List(ctx, &roles, client.HasLabels{labelAccountID})).To(Succeed())
		sample := reread(cluster, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "secret-courier-target"}})
		Expect(roles.Items).To(ConsistOf(HaveField("Rules", sample.Rules)))
		pull := pullSource("pull", keys{"clusters": "edge", "service-accounts": "builder"})
		start()
		delivered("pull")
		Expect(pullSecretsOf(cluster, home, "builder")()).To(Equal(references("pull")))

		longLived := listingWith(storedKubeconfig(hub), home)
		Expect(succeeds(append(everything, "--token-lifetime=1h")...)).NotTo(ContainSubstring("had an expiry"))
		expiring := listingWith(storedKubeconfig(hub), home)
		Expect(succeeds(append(everything, "--token-lifetime=0")...)).To(ContainSubstring("The old token had an expiry, and the new one has none"))
		Eventually(longLived).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		Eventually(expiring).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		rotate(pull, "v2")
		Eventually(token(cluster, "pull")).Should(Equal("v2"))
	})

	It("says how long the cluster lets a token live", extended, func() {
		Expect(succeeds(registering(spare("--service-account-max-token-expiration=2h"), "--token-lifetime=720h")...)).To(ContainSubstring("granted 2h0m0s, not 720h0m0s"))
	})
})
