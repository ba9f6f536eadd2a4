package shardreport

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/shard"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	// labelShard has the number of the shard whose report a ConfigMap is part of.
	labelShard = api.Prefix + "shard"
	// annotationTerm has the holder identity of the shard's Lease when the ConfigMap was written.
	annotationTerm = api.Prefix + "term"
	dataKey        = "report.json.gz"

	// A part is written whole, so it has a limited number of clusters, and fewer if they do not fit a ConfigMap.
	partClusters = 1000
	partBytes    = 900 << 10

	// batchDelay lets the states that follow one change arrive. writeGap bounds the writes while they keep coming.
	batchDelay = 50 * time.Millisecond
	writeGap   = 400 * time.Millisecond
	// behindAfter is how long a change may wait to be stored before the report counts as behind.
	behindAfter = 5 * time.Second
	// longestRetry is short, since the shard's clusters count as unknown until its report is stored.
	longestRetry = 2 * time.Second
	flushTimeout = time.Second
)

// store is where a Publisher keeps the parts of its report. Each part is a ConfigMap.
type store interface {
	Follow(context.Context, writer.Events[string, *corev1.ConfigMap])
	Put(context.Context, *corev1.ConfigMap) error
	Remove(context.Context, model.Key) error
}

// PublisherOptions say whose report it is.
type PublisherOptions struct {
	Client typedcorev1.ConfigMapsGetter
	// Namespace is the controller's.
	Namespace string
	Shard     int
	Term      string
	// SetBehind is told whether the hub lacks something that should have been stored by now.
	SetBehind func(bool)
}

// Publisher keeps one shard's report on the hub, for one term.
type Publisher struct {
	options PublisherOptions
	store   store
	writer  *writer.Writer[string, *corev1.ConfigMap]

	// mu guards the rest, and the parts.
	mu     sync.Mutex
	parts  []*outgoing
	partOf map[remote.ID]*outgoing
}

// outgoing is one part of the report.
type outgoing struct {
	name    string
	entries map[remote.ID]entry
	// deadline is a timer that starts at the first change that is not stored, and is nil if there is none. overdue is set once it has fired.
	deadline           *time.Timer
	overdue            bool
	changedSincePacked bool
	// splitFrom is the part from which this part's clusters were moved, until that is stored without them. This part is
	// not written before then, or a reader could take the clusters' older states from there.
	splitFrom *outgoing
}

// NewPublisher returns a publisher whose report is empty. It makes no request to the hub.
func NewPublisher(options PublisherOptions) *Publisher {
	configMaps := options.Client.ConfigMaps(options.Namespace)
	return newPublisher(options, writer.NewStore(writer.StoreOptions[string, *corev1.ConfigMap]{
		Kind: "ConfigMap", Without: "the shard's clusters count as unknown", Feeds: kube.Feeds{options.Namespace: feedOf(options)},
		In:      func(string) writer.Client[*corev1.ConfigMap] { return configMaps },
		KeyOf:   func(object *corev1.ConfigMap) (string, bool) { return object.Name, true },
		Content: func(object *corev1.ConfigMap) []byte { return object.BinaryData[dataKey] },
	}))
}

func newPublisher(options PublisherOptions, store store) *Publisher {
	p := &Publisher{options: options, store: store, partOf: map[remote.ID]*outgoing{}}
	p.writer = writer.New(writer.Options[string, *corev1.ConfigMap]{
		Name: "shardreport", Follow: store.Follow, Keys: p.names, Write: p.write, Workers: 1, Gap: writeGap, LongestRetry: longestRetry, Flush: flushTimeout,
		KeyName: "name", Failure: "Cannot store the shard's report, so its clusters count as unknown; check the rights and the quota on ConfigMaps in the controller's namespace",
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changed(p.addPart()) // Even an empty one says that the shard is served.
	return p
}

func feedOf(options PublisherOptions) kube.Feed {
	return kube.NewFeed(options.Client.ConfigMaps(options.Namespace), metav1.ListOptions{LabelSelector: labelShard + "=" + strconv.Itoa(options.Shard)})
}

// Inherit returns the deletions that the shard's previous owner had made, as far as those can be read. Call it before Set.
// The recent ones stay in the report until their cluster has a state, in case the shard moves again.
func (p *Publisher) Inherit(ctx context.Context) map[remote.ID][]model.Deletion {
	deletions := map[remote.ID][]model.Deletion{}
	// Trouble with the report must not hold up the deliveries. Run lists again, and says what is wrong.
	_, _ = kube.Each(ctx, feedOf(p.options), func(object *corev1.ConfigMap) {
		entries, _ := decode(object.BinaryData[dataKey]) // A damaged part is replaced.
		for _, e := range entries {
			if slices.ContainsFunc(e.state.Deletions, func(d model.Deletion) bool { return time.Since(d.At) < plan.BreakerWindow }) {
				deletions[e.id] = append(deletions[e.id], e.state.Deletions...)
				p.set(entry{id: e.id, state: &model.ClusterState{Deletions: e.state.Deletions}, inherited: true})
			}
		}
	})
	return deletions
}

// Set takes a cluster's state, or nil if it has gone. It is safe for concurrent use, and never waits for the hub.
func (p *Publisher) Set(id remote.ID, state *model.ClusterState) { p.set(entry{id: id, state: state}) }

// set puts a cluster's entry into its part, or removes it if the state is nil. A new cluster goes into the first part with room.
func (p *Publisher) set(e entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	part := p.partOf[e.id]
	switch {
	case e.state == nil && part == nil:
		return
	case e.state == nil:
		delete(part.entries, e.id)
		delete(p.partOf, e.id)
	default:
		if part == nil {
			part = p.partWithRoom()
		}
		part.entries[e.id], p.partOf[e.id] = e, part
	}
	p.changed(part)
}

// partWithRoom returns a part that can take another cluster, and adds one if all are full. The caller must hold mu.
func (p *Publisher) partWithRoom() *outgoing {
	if at := slices.IndexFunc(p.parts, func(part *outgoing) bool { return len(part.entries) < partClusters }); at >= 0 {
		return p.parts[at]
	}
	return p.addPart()
}

// addPart adds an empty part to the report. The caller must hold mu.
func (p *Publisher) addPart() *outgoing {
	part := &outgoing{name: shard.Name(p.options.Shard) + "-" + strconv.Itoa(len(p.parts)), entries: map[remote.ID]entry{}}
	p.parts = append(p.parts, part)
	return part
}

func (p *Publisher) names() (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, part := range p.parts {
		names = append(names, part.name)
	}
	return names
}

// changed schedules a write of the part. The caller must hold mu.
func (p *Publisher) changed(part *outgoing) {
	part.changedSincePacked = true
	p.startDeadline(part)
	p.writer.Enqueue(part.name, batchDelay, writer.Usual)
}

// startDeadline starts the timer after which the report counts as behind, unless it is running. A timer
// is used because a write may hang as well as fail. The caller must hold mu.
func (p *Publisher) startDeadline(part *outgoing) {
	if part.deadline != nil {
		return
	}
	var deadline *time.Timer
	deadline = time.AfterFunc(behindAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if part.deadline == deadline {
			part.overdue = true
			p.options.SetBehind(true)
		}
	})
	part.deadline = deadline
}

// Run writes until ctx ends, and then once more.
func (p *Publisher) Run(ctx context.Context) error { return p.writer.Run(ctx) }

// write stores the part of that name. If this term has no such part, an earlier term has left the ConfigMap, and write deletes it.
func (p *Publisher) write(ctx context.Context, name string) error {
	part, isHeldBack := p.begin(name)
	if isHeldBack {
		return writer.ErrPostponed
	}
	if part == nil {
		return p.store.Remove(ctx, model.Key{Namespace: p.options.Namespace, Name: name})
	}
	err := p.store.Put(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.options.Namespace, Name: name, Labels: map[string]string{shard.Label: "true", labelShard: strconv.Itoa(p.options.Shard)},
			Annotations: map[string]string{annotationTerm: p.options.Term},
		},
		BinaryData: map[string][]byte{dataKey: p.pack(part)},
	})
	if err == nil {
		p.stored(part)
	}
	return err
}

// begin returns the part of that name, or nil, and whether its write must wait for the part that it was split from. It
// starts the deadline, since a write that only repairs somebody else's change has none yet.
func (p *Publisher) begin(name string) (_ *outgoing, isHeldBack bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.parts, func(part *outgoing) bool { return part.name == name })
	if at < 0 {
		return nil, false
	}
	p.startDeadline(p.parts[at])
	return p.parts[at], p.parts[at].splitFrom != nil
}

func (p *Publisher) stored(part *outgoing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	part.deadline.Stop()
	part.deadline, part.overdue = nil, false
	if part.changedSincePacked {
		p.startDeadline(part)
	}
	for _, other := range p.parts {
		if other.splitFrom == part {
			other.splitFrom = nil
			p.changed(other)
		}
	}
	p.options.SetBehind(slices.ContainsFunc(p.parts, func(part *outgoing) bool { return part.overdue }))
}

// pack encodes a part. It moves clusters to new parts until the rest fit.
func (p *Publisher) pack(part *outgoing) []byte {
	p.mu.Lock()
	entries := slices.Collect(maps.Values(part.entries))
	part.changedSincePacked = false
	p.mu.Unlock()
	slices.SortFunc(entries, func(a, b entry) int { return model.CompareIDs(a.id, b.id) })
	for {
		packed, size := encode(entries)
		switch keep := len(entries) / 2; {
		case len(packed) <= partBytes && size <= maxText:
			return packed
		case keep == 0:
			entries[0].state = &model.ClusterState{UID: entries[0].state.UID, Problem: model.NewProblem(api.ReasonPending,
				"the cluster's report does not fit a ConfigMap; give it fewer sources, or run without --shards")}
		default:
			p.moveOut(part, entries[keep:])
			entries = entries[:keep]
		}
	}
}

func (p *Publisher) moveOut(from *outgoing, entries []entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	to := p.addPart()
	to.splitFrom = from
	for _, e := range entries {
		if latest, isThere := from.entries[e.id]; isThere {
			to.entries[e.id], p.partOf[e.id] = latest, to
			delete(from.entries, e.id)
		}
	}
}
