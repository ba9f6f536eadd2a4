package e2e

import (
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// templatesSeen watches east's Deployments in home, and reads how often each one's template has changed.
// A reading covers every change that was made before it.
func templatesSeen() func() map[string]int {
	list := func() []appsv1.Deployment {
		var deployments appsv1.DeploymentList
		Expect(east.List(ctx, &deployments, client.InNamespace(home))).To(Succeed())
		return deployments.Items
	}
	watch := must(east.WatchIn(ctx, home, &appsv1.DeploymentList{}))
	DeferCleanup(watch.Stop)
	latest, rolls := map[string]*appsv1.Deployment{}, map[string]int{}
	for _, deployment := range list() {
		latest[deployment.Name], rolls[deployment.Name] = &deployment, 0
	}
	readEvent := func() {
		var deployment *appsv1.Deployment
		select {
		case event := <-watch.ResultChan():
			Expect(event.Object).To(BeAssignableToTypeOf(deployment))
			deployment = event.Object.(*appsv1.Deployment)
		case <-time.After(time.Minute):
			Fail("the watch on Deployments has stalled")
		}
		// The watch begins at the server's cache, which may be older than the first list.
		if before := latest[deployment.Name]; deployment.Generation > before.Generation {
			if !equality.Semantic.DeepEqual(deployment.Spec.Template, before.Spec.Template) {
				rolls[deployment.Name]++
			}
			latest[deployment.Name] = deployment
		}
	}
	return func() map[string]int {
		for _, live := range list() {
			for latest[live.Name].Generation < live.Generation {
				readEvent()
			}
		}
		return maps.Clone(rolls)
	}
}

var _ = Describe("restart", func() {
	It("rolls each reader once per rotation, and for nothing else", SpecPriority(1), func() {
		register("east", east.Credentials)
		first, second := corev1.LocalObjectReference{Name: "first"}, corev1.LocalObjectReference{Name: "second"}
		for name, reads := range map[string]func(*corev1.PodSpec){
			"none": nil,
			"volume": func(pod *corev1.PodSpec) {
				pod.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: first.Name}}}}
			},
			"projected": func(pod *corev1.PodSpec) {
				sources := []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: first}}}
				pod.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}}}
			},
			"env": func(pod *corev1.PodSpec) {
				pod.InitContainers[0].Env = []corev1.EnvVar{{Name: "T", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: first, Key: "token"}}}}
			},
			"both": func(pod *corev1.PodSpec) {
				pod.Containers[0].EnvFrom = []corev1.EnvFromSource{
					{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: first}}, {SecretRef: &corev1.SecretEnvSource{LocalObjectReference: second}}}
			},
		} {
			create(east, newDeployment(name, reads))
		}
		create(east, newDeployment("witness", nil))
		witness := source("witness", keys{"clusters": "east", "restart": "true", "mount-selector": "app=witness"})
		seen := templatesSeen()
		rolls := func() map[string]int {
			all := seen()
			delete(all, witness.Name)
			return all
		}
		// A roll comes some seconds after its cause. The witness's is caused last, so by then every other has come.
		settledRolls := func() map[string]int {
			GinkgoHelper()
			delivered(witness.Name)
			before := seen()[witness.Name]
			rotate(witness, unique("token"))
			Eventually(seen).Should(HaveKeyWithValue(witness.Name, before+1))
			delivered(witness.Name)
			return rolls()
		}
		options := keys{"clusters": "east", "restart": "true"}
		one, two := source(first.Name, options), source(second.Name, options)
		controller := start()
		settle := func() {
			GinkgoHelper()
			delivered(first.Name)
			delivered(second.Name)
		}
		settle()
		edit(hub, one, func(s *corev1.Secret) { s.Labels = keys{"only": "metadata"} })
		settle()
		remove(east, copyOn(east, first.Name))
		edit(east, copyOn(east, second.Name), func(s *corev1.Secret) { s.Data["token"] = []byte("edited") })
		Eventually(token(east, first.Name)).Should(Equal("v1"))
		Eventually(token(east, second.Name)).Should(Equal("v1"))
		Expect(settledRolls()).To(HaveEach(0))

		rotate(one, "v2")
		rotate(two, "v2")
		settle()
		once := map[string]int{"none": 0, "volume": 1, "projected": 1, "env": 1, "both": 1}
		Eventually(rolls).Should(Equal(once))

		By("a restart of the controller, and a GitOps tool that replaces the object")
		awaitNoRestartDue(east, first.Name)
		awaitNoRestartDue(east, second.Name)
		Expect(controller.Stop()).To(Succeed())
		controller = start()
		edit(east, newDeployment("volume", nil), func(d *appsv1.Deployment) {
			d.Annotations = nil
			delete(d.Spec.Template.Annotations, api.StampRestartedFor)
		})
		once["volume"]++ // The tool's own change.
		Eventually(func() keys { return currentDeployment(newDeployment("volume", nil)).Annotations }).Should(HaveKey(api.StampWiring))
		Expect(settledRolls()).To(Equal(once))

		By("a rotation while the controller is down")
		Expect(controller.Stop()).To(Succeed())
		rotate(one, "v3")
		rotate(two, "v3")
		start()
		settle()
		Eventually(rolls).Should(Equal(map[string]int{"none": 0, "volume": 3, "projected": 2, "env": 2, "both": 2}))
	})
})
