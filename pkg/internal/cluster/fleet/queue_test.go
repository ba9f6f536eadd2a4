package fleet

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

func TestQueuedWritesOfAChangedSourceAreDroppedAndTheOthersGoOn(t *testing.T) {
	inBubble(t, 0, func(f *fixture) {
		busy, steady := sources("busy", parallelJobs), fixtures.Source("steady", "1")
		f.update(east, append(busy, fixtures.Source("changing", "1"), steady)...)
		f.Expect(f.Open("east create *")).To(And(HaveLen(parallelJobs), HaveEach(ContainSubstring("busy"))))

		// No new plan can replace the queue while this list hangs.
		f.On("east list secrets", nil)
		changed := fixtures.Source("changing", "2")
		f.update(east, append(busy, changed, steady)...)
		accept(f.Take("east create secrets app/busy-00"))
		accept(f.Take("east create secrets app/steady"))
		f.Expect(f.Count("* app/changing")).To(BeZero())

		f.Take("east list secrets").List()
		f.Expect(f.Take("east create secrets app/changing").Secret.Data).To(Equal(fixtures.Copy(changed).Data))
	})
}

func TestATargetHasOneWriteAtATime(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, fixtures.Source("db", "1"))
		rotated := fixtures.Source("db", "2")
		f.update(east, rotated)
		time.Sleep(3 * progressInterval)
		f.Expect(f.Count("* app/db")).To(Equal(1))

		accept(f.Take("east create secrets app/db"))
		update := f.Take("east update secrets app/db").Secret
		f.Expect(update.ResourceVersion).To(Equal("11"))
		f.Expect(update.Data).To(Equal(fixtures.Copy(rotated).Data))
	})
}

func TestRetriesTakeNeitherAllPlacesNorTheFirstFreeOne(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		failing := sources("failing", parallelJobs)
		f.update(east, failing...)
		for range failing {
			f.Take("east create *").Refuse(http.StatusUnprocessableEntity)
		}
		time.Sleep(2 * progressInterval)
		f.Expect(f.Open("east create *")).To(HaveLen(parallelRetries))

		// One more than there is room for, and all after the retries in the plan's order.
		fresh := sources("fresh", parallelJobs-parallelRetries+1)
		f.update(east, slices.Concat(failing, fresh)...)
		f.Expect(f.Open("* app/fresh-*")).To(HaveLen(len(fresh) - 1))
		f.Take("* app/failing-*").Refuse(http.StatusUnprocessableEntity)
		f.Expect(f.Open("* app/fresh-*")).To(HaveLen(len(fresh)))
		f.Expect(f.Open("* app/failing-*")).To(HaveLen(parallelRetries - 1))
	})
}

func TestAPausedClusterGetsNoWriteThatWasQueuedBefore(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		all := sources("db", parallelJobs+5)
		f.update(east, all...)
		f.Expect(f.Count("east create *")).To(Equal(parallelJobs))

		// Update publishes the world before it tells the cache. A place becomes free in between.
		paused := fixtures.Cluster("east", fixtures.Paused)
		previous := f.fleet.world.Swap(fixtures.World(paused, all...))
		accept(f.Take("east create *"))
		f.Expect(f.Count("east create *")).To(Equal(parallelJobs))
		f.fleet.world.Store(previous)

		f.update(paused, all...)
		f.Expect(f.Open("*")).To(BeEmpty())
		time.Sleep(time.Minute)
		f.Expect(f.Count("east create *")).To(Equal(parallelJobs))
		f.Expect(f.reported()).To(Equal([]string{"ClusterPaused"}))
	})
}

func TestSmallWritesPassLargeOnes(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		large := func(name string) *source.Source { return fixtures.LargeSource(name, "1", parallelBytes/2) }
		f.update(east, large("large-1"), large("large-2"), large("large-3"), fixtures.Source("small", "1"))
		f.Expect(f.Open("east create *")).To(HaveExactElements(HaveSuffix("large-1"), HaveSuffix("large-2"), HaveSuffix("small")))
		accept(f.Take("east create secrets app/large-1"))
		f.Expect(f.Count("* app/large-3")).To(Equal(1))
	})
}

func TestALargeWriteWaitsForTheFleetsBytesButNotForHungClusters(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		// Others that never answer.
		f.Expect(f.fleet.largeWrites.Acquire(f.t.Context(), maxBytesInFlight)).NotTo(BeNil())
		f.update(east, fixtures.LargeSource("large", "1", 1<<19), fixtures.Source("small", "1"))
		f.Expect(f.Open("east create *")).To(HaveExactElements(HaveSuffix("small")))

		// The version that it was planned for is never sent.
		rotated := fixtures.LargeSource("large", "2", 1<<19)
		f.update(east, rotated, fixtures.Source("small", "1"))
		time.Sleep(largeWriteLifetime)
		f.Expect(f.Take("east create secrets app/large").Secret.Data).To(Equal(fixtures.Copy(rotated).Data))
		f.Expect(f.Count("* app/large")).To(Equal(1))
	})
}

func TestASourceThatChangesDuringEveryPlanDelaysNoOther(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		quiet := fixtures.Source("quiet", "1")
		f.update(east, fixtures.Source("noisy", "1"))
		w := f.fleet.workers[east.ID]
		observed, connection := w.cache.Snapshot()
		planned := fixtures.World(east, fixtures.Source("noisy", "2"), quiet)
		result := reconcile.Reconcile(reconcile.Input{World: planned, Observed: observed, Now: time.Now()})
		f.fleet.world.Store(fixtures.World(east, fixtures.Source("noisy", "3"), quiet))

		q := newQueue(w)
		q.replace(&result, connection, planned)
		q.dispatch()
		f.Expect(slices.Collect(maps.Keys(q.running))).To(ConsistOf(reconcile.CopyAt(model.ParseKey("app/quiet"))))
	})
}

// withNamespaces gives the cluster that many, and returns the option by which a source names them all.
func (f *fixture) withNamespaces(count int) string {
	var names []string
	var namespaces []metav1.Object
	for i := range count {
		names = append(names, fmt.Sprint("n", i))
		namespaces = append(namespaces, fixtures.Namespace(names[i]))
	}
	f.On("* list namespaces", fixtures.Listing(namespaces...))
	return "namespaces=" + strings.Join(names, ",")
}

func TestASourceWithSlowWritesLeavesPlacesForOthers(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		slow := fixtures.Source("slow", "1", f.withNamespaces(2*parallelJobs))
		f.update(east, slow)
		f.update(east, slow, fixtures.Source("urgent", "1", "namespaces=n0"))
		f.Expect(f.Open("east create *")).To(And(HaveLen(firstWindow+1), ContainElement(HaveSuffix("urgent"))))
	})
}

func TestTheWaitingWritesOfASlowSourceHoldUpNoOtherSources(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		const targets = 2 * parallelJobs
		everywhere := f.withNamespaces(targets)
		slow := fixtures.Source("slow", "1", everywhere)
		f.update(east, slow)
		f.On("east create secrets */quick", accept)
		f.update(east, slow, fixtures.Source("quick", "1", everywhere))
		f.Expect(f.Count("east create secrets */quick")).To(Equal(targets))
		f.Expect(f.Open("east create *")).To(And(Not(BeEmpty()), HaveEach(HaveSuffix("slow"))))
	})
}

func TestTheWaitingWritesOfASlowSourceHoldUpNoOtherSourcesRetry(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		f.update(east, fixtures.Source("slow", "1", f.withNamespaces(2*parallelJobs)), fixtures.Source("refused", "1", "namespaces=n0"))
		f.Take("east create secrets n0/refused").Refuse(http.StatusUnprocessableEntity)
		time.Sleep(2 * progressInterval)
		f.Expect(f.Open("* n0/refused")).To(HaveLen(1))
	})
}

func TestAWriteThatFoundNoTokenDoesNotWaitForOneThatHangs(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		hung := fixtures.Source("hung", "1")
		f.update(east, hung)
		// Other clusters keep taking every token, for longer than a report is put off.
		for i := range 3 {
			f.Expect(f.fleet.extraJobs.Acquire(f.t.Context(), maxExtraJobs)).NotTo(BeNil())
			if i == 0 {
				time.Sleep(moment)
				f.update(east, hung, fixtures.Source("other", "1"))
			}
		}
		f.Expect(f.Open("east create *")).To(ConsistOf(HaveSuffix("hung")))
		time.Sleep(extraJobLifetime + progressInterval)
		f.Expect(f.Open("east create *")).To(ContainElement(HaveSuffix("other")))
	})
}

func TestOneSourcesLargeWritesThatHangHoldUpNoOtherSources(t *testing.T) {
	inBubble(t, 1, func(f *fixture) {
		hung := fixtures.LargeSource("hung", "1", parallelBytes/2, f.withNamespaces(4))
		f.update(east, hung)
		other := func(name string) *source.Source {
			return fixtures.LargeSource(name, "1", parallelBytes, "namespaces=n0")
		}
		f.update(east, hung, other("second"), other("third"))
		f.Expect(f.Open("east create *")).To(ConsistOf(HaveSuffix("hung"), HaveSuffix("hung"), HaveSuffix("second")))
	})
}
