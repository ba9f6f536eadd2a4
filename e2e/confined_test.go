package e2e

import (
	"crypto/tls"
	"maps"
	"net/http"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// isConfined has every controller run with Roles alone. make e2e-confined sets it for the portable specs.
var isConfined = os.Getenv("COURIER_CONFINED") != ""

// namespacesOfSpec returns the hub's namespaces, but for the homes of earlier specs.
func namespacesOfSpec() (names []string) {
	var all corev1.NamespaceList
	Expect(hub.List(ctx, &all)).To(Succeed())
	for _, namespace := range all.Items {
		if name := namespace.Name; name == home || (!strings.HasPrefix(name, "home-") && !strings.HasPrefix(name, "kube-")) {
			names = append(names, name)
		}
	}
	return names
}

// grantIn applies a component's rights to one namespace, as the overlay for that namespace does.
func grantIn(component, namespace string) {
	GinkgoHelper()
	manifests := strings.NewReplacer("kind: ClusterRole", "kind: Role", "\n  namespace: "+rig.ControllerNamespace, "").
		Replace(string(must(os.ReadFile(rig.Path("config", "components", component, "rbac.yaml")))))
	must(hub.Kubectl(ctx, []byte(manifests), "apply", "--validate=false", "-n", namespace, "-f", "-"))
}

// confine takes the controller's ClusterRole away until the spec ends, and gives it the Roles for some namespaces. It returns the flag for those.
func confine(namespaces ...string) string {
	GinkgoHelper()
	binding := &rbacv1.ClusterRoleBinding{}
	if hub.Get(ctx, client.ObjectKey{Name: "secret-courier"}, binding) == nil {
		remove(hub, binding)
		binding.ResourceVersion, binding.UID = "", ""
		DeferCleanup(func() {
			Expect(client.IgnoreAlreadyExists(hub.Create(ctx, binding))).To(Succeed())
			Eventually(can(hub, rig.ControllerAccount, "list", "namespaces")).Should(BeTrue())
		})
	}
	for _, namespace := range append([]string{rig.ControllerNamespace}, namespaces...) {
		if hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "secret-courier-watch"}, &rbacv1.RoleBinding{}) != nil {
			grantIn("watch-namespaces", namespace)
		}
	}
	Eventually(can(hub, rig.ControllerAccount, "list", "namespaces")).Should(BeFalse())
	return "--watch-namespaces=" + strings.Join(namespaces, ",")
}

var _ = Describe("A controller with --watch-namespaces", func() {
	var team string
	teamSource := func(name string, short keys) *corev1.Secret {
		secret := plainSecret(team, name, keys{"token": "v1"})
		secret.Annotations = annotations(keys{"clusters": home + "/east", "namespaces": home})
		maps.Copy(secret.Annotations, annotations(short))
		return create(hub, secret)
	}
	grantClusters := func(to string) {
		edit(hub, &corev1.Namespace{ObjectMeta: in("", home)}, func(n *corev1.Namespace) { n.Annotations = annotations(keys{"allow-clusters-from": to}) })
	}
	awaitTeam := func(name string) { GinkgoHelper(); succeeds("wait", name, "-n", team, "--timeout=1m") }
	awaitHeld := func() {
		GinkgoHelper()
		Eventually(courier).WithArguments("status", "--cluster", home+"/east").Should(HaveField("Out", MatchRegexp(`theirs .* held +NotWatched`)))
	}
	BeforeEach(func() { team = newNamespace(hub, unique("team"), nil).Name })

	It("takes over from a controller of the whole hub and back, and holds the copies of a namespace that leaves the list", func() {
		registerBoth()
		registerIn(team, "far", west.Credentials, nil)
		grantClusters(team)
		own := source("own", keys{"clusters": "east", "rollout": "1", "rollout-soak": "0s"})
		theirs := teamSource("theirs", keys{"rollout": "1", "rollout-soak": "0s"})
		controller := start()
		delivered("own")
		awaitTeam("theirs")
		versions := func() []string {
			return []string{copyOn(east, "own").ResourceVersion, copyOn(east, "theirs").ResourceVersion}
		}
		before := versions()
		Expect(controller.Stop()).To(Succeed())

		controller = start(confine(home, team))
		teamSource("sentinel", nil)
		awaitTeam("sentinel")
		Expect(whoHolds("--cluster", home+"/east")()).To(HaveEach(ContainSubstring("Delivered")))
		Expect(controller.Stop()).To(Succeed())

		By("leaving a namespace out")
		controller = start("--watch-namespaces=" + home)
		awaitHeld()
		const why = "does not watch namespace "
		Expect(succeeds("status", "theirs", "-n", team)).To(containAll("Forbidden", why+team))
		Expect(courier("wait", "theirs", "-n", team, "--timeout=0")).To(failWith(why + team))
		Expect(courier("rollback", "theirs", "-n", team)).To(failWith(why + team))
		Expect(planWith(hub.KubeconfigFile, annotatedManifest("new", keys{"clusters": "east"}), "-n", team, "--strict")).To(
			And(HaveField("Code", 1), WithTransform(func(r result) string { return r.Out + r.Err }, ContainSubstring(why+team))))
		Expect(planWith(hub.KubeconfigFile, annotatedManifest("new", keys{"clusters": "east"}), "-n", team, "--strict", "--status-only")).To(
			And(HaveField("Code", 1), WithTransform(func(r result) string { return r.Out + r.Err }, ContainSubstring(why+team))))
		Expect(planWith(hub.KubeconfigFile, annotatedManifest("new", keys{"clusters": "east"}), "--strict", "--status-only")).To(passWith("east"))
		source("far", keys{"clusters": team + "/far"})
		Eventually(state("far")).Should(say(api.ReasonClusterNotFound, why+team))
		Consistently(versions, pastPruning).Should(Equal(before))
		Expect(controller.Stop()).To(Succeed())

		By("going back to the whole hub, where the rollout has its history")
		must(hub.Kubectl(ctx, nil, "apply", "--validate=false", "-f", rig.Path("config", "default", "rbac.yaml")))
		Eventually(can(hub, rig.ControllerAccount, "list", "namespaces")).Should(BeTrue())
		start()
		Eventually(whoHolds("--cluster", home+"/east")).ShouldNot(ContainElement(ContainSubstring("held")))
		Expect(versions()).To(Equal(before))
		for _, src := range []*corev1.Secret{own, theirs} {
			rotate(src, "v2")
			succeeds("wait", src.Name, "-n", src.Namespace, "--timeout=1m")
			succeeds("rollback", src.Name, "-n", src.Namespace)
			Eventually(token(east, src.Name)).Should(Equal("v1"))
		}
	})

	It("goes on beside a namespace that is forbidden or missing, and never takes that for a deletion", long, func() {
		register("east", east.Credentials)
		own, theirs := source("own", keys{"cluster-selector": "*", "cluster-namespaces": "*"}), teamSource("theirs", nil)
		controller, scrape := startScraped(confine(home, team) + ",missing")
		delivered("own")
		Eventually(courier).WithArguments("status", "theirs", "-n", team).Should(HaveField("Out", ContainSubstring("takes no Secrets from")))
		grantClusters(team)
		awaitTeam("theirs")
		Expect(courier("status", "-A").Err).To(ContainSubstring("may not list secrets in namespace missing"))
		Expect(must(scrape())).To(And(
			HaveKeyWithValue(`secret_courier_namespace_readable{namespace="missing"}`, 0.0), HaveKeyWithValue(`secret_courier_namespace_readable{namespace="`+team+`"}`, 1.0)))

		remove(hub, &rbacv1.RoleBinding{ObjectMeta: in(team, "secret-courier-watch")})
		awaitHeld()
		remove(hub, theirs)
		rotate(own, "v2")
		delivered("own")
		Consistently(token(east, "theirs"), pastPruning).Should(Equal("v1"))
		Expect(courier("wait", "theirs", "-n", team, "--for=removed", "--timeout=0")).To(failWith("secret-courier-watch"))

		grantIn("watch-namespaces", team)
		succeeds("wait", "theirs", "-n", team, "--for=removed", "--timeout=1m")
		Expect(token(east, "theirs")()).To(Equal(absent))
		Expect(controller.Log()).To(ContainSubstring("Cannot read a namespace"))
	})

	It("does not forget the clusters of a namespace that it no longer reads", extended, func() {
		registerIn(team, "far", west.Credentials, nil)
		src := source("git", keys{"cluster-selector": "*", "cluster-namespaces": "*"})
		register("east", east.Credentials)
		controller := start(confine(home, team), "--single-tenant")
		Eventually(whoHolds("--cluster", team+"/far")).Should(ContainElement(ContainSubstring("current")))
		Expect(controller.Stop()).To(Succeed())
		start("--watch-namespaces="+home, "--single-tenant")
		rotate(src, "v2")
		delivered("git")
		Eventually(whoHolds("--cluster", team+"/far")).Should(ConsistOf(containAll("held", "unknown")))
		Expect(courier("wait", "git", "-n", home, "--for=safe-to-revoke", "--timeout=0")).To(failWith(team + "/far"))
		remove(hub, src)
		Eventually(token(east, "git")).Should(Equal(absent))
		Eventually(courier).WithArguments("wait", "git", "-n", home, "--for=removed", "--timeout=0").Should(failWith("1 copy remains", team+"/far"))

		By("not passing for a caller who cannot see that cluster's record")
		for _, namespace := range []string{home, rig.ControllerNamespace} {
			role := create(hub, &rbacv1.Role{ObjectMeta: in(namespace, unique("reader")), Rules: []rbacv1.PolicyRule{mayRead("*", "*")}})
			temporary(hub, &rbacv1.RoleBinding{ObjectMeta: in(namespace, role.Name), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: string(rig.Guest)}}})
		}
		Eventually(asGuest).WithArguments("status", "-A", "--controller-namespace", rig.ControllerNamespace).Should(HaveField("Code", 0))
		Eventually(asGuest).WithArguments("wait", "git", "-n", home, "--for=removed", "--timeout=0", "--controller-namespace", rig.ControllerNamespace).Should(failWith(team+"/far", "does not watch"))

		By("still knowing it once its own record has gone, as with its namespace")
		remove(hub, &api.ClusterDelivery{ObjectMeta: in(team, "far")})
		Expect(courier("wait", "git", "-n", home, "--for=removed", "--timeout=0")).To(failWith(team + "/far"))
		succeeds("unregister", team+"/far", "--forget")
		succeeds("wait", "git", "-n", home, "--for=removed")
		Expect(courier("register", "new", "-n", team, "--from-kubeconfig", west.KubeconfigFile)).To(failWith("does not watch namespace " + team))
	})

	It("holds a rollout for the clusters of a forbidden namespace, until those are forgotten", extended, func() {
		registerIn(team, "far", west.Credentials, nil)
		register("east", east.Credentials)
		src, flag := source("git", keys{"cluster-selector": "*", "rollout": "1", "rollout-soak": "0s"}), confine(home, team)
		controller := start(flag, "--single-tenant")
		delivered("git")
		remove(hub, &rbacv1.RoleBinding{ObjectMeta: in(team, "secret-courier-watch")})
		Eventually(func() (string, error) {
			return hub.Kubectl(ctx, nil, "get", "clusterdeliveries", "-n", rig.ControllerNamespace, "-o", "yaml")
		}).Should(ContainSubstring(team + "/far"))
		// The ledger names the cluster for some minutes more, which this spec does not wait for.
		Expect(controller.Stop()).To(Succeed())
		remove(hub, &corev1.ConfigMap{ObjectMeta: in(rig.ControllerNamespace, ledgerPart)})
		start(flag, "--single-tenant")
		rotate(src, "v2")
		Eventually(courier).WithArguments("status", "git", "-n", home).Should(HaveField("Out", containAll("no wave begins", team)))
		succeeds("unregister", team+"/far", "--forget")
		Eventually(token(east, "git")).Should(Equal("v2"))
	})

	It("composes, delivers to the hub, and serves its metrics, with two shards and Roles alone", extended, func() {
		registerOneInEachShard()
		flag := confine(home, team)
		for _, component := range []string{"in-cluster", "configmap-inputs"} {
			grantIn(component, home)
			grantIn(component, team)
		}
		create(hub, plainSecret(rig.ControllerNamespace, "secret-courier-metrics-reader", keys{"token": "scraper"}))
		input := sourceWithData("input", nil, nil)
		create(hub, &corev1.ConfigMap{ObjectMeta: in(home, "public"), Data: keys{"ca": "public"}})
		composed("all", keys{"cluster-selector": "*", "from": "input, configmap/public", "rollout": "1", "rollout-soak": "0s"})
		source("local", keys{"clusters": "in-cluster", "namespaces": team})
		source("wide", keys{"clusters": "in-cluster", "namespaces": "team-*"})
		address := rig.FreeAddress()
		start(flag, "--shards=2", "--metrics-secure", "--metrics-bind-address="+address)
		start(flag, "--shards=2")
		Eventually(state("all")).Should(say(api.ReasonForbidden, "allow-read"))
		Eventually(state("local")).Should(say(api.ReasonForbidden, "takes no Secrets from"))
		Eventually(state("wide")).Should(say(api.ReasonForbidden, "give it a ClusterRole"))

		allowRead("*, configmap/public")
		edit(hub, &corev1.Namespace{ObjectMeta: in("", team)}, func(n *corev1.Namespace) { n.Annotations = annotations(keys{"allow-from": home}) })
		delivered("all")
		delivered("local")
		rotate(input, "v2")
		delivered("all")
		Expect(dataIn(west, home, "all")()).To(Equal(keys{"token": "v2", "ca": "public"}))
		Expect(dataIn(hub, team, "local")()).To(HaveKeyWithValue("token", "v1"))

		scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} //nolint:gosec // The certificate is self-signed.
		for token, code := range map[string]int{"scraper": http.StatusOK, "other": http.StatusUnauthorized} {
			request := must(http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/metrics", nil))
			request.Header.Set("Authorization", "Bearer "+token)
			response := must(scraper.Do(request))
			Expect(response.Body.Close()).To(Succeed())
			Expect(response.StatusCode).To(Equal(code))
		}
	})
})
