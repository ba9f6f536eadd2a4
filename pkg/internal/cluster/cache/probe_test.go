package cache_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
)

func dbAt(version string) *corev1.Secret {
	secret := db.DeepCopy()
	secret.ResourceVersion = version
	return secret
}

// holds sets the versions of an object by a get and by a list. An empty one means that there is none.
func (f *fixture) holds(resource, got, listed string) {
	at := func(version string) metav1.Object {
		kind := metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}
		return &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
	}
	f.On("east check "+resource+" *", fixtures.Listing())
	if listed != "" {
		f.On("east check "+resource+" app", fixtures.Listing(at(listed)))
	}
	f.On("east check "+resource+" app/*", fixtures.Refusing(http.StatusNotFound))
	if got != "" {
		f.On("east check "+resource+" app/*", func(r *fixtures.Request) { r.Reply(at(got)) })
	}
}

// at5 returns a cache that has db at version 5. Lists are at version 10.
func (f *fixture) at5(watch reconcile.Watch) *testCache {
	c := f.follow("east", watch)
	f.Take("east list secrets").List(dbAt("5"))
	f.Expect(c.observed()).To(beLoaded())
	return c
}

// problemWithin returns the first problem, or nothing.
func (c *testCache) problemWithin(duration time.Duration) string {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if problem := c.observed().Problem; problem != nil {
			return problem.Message
		}
	}
	return ""
}

func TestAProbeFindsAMirrorThatIsWrongWithinAMinute(t *testing.T) {
	for name, test := range map[string]struct{ bookmark, got, listed, want string }{
		"the copy is older":          {got: "3", listed: "3", want: "gone back in time"},
		"the watch is in the future": {bookmark: "500", got: "5", listed: "5", want: "gone back in time"},
		"the copy is newer":          {got: "12", listed: "12", want: "missed a change"},
		"the copy is gone":           {want: "missed a change"},
		"lists are stale":            {got: "3", listed: "5", want: "restart its API servers"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(f *fixture) {
				c := f.at5(watched)
				stream := f.Take("east watch secrets")
				if test.bookmark != "" {
					stream.Send(watch.Bookmark, dbAt(test.bookmark))
				}
				f.holds("secrets", test.got, test.listed)
				f.Expect(c.problemWithin(time.Minute)).To(ContainSubstring(test.want))
				f.Expect(stream.CutOff()).To(BeTrue())

				// A regular list may have come before a late probe.
				listed := f.Count("east list namespaces")
				time.Sleep(time.Second)
				f.Expect(f.Count("east list namespaces")).To(Equal(listed+1), "every resource is listed again")
				f.holds("secrets", "3", "3")
				f.Take("east list secrets").List(dbAt("3"))
				f.Expect(c.observed()).To(And(beLoaded(), HaveField("Secrets", HaveKeyWithValue(dbKey, HaveField("ResourceVersion", "3")))))
			})
		})
	}
}

func TestAQuietClusterCostsAboutOneReadAProbe(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(watched)
		f.holds("secrets", "5", "5")
		f.Expect(c.problemWithin(100 * time.Second)).To(BeEmpty())
		f.Expect(f.Count("east check secrets app/db")).To(BeNumerically("~", 4, 1))
		f.Expect(f.Count("east check secrets default")).To(BeNumerically("~", 2, 1))
		f.Expect(f.Count("east list secrets")).To(Equal(1))
	})
}

func TestAChangeThatTheWatchBringsInAMomentIsNoFault(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(watched)
		f.holds("secrets", "12", "12")
		c.connection().Suspect()
		time.Sleep(2 * time.Second)
		f.Take("east watch secrets").Send(watch.Modified, dbAt("12"))
		f.Expect(c.problemWithin(10 * time.Second)).To(BeEmpty())
	})
}

func TestARestoredServiceAccountIsFound(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(reconcile.Watch{Live: true, Poll: true, Consumers: []wiring.Kind{wiring.ServiceAccount}})
		f.Take("east list serviceaccounts").List(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: "default", ResourceVersion: "7"}})
		f.holds("secrets", "5", "5")
		f.holds("serviceaccounts", "6", "6")
		f.Expect(c.problemWithin(time.Minute)).To(ContainSubstring("gone back in time"))
	})
}

func TestALiveReadThatIsOlderThanTheMirrorIsCheckedAtOnce(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(polled)
		f.holds("secrets", "3", "3")
		c.connection().PutCopy(dbAt("3"))
		c.Follow(polled)
		f.Expect(c.observed()).To(HaveField("Problem.Message", ContainSubstring("gone back in time")))
	})
}

func TestStaleListsAreNeverBelieved(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(polled)
		f.On("east list secrets", fixtures.Listing(dbAt("5")))
		f.holds("secrets", "3", "5")
		f.Expect(c.problemWithin(2 * listInterval)).To(ContainSubstring("restart its API servers"))
		for range 100 {
			time.Sleep(time.Second)
			f.Expect(c.observed()).To(HaveField("Problem.Message", ContainSubstring("restart its API servers")))
		}
		f.holds("secrets", "5", "5")
		time.Sleep(time.Minute)
		f.Expect(c.observed()).To(beLoaded())
	})
}

func TestAServerThatWentBackIsListedAndNotWatchedForAWhile(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(watched)
		f.Take("east watch secrets").Send(watch.Modified, dbAt("500"))
		f.holds("secrets", "5", "5")
		c.connection().Suspect()
		time.Sleep(time.Second)
		f.Expect(f.Open("*")).To(ConsistOf("east list secrets"), "the namespaces are listed first, and not watched either")
		f.Take("east list secrets").List(dbAt("5"))
		f.On("east list secrets", fixtures.Listing(dbAt("5")))
		time.Sleep(time.Minute)
		f.Expect(c.observed()).To(beLoaded())
		f.Expect(f.Open("* watch *")).To(BeEmpty())
		f.Expect(f.Count("east list secrets")).To(BeElementOf(8, 9), "two, and then one every 8 to 10 seconds")
		time.Sleep(10 * time.Minute)
		f.Expect(f.Open("* watch secrets")).To(HaveLen(1))
	})
}

func TestASilentWatchIsReplacedByAListWithinThreeMinutes(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(watched)
		stream := f.Take("east watch secrets")
		stream.Send(watch.Modified, dbAt("11"))
		time.Sleep(170 * time.Second)
		f.Expect(stream.CutOff()).To(BeTrue())
		f.Expect(f.Count("east list secrets")).To(BeNumerically(">=", 2))
		f.Expect(c.observed()).To(beLoading())
	})
}

func TestAServerThatThrottlesProbesIsNotTakenForDead(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(watched)
		f.On("east check *", func(r *fixtures.Request) { r.Throttle(4) })
		f.On("east probe", func(r *fixtures.Request) { r.Throttle(4) })
		f.Expect(c.problemWithin(2 * time.Minute)).To(BeEmpty())
		f.Expect(f.Count("east check *")).To(BeNumerically(">", 3))
	})
}

func TestAProxyThatEndsWatchesEarlyCausesNoBackoff(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.On("east watch *", func(r *fixtures.Request) { r.EndAfter(30 * time.Second) })
		f.On("east list secrets", fixtures.Listing(dbAt("5")))
		f.holds("secrets", "5", "5")
		c := f.follow("east", watched)
		for range 300 {
			time.Sleep(time.Second)
			f.Expect(c.observed().Copies.Watched).To(BeTrue())
		}
	})
}

func TestAStalledWatchOfServiceAccountsIsReplacedAlone(t *testing.T) {
	inBubble(t, func(f *fixture) {
		c := f.at5(reconcile.Watch{Live: true, Poll: true, Consumers: []wiring.Kind{wiring.ServiceAccount}})
		f.Take("east list serviceaccounts").List(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: "default", ResourceVersion: "7"}})
		stalled := f.Take("east watch serviceaccounts")
		stalled.EndAfter(time.Hour)
		f.holds("secrets", "5", "5")
		f.holds("serviceaccounts", "12", "12")
		f.Expect(c.problemWithin(35 * time.Second)).To(BeEmpty())
		f.Expect(stalled.CutOff()).To(BeTrue())
		f.Expect(f.Count("east list serviceaccounts")).To(BeNumerically(">", 1))
		f.Expect(f.Count("east list secrets")).To(Equal(1))
	})
}
