package e2e

import (
	"bytes"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// absent is what token reads if the Secret does not exist.
const absent = "(absent)"

// token returns a function that reads the key token of a Secret in home. Like most helpers that read, it returns a function so that
// Eventually can poll it.
func token(cluster *rig.Cluster, name string) func() (string, error) {
	return tokenIn(cluster, home, name)
}

// tokenIn is token in any namespace.
func tokenIn(cluster *rig.Cluster, namespace, name string) func() (string, error) {
	return func() (string, error) {
		defer backOff("token", cluster.Name, namespace, name)()
		secret, err := cluster.Secret(ctx, namespace, name)
		if apierrors.IsNotFound(err) {
			return absent, nil
		}
		return string(secret.Data["token"]), err
	}
}

// delivered waits until the status of a source in home says that its present version has been delivered.
func delivered(name string) {
	GinkgoHelper()
	Eventually(state(name)).Should(HavePrefix("Delivered:"))
}

// copyOn waits until a Secret exists in home on a cluster, and returns it.
func copyOn(cluster *rig.Cluster, name string) *corev1.Secret {
	GinkgoHelper()
	return copyIn(cluster, home, name)
}

// awaitNoRestartDue waits until a copy has lost the annotation that says that its workloads are yet to be restarted. The controller
// removes that by a write of its own, which may come after the source is Ready.
func awaitNoRestartDue(cluster *rig.Cluster, name string) {
	GinkgoHelper()
	Eventually(copyOn).WithArguments(cluster, name).ShouldNot(HaveField("Annotations", HaveKey(api.StampRestartDue)))
}

// copyIn is copyOn in any namespace.
func copyIn(cluster *rig.Cluster, namespace, name string) (secret *corev1.Secret) {
	GinkgoHelper()
	Eventually(func() (err error) {
		secret, err = cluster.Secret(ctx, namespace, name)
		return err
	}).Should(Succeed())
	return secret
}

// uids reads the UID of each Secret in home, by name. Equal UIDs show that no Secret was deleted or made again.
func uids(cluster *rig.Cluster) func() (map[string]types.UID, error) {
	return func() (map[string]types.UID, error) {
		var secrets corev1.SecretList
		err := cluster.List(ctx, &secrets, client.InNamespace(home))
		all := map[string]types.UID{}
		for _, secret := range secrets.Items {
			all[secret.Name] = secret.UID
		}
		return all, err
	}
}

// statusOf reads the status of a source's SecretDelivery. It returns an error while that is about another version of the source or of an input.
func statusOf(namespace, name string) (*api.SecretDeliveryStatus, error) {
	var delivery api.SecretDelivery
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &delivery); err != nil {
		return nil, err
	}
	secret, err := hub.Secret(ctx, namespace, name)
	if err == nil && secret.ResourceVersion != delivery.Status.SourceResourceVersion {
		err = errors.New("the status is about another version")
	}
	if err == nil && delivery.Status.Inputs != nil {
		err = checkInputs(namespace, delivery.Status.Inputs.ResourceVersions)
	}
	return &delivery.Status, err
}

// checkInputs returns an error unless each input has the given version, which is empty for one that does not exist.
func checkInputs(namespace string, versions map[string]string) error {
	for name, version := range versions {
		var input client.Object = &corev1.Secret{}
		name, isConfigMap := strings.CutPrefix(name, "configmap/")
		if isConfigMap {
			input = &corev1.ConfigMap{}
		}
		if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, input); client.IgnoreNotFound(err) != nil {
			return err
		}
		if input.GetResourceVersion() != version {
			return errors.New("the status is about another version of the input " + name)
		}
	}
	return nil
}

// state reads the Ready condition of a source in home, as "Reason: message".
func state(name string) func() (string, error) { return stateIn(home, name) }

// stateIn is state in any namespace.
func stateIn(namespace, name string) func() (string, error) {
	return func() (string, error) {
		defer backOff("state", namespace, name)()
		status, err := statusOf(namespace, name)
		if err != nil {
			return "", err
		}
		return status.Conditions[0].Reason + ": " + status.Conditions[0].Message, nil
	}
}

// say matches what state or clusterState reads, if that has the reason and its message has all the phrases.
func say(reason api.Reason, phrases ...string) OmegaMatcher {
	return And(HavePrefix(string(reason)+":"), containAll(phrases...))
}

// containAll matches a text that has all the phrases, in any order.
func containAll(phrases ...string) OmegaMatcher {
	var matchers []OmegaMatcher
	for _, phrase := range phrases {
		matchers = append(matchers, ContainSubstring(phrase))
	}
	return And(matchers...)
}

// events reads the reasons of the events about an object in home, each as often as it was recorded.
func events(name string) func() ([]string, error) {
	return func() (reasons []string, err error) {
		var list corev1.EventList
		err = hub.List(ctx, &list, client.InNamespace(home), client.MatchingFields{"involvedObject.name": name})
		for _, event := range list.Items {
			reasons = append(reasons, slices.Repeat([]string{event.Reason}, int(event.Count))...)
		}
		return reasons, err
	}
}

// requestsSince returns a function that lists the requests that a server has received since this call, and that keep accepts. Those
// of the administrator, and so of the spec itself, are not among them.
func requestsSince(cluster *rig.Cluster, keep func(rig.Request) bool) func() []rig.Request {
	began := time.Now()
	return func() []rig.Request {
		// The log has them in the order in which they ended, and a little late.
		requests := slices.DeleteFunc(must(cluster.Server.Requests()), func(r rig.Request) bool { return r.Received.Before(began) || !keep(r) })
		slices.SortStableFunc(requests, func(a, b rig.Request) int { return a.Received.Compare(b.Received) })
		return requests
	}
}

// writesSince is requestsSince for the writes, without those for sentinels.
func writesSince(cluster *rig.Cluster) func() []rig.Request {
	return requestsSince(cluster, func(r rig.Request) bool { return r.Writes() && !aboutSentinel(r) })
}

// result is how a command ended, and what it printed.
type result struct {
	Code     int
	Out, Err string
}

// courier runs a secret-courier command as the hub's administrator.
func courier(args ...string) result {
	GinkgoHelper()
	return execute(binary, "", append([]string{"--kubeconfig", hub.KubeconfigFile}, args...)...)
}

// execute runs a program to its end, with the input on its stdin.
func execute(program, input string, args ...string) result {
	GinkgoHelper()
	defer backOff(args...)()
	var out, complaints bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &out, &complaints
	if err := command.Run(); command.ProcessState == nil {
		Fail(err.Error())
	}
	Expect(complaints.String()).NotTo(ContainSubstring("DATA RACE"))
	return result{Code: command.ProcessState.ExitCode(), Out: out.String(), Err: complaints.String()}
}

// succeeds runs a secret-courier command that must exit with 0, and returns its stdout.
func succeeds(args ...string) string {
	GinkgoHelper()
	r := courier(args...)
	Expect(r.Code).To(BeZero(), r.Out+r.Err)
	return r.Out
}

// overview returns what secret-courier status prints for home.
func overview() string { return courier("status", "-n", home).Out }

// haveRow matches output with a line that has these cells, in order.
func haveRow(cells ...string) OmegaMatcher {
	return MatchRegexp(`(?m)^` + strings.Join(cells, `\s(.*\s)?`))
}
