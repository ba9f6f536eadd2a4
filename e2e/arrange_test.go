package e2e

import (
	"errors"
	"maps"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

const (
	pruneDelay = 500 * time.Millisecond
	// pastPruning is how long a spec watches to see that nothing is deleted, where caughtUpPruning cannot tell.
	pastPruning = 2 * time.Second
)

// usualFlags are given to every controller. It lists nothing again for an hour, so whatever a spec sees happen was driven by a
// watch.
var usualFlags = []string{"--list-interval=1h", "--prune-delay=" + pruneDelay.String(), "--log-level=debug"}

// outlastsHub is the flag for a spec that takes the hub away. A controller that cannot renew its Lease would exit, and nothing here
// restarts it.
const outlastsHub = "--leader-elect=false"

// start runs a controller until the spec ends. Later flags override the usual ones.
func start(flags ...string) rig.Controller {
	GinkgoHelper()
	if isConfined {
		flags = append(flags, confine(namespacesOfSpec()...))
	}
	return supervise(must(fleet.StartController(ctx, hub, append(usualFlags, flags...)...)))
}

// startProcess is start for a controller that reaches the hub at the given address, and that the spec can signal or kill. It does
// not work on kind.
func startProcess(hubAddress string, flags ...string) *rig.Process {
	GinkgoHelper()
	return supervise(must(local.StartControllerAt(hubAddress, append(usualFlags, flags...)...)))
}

// supervise stops a controller when the spec ends, and fails the spec if the controller has panicked, raced or exited with an error.
func supervise[C rig.Controller](controller C) C {
	DeferCleanup(func() {
		err := controller.Stop()
		log := controller.Log()
		GinkgoWriter.Printf("The controller's log ends:\n%s\n", log[max(0, len(log)-6000):])
		Expect(strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:")).To(BeFalse(), log)
		// A spec may have killed it, or ended before it could handle signals.
		if err != nil && (!wasFrozen[controller] || !strings.Contains(log, "leader election lost")) {
			Expect(err).To(MatchError(HavePrefix("signal:")))
		}
	})
	return controller
}

// wasFrozen has the controllers that may end once they are thawed. One does if it was frozen for long, in the middle of a renewal of its Lease.
var wasFrozen = map[rig.Controller]bool{}

// freeze suspends a controller until it gets SIGCONT, or the spec ends.
func freeze(controller *rig.Process) {
	wasFrozen[controller] = true
	controller.Signal(syscall.SIGSTOP)
	DeferCleanup(controller.Signal, syscall.SIGCONT)
}

// startScraped is start for a controller that serves metrics. It also returns a function that scrapes them.
func startScraped(flags ...string) (rig.Controller, func() (rig.Samples, error)) {
	address := rig.FreeAddress()
	return start(append(flags, "--metrics-bind-address="+address)...), func() (rig.Samples, error) { return rig.Scrape(ctx, address) }
}

// keys is a map of annotations, labels or data. The helpers that take annotations call them short, since a key with no prefix is
// given ours.
type keys = map[string]string

// annotations adds our prefix to each key that has none.
func annotations(short keys) keys {
	full := keys{}
	for key, value := range short {
		if !strings.Contains(key, "/") {
			key = api.Prefix + key
		}
		full[key] = value
	}
	return full
}

// nephio returns the annotations by which Nephio's controller is asked to deliver a Secret to the clusters.
func nephio(clusters string) keys {
	return keys{api.NephioApp: api.NephioAppSource, api.NephioClusterName: clusters}
}

// newSecret returns a Secret whose key token has the value v1. It does not create it.
func newSecret(namespace, name string, short keys) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: annotations(short)},
		Data:       map[string][]byte{"token": []byte("v1")},
	}
}

// source creates a Secret in home on the hub, with the annotations. Its key token has the value v1.
func source(name string, short keys) *corev1.Secret {
	GinkgoHelper()
	return create(hub, newSecret(home, name, short))
}

// pullSource is source for an image pull secret.
func pullSource(name string, short keys) *corev1.Secret {
	GinkgoHelper()
	secret := newSecret(home, name, short)
	secret.Type, secret.Data[corev1.DockerConfigJsonKey] = corev1.SecretTypeDockerConfigJson, []byte("{}")
	return create(hub, secret)
}

// edit reads an object, changes it and updates it, and tries again after a conflict.
func edit[T client.Object](cluster *rig.Cluster, object T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		change(reread(cluster, object))
		return cluster.Update(ctx, object)
	})).To(Succeed())
}

// reread overwrites an object with its present state on the cluster, and returns it.
func reread[T client.Object](cluster *rig.Cluster, object T) T {
	GinkgoHelper()
	Expect(cluster.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

// rotate sets the key token of a Secret on the hub.
func rotate(secret *corev1.Secret, token string) {
	GinkgoHelper()
	edit(hub, secret, func(s *corev1.Secret) { s.Data["token"] = []byte(token) })
}

// annotate sets annotations on a hub object, and removes those whose value is "-".
func annotate(object client.Object, short keys) {
	GinkgoHelper()
	edit(hub, object, func(o client.Object) {
		all := keys{}
		maps.Copy(all, o.GetAnnotations())
		maps.Copy(all, annotations(short))
		maps.DeleteFunc(all, func(_, value string) bool { return value == "-" })
		o.SetAnnotations(all)
	})
}

// register creates a Cluster API Cluster in home that is ready, and its kubeconfig Secret.
func register(name string, credentials []byte) *v1beta2.Cluster {
	GinkgoHelper()
	return registerIn(home, name, credentials, nil)
}

// registerIn is register in any namespace, and with labels.
func registerIn(namespace, name string, credentials []byte, labels keys) *v1beta2.Cluster {
	GinkgoHelper()
	cluster := rig.NewClusterObject(namespace, name)
	cluster.Labels = labels
	Expect(errors.Join(hub.EnsureNamespace(ctx, namespace), hub.Register(ctx, cluster, credentials), hub.Initialize(ctx, cluster))).To(Succeed())
	return cluster
}

// registerBoth registers east and west under those names.
func registerBoth() {
	GinkgoHelper()
	register("east", east.Credentials)
	register("west", west.Credentials)
}

// registerSecret registers a cluster by a labelled kubeconfig Secret in home, with no Cluster object.
func registerSecret(name string, credentials []byte) *corev1.Secret {
	GinkgoHelper()
	return create(hub, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name + "-access", Labels: keys{api.Prefix + "cluster": name}},
		Data:       map[string][]byte{"kubeconfig": credentials},
	})
}

// setCredentials replaces the kubeconfig of a cluster that register has made.
func setCredentials(name string, credentials []byte) {
	GinkgoHelper()
	edit(hub, rig.NewKubeconfigSecret(home, name, nil), func(s *corev1.Secret) { s.Data["value"] = credentials })
}

// relayTo starts a relay to a cluster, by which the spec can break the link. It also returns a kubeconfig that uses the relay.
func relayTo(cluster *rig.Cluster) (*rig.Relay, []byte) {
	relay := must(rig.NewRelay(cluster.Server.Address, 0))
	DeferCleanup(relay.Close)
	return relay, local.Kubeconfig(relay.Address, rig.Courier)
}

// gatewayTo starts a gateway to a cluster, by which the spec can fail single requests. It also returns a kubeconfig that uses the
// gateway.
func gatewayTo(cluster *rig.Cluster) (*rig.Gateway, []byte) {
	gateway := must(local.NewGateway(cluster))
	DeferCleanup(gateway.Close)
	return gateway, local.Kubeconfig(gateway.Address, rig.Courier)
}

// grant gives rig.Guest a Role, and waits until that is in force.
func grant(cluster *rig.Cluster, namespace string, rules ...rbacv1.PolicyRule) {
	GinkgoHelper()
	role := temporary(cluster, &rbacv1.Role{ObjectMeta: in(namespace, unique("guest")), Rules: rules})
	temporary(cluster, &rbacv1.RoleBinding{
		ObjectMeta: in(namespace, role.Name), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.Guest)}},
	})
	Eventually(can(cluster, rig.Guest, rules[0].Verbs[0], rules[0].Resources[0], "-n", namespace)).Should(BeTrue())
}

// can returns a function that asks kubectl auth can-i on behalf of a user.
func can(cluster *rig.Cluster, user rig.User, question ...string) func() bool {
	return func() bool {
		_, err := cluster.Kubectl(ctx, nil, append([]string{"auth", "can-i", "--as", string(user)}, question...)...)
		return err == nil
	}
}

// installInCluster gives the controller the rights to deliver to the hub itself, from config/components/in-cluster, until the spec
// ends.
func installInCluster() {
	GinkgoHelper()
	file, mayWrite := rig.Path("config", "components", "in-cluster", "rbac.yaml"), can(hub, rig.ControllerAccount, "create", "secrets")
	must(hub.Kubectl(ctx, nil, "apply", "-f", file))
	DeferCleanup(func() {
		must(hub.Kubectl(ctx, nil, "delete", "-f", file))
		Eventually(mayWrite).Should(BeFalse())
	})
	Eventually(mayWrite).Should(BeTrue())
}

// secondInstall prepares the namespace of a second install, which is newer than the first. It returns the flag that runs a
// controller there.
func secondInstall() string {
	GinkgoHelper()
	// Creation times have whole seconds, and ties are decided by chance.
	first := reread(hub, &corev1.Namespace{ObjectMeta: in("", rig.ControllerNamespace)})
	time.Sleep(time.Until(first.CreationTimestamp.Add(time.Second)))
	namespace := newNamespace(hub, unique("install"), nil).Name
	role := reread(hub, &rbacv1.Role{ObjectMeta: in(rig.ControllerNamespace, "secret-courier")})
	create(hub, &rbacv1.Role{ObjectMeta: in(namespace, role.Name), Rules: role.Rules})
	create(hub, &rbacv1.RoleBinding{
		ObjectMeta: in(namespace, role.Name), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: string(rig.ControllerAccount)}},
	})
	Eventually(can(hub, rig.ControllerAccount, "create", "configmaps", "-n", namespace)).Should(BeTrue())
	return "--controller-namespace=" + namespace
}

// applySample applies a file of config/samples to the hub.
func applySample(name string) {
	GinkgoHelper()
	must(hub.Kubectl(ctx, nil, "apply", "-f", rig.Path("config", "samples", name)))
}
