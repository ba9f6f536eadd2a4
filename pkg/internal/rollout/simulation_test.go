package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

var name = model.Key{Namespace: "team", Name: "token"}

// targetOf returns the key of a copy, which has the form of a Secret whatever its kind.
func targetOf(held *corev1.Secret) model.Key {
	kind := source.Secret
	if held.Type == content.TypeConfigMap {
		kind = source.ConfigMap
	}
	return model.Key{Namespace: "team", Name: kind.Qualify(source.ObjectName(held.Name))}
}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// simulation joins Decide with the rules of routing and of one cluster. Its source has a check, which fails
// for a copy with a value that begins with "bad", and never ends for one with "slow".
type simulation struct {
	failer
	now    time.Time
	serial int

	// These are on the hub. The source's token is in the input named shared, if the source names that.
	name        model.Key
	annotations map[string]string
	data        map[string][]byte
	secretType  corev1.SecretType
	inputs      map[model.Key]source.Input
	stored      map[model.Key]storedRollout
	install     model.Install
	clusters    map[remote.ID]*cluster
	pruneDelay  time.Duration
	// hidden are the clusters of an inventory that cannot be listed. Their rings are not seen.
	hidden []remote.ID

	source *source.Source
	// created is when the source was made. outgoing is the source that it is to replace, until that is deleted.
	created       time.Time
	outgoing      *source.Source
	accepted      *source.Targeting
	hadConfigMaps bool
	// These are lost in a crash.
	world    *routing.World
	fleet    string
	rollouts map[model.Key]*routing.Rollout
	clock    Clock
	states   *report.States

	events []string
	// wrote, if set, is called before a cluster's copy is written, or gives way to the former one.
	wrote func(remote.ID, *corev1.Secret)
}

// storedRollout has the state in its stored form.
type storedRollout struct {
	state    string
	contents map[int]*source.Staged
}

type cluster struct {
	ring          string
	dead, drained bool
	// hidesConfigMaps makes the list of that kind fail.
	hidesConfigMaps bool
	// check, unless it is Unproven, is the verdict of the cluster's check on any value.
	check model.Verdict
	// stalls is set if its check cannot begin, and it is not known why.
	stalls bool
	// copy is the one that was written last. former is the one of another kind or name, until that is removed.
	copy, former *corev1.Secret
	writes       int
	memory       reconcile.Memory
}

// holds returns the values of the copy, in the order of their keys.
func (c *cluster) holds() string {
	if c.copy == nil {
		return "nothing"
	}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(c.copy.Data)) {
		values = append(values, string(c.copy.Data[key]))
	}
	return strings.Join(values, "+")
}

func newSimulation(t failer, annotations ...string) *simulation {
	m := &simulation{
		failer: t, now: time.Unix(1e9, 0), name: name, annotations: map[string]string{}, data: map[string][]byte{}, inputs: map[model.Key]source.Input{},
		stored: map[model.Key]storedRollout{}, install: model.Install{UID: "first"}, clusters: map[remote.ID]*cluster{},
	}
	m.crash()
	m.annotate(append([]string{"cluster-selector=*", "name=copy", "rollout-check=works"}, annotations...)...)
	m.edit("first")
	return m
}

func id(name string) remote.ID { return remote.ID{Namespace: "team", Name: name} }

func (m *simulation) join(name, ring string) { m.clusters[id(name)] = &cluster{ring: ring} }

func (m *simulation) ids() []remote.ID {
	return slices.SortedFunc(maps.Keys(m.clusters), model.CompareIDs)
}

// annotate takes entries such as "rollout=1". One with no value removes the annotation.
func (m *simulation) annotate(entries ...string) {
	for _, entry := range entries {
		if key, value, _ := strings.Cut(entry, "="); value == "" {
			delete(m.annotations, api.Prefix+key)
		} else {
			m.annotations[api.Prefix+key] = value
		}
	}
	m.serial++
	annotations := maps.Clone(m.annotations)
	if annotations[api.AnnotationRollout] == "" {
		maps.DeleteFunc(annotations, func(key, _ string) bool {
			return strings.HasPrefix(key, api.AnnotationRollout) && key != api.AnnotationRolloutRequest
		})
	}
	m.source = source.Parse(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: m.name.Namespace, Name: m.name.Name, UID: types.UID(m.name.Name), ResourceVersion: fmt.Sprint(m.serial), Annotations: annotations,
			CreationTimestamp: metav1.NewTime(m.created),
		},
		Type: m.secretType, Data: maps.Clone(m.data),
	}, m.now)
	if m.source.Err == nil {
		m.accepted = m.source.Spec.Targeting()
		m.hadConfigMaps = m.hadConfigMaps || m.source.Spec.Kind() == source.ConfigMap
	}
}

// edit sets the token.
func (m *simulation) edit(value string) {
	if m.source.Spec.MayUse("shared") {
		m.setInput("shared", "token="+value)
		return
	}
	m.data["token"] = []byte(value)
	m.annotate()
}

// setInput takes entries such as "token=one". With none, it deletes the input.
func (m *simulation) setInput(name string, entries ...string) {
	m.serial++
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: fmt.Sprint(m.serial)}, Data: map[string][]byte{}}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		secret.Data[key] = []byte(value)
	}
	m.inputs = maps.Clone(m.inputs)
	m.inputs[model.Key{Namespace: "team", Name: name}] = source.ReadInput(secret)
	if len(entries) == 0 {
		m.inputs[model.Key{Namespace: "team", Name: name}] = source.Input{State: source.InputMissing}
	}
}

// rename deletes the source and makes its successor, as Kustomize does for a generated name.
func (m *simulation) rename() { m.renameTo(fmt.Sprint("token-", m.serial)) }

func (m *simulation) renameTo(successor string) {
	m.name.Name, m.created, m.clock = successor, m.now, Clock{}
	m.annotate("rollout-request=")
}

// addSuccessor is rename, but leaves the source on the hub as the outgoing one.
func (m *simulation) addSuccessor() {
	m.outgoing = m.source
	m.rename()
}

// move takes the source and its inputs to a new hub, and leaves the versions behind.
func (m *simulation) move() {
	m.now = m.now.Add(time.Minute)
	m.install, m.stored = model.Install{UID: types.UID(fmt.Sprint("hub", m.serial)), Created: m.now.Unix()}, map[model.Key]storedRollout{}
	m.annotate()
	m.crash()
}

// request is bound to the state as it is now.
func (m *simulation) request(action source.Action) {
	state := cmp.Or(m.load(), &State{})
	request := source.Request{Action: action, Version: state.Version, Nonce: fmt.Sprint(m.serial)}
	if state.Phase == api.RolloutProgressing {
		request.Wave = state.Wave
	}
	m.annotate("rollout-request=" + request.String())
}

func (m *simulation) load() *State { return m.parse(m.stored[m.name].state) }

func (m *simulation) parse(text string) (state *State) {
	if text != "" && json.Unmarshal([]byte(text), &state) != nil {
		m.Fatalf("cannot read %s", text)
	}
	return state
}

func (m *simulation) store(stored storedRollout) {
	m.stored[m.name], m.rollouts = stored, nil
}

func (m *simulation) crash() {
	m.world, m.fleet, m.rollouts, m.clock, m.states = nil, "", nil, Clock{}, report.NewStates()
	for _, c := range m.clusters {
		c.memory = reconcile.Memory{}
	}
}

func (m *simulation) route() *routing.Route {
	if m.rollouts == nil {
		m.rollouts = map[model.Key]*routing.Rollout{}
		for of, stored := range m.stored {
			if stored.state != "" {
				m.rollouts[of] = forRouting(m.parse(stored.state), stored.contents, nil)
			}
		}
	}
	snapshot := routing.Snapshot{
		Sources: map[model.Key]*source.Source{m.name: m.source}, Inputs: m.inputs, Rollouts: m.rollouts, Taken: m.now,
		Ledger: routing.Ledger{Sources: map[model.Key]*routing.Remembered{m.name: {Accepted: m.accepted, HadConfigMaps: m.hadConfigMaps}}},
	}
	if m.outgoing != nil {
		snapshot.Sources[m.outgoing.Name] = m.outgoing
	}
	m.addClusters(&snapshot)
	m.world = routing.NewWorld(snapshot, model.Policy{Prune: true, PruneDelay: m.pruneDelay}, m.install, m.world)
	for input := range m.world.WantedInputs() {
		if _, known := m.inputs[input]; !known {
			m.setInput(input.Name)
			return m.route()
		}
	}
	m.states.SetWorld(m.world)
	return m.world.Routes[m.name]
}

// addClusters keeps the clusters of the last world if none has changed, so that what routing reuses is tested too.
func (m *simulation) addClusters(snapshot *routing.Snapshot) {
	fleet := fmt.Sprint(m.hidden)
	snapshot.Clusters = map[remote.ID]*remote.Cluster{}
	for _, at := range m.ids() {
		c := m.clusters[at]
		fleet += fmt.Sprint(at, c.ring, c.drained)
		snapshot.Clusters[at] = fixtures.Cluster(at.Name)
		snapshot.Clusters[at].Labels = map[string]string{"ring": c.ring}
		snapshot.Clusters[at].Registrations[0].Annotations = map[string]string{api.AnnotationDrain: fmt.Sprint(c.drained)}
	}
	for _, at := range m.hidden {
		snapshot.Clusters[at].Labels = nil
		snapshot.UnknownKinds = map[string]string{"rancher": "it is forbidden"}
		snapshot.LastListed = map[string]routing.Members{"rancher": routing.Members("").With(m.hidden...)}
	}
	if fleet == m.fleet {
		snapshot.Clusters, snapshot.ClustersVersion = m.world.Clusters, m.world.ClustersVersion
	} else {
		m.serial++
		m.fleet, snapshot.ClustersVersion = fleet, m.serial
	}
}

// decide takes a step, and stores its result unless the controller crashes first. It reports whether it has stored anything.
func (m *simulation) decide(crashes bool) (_ Decision, stored bool) {
	route, contents := m.route(), maps.Clone(m.stored[m.name].contents)
	if number, extended := route.Lacking(); number != 0 && route.Waves != nil {
		contents[number] = extended
		m.store(storedRollout{state: m.stored[m.name].state, contents: contents})
		return Decision{}, true
	}
	m.serial++
	input := Input{
		State: m.load(), Route: route, Random: fmt.Sprint("r", m.serial), Observed: observe(m.states, m.world, route), Unsure: route.Unsure, Clock: m.clock, Now: m.now,
	}
	if route.CanDraft() {
		input.Draft = func(how routing.Drafting) *source.Staged { return route.Draft(m.world, how) }
	}
	input.Predecessor = latestPredecessor(m.name, input.Observed, func(key model.Key) loaded {
		return loaded{state: m.parse(m.stored[key].state), contents: m.stored[key].contents}
	})
	if input.Predecessor != nil {
		input.Predecessor.SameTargets = true
	}
	decision := Decide(input)
	if crashes {
		m.crash()
		return Decision{}, false
	}
	m.clock = decision.NextClock
	for _, event := range decision.Events {
		m.events = append(m.events, event.Reason)
	}
	switch next := decision.Next; {
	case decision.Forget && input.State != nil:
		m.store(storedRollout{})
	case next != nil:
		for number, content := range decision.Contents {
			lazymap.Put(&contents, number, content)
		}
		maps.DeleteFunc(contents, func(number int, _ *source.Staged) bool { return !next.needs(number) })
		m.store(storedRollout{state: encode(next), contents: contents})
	default:
		return decision, false
	}
	return decision, true
}

// sync reconciles a cluster until nothing is left to do, and reports its state.
func (m *simulation) sync(at remote.ID) {
	m.route()
	c := m.clusters[at]
	for passes, more := 0, true; more; passes++ {
		if passes > 100 {
			m.Fatalf("%s does not settle", at)
		}
		observed := reconcile.Observed{Cluster: m.world.Clusters[at], Complete: true, Secrets: map[model.Key]*model.Secret{}}
		observed.ConfigMaps = &reconcile.Coverage{AsOf: m.now, Watched: true}
		if c.hidesConfigMaps {
			observed.ConfigMaps = &reconcile.Coverage{Failure: model.NewProblem(api.ReasonClusterUnreachable, "the list has failed")}
		}
		for _, held := range []*corev1.Secret{c.copy, c.former} {
			if held != nil && observed.Lists(targetOf(held)) {
				observed.Secrets[targetOf(held)] = model.NewSecret(held)
			}
		}
		if c.dead {
			observed.Problem = model.NewProblem(api.ReasonClusterUnreachable, "it is dead")
		}
		result := reconcile.Reconcile(reconcile.Input{World: m.world, Observed: observed, Memory: c.memory, Now: m.now})
		c.memory, more = result.Memory, len(result.Operations) > 0
		for _, operation := range result.Operations {
			c.memory.Record(operation, m.perform(at, operation.Request), m.now)
		}
		m.states.Set(at, result.Report.State(nil))
	}
}

func (m *simulation) perform(at remote.ID, request reconcile.Request) (applied reconcile.Applied) {
	switch c := m.clusters[at]; request := request.(type) {
	case reconcile.Delete:
		if request.Key == targetOf(c.copy) {
			// A deleted source's copy is removed if its successor is invalid. It then gives way to nothing, whatever else is there.
			isOrphan := m.source.Err != nil && model.NewSecret(c.copy).Stamp.Source != m.name
			if c.former != nil && !request.Drains && !isOrphan && m.wrote != nil {
				m.wrote(at, c.former)
			}
			c.copy = c.former
		}
		c.former = nil
	case reconcile.Write:
		if request.Verb == plan.Restamp {
			m.Fatalf("the copy on %s is held as %s", at, request.Stamp.Held)
		}
		m.serial++
		written := request.Secret(func() string { return fmt.Sprint(m.serial) })
		if m.wrote != nil {
			m.wrote(at, written)
		}
		if c.copy != nil && targetOf(c.copy) != request.Key {
			c.former = c.copy
		}
		c.copy, c.writes = written, c.writes+1
	case reconcile.Check:
		applied.Check = reconcile.CheckResult{Verdict: c.check, Tried: c.check != model.Skipped, Why: model.NewProblem(api.ReasonPending, "its check has not passed")}
		switch {
		case c.stalls:
			applied.Check.Tried = false
		case c.check != model.Unproven:
		case strings.Contains(c.holds(), "bad"):
			applied.Check.Verdict = model.Failed
		case !strings.Contains(c.holds(), "slow"):
			applied.Check.Verdict, applied.Check.Why = model.Healthy, nil
		}
	}
	return applied
}

// settle runs until only time or a person would change anything.
func (m *simulation) settle() (last Decision) {
	m.Helper()
	for steps, more := 0, true; more; steps++ {
		if steps > 100 {
			m.Fatalf("the rollout does not settle: %s", m.stored[m.name].state)
		}
		for _, at := range m.ids() {
			m.sync(at)
		}
		m.now = m.now.Add(time.Millisecond)
		last, more = m.decide(false)
	}
	return last
}

// String has the phase and the wave, and what each cluster holds.
func (m *simulation) String() string {
	text := "No rollout:"
	if state := m.load(); state != nil {
		text = fmt.Sprint(state.Phase, " ", state.Wave, ":")
	}
	for _, at := range m.ids() {
		text += " " + m.clusters[at].holds()
	}
	return text
}

func (m *simulation) expect(want string) {
	m.Helper()
	if m.settle(); m.String() != want {
		m.Fatalf("got  %s\nwant %s\n%s", m, want, m.stored[m.name].state)
	}
}

func (m *simulation) elapse(duration time.Duration) {
	m.settle()
	m.now = m.now.Add(duration)
}

func (m *simulation) status() api.RolloutStatus { return m.route().Rollout.Status }
