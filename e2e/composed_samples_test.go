package e2e

import (
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// dataIn reads the data of a Secret, as strings.
func dataIn(cluster *rig.Cluster, namespace, name string) func() (keys, error) {
	return func() (keys, error) {
		secret, err := cluster.Secret(ctx, namespace, name)
		data := keys{}
		for key, value := range secret.Data {
			data[key] = string(value)
		}
		return data, err
	}
}

func plainSecret(namespace, name string, data keys) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: in(namespace, name), StringData: data}
}

var _ = Describe("A composed sample", func() {
	const target = metav1.NamespaceDefault

	It("bootstraps Flux with a shared CA, a token for each cluster and its own URL", func() {
		const origin, flux = "flux-fleet", "flux-system"
		registerIn(origin, "edge01", east.Credentials, nil)
		registerIn(origin, "edge02", west.Credentials, nil)
		start()
		Eventually(func() result { return courier("plan", "-f", rig.Path("config", "samples", "flux-bootstrap.yaml")) }).Should(And(HaveField("Code", 0), HaveField("Err", BeEmpty()),
			HaveField("Out", And(haveRow("create", origin+"/edge01", `\+ca.crt \+password \+url \+username`), haveRow("InputNotFound", origin+"/edge02", origin+"/git-token-edge02")))))
		applySample("flux-bootstrap.yaml")
		Eventually(stateIn(origin, flux)).Should(say(api.ReasonInputNotFound, "edge02", origin+"/git-token-edge02"))
		Eventually(dataIn(east, flux, flux)).Should(Equal(keys{"ca.crt": "replace-me", "password": "replace-me", "username": "git", "url": "https://git.example.com/fleet/edge01.git"}))
		Expect(tokenIn(west, flux, flux)()).To(Equal(absent))

		own := create(hub, plainSecret(origin, "git-token-edge02", keys{"password": "two"}))
		succeeds("wait", origin+"/"+flux, "--timeout=1m")
		Expect(dataIn(west, flux, flux)()).To(Equal(keys{"ca.crt": "replace-me", "password": "two", "username": "git", "url": "https://git.example.com/fleet/edge02.git"}))
		onEast := writesSince(east)
		edit(hub, own, func(s *corev1.Secret) { s.Data["password"] = []byte("rotated") })
		succeeds("wait", origin+"/"+flux, "--timeout=1m")
		Expect(dataIn(west, flux, flux)()).To(HaveKeyWithValue("password", "rotated"))
		Expect(onEast()).To(BeEmpty())
		succeeds("wait", origin+"/"+flux, "--target", "edge02/"+flux)
	})

	It("overrides a default in one region, and waits for an override that goes", func() {
		const origin = "registry-fleet"
		registerIn(origin, "paris", east.Credentials, keys{"region": "EU"})
		unlabelled := registerIn(origin, "ohio", west.Credentials, nil)
		applySample("default-with-override.yaml")
		controller := start("--prune-delay=1h")
		registry := func(host string) OmegaMatcher {
			return HaveKeyWithValue(corev1.DockerConfigJsonKey, ContainSubstring(`"`+host+`"`))
		}
		succeeds("wait", origin+"/regcred", "--timeout=1m")
		Expect(dataIn(east, target, "regcred")()).To(registry("eu.registry.example.com"))
		Expect(dataIn(west, target, "regcred")()).To(registry("registry.example.com"))
		Expect(copyIn(west, target, "regcred").Type).To(Equal(corev1.SecretTypeDockerConfigJson))
		for region, host := range map[string]string{"eu": "eu.registry.example.com", "us": "registry.example.com"} {
			edit(hub, unlabelled, func(c *v1beta2.Cluster) { c.Labels = keys{"region": region} })
			Eventually(dataIn(west, target, "regcred")).Should(registry(host))
		}

		By("deleting the override while no controller runs")
		Expect(controller.Stop()).To(Succeed())
		remove(hub, plainSecret(origin, "registry-eu", nil))
		controller = start("--prune-delay=1h")
		Eventually(stateIn(origin, "regcred")).Should(say(api.ReasonPending, "optional input "+origin+"/registry-eu has gone"))
		Expect(dataIn(east, target, "regcred")()).To(registry("eu.registry.example.com"))
		Expect(controller.Stop()).To(Succeed())
		start()
		succeeds("wait", origin+"/regcred", "--timeout=1m")
		Expect(dataIn(east, target, "regcred")()).To(registry("registry.example.com"))
	})

	It("sends a certificate whole to the ingress clusters, and only its CA to the others", func() {
		const origin = "certificate-fleet"
		registerIn(origin, "ingress", east.Credentials, keys{"role": "ingress"})
		registerIn(origin, "worker", west.Credentials, nil)
		applySample("certificate-views.yaml")
		data := keys{"tls.crt": string(certificateUntil(time.Now().Add(100 * time.Hour))), "tls.key": "private", "ca.crt": newAuthority("issuer").pem}
		DeferCleanup(forgetCertificates)
		issued := plainSecret(origin, "wildcard-tls", data)
		issued.Type, issued.Annotations = corev1.SecretTypeTLS, keys{"cert-manager.io/certificate-name": "wildcard"}
		create(hub, issued)
		start()
		succeeds("wait", "-n", origin, "wildcard", "wildcard-ca", "--timeout=1m")
		Expect(dataIn(east, target, "wildcard")()).To(Equal(data))
		Expect(copyIn(east, target, "wildcard").Type).To(Equal(corev1.SecretTypeTLS))
		for _, cluster := range []*rig.Cluster{east, west} {
			Expect(dataIn(cluster, target, "wildcard-ca")()).To(Equal(keys{"ca.crt": data["ca.crt"]}))
		}
		Expect(west.Kubectl(ctx, nil, "get", "secrets", "-A", "-o", "yaml")).NotTo(ContainSubstring("tls.key"))
		Expect(succeeds("status", "-n", origin)).To(And(haveRow("wildcard", "expires in 4 days"), haveRow("wildcard-ca", "-$")))
		Expect(reread(hub, issued.DeepCopy()).ResourceVersion).To(Equal(issued.ResourceVersion))
	})

	It("outlasts the replacement of a Helm-made Secret with no gap and no roll, and rolls for a new value", long, func() {
		const origin = "database-fleet"
		registerIn(origin, "edge01", east.Credentials, nil)
		// The helpers for workloads look in the spec's own namespace.
		sample := strings.Replace(string(must(os.ReadFile(rig.Path("config", "samples", "helm-made-secret.yaml")))), "namespaces: shop", "namespaces: "+home, 1)
		must(hub.Kubectl(ctx, []byte(sample), "apply", "-f", "-"))
		install := func(password string) *corev1.Secret {
			return create(hub, plainSecret(origin, "postgresql", keys{"password": password, "admin": unique("admin")}))
		}
		made := install("one")
		create(east, newDeployment("shop", func(pod *corev1.PodSpec) {
			pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: references("database")[0]}}}
		}))
		rolls := templatesSeen()
		start()
		succeeds("wait", origin+"/database", "--timeout=1m")
		awaitNoRestartDue(east, "database")
		writes := writesSince(east)

		remove(hub, made)
		Eventually(stateIn(origin, "database")).Should(say(api.ReasonInputNotFound))
		register("west", west.Credentials)
		caughtUpPruning(west, "west")
		made = install("one")
		succeeds("wait", origin+"/database", "--timeout=1m")
		Expect(writes()).To(BeEmpty())

		remove(hub, made)
		install("two")
		succeeds("wait", origin+"/database", "--timeout=1m")
		Expect(dataIn(east, home, "database")()).To(Equal(keys{"password": "two"}))
		Expect(rolls()).To(Equal(map[string]int{"shop": 1}))
	})
})
