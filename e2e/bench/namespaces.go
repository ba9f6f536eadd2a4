package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/secret-courier/secret-courier/e2e/rig"
	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// plainConnections is how many writes the plain client has under way.
const plainConnections = 8

// namespaces delivers a pull secret to many namespaces of one real server, in turns with a plain client, while another client reads there.
func (b *bench) namespaces() {
	rows := [][]string{{"namespaces", "", "Secret Courier", "a plain client", "ratio", "another client's reads beside each (median, 95%)"}}
	var overtaking []string
	for _, size := range []int{200, 2000} {
		onNewHub(b.ctx, func(b *bench) {
			m := b.newManyNamespaces(size)
			defer m.stop()
			var ours, plain [2]samples
			for round := range 3 {
				name := fmt.Sprint("pull-", round)
				plain[0].add(m.measure(func(value string) { m.writePlainly("plain-"+name, value, true) }, true))
				ours[0].add(m.measure(func(value string) { m.writeSource(name, value, true) }, true))
			}
			for range 5 {
				plain[1].add(m.measure(func(value string) { m.writePlainly("plain-pull-0", value, false) }, false))
				ours[1].add(m.measure(func(value string) { m.writeSource("pull-0", value, false) }, false))
			}
			for i, job := range []string{"first delivery, with each ServiceAccount (median of 3)", "rotation (median of 5)"} {
				rows = append(rows, []string{
					fmt.Sprint(size), job, seconds(median(ours[i].times)), seconds(median(plain[i].times)),
					ratio(median(ours[i].times), median(plain[i].times)), ours[i].describeReads() + "; " + plain[i].describeReads(),
				})
			}
			small, large := m.overtake()
			overtaking = []string{seconds(small), "of " + seconds(large)}
		})
	}
	printTable("A pull secret in many namespaces of one real API server, in turns", rows...)
	printTable("A source with one target, which changes just after the one with 2,000", overtaking)
}

// samples are the times of one job, and of the other client's reads meanwhile.
type samples struct{ times, reads []time.Duration }

func (s *samples) add(took time.Duration, reads []time.Duration) {
	s.times, s.reads = append(s.times, took), append(s.reads, reads...)
}

func (s *samples) describeReads() string {
	slices.Sort(s.reads)
	return fmt.Sprintf("%.1f, %.1f ms", 1000*median(s.reads).Seconds(), 1000*s.reads[len(s.reads)*95/100].Seconds())
}

// manyNamespaces is one real server, whose namespaces each have a default ServiceAccount.
type manyNamespaces struct {
	*bench
	edge         *rig.Cluster
	controller   *rig.Process
	names        []string
	plain, other *kube.Client
	// copies counts the Secrets that arrive. wired counts the changes of ServiceAccounts.
	copies, small arrivals
	wired         atomic.Int64
	stop          func()
}

func (b *bench) newManyNamespaces(size int) *manyNamespaces {
	progress(fmt.Sprint(size, " namespaces"))
	m := &manyNamespaces{bench: b, edge: must(b.local.NewCluster(b.ctx, "edge")), names: numbered("team", size)}
	m.plain, m.other = must(kube.NewClient(m.edge.Config, kube.Options{})), must(kube.NewClient(m.edge.Config, kube.Options{}))
	inParallel(size, func(i int) error {
		if err := m.edge.Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.names[i]}}); err != nil {
			return err
		}
		return m.edge.Create(b.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: m.names[i], Name: "default"}})
	})
	secrets := must(m.edge.WatchIn(b.ctx, metav1.NamespaceAll, &corev1.SecretList{}))
	accounts := must(m.edge.WatchIn(b.ctx, metav1.NamespaceAll, &corev1.ServiceAccountList{}))
	m.stop = func() { secrets.Stop(); accounts.Stop() }
	go func() {
		for event := range secrets.ResultChan() {
			if secret, ok := event.Object.(*corev1.Secret); ok {
				m.copies.saw(secret)
				m.small.saw(secret)
			}
		}
	}()
	go func() {
		for event := range accounts.ResultChan() {
			if account, ok := event.Object.(*corev1.ServiceAccount); ok && event.Type == watch.Modified && len(account.ImagePullSecrets) > 0 {
				m.wired.Add(1)
			}
		}
	}()
	b.register("fleet", []string{m.edge.Server.Address}, true)
	m.controller = b.startCourier()
	b.deliver(&m.small, b.courier("fleet"), []string{"small"}, 1, true)
	return m
}

func pullSecret(namespace, name, value string) *corev1.Secret {
	secret := newSecret(namespace, name, value)
	secret.Type, secret.Data[corev1.DockerConfigJsonKey] = corev1.SecretTypeDockerConfigJson, []byte(`{"auths":{"registry.example":{}}}`)
	return secret
}

func (m *manyNamespaces) writeSource(name, value string, fresh bool) {
	secret := pullSecret("fleet", name, value)
	secret.Annotations = map[string]string{api.AnnotationClusters: "c0", api.AnnotationNamespaces: "team-*", api.AnnotationServiceAccounts: "default"}
	m.put(secret, fresh)
}

// writePlainly writes each Secret with no stamp. A fresh one is also added to its ServiceAccount, by one patch.
func (m *manyNamespaces) writePlainly(name, value string, fresh bool) {
	var writes errgroup.Group
	writes.SetLimit(plainConnections)
	for _, namespace := range m.names {
		writes.Go(func() (err error) {
			secrets := m.plain.Core.Secrets(namespace)
			if !fresh {
				_, err = secrets.Update(m.ctx, pullSecret(namespace, name, value), metav1.UpdateOptions{})
				return err
			}
			if _, err = secrets.Create(m.ctx, pullSecret(namespace, name, value), metav1.CreateOptions{}); err != nil {
				return err
			}
			patch := fmt.Appendf(nil, `[{"op":"add","path":"/imagePullSecrets/-","value":{"name":%q}}]`, name)
			if name == "plain-pull-0" {
				patch = fmt.Appendf(nil, `[{"op":"add","path":"/imagePullSecrets","value":[{"name":%q}]}]`, name)
			}
			_, err = m.plain.Core.ServiceAccounts(namespace).Patch(m.ctx, "default", types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	check(writes.Wait())
}

// measure times a write until every namespace has it, and the reads that another client makes meanwhile.
func (m *manyNamespaces) measure(write func(value string), wires bool) (took time.Duration, reads []time.Duration) {
	time.Sleep(pause)
	var done atomic.Bool
	var reader sync.WaitGroup
	var failure error
	reader.Go(func() {
		for ; !done.Load(); time.Sleep(10 * time.Millisecond) {
			began := time.Now()
			if _, err := m.other.Core.Secrets(target).Get(m.ctx, "small", metav1.GetOptions{}); err != nil {
				failure = err
				return
			}
			reads = append(reads, time.Since(began))
		}
	})
	value, began, wired := newValue()[:512], time.Now(), m.wired.Load()+int64(len(m.names))
	m.copies.time(m.ctx, value, len(m.names), func() { write(value) })
	for wires && m.wired.Load() < wired && time.Since(began) < patience {
		time.Sleep(time.Millisecond)
	}
	took = time.Since(began)
	done.Store(true)
	reader.Wait()
	check(failure)
	return took, reads
}

// overtake returns the time of a small source's change, which comes while the large one is being rotated, and the time of that.
func (m *manyNamespaces) overtake() (small, large time.Duration) {
	large, _ = m.measure(func(value string) {
		m.writeSource("pull-0", value, false)
		time.Sleep(100 * time.Millisecond)
		small = m.deliverNow(&m.small, m.courier("fleet"), []string{"small"}, 1, false)
	}, false)
	return small, large
}
