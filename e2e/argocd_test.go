package e2e

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/remote"
)

// argoCluster registers a cluster in home as Argo CD does. The data adds to its keys.
func argoCluster(name string, cluster *rig.Cluster, data keys) *corev1.Secret {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: in(home, unique("cluster")), StringData: keys{
		"name": name, "server": cluster.Config.Host,
		"config": `{"bearerToken":"` + local.Token(rig.Courier) + `","tlsClientConfig":{"caData":` + string(must(json.Marshal(local.Authority.Certificate))) + `}}`,
	}}
	secret.Labels = keys{remote.ArgoCDTypeLabel: "cluster", "env": "prod"}
	for key, value := range data {
		secret.StringData[key] = value
	}
	return create(hub, secret)
}

func giveProject(secret *corev1.Secret) {
	GinkgoHelper()
	edit(hub, secret, func(s *corev1.Secret) { s.Data["project"] = []byte("team-x") })
}

var _ = Describe("A Secret of an Argo CD project", func() {
	It("is no source, and the copies that it had stay", func() {
		argoCluster("prod", east, nil)
		create(east, newSecret(home, "db", nil))
		tenant := argoCluster("lab", west, keys{"project": "team-x"})
		annotate(tenant, keys{"clusters": "prod", "name": "db", "on-conflict": "adopt"})
		repository := newSecret(home, "repository", keys{"clusters": "prod"})
		repository.Labels = keys{remote.ArgoCDTypeLabel: "repository"}
		create(hub, repository)
		start()
		delivered("repository")
		Expect(courier("wait", tenant.Name, "-n", home).Err).To(ContainSubstring("Argo CD project cannot be a source"))
		Expect(token(east, "db")()).To(Equal("v1"))

		giveProject(repository)
		Eventually(state("repository")).Should(say(api.ReasonInvalid, "Argo CD project"))
		caughtUpPruning(east, "prod")
		Expect(copyOn(east, "repository").Data).To(HaveLen(1))
	})

	It("is no cluster until its project is listed, and its copies are held", func() {
		lab := argoCluster("lab", west, nil)
		selecting, naming := source("selecting", keys{"cluster-selector": "env=prod"}), source("naming", keys{"clusters": "lab"})
		source("pruned", keys{"clusters": "lab"})
		controller := start()
		delivered("selecting")
		delivered("naming")
		delivered("pruned")

		giveProject(lab)
		Eventually(state("selecting")).Should(say(api.ReasonNoTargets, "--argocd-projects"))
		rotate(selecting, "v2")
		rotate(naming, "v2")
		source("new", keys{"clusters": home + "/lab"})
		Eventually(state("new")).Should(say(api.ReasonClusterNotFound, lab.Name, "--argocd-projects"))
		Eventually(overview).Should(haveRow(home+"/lab", "held", "ArgoCDProject"))
		Eventually(func() string { return courier("clusters", "-n", home).Out }).Should(containAll("lab: no source reaches", "--argocd-projects"))
		succeeds("prune", "--source", home+"/pruned", "--yes")
		for name, value := range (keys{"selecting": "v1", "naming": "v1", "new": absent, "pruned": absent}) {
			Expect(token(west, name)()).To(Equal(value), name)
		}

		Expect(controller.Stop()).To(Succeed())
		start("--argocd-projects=team-*")
		delivered("selecting")
		Eventually(func() string { return courier("plan", "-n", home).Out }).Should(ContainSubstring("4 up to date, 0 waiting"))
	})

	It("takes no other cluster's name, not even that of a listed project's", func() {
		argoCluster("prod", east, nil)
		argoCluster("stage", east, keys{"project": "infra"})
		for _, name := range []string{"prod", "stage"} {
			twin := argoCluster(name, west, keys{"project": "team-x", "kubeconfig": string(west.Credentials)})
			edit(hub, twin, func(s *corev1.Secret) { s.Labels[api.Prefix+"cluster"] = name })
			annotate(twin, keys{"drain": "true"})
			source(name, keys{"clusters": name})
		}
		start("--argocd-projects=infra")
		for _, name := range []string{"prod", "stage"} {
			delivered(name)
			Expect(token(east, name)()).To(Equal("v1"))
		}
		Eventually(courier).WithArguments("plan", "-n", home).Should(passWith("2 up to date, 0 waiting"))
		Expect(uids(west)()).To(BeEmpty())
	})

	It("limits the targets to its namespaces", func() {
		closed := newNamespace(east, home+"-closed", nil).Name
		argoCluster("prod", east, keys{"project": "team-x", "namespaces": "other, " + home})
		source("glob", keys{"clusters": "prod", "namespaces": home + "*"})
		source("named", keys{"clusters": "prod", "namespaces": closed})
		start("--argocd-projects=team-x")
		delivered("glob")
		Expect(tokenIn(east, closed, "glob")()).To(Equal(absent))
		Eventually(state("named")).Should(say(api.ReasonForbidden, "limited to other namespaces"))
	})
})
