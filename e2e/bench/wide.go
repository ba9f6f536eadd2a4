package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// timings are the times of some jobs at one size, in the order in which they ran.
type timings struct {
	jobs  []string
	times []time.Duration
}

func (t *timings) add(job string, took time.Duration) {
	progress(job + ": " + seconds(took))
	t.jobs, t.times = append(t.jobs, job), append(t.times, took)
}

// wide times every command and feature once at a usual size, and once at ten times that. Nothing should grow by much more than ten.
func (b *bench) wide() {
	b.compareSizes("SIMULATED clusters", 100, (*bench).acrossClusters)
	b.compareSizes("namespaces of one real API server, each with a Deployment and a Pod", 50, (*bench).acrossNamespaces)
}

func (b *bench) compareSizes(what string, usual int, measure func(*bench, int, *timings)) {
	var small, large timings
	onNewHub(b.ctx, func(b *bench) { measure(b, usual, &small) })
	onNewHub(b.ctx, func(b *bench) { measure(b, 10*usual, &large) })
	rows := [][]string{{"", fmt.Sprint(usual), fmt.Sprint(10 * usual), "growth"}}
	for i, job := range small.jobs {
		rows = append(rows, []string{job, seconds(small.times[i]), seconds(large.times[i]), ratio(large.times[i], small.times[i])})
	}
	printTable("Each job once, on so many "+what, rows...)
}

// tour runs jobs on the sources of one hub namespace.
type tour struct {
	*bench
	*timings
	namespace string
}

// command times one, and names the job after it.
func (t tour) command(line string) {
	t.add(line, t.run(line))
}

func (t tour) run(line string) time.Duration {
	return t.timeCommand(strings.Fields(strings.ReplaceAll(line, "NS", t.namespace))...)
}

// change times an edit of the hub, until a source is ready again.
func (t tour) change(job, name string, edit func()) {
	time.Sleep(time.Second)
	began := time.Now()
	edit()
	t.run("wait NS/" + name + " --timeout " + patience.String())
	t.add(job, time.Since(began))
}

// write returns an edit that stores a Secret. It takes our annotations as KEY=VALUE, with no prefix.
func (t tour) write(name, value string, fresh bool, annotations ...string) func() {
	secret := newSecret(t.namespace, name, value)
	for _, annotation := range annotations {
		key, text, _ := strings.Cut(annotation, "=")
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, api.Prefix+key, text)
	}
	return func() { t.put(secret, fresh) }
}

func newCA() string { return string(must(rig.NewAuthority()).Certificate) }

func (b *bench) acrossClusters(size int, times *timings) {
	const everywhere, into = "cluster-selector=*", "namespaces=" + target
	s := b.simulateWith(3, size, "--prune-delay=0s")
	defer s.listener.Close()
	t := tour{bench: b, timings: times, namespace: s.namespace}
	t.add("a first start", s.coldStart)
	t.change("a rotation", "s-0", t.write("s-0", newValue(), false, everywhere, into))

	inWaves := []string{everywhere, into, "rollout=" + waves, "rollout-soak=0s"}
	t.change("a new source with a rollout", "staged", t.write("staged", newValue(), true, inWaves...))
	t.change("a rollout in four waves", "staged", t.write("staged", newValue(), false, inWaves...))
	t.command("history NS/staged")
	t.command("rollback NS/staged")
	t.change("promote --all, until it is ready", "staged", func() { t.run("promote NS/staged --all") })

	// An overlap remembers only some hundreds of different certificates.
	regional := []string{newCA(), newCA(), newCA()}
	inParallel(size, func(i int) error {
		t.write(fmt.Sprint("ca-c", i), regional[i%len(regional)], true, "allow-read=true")()
		return nil
	})
	t.write("root", newCA(), true, "allow-read=true")()
	t.change("a source with an input for each cluster", "own", t.write("own", "", true, everywhere, into, "from=ca-${cluster.name}"))
	t.change("a bundle of a shared CA and each cluster's", "trust", t.write("trust", "", true, everywhere, into, "from=root,ca-${cluster.name}", "merge=token", "overlap=1h"))
	t.change("a rotation of the shared CA", "trust", t.write("root", newCA(), false, "allow-read=true"))
	for _, line := range []string{
		"status -A", "clusters -A", "status NS/s-0 --all-targets", "status --cluster c7", "status NS/s-0 --readers", "wait NS/s-0 --for=safe-to-revoke",
		"revoke-old NS/trust --yes", "plan -n NS", "prune", "pause NS/s-0", "resume NS/s-0", "drain c7 --yes",
	} {
		t.command(line)
	}
	t.change("a restart, and a rotation at once", "s-1", func() {
		check(s.controller.Stop())
		s.controller = b.startCourier("--prune-delay=0s")
		t.write("s-1", newValue(), false, everywhere, into)()
	})
	check(b.hub.Delete(b.ctx, newSecret(s.namespace, "s-2", "")))
	t.command("wait NS/s-2 --for=removed")
}

func (b *bench) acrossNamespaces(size int, times *timings) {
	const there, into = "clusters=c0", "namespaces=team-*"
	m := b.newManyNamespaces(size)
	defer m.stop()
	t := tour{bench: b, timings: times, namespace: "fleet"}
	t.change("a first delivery", "db", t.write("db", newValue(), true, there, into, "restart=true"))
	inParallel(size, func(i int) error {
		pod, labels := newPod(i, true), map[string]string{"app": "web"}
		pod.Namespace, pod.CreationTimestamp, pod.Spec.Containers[0].EnvFrom[0].SecretRef.Name = m.names[i], metav1.Time{}, "db"
		return errors.Join(m.edge.Create(b.ctx, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: m.names[i], Name: "web", Labels: labels},
			Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec},
			},
		}), m.edge.Create(b.ctx, &pod))
	})
	t.change("a rotation that restarts each Deployment", "db", t.write("db", newValue(), false, there, into, "restart=true"))
	t.change("a mount in each Deployment", "mounted", t.write("mounted", newValue(), true, there, into, "mount-selector=app=web"))
	t.write("root", newCA(), true, "allow-read=true")()
	t.change("a bundle as ConfigMaps", "trust", t.write("trust", "", true, there, into, "from=root", "keys=token", "merge=token", "overlap=1h", "kind=ConfigMap"))
	t.change("a rotation of its CA", "trust", t.write("root", newCA(), false, "allow-read=true"))
	t.change("a source whose copies are kept", "kept", t.write("kept", newValue(), true, there, into, "on-delete=keep"))
	check(b.hub.Delete(b.ctx, newSecret(t.namespace, "kept", "")))
	for _, line := range []string{
		"status --cluster c0", "status NS/db --all-targets", "status NS/db --readers", "plan -n NS", "wait NS/db --target c0/team-7",
		"prune", "prune --source NS/kept --yes", "drain c0 --yes",
	} {
		t.command(line)
	}
	again := " again -n NS --from-kubeconfig " + m.edge.KubeconfigFile
	t.add("register", t.run("register"+again+" --token-lifetime=1h --server "+m.edge.Config.Host))
	t.change("a delivery to that cluster", "late", t.write("late", newValue(), true, "clusters=again", into))
	t.add("unregister --yes", t.run("unregister"+again+" --yes --timeout "+patience.String()))
}
