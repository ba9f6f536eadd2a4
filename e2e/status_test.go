package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

var _ = Describe("Status", func() {
	BeforeEach(registerBoth)

	It("serves kubectl, and goes with its source", portable, func() {
		deleted, optedOut := source("deleted", keys{"clusters": "east,west"}), source("opted-out", keys{"clusters": "east,north"})
		start()
		delivered("deleted")
		Eventually(state("opted-out")).Should(say(api.ReasonClusterNotFound, "north", home))
		must(hub.Kubectl(ctx, nil, "wait", "-n", home, "secretdelivery/deleted", "--for=condition=Ready"))
		Expect(hub.Kubectl(ctx, nil, "get", "secretdeliveries", "-A")).To(And(
			haveRow("NAMESPACE", "NAME", "READY", "REASON", "DELIVERED", "TARGETS"), haveRow(home, "deleted", "True", "Delivered", "2", "2")))

		remove(hub, &api.SecretDelivery{ObjectMeta: in(home, "deleted")})
		delivered("deleted")
		remove(hub, deleted)
		annotate(optedOut, keys{"clusters": "-"})
		for _, name := range []string{"deleted", "opted-out"} {
			Eventually(hub.Get).WithArguments(ctx, client.ObjectKey{Namespace: home, Name: name}, &api.SecretDelivery{}).Should(Satisfy(apierrors.IsNotFound))
		}
	})

	It("marks changes of reason by events, and retries by nothing", long, func() {
		relay, credentials := relayTo(east)
		relay.Cut()
		register("flaky", credentials)
		secret := source("git", keys{"clusters": "flaky"})
		controller := start()
		Eventually(events("git")).Should(ConsistOf("ClusterUnreachable"))
		Eventually(relay.Dials).Should(BeNumerically(">", 25))
		Expect(strings.Count(controller.Log(), logCannotUseCluster)).To(Equal(1))
		relay.Restore()
		delivered("git")
		rotate(secret, "v2")
		delivered("git")
		Eventually(events("git")).Should(ConsistOf("ClusterUnreachable", "Delivered", "Rotated"))
		// Events are written in order.
		Eventually(events(caughtUp("flaky").Name)).ShouldNot(BeEmpty())
		Expect(events("git")()).To(HaveLen(3))
	})

	It("shows no false failure after a restart, however slow a cluster's first answer", func() {
		relay, credentials := relayTo(east)
		register("slow", credentials)
		source("git", keys{"clusters": "slow"})
		controller := start()
		delivered("git")
		Expect(controller.Stop()).To(Succeed())
		relay.Freeze()
		dials := relay.Dials()
		start()
		Eventually(relay.Dials).Should(BeNumerically(">", dials))
		caughtUp("west")
		Consistently(state("git"), pastPruning).Should(say(api.ReasonDelivered))
	})

	It("is printed for people and for scripts, and followed by --watch", func() {
		source("git", keys{"clusters": "east,west,north"})
		source("odd", keys{"clusters": "east", "paused": "\x1b[31mred"})
		watcher := must(local.Start(binary, "status", "-n", home, "--watch", "--kubeconfig", hub.KubeconfigFile))
		Eventually(watcher.Log).Should(haveRow("git", "Pending"))
		start()
		matrix := And(haveRow("SOURCE", "STATUS", "TARGETS", "east", "west", "north"), haveRow("git", "ClusterNotFound", "2/3", "Delivered", "Delivered", "ClusterNotFound"))
		Eventually(watcher.Log).Should(matrix)
		Expect(watcher.Stop()).To(Succeed())
		Eventually(overview).Should(And(matrix, haveRow("odd", "Invalid"), Not(ContainSubstring("\x1b"))))
		Expect(succeeds("status", home+"/odd")).To(And(ContainSubstring(`\x1b[31mred`), Not(ContainSubstring("\x1b"))))
		Expect(succeeds("status", "git", "-n", home)).To(haveRow("north", home, "ClusterNotFound", "no cluster named north"))

		var list api.SecretDeliveryList
		Expect(json.Unmarshal([]byte(succeeds("status", "-A", "-o", "json")), &list)).To(Succeed())
		Expect(list.Items).To(HaveExactElements(HaveField("Status.ReadyTargets", 2), HaveField("Name", "odd")))
		Expect(succeeds("status", "git", "-n", home, "-o", "YAML")).To(containAll("kind: SecretDelivery", "readyTargets: 2"))
		Expect(courier("status", "nothing", "-n", home).Code).To(Equal(1))
	})

	It("works as a kubectl plugin, with completion", func() {
		source("git", keys{"clusters": "east"})
		start()
		delivered("git")
		plugins := GinkgoT().TempDir()
		Expect(os.Symlink(binary, filepath.Join(plugins, "kubectl-courier"))).To(Succeed())
		GinkgoT().Setenv("PATH", plugins+":"+os.Getenv("PATH"))
		GinkgoT().Setenv("KUBECONFIG", hub.KubeconfigFile)
		kubectl := filepath.Join(must(rig.Servers(ctx)), "kubectl")
		Expect(execute(kubectl, "", "courier", "status", "-n", home).Out).To(haveRow("git", "Delivered"))
		Expect(execute(kubectl, "", "courier", "wait", "--help").Out).To(ContainSubstring("kubectl courier wait git-token"))
		Expect(execute(binary, "", "__complete", "wait", "-n", home, "").Out).To(HavePrefix("git\n"))
	})

	It("exports every metric that the alerts, the dashboard and the docs name", func() {
		source("git", keys{"clusters": "east,north", "rollout": "1"})
		kept := source("kept", nephio("east"))
		_, metrics := startScraped()
		delivered("kept")
		remove(hub, kept)
		Eventually(metrics).Should(And(
			HaveKeyWithValue(`secret_courier_targets{reason="Delivered"}`, 1.0), HaveKeyWithValue(`secret_courier_targets{reason="ClusterNotFound"}`, 1.0),
			HaveKeyWithValue(`secret_courier_cluster_reachable{cluster="`+home+`/east"}`, 1.0),
			HaveKeyWithValue("secret_courier_delivery_latency_seconds_count", 2.0),
			HaveKeyWithValue("secret_courier_oldest_undelivered_change_seconds", BeNumerically(">", 0)),
			HaveKey(HavePrefix("secret_courier_leftover_copies")), HaveKey(HavePrefix("secret_courier_certificate_expiry"))))
		samples := must(metrics())
		for _, file := range []string{"config/monitoring/alerts.yaml", "config/monitoring/dashboard.json", "docs/reference/metrics.md"} {
			names := regexp.MustCompile(`secret_courier_\w+`).FindAllString(string(must(os.ReadFile(rig.Path(file)))), -1)
			Expect(names).NotTo(BeEmpty())
			for _, name := range names {
				// Those need --shards, --watch-namespaces or a token that expires, whose specs look for them.
				if !slices.Contains([]string{"shard_reporting", "namespace_readable", "token_renewal_due_timestamp_seconds"}, strings.TrimPrefix(name, "secret_courier_")) {
					Expect(samples).To(HaveKey(MatchRegexp(`^`+name+`(_count|\{|$)`)), file)
				}
			}
		}
	})
})
