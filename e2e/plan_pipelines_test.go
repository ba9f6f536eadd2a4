package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

// planDocument is plan's JSON as a script reads it.
type planDocument struct {
	OK      bool
	Error   string
	Summary struct{ Changes, UpToDate, NotCompared, Waiting int }
	Changes []struct {
		Action, Source, Cluster, Name, Fate string
		Keys                                struct{ Added, Changed, Removed, Unknown []string }
	}
	Waiting        []struct{ Source, Cluster, Reason string }
	Leftovers      []struct{ Source, Cause string }
	UnseenClusters []struct{ Cluster, Reason, Message string }
	Warnings       []struct{ Subject, Message string }
	NotChecked     []struct {
		Subject, Message string
		LacksRights      bool
	}
}

// rows has each change, waiting target, leftover and unseen cluster in a few words, with home left out.
func (d planDocument) rows() (rows []string) {
	add := func(words ...string) {
		rows = append(rows, strings.TrimSpace(strings.ReplaceAll(strings.Join(words, " "), home+"/", "")))
	}
	for _, c := range d.Changes {
		add(c.Action, c.Source, c.Cluster)
	}
	for _, w := range d.Waiting {
		add(w.Reason, w.Source, w.Cluster)
	}
	for _, l := range d.Leftovers {
		add(l.Cause, l.Source)
	}
	for _, u := range d.UnseenClusters {
		add("unseen", u.Cluster, u.Reason)
	}
	return rows
}

// planWith runs plan in home, on the manifests if there are any.
func planWith(kubeconfig, manifests string, flags ...string) result {
	GinkgoHelper()
	if manifests != "" {
		flags = append(flags, "-f", "-")
	}
	return execute(binary, "---\n"+manifests, append([]string{"plan", "-n", home, "--kubeconfig", kubeconfig}, flags...)...)
}

// planJSON is planWith with JSON output. It also checks that the exit code agrees with the document.
func planJSON(kubeconfig, manifests string, flags ...string) (document planDocument) {
	GinkgoHelper()
	r := planWith(kubeconfig, manifests, append(flags, "-o", "json")...)
	Expect(json.Unmarshal([]byte(r.Out), &document)).To(Succeed(), r.Out+r.Err)
	Expect(r.Code).To(Equal(map[bool]int{true: 0, false: 1}[document.OK]), r.Out+r.Err)
	return document
}

// plannedRows runs plan on the manifests as the administrator, and returns the rows of its output.
func plannedRows(manifests ...string) []string {
	GinkgoHelper()
	document := planJSON(hub.KubeconfigFile, strings.Join(manifests, "\n---\n"))
	Expect(document.Error).To(BeEmpty())
	return document.rows()
}

func clusterManifest(version, name, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: cluster.x-k8s.io/%s, kind: Cluster, metadata: {name: %s, %s}, spec: {controlPlaneEndpoint: {host: h, port: 1}, %s}}", version, name, metadata, spec)
}

func secretManifest(name, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, %s}", name, metadata, rest)
}

// dataField returns the YAML of a Secret's data that has this one key.
func dataField(key string, value []byte) string {
	return fmt.Sprintf("data: {%s: %s}", key, must(json.Marshal(value)))
}

func kubectlApply(manifest string, flags ...string) {
	GinkgoHelper()
	must(hub.Kubectl(ctx, []byte("---\n"+manifest), append([]string{"apply", "-n", home, "-f", "-"}, flags...)...))
}

// deliverAndStop runs a controller until these sources have been delivered.
func deliverAndStop(names ...string) {
	GinkgoHelper()
	controller := start()
	for _, name := range names {
		delivered(name)
	}
	Eventually(courier).WithArguments("prune").Should(HaveField("Code", 0))
	Expect(controller.Stop()).To(Succeed())
}

var _ = Describe("In a pipeline, plan", func() {
	It("prints JSON, and with --strict fails for what no waiting mends", func() {
		register("east", east.Credentials)
		create(hub, rig.NewClusterObject(home, "new"))
		git := source("git", keys{"clusters": "east"})
		deliverAndStop("git")
		edit(hub, git, func(s *corev1.Secret) { s.Data["token"] = []byte("hunter2") })
		source("early", keys{"clusters": "new"})

		r := planWith(hub.KubeconfigFile, "", "--strict", "-o", "yaml")
		Expect(r).To(And(HaveField("Code", 0), HaveField("Out", And(containAll("ok: true", "leftovers: []"), Not(ContainSubstring("hunter2"))))))
		Expect(planWith(hub.KubeconfigFile, "").Out).To(ContainSubstring("not shown.\n  " + home + "/new: ClusterNotReady: "))

		platform := unique("platform")
		registerIn(platform, "west", west.Credentials, nil)
		foreignSecret("taken", nil)
		source("taken", keys{"clusters": "east, north, " + platform + "/west"})
		Expect(planJSON(hub.KubeconfigFile, "").OK).To(BeTrue())
		strict := planJSON(hub.KubeconfigFile, "", "--strict")
		Expect(strict.Error).To(containAll("1 ClusterNotFound ("+home+"/taken on north)", "1 Forbidden", "1 Conflict"))
		Expect(strict.rows()).To(ConsistOf("update git east", "ClusterNotReady early new", "unseen new ClusterNotReady",
			"Conflict taken east", "ClusterNotFound taken north", "Forbidden taken "+platform+"/west"))
		Expect(strict.Changes[0].Keys.Changed).To(ConsistOf("token"))
		Expect(planJSON(hub.KubeconfigFile, secretManifest("new", "annotations: {secret-courier.io/clusters: east}", ""), "--strict").OK).To(BeTrue())
	})

	It("follows a changed Cluster to every source, as kubectl would apply it", long, func() {
		cluster := registerIn(home, "east", east.Credentials, keys{"env": "prod"})
		annotate(cluster, keys{"allow-from": "*"})
		other := newNamespace(hub, unique("other"), nil).Name
		create(hub, newSecret(other, "far", keys{"cluster-selector": "env=prod", "cluster-namespaces": home, "namespaces": home}))
		source("prod", keys{"cluster-selector": "env=prod"})
		source("dev", keys{"cluster-selector": "env=dev"})
		controller := start()
		Eventually(uids(east)).Should(HaveLen(2))
		Eventually(courier).WithArguments("prune").Should(HaveField("Code", 0))
		Expect(controller.Stop()).To(Succeed())

		for _, version := range []string{"v1beta1", "v1beta2"} {
			Expect(plannedRows(clusterManifest(version, "east", "labels: {env: dev}", ""))).To(
				ConsistOf("create dev east", "delete prod east", "delete "+other+"/far east"))
		}
		Expect(plannedRows(clusterManifest("v1beta2", "east", "", "paused: true"))).To(ContainElement("ClusterPaused prod east"))
		Expect(plannedRows(clusterManifest("v1beta2", "east", "annotations: {secret-courier.io/allow-from: nobody}", ""))).To(
			ContainElement("Forbidden " + other + "/far east"))
		Expect(plannedRows(clusterManifest("v1beta2", "next", "labels: {env: dev}", ""))).To(ConsistOf("ClusterNotReady dev next", "unseen next ClusterNotReady"))
		Expect(plannedRows(secretManifest("east-kubeconfig", "", dataField("value", west.Credentials)))).To(ConsistOf("create prod east", "create "+other+"/far east"))

		By("removing a label only if it was applied")
		bare := clusterManifest("v1beta2", "east", "", "")
		Expect(planWith(hub.KubeconfigFile, bare)).To(And(HaveField("Out", HavePrefix("No changes; 2 up")), HaveField("Err", ContainSubstring("keeps 1 label"))))
		kubectlApply(clusterManifest("v1beta2", "east", "labels: {env: prod}", "paused: true"))
		Expect(plannedRows(bare)).To(ConsistOf("delete prod east", "delete "+other+"/far east"))
		kubectlApply(bare)
		Expect(reread(hub, cluster)).To(And(HaveField("Labels", BeEmpty()), HaveField("Spec.Paused", BeNil())))
	})

	It("leaves out the clusters that a registration does not affect", func() {
		registerBoth()
		composed("merged", keys{"clusters": "west", "from": "input"})
		source("input", keys{"allow-read": "true"})
		source("prod", keys{"cluster-selector": "env=prod"})
		deliverAndStop("merged")
		source("late", keys{"clusters": "west"})
		Expect(plannedRows(clusterManifest("v1beta2", "east", "labels: {env: prod}", ""))).To(ConsistOf("create prod east"))
	})

	It("follows new, changed and former registrations", long, func() {
		credentials := dataField("kubeconfig", east.Credentials)
		kubectlApply(secretManifest("east-access", "labels: {secret-courier.io/cluster: east, env: prod}", credentials), "--server-side")
		argo := argoCluster("west", west, nil)
		source("prod", keys{"cluster-selector": "env=prod"})
		source("named", keys{"clusters": "east"})
		deliverAndStop("prod", "named")

		Expect(plannedRows(secretManifest("east-access", "labels: {secret-courier.io/cluster: east}", credentials))).To(ConsistOf("delete prod east"))
		Expect(plannedRows(secretManifest(argo.Name, "labels: {env: dev}", ""))).To(ConsistOf("delete prod west"))
		Expect(plannedRows(secretManifest("twin", "labels: {secret-courier.io/cluster: east}", credentials))).To(ContainElement("ClusterAmbiguous named east"))
		Expect(plannedRows(secretManifest("lab", "labels: {secret-courier.io/cluster: lab, env: prod}", dataField("value", spare().Credentials)))).To(ConsistOf("create prod lab"))

		former := planJSON(hub.KubeconfigFile, secretManifest("east-access", "", credentials), "--strict")
		Expect(former.rows()).To(ConsistOf("ClusterNotFound named east"))
		Expect(former.Error).To(ContainSubstring("2 held as Deregistered"))
		Expect(former.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("no longer be registered"))))

		By("trying no credentials that are unknown, would be redirected, or would run a program")
		relay, _ := relayTo(west)
		Expect(plannedRows(secretManifest(argo.Name, "", "stringData: {server: 'https://"+relay.Address+"'}"))).To(ConsistOf("unseen west OutOfSight"))
		Expect(plannedRows(secretManifest(argo.Name, "", `stringData: {config: '{"execProviderConfig":{"command":"true"}}'}`))).To(ConsistOf("unseen west OutOfSight"))
		Expect(plannedRows(secretManifest("lab", "labels: {secret-courier.io/cluster: lab, env: prod}", "data: {value: 'ENC[AES256_GCM,data:eA==]'}"))).To(
			ConsistOf("unseen lab OutOfSight"))
	})

	It("plans for Secrets that others make, and claims nothing about their values", func() {
		registerBoth()
		source("git", keys{"clusters": "east"})
		tls := newSecret(home, "tls", keys{"clusters": "east"})
		tls.Type, tls.Data = corev1.SecretTypeTLS, map[string][]byte{"tls.crt": {1}, "tls.key": {2}, "ca.crt": {3}}
		create(hub, tls)
		foreignSecret("taken", nil)
		deliverAndStop("git", "tls")

		sealed := func(name, annotations string) string {
			return "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: " + name + "}, " +
				"spec: {encryptedData: {token: AgB}, template: {metadata: {annotations: {" + annotations + "}}}}}"
		}
		const certificate = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: tls, %s}}"
		for _, same := range []string{
			sealed("git", "secret-courier.io/clusters: east"), fmt.Sprintf(certificate, ""),
			"{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: git}, spec: {dataFrom: [{}]}}",
			secretManifest("git", "annotations: {secret-courier.io/clusters: 'ENC[AES256_GCM,data:eA==]'}", "data: {token: 'ENC[AES256_GCM,data:eA==]'}, sops: {}"),
		} {
			Expect(planWith(hub.KubeconfigFile, same)).To(And(
				HaveField("Out", And(HavePrefix("No known changes"), ContainSubstring("0 up to date, 1 not compared"))),
				HaveField("Err", ContainSubstring("not checked: its values"))), same)
		}
		Expect(plannedRows(sealed("git", "secret-courier.io/clusters: west"))).To(ConsistOf("delete git east", "create git west"))
		Expect(planWith(hub.KubeconfigFile, fmt.Sprintf(certificate, "secretTemplate: {annotations: {secret-courier.io/clusters: 'east,west'}}")).Out).To(
			haveRow("create", home+"/tls", home+"/west", `\+ca.crt \+tls.crt \+tls.key`))
		Expect(planWith(hub.KubeconfigFile, sealed("taken", "secret-courier.io/clusters: east, secret-courier.io/on-conflict: adopt")).Out).To(
			haveRow("adopt", home+"/taken", `\?token`))
		Expect(planWith(hub.KubeconfigFile, sealed("git", "secret-courier.io/clustres: east"))).To(fail("1 source is Invalid"))
		Expect(planJSON(hub.KubeconfigFile, "{kind: 'ENC[x]', metadata: {annotations: {secret-courier.io/clustres: 'ENC[x]'}}}").rows()).To(
			ConsistOf(HavePrefix("Invalid document 1")))
	})
})

var _ = Describe("In a pipeline, prune", func() {
	It("prints JSON, also when it fails, and names the clusters that it missed", func() {
		relay, credentials := relayTo(west)
		register("east", east.Credentials)
		register("west", credentials)
		kept := source("kept", keys{"clusters": "east", "on-delete": "keep"})
		deliverAndStop("kept")
		remove(hub, kept)
		relay.Close()

		var document struct {
			OK             bool
			Error          string
			Copies         []struct{ Cluster, Name, Cause, Result string }
			UnseenClusters []struct{ Cluster, Reason string }
		}
		Expect(courier("prune")).To(fail("copies may remain on " + home + "/west"))
		Expect(json.Unmarshal([]byte(succeeds("prune", "--cluster", "east", "-o", "json")), &document)).To(Succeed())
		Expect(document.Copies).To(ConsistOf(And(HaveField("Name", "kept"), HaveField("Cause", "OnDeleteKeep"), HaveField("Result", "stays"))))
		r := courier("prune", "--yes", "--source", home+"/kept", "-o", "json")
		Expect(r).To(fail("copies may remain on " + home + "/west"))
		Expect(json.Unmarshal([]byte(r.Out), &document)).To(Succeed())
		Expect(document.OK).To(BeFalse())
		Expect(document.Copies).To(ConsistOf(HaveField("Result", "deleted")))
		Expect(document.UnseenClusters).To(ConsistOf(And(HaveField("Cluster", home+"/west"), HaveField("Reason", "ClusterUnreachable"))))
	})
})
