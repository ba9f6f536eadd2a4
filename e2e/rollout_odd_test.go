package e2e

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// admitOnly has a cluster refuse the writes of Secrets in home for which a CEL expression is false. It returns the policy's binding.
func admitOnly(cluster *rig.Cluster, expression string) *admissionv1.ValidatingAdmissionPolicyBinding {
	GinkgoHelper()
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
	}
	policy := temporary(cluster, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: in("", unique("odd")), Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}}},
		Validations:      []admissionv1.Validation{{Expression: fmt.Sprintf("object.metadata.namespace != %q || (object.metadata.name != 'probe' && (%s))", home, expression)}},
	}})
	binding := temporary(cluster, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: in("", policy.Name), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	Eventually(admits(cluster)).Should(MatchError(ContainSubstring(policy.Name)))
	return binding
}

// admits fails while a policy of admitOnly is in force.
func admits(cluster *rig.Cluster) func() error {
	return func() error { return cluster.Create(ctx, newSecret(home, "probe", nil), client.DryRunAll) }
}

var _ = Describe("A rollout and an odd cluster", func() {
	It("takes a value back from one that refuses it, goes on for the others, and tries that one again", extended, func() {
		north := spare()
		registerBoth()
		register("north", north.Credentials)
		secret := source("git", inWaves(keys{"rollout": "100%", "rollout-tolerance": "1"}))
		start()
		delivered("git")
		binding := admitOnly(west, "object.data.token != 'djI='") // That is v2 in base64.
		rotate(secret, "v2")
		Expect(waitFor("git")).To(failBeforeTimeout("RolledBack", home+"/west", "version 2 has failed on this cluster", "ValidatingAdmissionPolicy"))
		Eventually(tokens("git")).Should(Equal("v2 v1"))
		Eventually(succeeds).WithArguments("status", "git", "-n", home).Should(containAll(
			"Version 2 is the stable one", "Version 2 has failed on "+home+"/west", "Version 2 is on 2 clusters", "Version 1 is on 1 cluster: "+home+"/west"))

		remove(west, binding)
		Eventually(admits(west)).Should(Succeed())
		remove(west, copyOn(west, "git"))
		Eventually(tokens("git")).Should(Equal("v2 v1"), "a repair gives it what it had")
		succeeds("promote", "git", "-n", home)
		Expect(waitFor("git").Code).To(BeZero())
		Expect(tokens("git")()).To(Equal("v2 v2"))
	})

	It("skips one that refuses any value, and halts with nothing taken back if its wave has no other", extended, func() {
		registerBoth()
		secret := source("git", inWaves(keys{"rollout-timeout": "3s"}))
		start()
		delivered("git")
		admitOnly(east, "false")
		rotate(secret, "v2")
		Expect(waitFor("git")).To(failBeforeTimeout("RolloutHalted", "every cluster of the wave is skipped", "ValidatingAdmissionPolicy"))
		Expect(tokens("git")()).To(Equal("v1 v1"))
	})

	It("goes on repairing when its only canary is drained, which drain warns of", func() {
		registerIn(home, "east", east.Credentials, keys{"ring": "dev"})
		register("west", west.Credentials)
		secret := source("git", inWaves(keys{"rollout": "ring=dev\r\n50 %"}))
		start()
		delivered("git")
		Expect(courier("drain", "east", "-n", home)).To(HaveField("Err", ContainSubstring("only cluster in the first wave of "+home+"/git")))
		succeeds("drain", "east", "-n", home, "--yes")
		Eventually(succeeds).WithArguments("status", "git", "-n", home).Should(containAll("Delivered", "Warning: the first wave"))
		rotate(secret, "v2")
		Eventually(state("git")).Should(say(api.ReasonRolloutWaiting, "selects none of the source's clusters"))
		remove(west, copyOn(west, "git"))
		Eventually(token(west, "git")).Should(Equal("v1"))
	})

	It("is rolled back while its source is invalid, and restarts the readers", extended, func() {
		registerBoth()
		create(east, newDeployment("web", readingSecret("git", "token")))
		secret, rolls := source("git", manual(keys{"restart": "true"})), templatesSeen()
		start()
		delivered("git")
		rotate(secret, "v2")
		Eventually(rolls).Should(HaveKeyWithValue("web", 1))
		annotate(secret, keys{"keys": "tokne"})
		Eventually(state("git")).Should(say(api.ReasonInvalid))
		succeeds("rollback", "git", "-n", home)
		Eventually(tokens("git")).Should(Equal("v1 v1"))
		Eventually(rolls).Should(HaveKeyWithValue("web", 2))
	})

	It("is rolled back at its timeout while no further version can be stored", extended, func() {
		registerBoth()
		create(east, newCheck(keys{api.LabelCheck: "true"}))
		secret := source("git", inWaves(keys{"rollout-check": "works", "rollout-timeout": "1h"}))
		gateway, _ := gatewayTo(hub)
		startProcess(gateway.Address)
		delivered("git")
		rotate(secret, "v2")
		Eventually(jobsOn(east)).Should(HaveLen(1))
		gateway.Set(refusing(http.MethodPost, "/secrets", http.StatusForbidden))
		rotate(secret, "v3")
		Eventually(state("git")).Should(say(api.ReasonForbidden))
		annotate(secret, keys{"rollout-timeout": "2s"})
		Eventually(tokens("git")).Should(Equal("v1 v1"))
	})

	It("says that it is stalled while the data changes faster than the soak", extended, func() {
		registerBoth()
		secret := source("git", inWaves(keys{"rollout-soak": "1h", "rollout-timeout": "2s"}))
		start()
		delivered("git")
		Eventually(func() ([]string, error) {
			rotate(secret, unique("value"))
			return events("git")()
		}).WithPolling(300 * time.Millisecond).Should(ContainElement("RolloutWaiting"))
		Eventually(statusOf).WithArguments(home, "git").Should(HaveField("Conditions", ContainElement(And(
			HaveField("Type", api.ConditionStalled), HaveField("Status", metav1.ConditionTrue), HaveField("Message", ContainSubstring("shorten"))))))
		Expect(token(west, "git")()).To(Equal("v1"))
	})
})
