package e2e

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// noCapacity gives the controller's user a priority level with no share, whose queue never moves.
const noCapacity = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: narrow}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Queue, queuing: {queues: 1, handSize: 1}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: narrow}
spec:
  priorityLevelConfiguration: {name: narrow}
  matchingPrecedence: 500
  rules:
    - subjects: [{kind: User, user: {name: secret-courier}}]
      resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
`

// fewSeats lets the controller's user make about three writes at once, and refuses any more with a 429.
const fewSeats = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: few}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: few}
spec:
  priorityLevelConfiguration: {name: few}
  matchingPrecedence: 500
  rules:
    - subjects: [{kind: User, user: {name: secret-courier}}]
      resourceRules: [{verbs: [create, update], apiGroups: [""], resources: [secrets], namespaces: ["*"]}]
`

// overload makes a cluster queue and then refuse every request of the controller's user, until relieve is called.
func overload(cluster *rig.Cluster) (relieve func()) {
	GinkgoHelper()
	must(cluster.Kubectl(ctx, []byte(noCapacity), "apply", "-f", "-"))
	client := must(kubernetes.NewForConfig(must(clientcmd.RESTConfigFromKubeConfig(cluster.Credentials))))
	Eventually(func() error {
		// The server queues this for a quarter of its timeout.
		return client.RESTClient().Get().AbsPath("/version").Timeout(2 * time.Second).MaxRetries(0).Do(ctx).Error()
	}).Should(Satisfy(apierrors.IsTooManyRequests))
	return func() { must(cluster.Kubectl(ctx, []byte(noCapacity), "delete", "-f", "-")) }
}

var _ = Describe("An overloaded cluster", extended, func() {
	It("is called so, is not listed again, delays no other, and catches up", func() {
		// Unless it is asked for less, this server queues a request for a minute.
		busy := spare("--request-timeout=5m")
		register("busy", busy.Credentials)
		register("west", west.Credentials)
		secret := source("git", keys{"clusters": "busy,west"})
		watches := requestsSince(busy, func(r rig.Request) bool { return r.Verb == "watch" && r.About.Resource == "secrets" })
		controller := start()
		delivered("git")
		Eventually(watches).ShouldNot(BeEmpty())

		relieve := overload(busy)
		// A probe lists a single name.
		lists := requestsSince(busy, func(r rig.Request) bool { return r.Verb == "list" && r.About.Name == "" })
		rotate(secret, "v2")
		Eventually(token(west, "git"), 10*time.Second).Should(Equal("v2"))
		Expect(courier("plan", "-n", home).Out).To(ContainSubstring("the cluster is overloaded"))
		Eventually(state("git")).Should(say(api.ReasonPending, "busy", "the cluster is overloaded"))

		relieve()
		Eventually(token(busy, "git"), time.Minute).Should(Equal("v2"))
		delivered("git")
		Expect(lists()).NotTo(ContainElement(HaveField("Answer.Code", http.StatusOK)))
		Expect(controller.Log()).NotTo(Or(ContainSubstring(logCannotUseCluster), ContainSubstring(string(api.ReasonClusterUnreachable))))
	})

	It("gets all of its copies although it takes only a few writes at once", func() {
		const sources, namespaces = 20, 5
		busy := spare()
		must(busy.Kubectl(ctx, []byte(fewSeats), "apply", "-f", "-"))
		must(busy.Kubectl(ctx, nil, "wait", "--for=condition=Dangling=False", "flowschema/few"))
		for i := range namespaces {
			newNamespace(busy, fmt.Sprint("team-", i), nil)
		}
		register("busy", busy.Credentials)
		for i := range sources {
			source(fmt.Sprint("pull-", i), keys{"clusters": "busy", "namespaces": "team-*"})
		}
		refused := requestsSince(busy, func(r rig.Request) bool { return r.Answer.Code == http.StatusTooManyRequests })
		controller := start()
		for i := range sources {
			delivered(fmt.Sprint("pull-", i))
		}
		Eventually(refused).ShouldNot(BeEmpty())
		Expect(controller.Log()).NotTo(Or(ContainSubstring(logCannotUseCluster), ContainSubstring("May have written")))
	})
})
