package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// trusting starts a cluster that is set up by the samples to take the issuer's tokens.
func trusting(issuer *rig.Cluster, name string) *rig.Cluster {
	GinkgoHelper()
	file := local.File(unique(name) + ".yaml")
	Expect(os.WriteFile(file, filledSample("hub-token-authentication.yaml", "https://hub.example:6443", issuer.Config.Host,
		"HUB-CA", strconv.Quote(string(local.Authority.Certificate)), "edge01", name), 0o600)).To(Succeed())
	cluster := must(local.NewClusterWithFlags(ctx, unique(name), "--authentication-config", file))
	DeferCleanup(cluster.Server.Kill)
	must(cluster.Kubectl(ctx, nil, "apply", "-f", rig.Path("config", "samples", "hub-token-rbac.yaml")))
	return cluster
}

// shortenTokens makes the hub's answers claim a lifetime below its minimum of ten minutes. The tokens are the hub's own.
func shortenTokens(lifetime time.Duration, down *atomic.Bool) rig.Fault {
	return func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case !strings.HasSuffix(request.URL.Path, "/token"):
			server.ServeHTTP(response, request)
			return
		case down.Load():
			rig.Refuse(response, http.StatusServiceUnavailable, "down")
			return
		}
		defer GinkgoRecover()
		request.Header.Set("Accept", "application/json")
		request.Header.Del("Accept-Encoding")
		recorded, answer := httptest.NewRecorder(), authenticationv1.TokenRequest{}
		server.ServeHTTP(recorded, request.WithContext(ctx))
		Expect(json.Unmarshal(recorded.Body.Bytes(), &answer)).To(Succeed())
		Expect(answer.Spec.ExpirationSeconds).To(HaveValue(BeEquivalentTo(3600)))
		answer.Spec.ExpirationSeconds = new(int64(lifetime.Seconds()))
		answer.Status.ExpirationTimestamp.Time = time.Now().Add(lifetime)
		response.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(response).Encode(answer) // The client may have gone.
	}
}

var _ = Describe("Clusters that trust the hub's tokens", extended, Ordered, ContinueOnFailure, func() {
	var issuer, edge01, edge02 *rig.Cluster

	BeforeAll(func() {
		issuer = must(local.NewIssuer(ctx, unique("issuer")))
		DeferCleanup(issuer.Server.Kill)
		must(issuer.Kubectl(ctx, nil, "apply", "-f", rig.Path("config", "samples", "hub-token-issuer.yaml")))
		Expect(local.Install(ctx, issuer)).To(Succeed())
		Expect(issuer.InstallClusterCRD(ctx)).To(Succeed())
		edge01, edge02 = trusting(issuer, "edge01"), trusting(issuer, "edge02")
	})

	BeforeEach(func() {
		DeferCleanup(func(usual *rig.Cluster) { hub = usual }, hub)
		// The samples' audiences have this namespace.
		hub, home = issuer, "fleet"
		for _, cluster := range []*rig.Cluster{hub, edge01, edge02} {
			Expect(cluster.EnsureNamespace(ctx, home)).To(Succeed())
		}
		DeferCleanup(wipe, hub, edge01, edge02)
		installHubTokens()
	})

	answerTo := func(cluster *rig.Cluster, token string) int {
		return must(statusCode(cluster.Config.Host+"/api/v1/secrets", token)())
	}

	It("get their copies with no stored credential, each by a token that works nowhere else", func() {
		first, second := recordArrivals(edge01), recordArrivals(edge02)
		registerForTokens("edge01", first.Address)
		registerForTokens("edge02", second.Address)
		source("git", keys{"clusters": "edge01,edge02"})
		controller := start("--leader-elect")
		Eventually(state("git")).Should(say(api.ReasonDelivered, "2 of 2"))
		Expect(token(edge01, "git")()).To(Equal("v1"))
		Expect(token(edge02, "git")()).To(Equal("v1"))

		for own, token := range map[*rig.Cluster]string{edge01: first.Tokens()[0], edge02: second.Tokens()[0]} {
			want := map[*rig.Cluster]int{hub: http.StatusUnauthorized, edge01: http.StatusUnauthorized, edge02: http.StatusUnauthorized}
			want[own] = http.StatusOK
			for cluster := range want {
				Expect(answerTo(cluster, token)).To(Equal(want[cluster]), "%s's token on %s", own.Name, cluster.Name)
			}
		}

		By("refusing the same name and server in another namespace of the hub")
		home = newNamespace(hub, unique("tenant"), nil).Name
		registerForTokens("edge01", edge01.Server.Address)
		source("git", keys{"clusters": "edge01"})
		Eventually(state("git")).Should(say(api.ReasonInvalidCredentials, "issuer "+hub.Config.Host, "audience secret-courier.io/"+home+"/edge01"))

		By("and the right audience for another ServiceAccount")
		create(hub, &corev1.ServiceAccount{ObjectMeta: in(home, "app")})
		Expect(answerTo(edge01, must(hub.Kubectl(ctx, nil, "create", "token", "app", "-n", home, "--audience=secret-courier.io/fleet/edge01")))).
			To(Equal(http.StatusUnauthorized))
		Expect(controller.Log()).NotTo(ContainSubstring(jwtStart))
	})

	It("keep their watches and connections through renewals, and blame the hub once a token has run out", func() {
		var down atomic.Bool
		toHub, _ := gatewayTo(hub)
		toHub.Set(shortenTokens(3*time.Second, &down))
		seen := recordArrivals(edge01)
		registerForTokens("edge01", seen.Address)
		secret := source("git", keys{"clusters": "edge01"})
		startProcess(toHub.Address)
		delivered("git")
		Eventually(seen.Watches).Should(Equal(1))
		connections := seen.Connections()

		// Only a request renews a token, and these come sooner than the next probe.
		keepRotating := func() { rotate(secret, unique("v")) }
		Eventually(func() int {
			keepRotating()
			delivered("git")
			return len(seen.Tokens())
		}).WithPolling(250 * time.Millisecond).Should(BeNumerically(">=", 3))
		By("repairing a copy, which only the first watch can have shown")
		remove(edge01, copyOn(edge01, "git"))
		copyOn(edge01, "git")
		Expect(seen.Watches()).To(Equal(1))
		Expect(seen.Connections()).To(Equal(connections))

		down.Store(true)
		Eventually(func() (string, error) {
			keepRotating()
			time.Sleep(time.Second)
			return state("git")()
		}).Should(say(api.ReasonPending, "the hub gives no token", "503"))
		down.Store(false)
		delivered("git")
	})

	It("are reached by tokens from the moment that a Cluster is annotated, until it no longer is", func() {
		seen := recordArrivals(edge01)
		cluster := register("edge01", local.Kubeconfig(seen.Address, rig.Courier))
		source("git", keys{"clusters": "edge01"})
		start()
		delivered("git")
		Expect(seen.Tokens()).To(ConsistOf(local.Token(rig.Courier)))

		annotate(cluster, keys{"auth": " Hub-Token\n"})
		Eventually(seen.Tokens).Should(ContainElement(HavePrefix(jwtStart)))
		setCredentials("edge01", local.Authority.Kubeconfig(seen.Address, "revoked"))
		caughtUp("edge01")
		Expect(seen.Tokens()).NotTo(ContainElement("revoked"))

		annotate(cluster, keys{"auth": "-"})
		Eventually(state("git")).Should(say(api.ReasonInvalidCredentials, "renew its token or certificate"))
	})

	It("are drained by unregister, which says what still lets the hub in", func() {
		registerForTokens("edge01", edge01.Server.Address)
		source("git", keys{"cluster-selector": "*"})
		start()
		delivered("git")
		Expect(courier("unregister", "edge01", "-n", home, "--yes", "--timeout=1m")).To(And(
			passWith("Drained the cluster", "Left Secret fleet/edge01-access"), HaveField("Err", ContainSubstring("goes on trusting the hub's tokens"))))
		Expect(uids(edge01)()).To(BeEmpty())
	})

	It("are read by a dry run, and by commands with their caller's rights", func() {
		registerForTokens("edge01", edge01.Server.Address)
		secret := source("git", keys{"clusters": "edge01"})
		Expect(courier("plan", "-n", home).Out).To(ContainSubstring("pass --controller-namespace"))
		writes := writesSince(hub)
		dryRun := start("--dry-run", "--leader-elect")
		Eventually(dryRun.Log).Should(MatchRegexp(`Would .*git`))
		Expect(dryRun.Stop()).To(Succeed())
		Expect(writes()).To(HaveEach(Satisfy(isTokenRequest)))
		Expect(uids(edge01)()).To(BeEmpty())

		controller := start()
		succeeds("wait", "git", "-n", home, "--target", "edge01/"+home)
		Expect(controller.Stop()).To(Succeed())

		kubeconfig := local.File(unique("guest"))
		Expect(os.WriteFile(kubeconfig, local.Kubeconfig(hub.Server.Address, rig.Guest), 0o600)).To(Succeed())
		guest := func() result {
			return courier("plan", "-n", home, "--kubeconfig", kubeconfig, "--controller-namespace", rig.ControllerNamespace)
		}
		rotate(secret, "v2")
		grant(hub, home, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list"}})
		Expect(guest().Out).To(containAll("you may not request", "serviceaccounts/token", "hub-tokens component"))
		temporary(hub, &rbacv1.RoleBinding{
			ObjectMeta: in(rig.ControllerNamespace, "guest"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "secret-courier-hub-tokens"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.Guest)}},
		})
		Eventually(guest).Should(And(HaveField("Code", 0), HaveField("Out", MatchRegexp(`(?i)update`))))

		remove(hub, secret)
		succeeds("prune", "--yes", "--source", home+"/git")
		Expect(uids(edge01)()).To(BeEmpty())
	})
})
