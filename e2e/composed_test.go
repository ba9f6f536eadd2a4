package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// composed creates a source in home that has no data of its own.
func composed(name string, short keys) *corev1.Secret {
	GinkgoHelper()
	secret := newSecret(home, name, short)
	secret.Data = nil
	return create(hub, secret)
}

// allowRead sets the annotation allow-read on the hub's namespace home. The value "-" removes it.
func allowRead(globs string) {
	GinkgoHelper()
	annotate(&corev1.Namespace{ObjectMeta: in("", home)}, keys{"allow-read": globs})
}

var _ = Describe("Inputs", func() {
	BeforeEach(registerBoth)

	It("give nothing away without consent, not even whether they exist, and are never fetched", func() {
		source("present", nil)
		source("declined", keys{"allow-read": "no"})
		reads := requestsSince(hub, func(r rig.Request) bool { return r.Verb == "get" && r.About.Resource == "secrets" })
		start()
		var answers []string
		for _, input := range []string{"present", "missing", "declined", "present?", "missing?"} {
			name := unique("probe")
			composed(name, keys{"clusters": "east", "from": input})
			Eventually(state(name)).Should(say(api.ReasonForbidden, "allow-read"))
			status := must(statusOf(home, name))
			Expect(status.Inputs.ResourceVersions).To(BeEmpty())
			answers = append(answers, strings.ReplaceAll(status.Conditions[0].Message, strings.TrimSuffix(input, "?"), "NAME"))
		}
		Expect(answers).To(HaveEach(answers[0]))
		caughtUp("east")
		Expect(uids(east)()).To(BeEmpty())
		Expect(reads()).NotTo(ContainElement(HaveField("About.Name", BeElementOf("present", "missing", "declined"))))
	})

	It("are never credentials, copies or types that may not travel, whatever the consent, and their own from is not followed", func() {
		allowRead("*")
		registerSecret("third", west.Credentials)
		create(hub, newSecret(home, "copy", keys{api.StampSource: "a/b", api.StampInstall: "other"}))
		release := newSecret(home, "release", nil)
		release.Type = "helm.sh/release.v1"
		create(hub, release)
		create(hub, plainSecret(home, "deep", keys{"deep": "unseen"}))
		source("middle", keys{"clusters": "west", "from": "deep"})
		start()
		for _, input := range []string{"east-kubeconfig", "third-access", "copy", "release"} {
			composed("of-"+input+"-x", keys{"clusters": "east", "from": input + "?"})
			Eventually(state("of-" + input + "-x")).Should(say(api.ReasonForbidden, input, "can never be one"))
		}
		composed("outer", keys{"clusters": "east", "from": "middle"})
		delivered("outer")
		Expect(uids(east)()).To(HaveLen(1))
		Expect(dataIn(east, home, "outer")()).To(Equal(keys{"token": "v1"}))
	})

	It("stop at a withdrawal of consent, even one that the watch has not brought, and their copies are held", func() {
		allowRead("db")
		input := source("db", nil)
		composed("view", keys{"clusters": "east", "from": "db"})
		gateway, _ := gatewayTo(hub)
		var muted atomic.Bool
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.URL.Path == "/api/v1/namespaces" && request.URL.Query().Has("watch") {
				response = mutableResponse{response, &muted}
			}
			server.ServeHTTP(response, request)
		})
		startProcess(gateway.Address)
		delivered("view")
		muted.Store(true)
		allowRead("-")
		rotate(input, "v2")
		Eventually(state("view")).Should(say(api.ReasonForbidden))
		caughtUpPruning(east, "east")
		Expect(token(east, "view")()).To(Equal("v1"))
		Eventually(overview).Should(haveRow(home+"/east", "held", "Forbidden", home+"/view"))

		annotate(input, keys{"allow-read": " True "})
		succeeds("wait", "view", "-n", home, "--timeout=1m")
		Expect(token(east, "view")()).To(Equal("v2"))
		Expect(overview()).NotTo(haveRow("db"))
	})

	It("are dropped from a copy only if the hub itself says that they have gone", func() {
		allowRead("*")
		source("default", nil)
		override := create(hub, plainSecret(home, "override", keys{"token": "own"}))
		composed("view", keys{"clusters": "east", "from": "default, override?"})
		gateway, _ := gatewayTo(hub)
		startProcess(gateway.Address)
		delivered("view")
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/secrets/override") {
				rig.Refuse(response, http.StatusServiceUnavailable, "busy")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		remove(hub, override)
		Eventually(state("view")).Should(say(api.ReasonPending, "has not confirmed", "override"))
		Expect(token(east, "view")()).To(Equal("own"))
		gateway.Set(nil)
		Eventually(token(east, "view")).Should(Equal("v1"))
	})

	It("hold up no other source after a start, and rewrite no status while they are read", func() {
		allowRead("db")
		source("db", nil)
		composed("view", keys{"clusters": "east", "from": "db"})
		controller := start()
		delivered("view")
		Expect(controller.Stop()).To(Succeed())

		source("plain", keys{"clusters": "east"})
		writes := requestsSince(hub, func(r rig.Request) bool { return r.Writes() && r.About.Name == "view" })
		gateway, _ := gatewayTo(hub)
		var asked atomic.Int32
		answer := make(chan struct{})
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/secrets/db") {
				asked.Add(1)
				select {
				case <-answer:
				case <-request.Context().Done():
				}
			}
			server.ServeHTTP(response, request)
		})
		startProcess(gateway.Address)
		delivered("plain")
		Consistently(writes).Should(BeEmpty())
		Expect(asked.Load()).To(BeEquivalentTo(1), "the first read must still be under way")
		close(answer)
		caughtUp("east")
		Expect(writes()).To(BeEmpty())
	})

	It("lose their consent in a plan whose Namespace manifest would remove it", func() {
		namespace := `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"` + home + `"%s}}`
		must(hub.Kubectl(ctx, fmt.Appendf(nil, namespace, `,"annotations":{"secret-courier.io/allow-read":"db"}`), "apply", "--server-side", "-f", "-"))
		source("db", nil)
		source("plain", keys{"clusters": "east"})
		start()
		delivered("plain")
		view := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"view","annotations":{"secret-courier.io/clusters":"east","secret-courier.io/from":"db"}}}`
		planned := func(manifests string) string {
			return execute(binary, manifests, "plan", "-f", "-", "-n", home, "--kubeconfig", hub.KubeconfigFile).Out
		}
		Expect(planned(view)).To(haveRow("create", home+"/view"))
		Expect(planned(fmt.Sprintf(namespace, "") + view)).To(ContainSubstring("Forbidden"))
	})

	It("count for status --watch", func() {
		allowRead("db")
		input := source("db", nil)
		composed("view", keys{"clusters": "east", "from": "db"})
		controller := start()
		delivered("view")
		watcher := must(local.Start(binary, "status", "-n", home, "--watch", "--kubeconfig", hub.KubeconfigFile))
		DeferCleanup(watcher.Stop)
		Eventually(watcher.Log).Should(haveRow("view", "Delivered"))
		Expect(controller.Stop()).To(Succeed())
		Expect(watcher.Log()).NotTo(haveRow("view", "Pending"))
		rotate(input, "v2")
		Eventually(watcher.Log).Should(haveRow("view", "Pending"))
	})

	It("count for wait, status and plan as they are now, and are fetched only while a source uses them", long, func() {
		allowRead("db, extra")
		input := source("db", nil)
		view := composed("view", keys{"clusters": "east", "from": "db, extra?"})
		controller := start()
		succeeds("wait", "view", "-n", home, "--timeout=1m")
		for _, change := range []func(){
			func() { rotate(input, "v2") },
			func() { create(hub, plainSecret(home, "extra", keys{"more": "data"})) },
			func() { remove(hub, plainSecret(home, "extra", nil)) },
		} {
			Eventually(whoHolds("view", "--all-targets")).Should(ConsistOf("view east ~ Delivered current"))
			Expect(controller.Stop()).To(Succeed())
			change()
			Expect(courier("wait", "view", "-n", home, "--timeout=0")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("this version of its inputs"))))
			Expect(courier("wait", "view", "-n", home, "--timeout=0", "--target", "east/"+home).Code).To(Equal(1))
			Expect(overview()).To(haveRow("view", "Pending"))
			Expect(whoHolds("view", "--all-targets")()).To(ConsistOf("view east ~ Pending unknown"))
			Expect(succeeds("plan", "-n", home)).To(haveRow("update", home+"/view"))
			controller = start()
			succeeds("wait", "view", "-n", home, "--timeout=1m")
		}
		Expect(dataIn(east, home, "view")()).To(Equal(keys{"token": "v2"}))
		manifest := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"db"},"stringData":{"token":"draft"}}`
		Expect(execute(binary, manifest, "plan", "-f", "-", "-n", home, "--kubeconfig", hub.KubeconfigFile)).To(And(
			HaveField("Out", haveRow("update", home+"/view", "~token")), HaveField("Err", BeEmpty())))

		remove(hub, view)
		caughtUpPruning(east, "east")
		reads := requestsSince(hub, func(r rig.Request) bool { return r.About.Name == "db" })
		rotate(input, "v3")
		caughtUp("east")
		Expect(reads()).To(BeEmpty())
	})

	It("leave the copy as it is if the result is too large, or lacks a key that its type needs", func() {
		allowRead("*")
		first := create(hub, plainSecret(home, "first", keys{"tls.crt": "certificate", "tls.key": "key"}))
		second := create(hub, plainSecret(home, "second", keys{"padding": strings.Repeat("x", 600<<10)}))
		typed := newSecret(home, "pair", keys{"clusters": "east", "from": "first, second"})
		typed.Type, typed.Data = corev1.SecretTypeTLS, map[string][]byte{"tls.crt": {}, "tls.key": {}}
		create(hub, typed)
		start()
		delivered("pair")
		before := copyOn(east, "pair")
		Expect(before.Data).To(And(HaveLen(3), HaveKeyWithValue("tls.key", []byte("key"))))

		edit(hub, first, func(s *corev1.Secret) { s.Data["tls.crt"] = second.Data["padding"] })
		Eventually(state("pair")).Should(say(api.ReasonInvalid, "more than 1 MiB"))
		edit(hub, first, func(s *corev1.Secret) { s.Data = map[string][]byte{"tls.crt": []byte("renewed")} })
		Eventually(state("pair")).Should(say(api.ReasonInvalid, "needs the key tls.key"))
		Expect(courier("wait", "pair", "-n", home, "--timeout=1h").Code).To(Equal(1))
		caughtUpPruning(east, "east")
		Expect(copyOn(east, "pair").ResourceVersion).To(Equal(before.ResourceVersion))
	})

	It("are never overwritten, also through a registration that leads back to the hub", func() {
		allowRead("db")
		input := source("db", nil)
		register("itself", local.Kubeconfig(hub.Server.Address, rig.Admin))
		composed("view", keys{"clusters": "itself", "from": "db", "name": "db", "on-conflict": "adopt"})
		start()
		Eventually(state("view")).Should(say(api.ReasonConflict, "an input"))

		paused := source("other", nil)
		composed("paused", keys{"clusters": "east", "from": "oth${cluster.labels.rest}", "paused": "true"})
		source("taker", keys{"clusters": "itself", "name": "other", "on-conflict": "adopt"})
		Eventually(state("taker")).Should(say(api.ReasonConflict, "an input"))
		Expect(reread(hub, paused.DeepCopy()).ResourceVersion).To(Equal(paused.ResourceVersion))
		Expect(reread(hub, input.DeepCopy()).ResourceVersion).To(Equal(input.ResourceVersion))
	})
})

var _ = Describe("Exclusions", func() {
	It("win over names, selectors and globs, and take the copies away", func() {
		registerBoth()
		other := newNamespace(east, home+"-other", nil).Name
		secret := source("git", keys{"clusters": "west,north", "cluster-selector": "*", "namespaces": home + ", " + home + "-*"})
		start()
		copyOn(west, "git")
		copyIn(east, other, "git")
		annotate(secret, keys{"exclude-clusters": "W*, " + home + "/north", "exclude-namespaces": "*-other"})
		Eventually(state("git")).Should(say(api.ReasonDelivered, "1 of 1"))
		Eventually(token(west, "git")).Should(Equal(absent))
		Eventually(tokenIn(east, other, "git")).Should(Equal(absent))

		annotate(secret, keys{"exclude-clusters": "*"})
		Eventually(state("git")).Should(say(api.ReasonNoTargets, "exclude-clusters"))
		Eventually(overview).Should(haveRow(home+"/east", "held", "NoTargets"))
	})
})
