package e2e

import (
	"maps"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// allowConfigMaps gives the controller that right on some clusters. The result takes it away, which the end of the spec does too.
func allowConfigMaps(clusters ...*rig.Cluster) (withdraw func()) {
	GinkgoHelper()
	change := func(allowed bool, command ...string) {
		for _, cluster := range clusters {
			must(cluster.Kubectl(ctx, nil, append(command, "-f", rig.Path("config", "samples", "target-rbac-configmaps.yaml"))...))
			Eventually(can(cluster, rig.Courier, "create", "configmaps")).Should(Equal(allowed))
		}
	}
	change(true, "create", "--validate=false")
	withdraw = func() { change(false, "delete", "--ignore-not-found") }
	DeferCleanup(withdraw)
	return withdraw
}

// public adds the annotations that make a source's token a ConfigMap.
func public(more keys) keys {
	all := keys{"kind": "ConfigMap", "keys": "token"}
	maps.Copy(all, more)
	return all
}

func configMapOn(cluster *rig.Cluster, name string) *corev1.ConfigMap {
	GinkgoHelper()
	return reread(cluster, &corev1.ConfigMap{ObjectMeta: in(home, name)})
}

// publicToken is token for a ConfigMap.
func publicToken(cluster *rig.Cluster, name string) func() (string, error) {
	return func() (string, error) {
		var found corev1.ConfigMap
		err := cluster.Get(ctx, client.ObjectKey{Namespace: home, Name: name}, &found)
		if apierrors.IsNotFound(err) {
			return absent, nil
		}
		return found.Data["token"], err
	}
}

func aboutConfigMaps(r rig.Request) bool { return r.About.Resource == "configmaps" }

var _ = Describe("A copy that is a ConfigMap", func() {
	It("is planned, delivered, repaired, shown and removed like a Secret, and beside one of its name", func() {
		allowConfigMaps(east)
		registerBoth()
		source("namesake", keys{"cluster-selector": "*", "name": "ca"})
		controller := start()
		delivered("namesake")
		Expect(planWith(hub.KubeconfigFile, annotatedManifest("ca", public(keys{"clusters": "east"}))).Out).To(haveRow("create", home+"/east", "ConfigMap"))
		untouched := requestsSince(west, aboutConfigMaps)

		secret := newSecret(home, "ca", public(keys{"clusters": "east", "keys": "token, store"}))
		secret.Data["store"], secret.Data["password"] = []byte{0xff, 0}, []byte("unlisted")
		create(hub, secret)
		succeeds("wait", "ca", "-n", home)
		Expect(configMapOn(east, "ca")).To(And(HaveField("Data", map[string]string{"token": "v1"}), HaveField("BinaryData", map[string][]byte{"store": {0xff, 0}})))
		rotate(secret, "v2")
		succeeds("wait", "ca", "-n", home, "--target", "east/"+home)
		Expect(token(east, "ca")()).To(Equal("v1"))
		edit(east, configMapOn(east, "ca"), func(c *corev1.ConfigMap) { c.Data["token"] = "tampered" })
		Eventually(publicToken(east, "ca")).Should(Equal("v2"))
		Eventually(func() string { return courier("status", "--cluster", "east", "-n", home, "-o", "json").Out }).Should(ContainSubstring(`"configmap/ca"`))
		Expect(untouched()).To(BeEmpty(), "no source sends one to that cluster")

		By("refusing a private key, and somebody else's ConfigMap")
		rotate(secret, "-----BEGIN PRIVATE KEY-----")
		Eventually(state("ca")).Should(say(api.ReasonInvalid, "private key"))
		Expect(publicToken(east, "ca")()).To(Equal("v2"))
		create(east, &corev1.ConfigMap{ObjectMeta: in(home, "theirs")})
		source("theirs", public(keys{"clusters": "east"}))
		Eventually(state("theirs")).Should(say(api.ReasonConflict, "ConfigMap "+home+"/theirs exists"))

		By("finding the leftover with no record of it, and no source that has that kind")
		remove(hub, newSecret(home, "theirs", nil))
		rotate(secret, "v3")
		delivered("ca")
		awaitLedger()
		Expect(controller.Stop()).To(Succeed())
		remove(hub, secret)
		deleteAll(hub, api.Group, api.GroupVersion.Version, "ClusterDelivery")
		start()
		succeeds("wait", "ca", "-n", home, "--for=removed")
		Expect(publicToken(east, "ca")()).To(Equal(absent))
		Expect(token(east, "ca")()).To(Equal("v1"))
	})

	It("needs a right and a grant of its own, and holds up no Secret for the lack of them", extended, func() {
		fleet := newNamespace(hub, unique("fleet"), nil).Name
		cluster := registerIn(fleet, "east", east.Credentials, nil)
		annotate(cluster, keys{"allow-from": home})
		target := keys{"clusters": fleet + "/east"}
		secret, configMap := source("git", target), source("ca", public(target))
		start()
		Eventually(state("ca")).Should(say(api.ReasonForbidden, "takes no ConfigMaps", "allow-from="+home+":"+home))
		annotate(cluster, keys{"allow-from": home + ":*"})
		Eventually(state("ca")).Should(say(api.ReasonForbidden, "may not list configmaps", "target-rbac-configmaps.yaml"))
		rotate(secret, "v2")
		succeeds("wait", "git", "-n", home)
		withdraw := allowConfigMaps(east)
		delivered("ca")

		By("not taking a copy that it may no longer list for gone")
		withdraw()
		asSecret := annotatedManifest("ca", public(keys{"clusters": fleet + "/east", "kind": "Secret"}))
		planned := planWith(hub.KubeconfigFile, asSecret)
		Expect(planned.Out + planned.Err).To(ContainSubstring("may not list configmaps"))
		Expect(planWith(hub.KubeconfigFile, asSecret, "--strict").Code).To(Equal(1))
		allowConfigMaps(east)
		annotate(configMap, keys{"on-delete": "keep"})
		delivered("ca")
		remove(hub, configMap)
		Eventually(whoHolds("--cluster", fleet+"/east")).Should(ContainElement(ContainSubstring("kept")))
		withdraw()
		Expect(courier("prune", "--source", home+"/ca", "--yes")).To(failWith("copies may remain"))
		allowConfigMaps(east)
		succeeds("prune", "--source", home+"/ca", "--yes")
		Expect(publicToken(east, "ca")()).To(Equal(absent))
	})

	It("takes a Secret's place with no gap in the copies or the mounts, and has its readers", func() {
		allowConfigMaps(east)
		register("east", east.Credentials)
		mounting := create(east, newDeployment("mounting", nil))
		secret := source("ca", keys{"clusters": "east", "mount-selector": "*", "restart": "true"})
		start()
		delivered("ca")
		path, mounted := podOf(mounting).Containers[0].VolumeMounts[0].MountPath, currentDeployment(mounting).Generation
		writes := requestsSince(east, func(r rig.Request) bool { return r.Verb == "create" || r.Verb == "delete" })
		annotate(secret, public(nil))
		Eventually(token(east, "ca")).Should(Equal(absent))
		delivered("ca")
		Eventually(writes).Should(HaveExactElements(HaveField("About.Resource", "configmaps"), HaveField("About.Resource", "secrets")))
		Expect(podOf(mounting).Volumes).To(ConsistOf(HaveField("ConfigMap.Name", "ca")))
		Expect(podOf(mounting).Containers[0].VolumeMounts).To(ConsistOf(HaveField("MountPath", path)))
		Expect(mounted).To(BeNumerically("<", currentDeployment(mounting).Generation))

		fromEnvironment := func(pod *corev1.PodSpec) {
			pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "ca"}}}}
		}
		runningPod(east, "reader", time.Now().Add(-time.Hour), fromEnvironment)
		runningPod(east, "of-a-secret", time.Now().Add(-time.Hour), readingSecret("ca", ""))
		rotate(secret, "v2")
		Eventually(func() map[string]string { return currentDeployment(mounting).Spec.Template.Annotations }).Should(HaveKey(api.StampRestartedFor))
		Expect(readersOf("ca")()).To(ConsistOf("east reader stale"))
		remove(hub, secret)
		Eventually(publicToken(east, "ca")).Should(Equal(absent))
		Expect(podOf(mounting).Volumes).To(BeEmpty())
	})

	It("comes in waves, and never has a value that was a Secret's", func() {
		allowConfigMaps(east, west)
		registerBoth()
		secret := source("ca", manual(keys{"keys": "token"}))
		start()
		delivered("ca")
		edit(hub, secret, func(s *corev1.Secret) {
			s.Annotations, s.Data["token"] = annotations(manual(public(nil))), []byte("v2")
		})
		awaitsPromotion("ca", 2)
		Eventually(tokens("ca")).Should(Equal(absent + " v1"))
		Expect(publicToken(east, "ca")()).To(Equal("v2"))
		Expect(publicToken(west, "ca")()).To(Equal(absent))
		succeeds("rollback", "ca", "-n", home)
		Eventually(tokens("ca")).Should(Equal("v1 v1"))
		Eventually(publicToken(east, "ca")).Should(Equal(absent))

		rotate(secret, "v3")
		awaitsPromotion("ca", 3)
		succeeds("promote", "ca", "-n", home)
		Expect(waitFor("ca")).To(passWith())
		Expect(publicToken(west, "ca")()).To(Equal("v3"))
		Eventually(tokens("ca")).Should(Equal(absent + " " + absent))
	})

	It("never takes the place of the controller's own on the hub", extended, func() {
		installInCluster()
		source("squatter", public(keys{"clusters": "in-cluster", "namespaces": rig.ControllerNamespace, "name": "secret-courier", "on-conflict": "adopt"}))
		source("ca", public(keys{"clusters": "in-cluster"}))
		start("--trusted-namespaces", home)
		Eventually(state("ca")).Should(say(api.ReasonForbidden, "in-cluster-configmaps"))
		rights := rig.Path("config", "components", "in-cluster-configmaps", "rbac.yaml")
		must(hub.Kubectl(ctx, nil, "apply", "-f", rights))
		DeferCleanup(func() { must(hub.Kubectl(ctx, nil, "delete", "-f", rights)) })
		Eventually(publicToken(hub, "ca")).Should(Equal("v1"))
		Eventually(state("squatter")).Should(say(api.ReasonConflict, "never overwritten"))
	})

	It("gets its right from register, which does not take that away from under a copy", func() {
		DeferCleanup(removeAccounts)
		Expect(succeeds(registeringEast("--configmaps", "--namespaces", home)...)).To(ContainSubstring("Secrets and ConfigMaps in " + home))
		secret := source("ca", public(keys{"clusters": "edge"}))
		start()
		delivered("ca")
		refused(registeringEast("--configmaps=false"), "--configmaps=false", home+"/configmap/ca")
		succeeds("drain", "edge", "-n", home, "--yes")
		Expect(publicToken(east, "ca")()).To(Equal(absent))
		remove(hub, secret)
		succeeds(registeringEast("--configmaps=false")...)
		Expect(strings.Join(accountObjects(east), "")).NotTo(ContainSubstring("configmaps"))
	})
})
