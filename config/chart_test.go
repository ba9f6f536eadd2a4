package config

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/yaml"
)

// typed fails on a field that the type does not have.
func typed[T any](t *testing.T, rendered *unstructured.Unstructured) T {
	t.Helper()
	var object T
	if rendered == nil {
		t.Fatalf("the chart has no such %T", object)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(rendered.Object, &object, true); err != nil {
		t.Fatal(err)
	}
	return object
}

func chartPod(t *testing.T, values string) corev1.PodSpec {
	t.Helper()
	return typed[appsv1.Deployment](t, helm(t, defaultNamespace, values)["Deployment/secret-courier"]).Spec.Template.Spec
}

func TestChartPassesFlags(t *testing.T) {
	args := chartPod(t, `
flags:
  trusted-namespaces: [platform, team-a]
  prune: false
  prune-delay: 30s
  max-watched-clusters: 1000000
`).Containers[0].Args

	for _, want := range []string{
		"--trusted-namespaces=platform,team-a", "--prune=false", "--prune-delay=30s", "--max-watched-clusters=1000000",
	} {
		if !slices.Contains(args, want) {
			t.Errorf("%s is missing from %q", want, args)
		}
	}
}

func TestChartShapesThePod(t *testing.T) {
	pod := chartPod(t, `
image: {repository: registry.example/courier, tag: v1.2.3}
imagePullSecrets: [{name: pull}]
tolerations: [{operator: Exists}]
priorityClassName: high
env: [{name: NO_PROXY, value: .internal}]
metrics: {certificateSecret: serving}
`)
	container := pod.Containers[0]
	if container.Image != "registry.example/courier:v1.2.3" || len(container.Env) != 1 {
		t.Errorf("the image or environment was not set: %+v", container)
	}
	if len(pod.ImagePullSecrets) != 1 || len(pod.Tolerations) != 1 || pod.PriorityClassName != "high" {
		t.Errorf("the pull secret, toleration or priority was not set: %+v", pod)
	}
	if len(pod.Volumes) != 1 || pod.Volumes[0].Secret.SecretName != "serving" || len(container.VolumeMounts) != 1 ||
		!slices.Contains(container.Args, "--metrics-cert-dir="+container.VolumeMounts[0].MountPath) {
		t.Errorf("the certificate is not mounted where the controller looks for it: %+v", pod)
	}
}

func TestAPackagedChartNamesItsDigestUnlessATagIsSet(t *testing.T) {
	packaged := t.TempDir()
	if err := os.CopyFS(packaged, os.DirFS("chart")); err != nil {
		t.Fatal(err)
	}
	const metadata = "{apiVersion: v2, name: secret-courier, version: 1.0.0, appVersion: v1, annotations: {secret-courier.io/image-digest: 'sha256:aa'}}"
	if err := os.WriteFile(filepath.Join(packaged, "Chart.yaml"), []byte(metadata), 0o600); err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{
		"image.repository=mirror.example/courier": "mirror.example/courier:v1@sha256:aa",
		"image.tag=mine": "secret-courier:mine",
	} {
		rendered, err := run(t, "", "helm", "template", packaged, "--set", value)
		if err != nil || !strings.Contains(string(rendered), `image: "`+want+`"`) {
			t.Errorf("with %s the image is not %s: %v", value, want, err)
		}
	}
}

func TestChartMountsAPluginBesideTheCertificate(t *testing.T) {
	const plugin = `
initContainers: [{name: fetch, image: registry.example/plugin, volumeMounts: [{name: plugins, mountPath: /out}]}]
extraVolumes: [{name: plugins, emptyDir: {}}]
extraVolumeMounts: [{name: plugins, mountPath: /plugins}]
envFrom: [{secretRef: {name: cloud}}]
`
	for values, want := range map[string][]string{
		plugin: {"plugins"},
		plugin + "metrics: {certificateSecret: serving}": {"plugins", "metrics-certificate"},
	} {
		pod := chartPod(t, values)
		container := pod.Containers[0]
		var volumes, mounts []string
		for _, volume := range pod.Volumes {
			volumes = append(volumes, volume.Name)
		}
		for _, mount := range container.VolumeMounts {
			mounts = append(mounts, mount.Name)
		}
		if !slices.Equal(volumes, want) || !slices.Equal(mounts, want) {
			t.Errorf("got the volumes %q and the mounts %q, want %q", volumes, mounts, want)
		}
		if len(pod.InitContainers) != 1 || pod.InitContainers[0].Image != "registry.example/plugin" {
			t.Errorf("got the init containers %+v", pod.InitContainers)
		}
		if len(container.EnvFrom) != 1 || container.EnvFrom[0].SecretRef.Name != "cloud" {
			t.Errorf("got envFrom %+v", container.EnvFrom)
		}
	}
}

func TestChartGivesCustomKindsTheirFileAndRights(t *testing.T) {
	const values = `
metrics: {certificateSecret: serving}
podAnnotations: {team: platform}
customClusterKinds:
  - {name: hive, resource: clusterdeployments.hive.openshift.io, version: v1, secret: {name: "{.metadata.name}"}}
`
	all := helm(t, defaultNamespace, values)
	template := typed[appsv1.Deployment](t, all["Deployment/secret-courier"]).Spec.Template
	container := template.Spec.Containers[0]

	// The files that the controller sees, by path.
	files := map[string]string{}
	for _, mount := range container.VolumeMounts {
		for _, volume := range template.Spec.Volumes {
			if volume.Name == mount.Name && volume.ConfigMap != nil {
				for key, text := range typed[corev1.ConfigMap](t, all["ConfigMap/"+volume.ConfigMap.Name]).Data {
					files[path.Join(mount.MountPath, key)] = text
				}
			}
		}
	}
	var file string
	for _, arg := range container.Args {
		if name, ok := strings.CutPrefix(arg, "--cluster-kinds-file="); ok {
			file = files[name]
		}
	}
	const want = `{"kinds":[{"name":"hive","resource":"clusterdeployments.hive.openshift.io","secret":{"name":"{.metadata.name}"},"version":"v1"}]}`
	if got, err := yaml.YAMLToJSON([]byte(file)); err != nil || string(got) != want {
		t.Errorf("the controller reads %s, want %s: %v", got, want, err)
	}

	rules := typed[rbacv1.ClusterRole](t, all["ClusterRole/secret-courier-custom-cluster-kinds"]).Rules
	if !reflect.DeepEqual(rules, []rbacv1.PolicyRule{{
		APIGroups: []string{"hive.openshift.io"}, Resources: []string{"clusterdeployments"}, Verbs: []string{"get", "list", "watch"},
	}}) {
		t.Errorf("got the rules %+v", rules)
	}

	edited := helm(t, defaultNamespace, strings.Replace(values, "version: v1", "version: v2", 1))
	annotations := typed[appsv1.Deployment](t, edited["Deployment/secret-courier"]).Spec.Template.Annotations
	if maps.Equal(annotations, template.Annotations) || annotations["team"] != "platform" {
		t.Errorf("an edit must roll the Pods, and keep podAnnotations: got %v after %v", annotations, template.Annotations)
	}
}

// helm upgrade --reuse-values leaves out the values that the installed chart did not have.
func TestChartRendersWithoutItsNewerValues(t *testing.T) {
	got := helm(t, defaultNamespace, "{configMapInputs: null, hubTokens: null, externalHub: null, clusterKinds: null, customClusterKinds: null, "+
		"envFrom: null, initContainers: null, extraVolumes: null, extraVolumeMounts: null}")
	if want := helm(t, defaultNamespace, "{}"); !reflect.DeepEqual(got, want) {
		t.Error(diff.Diff(want, got))
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, named := range map[string]string{
		"incluster: {enabled: true}":                                    "incluster",
		"inCluster: {enabled: 'false'}":                                 "enabled",
		"flags: {prune-dely: 30s}":                                      "prune-dely",
		"flags: {prune-delay: '30'}":                                    "prune-delay",
		"flags: {log-level: verbose}":                                   "log-level",
		"clusterKinds: [ranchr]":                                        "clusterKinds",
		"clusterKinds: [ocm, ocm]":                                      "clusterKinds",
		"extraVolumes: [{emptyDir: {}}]":                                "extraVolumes",
		"customClusterKinds: [{name: a}]":                               "resource",
		"customClusterKinds: [{name: a, version: v1, resource: '*.*'}]": "resource",
		"externalHub: {part: both}":                                     "part",
		"image: {repository: ''}":                                       "repository",
	} {
		if _, err := helmTemplate(t, defaultNamespace, values); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: want an error that names %s, got %v", values, named, err)
		}
	}
}
