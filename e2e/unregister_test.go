package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// unregistering returns the arguments that remove the cluster edge, which is east. Later flags override these.
func unregistering(flags ...string) []string {
	return append([]string{"unregister", "edge", "-n", home, "--from-kubeconfig", east.KubeconfigFile, "--yes", "--timeout=1m"}, flags...)
}

func edgeAccess() *corev1.Secret { return &corev1.Secret{ObjectMeta: in(home, "edge-access")} }

var _ = Describe("unregister", func() {
	BeforeEach(func() { DeferCleanup(removeAccounts) })

	It("removes the copies, the account and the Secret of a cluster whose token it has shown, and nothing else", func() {
		succeeds("register", "twin", "-n", home, "--from-kubeconfig", east.KubeconfigFile, "--server", east.Config.Host, "--token-lifetime=2h")
		twins := accountObjects(east)
		succeeds(registeringEast("--namespaces", home, "--wiring")...)
		create(east, account(home, "builder"))
		pullSource("pull", keys{"clusters": "edge", "service-accounts": "builder"})
		source("kept", keys{"clusters": "edge", "on-delete": "keep"})
		source("outside", keys{"clusters": "edge", "namespaces": "default"})
		source("glob", keys{"clusters": "edge", "namespaces": "kube-*"})
		source("twins", keys{"clusters": "twin"})
		_, metrics := startScraped()
		succeeds("wait", "pull", "kept", "twins", "-n", home, "--timeout=1m")
		renew := "run secret-courier register " + home + "/edge "
		Eventually(state("outside")).Should(say(api.ReasonForbidden, renew+"--namespaces "+home+",default --from-context"))
		Eventually(func() string { return courier("clusters", "-n", home).Out }).Should(And(
			haveRow("edge", `token expires in (5\d minutes|1 hour|60 minutes)`), ContainSubstring(renew+"--from-context"), Not(ContainSubstring(everyToken))))
		Eventually(metrics).Should(And(
			HaveKey(fmt.Sprintf(`secret_courier_certificate_expiry_timestamp_seconds{key="token",kind="registration",name="edge",namespace=%q}`, home)),
			HaveKeyWithValue(fmt.Sprintf(`secret_courier_token_renewal_due_timestamp_seconds{cluster="%s/edge"}`, home), BeNumerically("~", time.Now().Add(50*time.Minute).Unix(), 300))))

		By("changing nothing without --yes, without a way to the cluster, on another cluster, or while it is paused")
		objects := accountObjects(east)
		Expect(courier(unregistering("--yes=false")...)).To(And(HaveField("Code", 2), HaveField("Err", containAll("add --yes", "ClusterNotFound")),
			HaveField("Out", containAll(home+"/kept", "Delete on the cluster: Secret kube-system/secret-courier-edge-", "RoleBinding "+home, "Secret "+home+"/edge-access"))))
		refused([]string{"unregister", "edge", "--yes"}, "nothing was changed", "--from-context")
		refused(unregistering("--from-kubeconfig", west.KubeconfigFile), "seems to be another cluster")
		refused(unregistering("--from-kubeconfig", kubeconfigFile(east.Server.Address, rig.Guest, nil)), "you lack the right")
		annotate(edgeAccess(), keys{"paused": "true"})
		refused(unregistering(), "paused cluster", "resume --cluster")
		succeeds("resume", "--cluster", "edge", "-n", home)
		Expect(reread(hub, edgeAccess()).Annotations).NotTo(HaveKey(api.AnnotationDrain))
		Expect(accountObjects(east)).To(Equal(objects))

		By("finding the cluster in the caller's kubeconfig")
		both := must(clientcmd.LoadFromFile(hub.KubeconfigFile))
		onEast := must(clientcmd.LoadFromFile(east.KubeconfigFile))
		both.Clusters["east"], both.Contexts["east"] = onEast.Clusters["rig"], both.Contexts[both.CurrentContext].DeepCopy()
		both.Contexts["east"].Cluster = "east"
		file := GinkgoT().TempDir() + "/kubeconfig"
		Expect(clientcmd.WriteToFile(*both, file)).To(Succeed())
		Expect(succeeds("unregister", "Edge", "--yes", "--timeout=30s", "--kubeconfig", file)).To(ContainSubstring(home + "/edge is unregistered"))
		Expect(accountObjects(east)).To(Equal(twins))
		Expect(uids(east)()).To(And(HaveLen(1), HaveKey("twins")))
		Expect(pullSecretsOf(east, home, "builder")()).To(BeEmpty())
		Expect(uids(hub)()).To(And(HaveLen(6), Not(HaveKey("edge-access"))))
		Eventually(knownClusters()).Should(And(HaveLen(1), HaveKey("twin")))
		refused(unregistering(), "found no cluster named")
	})

	It("notices a registration that comes during the drain, and says what it could not see, with --watch-namespaces", long, func() {
		grant(east, home, rbacv1.PolicyRule{APIGroups: []string{"", rbacv1.GroupName},
			Verbs: []string{"list", "get", "delete"}, Resources: []string{"secrets", "serviceaccounts", "roles", "rolebindings"}})
		succeeds(registeringEast("--namespaces", home, "--account-namespace", home)...)
		source("git", keys{"clusters": "edge"})
		start(confine(home))
		delivered("git")
		onHub, _ := gatewayTo(hub)
		viaGateway := unregistering("--kubeconfig", kubeconfigFile(onHub.Address, rig.Admin, nil))
		var once sync.Once
		var managed atomic.Pointer[v1beta2.Cluster]
		onHub.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method == http.MethodPatch && !request.URL.Query().Has("dryRun") {
				once.Do(func() {
					defer GinkgoRecover()
					managed.Store(register("edge", east.Credentials))
				})
			}
			server.ServeHTTP(response, request)
		})
		refused(viaGateway, "Cluster "+home+"/edge has come to register the cluster", "run this again")

		By("finishing as the administrator of one namespace")
		finished := courier(unregistering("--from-kubeconfig", kubeconfigFile(east.Server.Address, rig.Guest, nil))...)
		Expect(finished).To(And(HaveField("Code", 0), HaveField("Out", ContainSubstring("still registered")),
			HaveField("Err", containAll("You may not list", "ClusterRoleBindings, ClusterRoles"))))
		Expect(accountObjects(east)).To(BeEmpty())
		Expect(reread(hub, managed.Load()).Annotations).To(HaveKeyWithValue(api.AnnotationDrain, "true"))
		Expect(uids(east)()).To(BeEmpty())
		Expect(uids(hub)()).NotTo(HaveKey("edge-access"))
	})

	It("goes on after a failure at any write, in a rollout and with shards", long, func() {
		onHub, _ := gatewayTo(hub)
		onEast, _ := gatewayTo(east)
		viaGateways := unregistering("--kubeconfig", kubeconfigFile(onHub.Address, rig.Admin, nil), "--from-kubeconfig", kubeconfigFile(onEast.Address, rig.Admin, nil))
		registerIn(home, "west", west.Credentials, keys{"ring": "dev"})
		git := source("git", keys{"cluster-selector": "ring", "rollout": "1", "rollout-soak": "2s"})
		start("--shards=2")
		// The writes are the drain, the retirement, four deletions on the cluster, and one on the hub.
		for failing := int32(1); failing <= 7; failing++ {
			By(fmt.Sprint("losing the answer to write ", failing, ", and every request after it"))
			succeeds(registeringEast("-l", "ring=prod")...)
			Eventually(token(east, "git")).ShouldNot(Equal(absent))
			rotate(git, fmt.Sprint("v", failing+1))
			var writes atomic.Int32
			fault := func(response http.ResponseWriter, request *http.Request, server http.Handler) {
				body := must(io.ReadAll(request.Body))
				request.Body = io.NopCloser(bytes.NewReader(body))
				isWrite := request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") && !bytes.Contains(body, []byte("All"))
				switch {
				case writes.Load() == failing:
					rig.Refuse(response, http.StatusForbidden, "")
				case isWrite && writes.Add(1) == failing:
					loseAnswer(response, request, server)
				default:
					server.ServeHTTP(response, request)
				}
			}
			onHub.Set(fault)
			onEast.Set(fault)
			refused(viaGateways, "run this again")
			onHub.Set(nil)
			onEast.Set(nil)
			if failing > 1 {
				Eventually(knownClusters()).ShouldNot(HaveKey("edge"))
				Expect(overview()).NotTo(ContainSubstring("edge-access"))
			}
			if failing < 7 {
				refused(unregistering("--from-kubeconfig", west.KubeconfigFile), "seems to be another cluster")
				succeeds(viaGateways...)
			}
			Expect(accountObjects(east)).To(BeEmpty())
			Expect(uids(east)()).To(BeEmpty())
			Expect(uids(hub)()).NotTo(HaveKey("edge-access"))
			Eventually(knownClusters()).ShouldNot(HaveKey("edge"))
		}
	})

	It("waits for a cluster that is away, leaves other registrations drained, and keeps an account that others may use", long, func() {
		relay, _ := relayTo(east)
		succeeds(registeringEast("--server", "https://"+relay.Address)...)
		managed := register("edge", east.Credentials)
		source("git", keys{"clusters": "edge"})
		start()
		delivered("git")
		objects := accountObjects(east)
		relay.Cut()
		Eventually(clusterState("edge")).Should(say(api.ReasonClusterUnreachable))
		Eventually(func() result { return courier(unregistering("--timeout=2s")...) }).Should(fail("ClusterUnreachable", "run this again", home+"/git"))
		Expect(accountObjects(east)).To(Equal(objects))
		relay.Restore()
		Expect(succeeds(unregistering()...)).To(containAll("Left Cluster "+home+"/edge", "still registered"))
		Expect(accountObjects(east)).To(BeEmpty())
		Expect(reread(hub, managed).Annotations).To(HaveKeyWithValue(api.AnnotationDrain, "true"))
		Expect(succeeds("unregister", "edge", "--yes")).To(ContainSubstring("Left Cluster " + home + "/edge"))
		Expect(uids(east)()).To(BeEmpty())
		Expect(uids(hub)()).To(And(HaveKey("edge-kubeconfig"), Not(HaveKey("edge-access"))))

		By("sharing the token with another registration")
		Expect(succeeds(registeringEast()...)).To(ContainSubstring("Cluster " + home + "/edge still has " + api.AnnotationDrain))
		sharer := registerSecret("sharer", storedKubeconfig(hub))
		refused(unregistering(), "nothing was changed", "sharer-access has a token in the account's name", "--keep-account=false")
		succeeds(unregistering("--keep-account=false")...)
		Expect(accountObjects(east)).To(BeEmpty())
		remove(hub, sharer)

		By("having come from another hub")
		succeeds(registeringEast()...)
		edit(hub, edgeAccess(), func(s *corev1.Secret) {
			const key = "register.secret-courier.io/record"
			s.Annotations[key] = strings.Replace(s.Annotations[key], `"namespaceUID":"`, `"namespaceUID":"other-`, 1)
		})
		refused(unregistering(), "may have come from another hub", "--keep-account")
		succeeds(unregistering("--keep-account=false")...)
		Expect(accountObjects(east)).To(BeEmpty())

		By("finding another install's copy")
		remove(hub, managed)
		succeeds(registeringEast()...)
		delivered("git")
		theirs := copyOn(east, "git")
		theirs.ObjectMeta = metav1.ObjectMeta{Namespace: home, Name: "theirs", Labels: theirs.Labels, Annotations: theirs.Annotations}
		maps.Copy(theirs.Annotations, keys{api.StampInstall: "other", api.StampSource: home + "/theirs", api.StampTarget: home + "/theirs"})
		create(east, theirs)
		Eventually(func() string { return courier("status", "--cluster", "edge", "-n", home).Out }).Should(ContainSubstring("OtherInstall"))
		refused(unregistering(), "nothing was changed", "another install has copies")
		Expect(succeeds(unregistering("--keep-account")...)).To(containAll("Kept ServiceAccount", "-l '"+labelAccountID, "keeps 1 copy", "--forget"))
		Expect(accountObjects(east)).To(HaveLen(4))
		Expect(uids(east)()).To(And(HaveLen(1), HaveKey("theirs")))
		Eventually(clusterState("edge")).Should(say(api.ReasonDeregistered))
	})
})

var _ = Describe("A short-lived token in a kubeconfig", func() {
	It("is shown until its manager is seen to renew it, and its renewals then write no record", long, func() {
		user := create(east, account(home, "managed"))
		credentials := func(seconds int64) []byte {
			request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}
			Expect(east.SubResource("token").Create(ctx, user, request)).To(Succeed())
			config := must(clientcmd.Load(east.Credentials))
			config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
			return must(clientcmd.Write(*config))
		}
		register("east", credentials(3600))
		_, metrics := startScraped()
		shown := func() string { return courier("status", "--cluster", "east", "-n", home).Out }
		Eventually(shown).Should(containAll("Its token expires in", "replace it in Secret "+home+"/east-kubeconfig"))
		Expect(succeeds("clusters", "-n", home, "-o", "json")).To(And(containAll(`"tokenExpiry"`, `"credential": "token"`), Not(ContainSubstring(everyToken))))
		setCredentials("east", credentials(5400))
		Eventually(func() string {
			return must(hub.Kubectl(ctx, nil, "get", "clusterdeliveries", "-n", home, "-o", "jsonpath={..tokenReplaced}"))
		}).Should(Equal("true"))
		Expect(shown()).To(ContainSubstring("Its token expires in"))
		setCredentials("east", credentials(7200))
		Eventually(shown).Should(And(ContainSubstring("is being renewed in time"), Not(ContainSubstring("token expires"))))

		writes := requestsSince(hub, func(r rig.Request) bool { return r.Writes() && r.About.Resource == "clusterdeliveries" })
		setCredentials("east", credentials(10800))
		due := fmt.Sprintf(`secret_courier_token_renewal_due_timestamp_seconds{cluster="%s/east"}`, home)
		Eventually(metrics).Should(And(
			HaveKeyWithValue(due, BeNumerically(">", time.Now().Add(150*time.Minute).Unix())), Not(HaveKey(ContainSubstring(`key="token"`)))))
		setCredentials("east", credentials(100_000))
		Eventually(shown).Should(ContainSubstring("Its token expires in 27 hours"))
		Eventually(writes).Should(HaveLen(1))
	})
})
