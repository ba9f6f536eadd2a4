package records

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/cert"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

var (
	east        = fixtures.Cluster("east")
	unreachable = model.NewProblem(api.ReasonClusterUnreachable, "away")
)

// fixture is a writer for the cluster east, and its store.
type fixture struct {
	*WithT
	*Writer
	t       *testing.T
	events  *record.FakeRecorder
	stop    func()
	version int
	log     logr.Logger

	mu      sync.Mutex
	stored  *Record
	failure error
	writes  []string
	errors  int
	// published is the last state that the writer has passed on.
	published   *model.ClusterState
	recalled    *model.RecordedCopies
	storeEvents writer.Events[remote.ID, *api.ClusterDelivery]
}

func all(remote.ID) bool { return true }

func simulate(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{WithT: NewWithT(t), t: t, events: record.NewFakeRecorder(10)}
		f.log = funcr.New(func(_, line string) {
			if strings.Contains(line, `"error"=`) {
				f.with(func() { f.errors++ })
			}
		}, funcr.Options{})
		f.start(east)
		defer func() { f.stop() }()
		test(f)
	})
}

func (f *fixture) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) start(cluster *remote.Cluster, sources ...*source.Source) {
	f.Writer = NewWriter(Options{
		Store: f, Has: all, Events: f.events, Log: f.log,
		RecordedVersions: func(context.Context) map[model.Key]string { return nil },
		Recall:           func(_ remote.ID, copies model.RecordedCopies) { f.with(func() { f.recalled = &copies }) },
		Publish:          func(_ remote.ID, state *model.ClusterState) { f.with(func() { f.published = state }) },
	})
	f.register(cluster, sources...)
	f.run()
}

func (f *fixture) run() {
	ctx, cancel := context.WithCancel(logr.NewContext(f.t.Context(), f.log))
	var running sync.WaitGroup
	running.Go(func() { f.Expect(f.Run(ctx)).To(Succeed()) })
	f.stop = func() { cancel(); running.Wait() }
}

// Report takes a worker's report.
func (f *fixture) Report(r reconcile.Report) { f.Set(r.State(nil)) }

// isRecorded reports whether the record is said to be true of a version.
func (f *fixture) isRecorded(src *source.Source) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.published.Recorded[src.Name] == src.Version()
}

func (f *fixture) register(cluster *remote.Cluster, sources ...*source.Source) {
	world := fixtures.World(cluster, sources...)
	f.version++
	world.ClustersVersion = f.version
	f.SetWorld(world)
}

// follow takes a second for its list.
func (f *fixture) follow(ctx context.Context, events writer.Events[remote.ID, *api.ClusterDelivery]) {
	time.Sleep(time.Second)
	var found []*api.ClusterDelivery
	f.with(func() {
		if f.storeEvents = events; f.stored != nil {
			found = split(f.stored, "system")
		}
	})
	events.Found(ctx, found)
	events.Listed(nil, nil)
}

func (f *fixture) wasDeleted(context.Context, remote.ID) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stored == nil, nil
}

// write notes a change as "Reason: source reason holds, ...".
func (f *fixture) write(_ context.Context, _ remote.ID, record *Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.failure != nil:
		return f.failure
	case digest(record) == digest(f.stored):
	case record == nil:
		f.writes = append(f.writes, "removed")
	default:
		var groups []string
		for _, group := range record.Groups {
			groups = append(groups, fmt.Sprintf("%s %s%s %s", group.Name, group.Reason, group.Fate, group.Holds))
		}
		f.writes = append(f.writes, fmt.Sprintf("%s: %s", record.Reason, strings.Join(groups, ", ")))
	}
	f.stored = record
	return nil
}

func (f *fixture) writesIn(duration time.Duration) (writes []string) {
	time.Sleep(duration)
	synctest.Wait()
	f.with(func() { writes, f.writes = f.writes, nil })
	return writes
}

// report says that east holds one version of a source, while the hub has another or the same.
func report(held, wanted *source.Source, problem *model.Problem) reconcile.Report {
	secrets := map[model.Key]*model.Secret{{Namespace: "app", Name: held.Name.Name}: model.NewSecret(fixtures.Copy(held))}
	r := reconcile.Report{Cluster: east, Seen: true, Known: reconcile.Known{Secrets: secrets, Listed: model.Listed{Any: true}}}
	if problem == unreachable {
		r.Problem, r.Blocked = problem, []*source.Source{wanted}
	} else {
		r.Sources, r.Outcomes = []*source.Source{wanted}, []plan.Outcome{{Source: wanted, Namespace: "app", Problem: problem}}
	}
	if problem == nil {
		r.Outcomes[0].Copy = secrets[r.Outcomes[0].Key()]
	}
	return r
}

var v1, v2, v3 = fixtures.Source("git", "1"), fixtures.Source("git", "2"), fixtures.Source("git", "3")

func (f *fixture) deliver() {
	f.Report(report(v1, v1, nil))
	f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("Delivered: git Delivered current"))
}

func TestAHealthyRotationWritesNothingEvenIfItTakesAWhile(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.Report(report(v1, v2, model.InFlight))
		f.Expect(f.writesIn(pendingDelay - time.Second)).To(BeEmpty())
		f.Expect(f.isRecorded(v2)).To(BeFalse(), "the record still says Delivered")
		f.Report(report(v2, v2, nil))
		f.Expect(f.writesIn(time.Hour)).To(BeEmpty())
	})
}

func TestAHealthyRotationDoesNotDelayTheRecordOfAChange(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.Report(report(v2, v2, nil))
		f.Expect(f.writesIn(time.Second)).To(BeEmpty())

		other := fixtures.Source("registry", "1")
		f.Report(report(other, other, nil))
		f.Expect(f.writesIn(time.Second)).To(HaveExactElements("Delivered: registry Delivered current"), "as many targets, of another source")
		moved := report(other, other, nil)
		moved.Outcomes[0].Namespace = "shop"
		f.Report(moved)
		f.Expect(f.writesIn(time.Second)).To(HaveLen(1), "as many targets, in another namespace")
	})
}

func TestARecordThatListsNothingAsDeliveredIsTrueOfLaterVersionsToo(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.Report(report(v1, v2, unreachable))
		f.Expect(f.writesIn(time.Minute)).To(HaveLen(1))
		f.Report(report(v1, v3, unreachable))
		f.Expect(f.isRecorded(v3)).To(BeTrue())
		f.register(nil)
		f.Expect(f.published).To(BeNil(), "the cluster has gone")
	})
}

func TestADeliveryThatHangsIsRecordedAsOfItsBeginning(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		began := time.Now()
		f.Report(report(v1, v2, model.InFlight))
		f.Expect(f.writesIn(pendingDelay + time.Second)).To(HaveExactElements("Pending: git Pending stale"))
		f.Expect(f.isRecorded(v2)).To(BeTrue())
		f.Report(report(v1, v2, unreachable))
		f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("ClusterUnreachable: git ClusterUnreachable stale"))
		f.Report(report(v1, v3, unreachable))
		f.Expect(f.writesIn(time.Minute)).To(BeEmpty())
		f.Expect(f.stored.Groups[0].Since.Time).To(BeTemporally("==", began))
	})
}

func TestARecordDoesNotCountAsStoredUntilItIs(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.with(func() { f.failure = errors.New("refused") })
		f.Report(report(v1, v2, unreachable))
		f.Expect(f.writesIn(time.Minute)).To(BeEmpty())
		f.Expect(f.isRecorded(v2)).To(BeFalse())
		f.with(func() { f.failure = nil })
		f.Expect(f.writesIn(time.Minute)).To(HaveLen(1))
		f.Expect(f.isRecorded(v2)).To(BeTrue())
	})
}

func TestAReportFromBeforeTheRecallDoesNotReplaceTheRecord(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.stop()
		f.start(east, v1)
		f.Report(reconcile.Report{Cluster: east, Problem: unreachable, Blocked: []*source.Source{v1}})
		f.Expect(f.writesIn(time.Hour)).To(BeEmpty())
		f.Expect(f.recalled.Copies).To(HaveLen(1))
	})
}

func TestARecordThatIsKeptShowsTodaysGrants(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.stop()
		f.start(fixtures.Cluster("east", func(c *remote.Cluster) {
			c.Registrations[0].Annotations = map[string]string{api.AnnotationAllowFrom: "team-a"}
		}), v1)
		f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("Delivered: git Delivered current"))
		f.Expect(f.stored.Grants).To(HaveExactElements("team-a"))
	})
}

func TestTheRecordOfAnEarlierClusterOfTheSameNameIsDropped(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		f.stop()
		f.start(fixtures.Cluster("east", fixtures.Rebuilt), v1)
		f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("Pending: "))
		f.Expect(f.recalled).To(BeNil())
	})
}

func TestADrainIsNotRecordedWithAReportFromBeforeIt(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		drained := fixtures.Cluster("east")
		drained.Registrations[0].Annotations = map[string]string{api.AnnotationDrain: "true"}
		f.register(drained, v1)
		f.Expect(f.writesIn(time.Minute)).To(BeEmpty())
		f.Report(reconcile.Report{Cluster: drained, Seen: true})
		f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("ClusterDrained: "))
	})
}

func TestADeregistrationWarnsOnceAlsoOfCopiesThatWereNotRecordedYet(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.writesIn(time.Minute)
		f.with(func() { f.failure = errors.New("refused") })
		f.Report(report(v1, v2, model.InFlight))
		f.register(nil)
		f.writesIn(time.Minute)
		f.with(func() { f.failure = nil })
		f.Expect(f.writesIn(time.Minute)).To(HaveExactElements("Deregistered: git held stale"))
		f.Expect(f.events.Events).To(And(HaveLen(1), Receive(HavePrefix("Warning CopiesLeftBehind"))))

		f.with(func() { f.stored = nil })
		f.storeEvents.Deleted(east.ID)
		f.Expect(f.writesIn(time.Minute)).To(BeEmpty(), "a record that somebody has deleted is not written again")
		f.Expect(f.Credentials()).To(BeEmpty(), "the cluster is forgotten")
	})
}

func TestEachOutageIsLoggedOnceThoughItsClusterIsDeregistered(t *testing.T) {
	simulate(t, func(f *fixture) {
		for outage := 1; outage <= 2; outage++ {
			f.with(func() { f.failure = errors.New("refused") })
			f.register(east)
			f.Report(report(v1, v1, nil))
			f.writesIn(time.Minute)
			f.register(nil)
			f.writesIn(time.Minute)
			f.with(func() { f.failure = nil })
			f.writesIn(time.Minute)
			f.Expect(f.errors).To(Equal(outage))
		}
	})
}

func TestAShutdownRecordsTheLastReports(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.writesIn(time.Minute)
		f.Report(report(v1, v1, nil))
		f.stop()
		f.Expect(f.writes).To(HaveExactElements("Delivered: git Delivered current"))
	})
}

func TestAClusterThatAnswersInPartAtEachRetryCostsNoWrite(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.deliver()
		for _, writes := range []int{1, 0, 0} {
			failed := report(v1, v1, unreachable)
			failed.LastContact = time.Now()
			f.Report(failed)
			f.Expect(f.writesIn(time.Minute)).To(HaveLen(writes))
		}
	})
}

func TestAForgedStampTakesLittleRoom(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	forged := leftoverRow(model.Leftover{Stamp: &model.Stamp{Source: model.ParseKey(long), Selection: model.Selection{Selector: long, LabelsFrom: long}}})
	NewWithT(t).Expect(len(fmt.Sprint(forged))).To(BeNumerically("<", 1000))
}

func TestCredentialsAreParsedOnce(t *testing.T) {
	cluster, parses := fixtures.Cluster("east"), 0
	cluster.Credentials.Load = func() (*clientcmdapi.Config, error) { parses++; return east.Credentials.Load() }
	var m memory
	m.noteCertificates(cluster)
	m.fingerprintsOf(cluster)
	NewWithT(t).Expect(parses).To(Equal(1))
}

func TestAClientCertificateDoesNotCountBesideHubTokens(t *testing.T) {
	g := NewWithT(t)
	pem, _, err := cert.GenerateSelfSignedCertKey("east", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	cluster := fixtures.Cluster("east")
	cluster.Credentials.Load = func() (*clientcmdapi.Config, error) {
		return &clientcmdapi.Config{
			Contexts:  map[string]*clientcmdapi.Context{"east": {AuthInfo: "admin"}},
			AuthInfos: map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: pem}},
		}, nil
	}
	var m memory
	m.noteCertificates(cluster)
	g.Expect(m.certificates).To(HaveLen(1))
	cluster.Registrations = []remote.Registration{{Annotations: map[string]string{api.AnnotationAuth: api.AuthHubToken}}}
	m.noteCertificates(cluster)
	g.Expect(m.certificates).To(BeEmpty())
}
