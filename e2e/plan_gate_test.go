package e2e

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// aggregateView gives the ClusterRole view the rules that kube-controller-manager would, until the spec ends.
func aggregateView() {
	GinkgoHelper()
	var parts rbacv1.ClusterRoleList
	Expect(hub.List(ctx, &parts, client.MatchingLabels{"rbac.authorization.k8s.io/aggregate-to-view": "true"})).To(Succeed())
	view := &rbacv1.ClusterRole{ObjectMeta: in("", "view")}
	edit(hub, view, func(role *rbacv1.ClusterRole) {
		for _, part := range parts.Items {
			role.Rules = append(role.Rules, part.Rules...)
		}
	})
	DeferCleanup(func() { edit(hub, view, func(role *rbacv1.ClusterRole) { role.Rules = nil }) })
}

// gateAccount applies the sample's rights for home, and returns a kubeconfig of its ServiceAccount.
func gateAccount() string {
	GinkgoHelper()
	aggregateView()
	sample := []byte(strings.ReplaceAll(string(must(os.ReadFile(rig.Path("config", "samples", "pull-request-gate.yaml")))), "namespace: fleet", "namespace: "+home))
	must(hub.Kubectl(ctx, sample, "apply", "-f", "-"))
	DeferCleanup(func() { must(hub.Kubectl(ctx, sample, "delete", "-f", "-")) })
	account := rig.User("system:serviceaccount:" + home + ":pull-request-gate")
	Eventually(can(hub, account, "list", "clusterdeliveries", "-n", home)).Should(BeTrue())
	Eventually(can(hub, account, "get", "configmap/secret-courier", "-n", rig.ControllerNamespace)).Should(BeTrue())
	Expect(can(hub, account, "get", "secrets", "-n", home)()).To(BeFalse())
	file, token := guestKubeconfig(), strings.TrimSpace(must(hub.Kubectl(ctx, nil, "create", "token", "pull-request-gate", "-n", home)))
	Expect(os.WriteFile(file, bytes.ReplaceAll(must(os.ReadFile(file)), []byte(local.Token(rig.Guest)), []byte(token)), 0o600)).To(Succeed())
	return file
}

// writeManifests makes a directory hold these manifests and no others.
func writeManifests(directory string, manifests keys) string {
	GinkgoHelper()
	Expect(os.RemoveAll(directory)).To(Succeed())
	Expect(os.MkdirAll(directory, 0o700)).To(Succeed())
	for name, text := range manifests {
		if text != "" {
			Expect(os.WriteFile(filepath.Join(directory, name+".yaml"), []byte("---\n"+text), 0o600)).To(Succeed())
		}
	}
	return directory
}

// overlaid returns the manifests with some replaced. An empty one is deleted.
func overlaid(manifests, changes keys) keys {
	all := maps.Clone(manifests)
	maps.Copy(all, changes)
	return all
}

func registrationManifest(name string, cluster *rig.Cluster, labels, annotations string) string {
	return secretManifest(name+"-access", "labels: {secret-courier.io/cluster: "+name+", "+labels+"}, annotations: {"+annotations+"}", dataField("kubeconfig", cluster.Credentials))
}

var _ = Describe("The pull-request gate", func() {
	const selects, names = "secret-courier.io/cluster-selector: ", "secret-courier.io/clusters: "

	It("shows and judges a change under the role view, as the sample runs it", func() {
		kubeconfig, repository := gateAccount(), GinkgoT().TempDir()
		registerIn(home, "east", east.Credentials, keys{"env": "prod"})
		registerIn(home, "west", west.Credentials, keys{"env": "dev"})
		merged := keys{"git": sourceManifest("git", selects+"env=prod"), "old": sourceManifest("old", names+"'east, west'")}
		secrets := writeManifests(filepath.Join(repository, "secrets"), merged)
		must(hub.Kubectl(ctx, nil, "apply", "-n", home, "-f", secrets))
		for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm base"} {
			Expect(execute("git", "", append([]string{"-C", repository}, strings.Fields(args)...)...)).To(HaveField("Code", 0))
		}
		programs := GinkgoT().TempDir()
		Expect(os.Symlink(binary, filepath.Join(programs, "secret-courier"))).To(Succeed())
		gate := func(changes keys) (string, error) {
			writeManifests(secrets, overlaid(merged, changes))
			command := exec.CommandContext(ctx, rig.Path("config", "samples", "pull-request-gate.sh"), "HEAD", "secrets", "-n", home, "--kubeconfig", kubeconfig)
			command.Dir, command.Env = repository, append(os.Environ(), "PATH="+programs+":"+os.Getenv("PATH"))
			out, err := command.CombinedOutput()
			return string(out), err
		}
		fails := func(changes keys) string {
			GinkgoHelper()
			out, err := gate(changes)
			Expect(err).To(HaveOccurred(), out)
			return out
		}
		controller := start()
		delivered("git")
		delivered("old")

		Eventually(gate).WithArguments(keys{"git": sourceManifest("git", selects+"env=dev"), "old": ""}).Should(And(
			haveRow("gain", home+"/git", home+"/west", "to be delivered"), haveRow("lose", home+"/git", home+"/east", "to be deleted"),
			haveRow("lose", home+"/old", home+"/west", "to be deleted"), ContainSubstring("1 to gain, 3 to lose; 0 waiting")))
		Expect(fails(keys{"old": sourceManifest("old", names+"'east, wset'")})).To(containAll("1 ClusterNotFound", "1 held as TargetNotFound"))

		encrypted := secretManifest("git", "annotations: {"+selects+"'ENC[AES256_GCM,data:eA==]'}", "data: {token: 'ENC[AES256_GCM,data:eA==]'}, sops: {}")
		Expect(fails(keys{"git": encrypted})).To(ContainSubstring("not the same in -f and --base, and cannot be read"))

		By("not passing for clusters whose records it may not read, nor without a controller")
		platform := newNamespace(hub, unique("platform"), nil).Name
		registerIn(platform, "north", west.Credentials, nil)
		Eventually(fails).WithArguments(keys{"new": sourceManifest("new", names+platform+"/north")}).Should(
			ContainSubstring("you may not list clusterdeliveries in namespace " + platform))
		Expect(gate(nil)).To(ContainSubstring("No source gains or loses a cluster; 0 waiting"))
		Expect(planJSON(kubeconfig, merged["git"], "--status-only", "--strict").Error).To(ContainSubstring("lack of rights (the controller)"))
		Expect(planJSON(guestKubeconfig(), merged["git"], "--status-only").Error).To(ContainSubstring("you may not list"))
		Expect(controller.Stop()).To(Succeed())
		Expect(fails(nil)).To(ContainSubstring("no controller is running"))
	})

	It("agrees with the full plan on rollouts, inputs, pauses, drains, grants and registrations, with shards", long, func() {
		aggregateView()
		temporary(hub, &rbacv1.ClusterRoleBinding{
			ObjectMeta: in("", unique("view")), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.Guest)}},
		})
		team, viewer := newNamespace(hub, unique("team"), nil).Name, guestKubeconfig()
		grants := func(text string) string {
			return "{apiVersion: v1, kind: Namespace, metadata: {name: " + home + ", annotations: {" + text + "}}}"
		}
		guest := func(namespaces string) string {
			return secretManifest("guest", "namespace: "+team+", annotations: {"+names+home+"/west, secret-courier.io/namespaces: '"+namespaces+"'}", dataField("token", []byte("v1")))
		}
		registerIn(home, "west", west.Credentials, nil)
		merged := keys{
			"east": registrationManifest("east", east, "env: prod", ""), "west": clusterManifest("v1beta2", "west", "labels: {env: dev}", ""),
			"grants": grants("secret-courier.io/allow-clusters-from: '" + team + ":" + home + "'"),
			"staged": sourceManifest("staged", selects+"env, secret-courier.io/rollout: 'env=dev; *', secret-courier.io/rollout-soak: 0s"),
			"prod":   sourceManifest("prod", selects+"env=prod"), "kept": sourceManifest("kept", names+"east, secret-courier.io/on-delete: keep"),
			"input":    secretManifest("input", "annotations: {secret-courier.io/allow-read: 'true'}", dataField("more", []byte("x"))),
			"composed": sourceManifest("composed", names+"'east, west', secret-courier.io/from: input"),
		}
		for _, name := range slices.Sorted(maps.Keys(merged)) {
			kubectlApply(merged[name], "--server-side", "--force-conflicts")
		}
		merged["guest"] = guest(home)
		must(hub.Kubectl(ctx, []byte("---\n"+merged["guest"]), "apply", "-f", "-"))
		start("--shards=2")
		for _, name := range []string{"staged", "prod", "kept", "composed"} {
			delivered(name)
		}
		Eventually(stateIn(team, "guest")).Should(say(api.ReasonDelivered))
		succeeds("pause", "prod", "-n", home)
		Eventually(state("prod")).Should(say(api.ReasonPaused))
		base, head := writeManifests(GinkgoT().TempDir(), merged), GinkgoT().TempDir()
		plan := func(kubeconfig string, changes keys, flags ...string) planDocument {
			return planJSON(kubeconfig, "", append(flags, "--strict", "--base", base, "-f", writeManifests(head, overlaid(merged, changes)))...)
		}
		Eventually(func() string { return plan(viewer, keys{"east": ""}, "--status-only").Error }).Should(ContainSubstring("4 held as Deregistered"))

		sealed := "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: kept}, spec: {encryptedData: {token: AA}, template: {metadata: {annotations: {" + names + "west}}}}}"
		unfit := []string{"a typo, while paused", "a paused source", "a paused cluster", "a deleted registration", "a grant that goes", "a target with no grant"}
		for what, changes := range map[string]keys{
			"nothing":                 {},
			"deleted sources":         {"staged": "", "kept": "", "composed": "", "prod": ""},
			"a narrower rollout":      {"staged": strings.Replace(merged["staged"], selects+"env,", selects+"env=dev,", 1)},
			"a typo, while paused":    {"prod": sourceManifest("prod", selects+"env=prdo")},
			"a paused source":         {"kept": sourceManifest("kept", names+"east, secret-courier.io/paused: 'true'")},
			"a source that is sealed": {"kept": sealed},
			"swapped labels":          {"east": registrationManifest("east", east, "env: dev", ""), "west": clusterManifest("v1beta2", "west", "labels: {env: prod}", "")},
			"a label that goes":       {"east": registrationManifest("east", east, "", "")},
			"a drain":                 {"east": registrationManifest("east", east, "env: prod", "secret-courier.io/drain: 'true'")},
			"a paused cluster":        {"west": clusterManifest("v1beta2", "west", "labels: {env: dev}", "paused: true")},
			"a deleted registration":  {"east": ""},
			"a deleted Cluster":       {"west": "", "composed": sourceManifest("composed", names+"east, secret-courier.io/from: input")},
			"a grant that goes":       {"grants": grants("")},
			"a target with no grant":  {"guest": guest(home + ", default")},
		} {
			By(what)
			full, fromStatus := plan(hub.KubeconfigFile, changes), plan(viewer, changes, "--status-only")
			Expect(fromStatus.Error).To(Equal(full.Error), what)
			var want, got []string
			for _, c := range full.Changes {
				if action := (keys{"create": "gain", "delete": "lose"})[c.Action]; action != "" {
					want = append(want, action+" "+c.Source+" "+c.Cluster)
				}
			}
			for _, c := range fromStatus.Changes {
				if c.Action == "gain" || c.Fate == "pending" {
					got = append(got, c.Action+" "+c.Source+" "+c.Cluster)
				}
			}
			Expect(got).To(ConsistOf(want), what)
			Expect(full.OK).To(Equal(!slices.Contains(unfit, what)), what)
		}
		Expect(plan(hub.KubeconfigFile, keys{"staged": ""}).rows()).To(ConsistOf("delete staged east", "delete staged west"))
		Expect(plan(hub.KubeconfigFile, keys{"input": ""}).Error).To(ContainSubstring("2 held as Forbidden"))
		Expect(plan(hub.KubeconfigFile, keys{"grants": ""}).Error).To(ContainSubstring("not decided (Namespace " + home))
	})
})
