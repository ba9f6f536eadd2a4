package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// bundleOn reads the key ca.crt of the copy named trust in home, of either kind.
func bundleOn(cluster *rig.Cluster) func() (string, error) {
	return func() (string, error) {
		var configMap corev1.ConfigMap
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: home, Name: "trust"}, &configMap); !apierrors.IsNotFound(err) {
			return configMap.Data["ca.crt"], err
		}
		data, err := dataIn(cluster, home, "trust")()
		return data["ca.crt"], err
	}
}

// authority is a CA, with a TLS server that only it vouches for.
type authority struct{ pem, server string }

func newAuthority(name string) authority {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	Expect(err).To(Succeed())
	root := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, NotAfter: root.NotAfter, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{must(x509.CreateCertificate(rand.Reader, leaf, root, public, private))}, PrivateKey: private}}}
	server.StartTLS()
	DeferCleanup(server.Close)
	der := must(x509.CreateCertificate(rand.Reader, root, root, public, private))
	return authority{pem: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), server: server.Listener.Addr().String()}
}

// isTrustedBy reports whether a client with this bundle can connect to the authority's server.
func (a authority) isTrustedBy(bundle string) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(bundle))
	connection, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(ctx, "tcp", a.server)
	if err == nil {
		_ = connection.Close() // The handshake was all that mattered.
	}
	return err == nil
}

// trust matches a bundle that verifies the servers of all these authorities, and has no other certificate.
func trust(all ...authority) OmegaMatcher {
	return Satisfy(func(bundle string) bool {
		return strings.Count(bundle, "BEGIN") == len(all) && !slices.ContainsFunc(all, func(a authority) bool { return !a.isTrustedBy(bundle) })
	})
}

// keepsTrusting reads a cluster's bundle over and over. The function that it returns ends that, and fails the spec if one did not verify the authority.
func keepsTrusting(cluster *rig.Cluster, a authority) (stop func()) {
	var stopped, broken atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for last := ""; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
			bundle, err := bundleOn(cluster)()
			if apierrors.IsNotFound(err) {
				// The copy may have changed its kind between the reads of the two kinds.
				bundle, err = bundleOn(cluster)()
			}
			if err != nil || (bundle != last && !a.isTrustedBy(bundle)) {
				broken.Store(true)
			}
			last = bundle
		}
	})
	DeferCleanup(func() { stopped.Store(true); reader.Wait() })
	return func() {
		GinkgoHelper()
		stopped.Store(true)
		reader.Wait()
		Expect(broken.Load()).To(BeFalse(), "for a moment, %s did not trust the old CA", cluster.Name)
	}
}

func authorityInput(name string, a authority) *corev1.Secret {
	GinkgoHelper()
	return create(hub, plainSecret(home, name, keys{"ca.crt": a.pem}))
}

func replaceAuthority(input *corev1.Secret, text string) {
	GinkgoHelper()
	edit(hub, input, func(s *corev1.Secret) { s.Data["ca.crt"] = []byte(text) })
}

func forgetCertificates() {
	GinkgoHelper()
	Expect(hub.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(rig.ControllerNamespace), client.HasLabels{"overlap." + api.Prefix + "memory"})).To(Succeed())
}

var _ = Describe("A bundle", func() {
	var (
		old, next authority
		root      *corev1.Secret
	)
	bundle := func(short keys) *corev1.Secret {
		all := keys{"cluster-selector": "*", "from": "root", "keys": "ca.crt", "merge": "ca.crt", "overlap": "720h"}
		maps.Copy(all, short)
		return composed("trust", all)
	}
	run := func(command string, flags ...string) string {
		GinkgoHelper()
		return succeeds(append([]string{command, "trust", "-n", home}, flags...)...)
	}
	awaitBundle := func() { GinkgoHelper(); run("wait", "--timeout=1m") }

	BeforeEach(func() {
		DeferCleanup(forgetCertificates)
		old, next = newAuthority("old"), newAuthority("next")
		allowRead("*")
		root = authorityInput("root", old)
	})

	It("rotates a CA with no outage, and loses the old one at the end of its overlap or by revoke-old", func() {
		register("east", east.Credentials)
		allowConfigMaps(east, west)
		src := bundle(keys{"kind": "ConfigMap"})
		start()
		awaitBundle()
		stop := keepsTrusting(east, old)
		replaceAuthority(root, next.pem)
		awaitBundle()
		Expect(bundleOn(east)()).To(trust(old, next))

		By("giving a cluster that joins the same bundle, on which the commands agree")
		register("west", west.Credentials)
		Eventually(bundleOn(west)).Should(Equal(must(bundleOn(east)())))
		run("wait", "--target", "west/"+home)
		Expect(succeeds("plan", "-n", home, "-o", "json")).To(ContainSubstring(`"upToDate": 2`))
		Expect(run("status")).To(And(haveRow("ca.crt", `\S+Z`, "CN=old"), haveRow("ca.crt", "-", "CN=next")))
		Expect(courier("wait", "trust", "-n", home, "--for=safe-to-revoke", "--timeout=0").Err).To(ContainSubstring("1 earlier certificate still overlaps"))

		By("leaving the copies alone while an input has a private key")
		replaceAuthority(root, next.pem+"-----BEGIN PRIVATE KEY-----\n")
		Eventually(state("trust")).Should(say(api.ReasonInvalid, `"ca.crt" of the input root has a private key`))
		replaceAuthority(root, next.pem)
		restored := time.Now()
		awaitBundle()
		stop()
		time.Sleep(time.Until(restored.Add(time.Second))) // The times have whole seconds.

		run("revoke-old", "--yes", "--timeout=1m")
		Expect([]string{must(bundleOn(east)()), must(bundleOn(west)())}).To(HaveEach(trust(next)))

		By("not taking the end of an overlap for a new certificate")
		changed := must(decode[struct{ DataChanged time.Time }](courier("status", "trust", "--readers", "-n", home, "-o", "json")))
		Expect(changed.DataChanged).To(BeTemporally("<=", restored))

		By("ending an overlap by itself")
		annotate(src, keys{"overlap": "3s"})
		replaced := time.Now()
		replaceAuthority(root, old.pem)
		Eventually(bundleOn(east)).Should(trust(old))
		Expect(time.Since(replaced)).To(BeNumerically(">=", 3*time.Second))
	})

	It("keeps the old CA across a restart and a pause, and when the hub has forgotten it", Label("extended"), func() {
		register("east", east.Credentials)
		src, third := bundle(nil), newAuthority("third")
		controller := start()
		awaitBundle()
		stop := keepsTrusting(east, old)
		Expect(controller.Stop()).To(Succeed())
		replaceAuthority(root, next.pem)
		controller = start()
		awaitBundle()
		Expect(bundleOn(east)()).To(trust(old, next))

		By("keeping it under a key that is renamed")
		annotate(src, keys{"keys": "ca.crt, ca.crt=ca.pem"})
		awaitBundle()
		Expect(dataIn(east, home, "trust")()).To(HaveKeyWithValue("ca.pem", trust(old, next)))

		annotate(src, keys{"paused": "true"})
		Eventually(state("trust")).Should(say(api.ReasonPaused))
		replaceAuthority(root, third.pem)
		forgetCertificates()
		annotate(src, keys{"paused": "-"})
		awaitBundle()
		Expect(bundleOn(east)()).To(trust(old, next, third))

		Expect(controller.Stop()).To(Succeed())
		forgetCertificates()
		start()
		Eventually(state("trust")).Should(say(api.ReasonHubRestored, "no record", "promote"))
		Expect(bundleOn(east)()).To(trust(old, next, third))
		stop()
		run("promote", "--all")
		Eventually(bundleOn(east)).Should(trust(third))
	})

	DescribeTable("goes through the waves of a rollout, with two shards", Label("extended"), func(from string, hasOwn bool) {
		registerOneInEachShard()
		var own, ownNext []authority
		kind := "Secret"
		if hasOwn {
			allowConfigMaps(east, west)
			kind = "ConfigMap"
			own = []authority{newAuthority("own")}
			authorityInput("ca-"+westName, own[0])
		}
		bundle(keys{"kind": kind, "from": from, "rollout": "1", "rollout-soak": "0s", "rollout-promotion": "manual"})
		startPair(hub.Server.Address)
		awaitBundle()
		stop := keepsTrusting(west, old)
		replaceAuthority(root, next.pem)
		Eventually(bundleOn(east)).Should(trust(old, next))
		Expect(bundleOn(west)()).To(trust(append(own, old)...))
		run("rollback")
		Eventually(bundleOn(east)).Should(trust(old))
		run("promote", "--all")
		awaitBundle()
		if hasOwn {
			ownNext = []authority{newAuthority("own next")}
			replaceAuthority(&corev1.Secret{ObjectMeta: in(home, "ca-"+westName)}, ownNext[0].pem)
			Eventually(state("trust")).Should(say(api.ReasonRolloutWaiting))
			run("promote", "--all")
			awaitBundle()
		}
		Expect(bundleOn(east)()).To(trust(old, next))
		Expect(bundleOn(west)()).To(trust(slices.Concat(own, ownNext, []authority{old, next})...))
		stop()

		run("revoke-old", "--yes", "--timeout=1m")
		Expect(bundleOn(east)()).To(trust(next))
		Expect(bundleOn(west)()).To(trust(append(ownNext, next)...))
	},
		Entry("if all clusters share it", "root", false),
		Entry("as ConfigMaps, if one has an input of its own", "root, ca-${cluster.name}?", true),
	)

	It("sends no CA that was rolled back once that is taken out", extended, func() {
		registerBoth()
		bundle(keys{"from": "root", "rollout": "1", "rollout-soak": "0s", "rollout-promotion": "manual"})
		start()
		awaitBundle()
		replaceAuthority(root, next.pem)
		awaitsPromotion("trust", 2)
		Expect(bundleOn(east)()).To(trust(old, next))
		// A stamp has whole seconds, so a copy may look older than the hub's memory of the certificates.
		edit(east, copyOn(east, "trust"), func(s *corev1.Secret) { s.Annotations[api.StampDeliveredAt] = "2020-01-01T00:00:00Z" })
		run("rollback")
		Eventually(bundleOn(east)).Should(trust(old))
		replaceAuthority(root, old.pem)
		delivered("trust")
		Expect(bundleOn(east)()).To(trust(old))
		Expect(bundleOn(west)()).To(trust(old))
	})

	It("is a ConfigMap for a BackendTLSPolicy, as in the sample", func() {
		const origin = "backend-pki"
		allowConfigMaps(east)
		newNamespace(east, "shop-backend", nil)
		applySample("backend-tls-policy.yaml")
		registerIn(origin, "edge01", east.Credentials, nil)
		create(hub, plainSecret(origin, "backend-ca", keys{"ca.crt": old.pem, "tls.key": "-----BEGIN PRIVATE KEY-----"}))
		start()
		succeeds("wait", origin+"/backend-trust", "--timeout=1m")
		Expect(reread(east, &corev1.ConfigMap{ObjectMeta: in("shop-backend", "backend-trust")}).Data).To(And(HaveLen(1), HaveKeyWithValue("ca.crt", trust(old))))
	})

	It("is not made without merge, and status and plan then say which key is overridden", func() {
		register("east", east.Credentials)
		authorityInput("partner", next)
		composed("trust", keys{"clusters": "east", "from": "root, partner"})
		start()
		awaitBundle()
		const note = "ca.crt of root is overridden by partner"
		Expect(run("status")).To(ContainSubstring(note))
		Expect(courier("plan", "-n", home).Err).To(ContainSubstring(note))
	})

	It("of registries is one pull secret, as in the sample", func() {
		const origin = "registries-fleet"
		registerIn(origin, "edge01", east.Credentials, nil)
		applySample("several-registries.yaml")
		start()
		succeeds("wait", origin+"/registries", "--timeout=1m")
		Expect(copyIn(east, "default", "registries")).To(And(HaveField("Type", corev1.SecretTypeDockerConfigJson),
			HaveField("Data", HaveKeyWithValue(corev1.DockerConfigJsonKey, containAll("registry.example.com", "ghcr.io")))))
	})
})
