package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Input is everything that Decide depends on.
type Input struct {
	// State is the stored state, or nil if there is none. Route must have been made from it.
	State *State
	Route *routing.Route
	// Draft returns the source's present content as a version. It is nil while that is not known, or is still changing.
	Draft func(routing.Drafting) *source.Staged
	// Random is a new name, for a series or as a version's tag.
	Random string
	// Predecessor is a source that has given its copies up to this one, or nil.
	Predecessor *Predecessor

	// Observed has what each cluster last reported about the source. It lacks those whose reports nobody keeps up.
	Observed map[remote.ID]Observation
	// Unsure says why the waves may lack clusters or reports, such as an inventory that cannot be
	// listed, or is nil. While it is set, no wave begins, and none runs out of time.
	Unsure *model.Problem
	// Loading is set while an input is being read, so that the versions may not cover all of their clusters.
	Loading bool

	Clock Clock
	Now   time.Time
}

// Observation is what one cluster last reported about a source.
type Observation struct {
	// Problem is set if the cluster cannot be used.
	Problem *model.Problem
	// Health may be about another version or attempt.
	Health model.Health
	// Sighting is nil unless it is about the newest version.
	Sighting *model.Sighting
	// IsRead is set if the cluster has planned for the source as that is now.
	IsRead bool
	// Held is the version that the cluster was last seen to hold, and HoldsUnknown is set if it keeps one that the hub has lost.
	Held         int
	HoldsUnknown bool
}

// Decision is one step of a rollout.
type Decision struct {
	// Next has to be stored before anything follows from it. It is nil if nothing changes.
	Next *State
	// Contents has, by number, the versions that are to be stored with it.
	Contents map[int]*source.Staged
	// Forget is set if the source has no rollout any more, and its versions can go.
	Forget bool
	// Events are to be recorded once Next is stored.
	Events   []Event
	Progress Progress
	// NextClock is for the next Input.
	NextClock Clock
	// RequeueAt is when the passing of time will change the decision, or zero.
	RequeueAt time.Time
}

// Event describes a step of a rollout, for a Kubernetes event on the source.
type Event struct {
	Reason, Message string
	Warning         bool
}

// machine has the state of one call of Decide. state begins as a copy of Input.State, and is changed by the step.
type machine struct {
	Input
	Decision
	state State
	spec  *source.Rollout
	// waves, changes and content follow the newest version, also once the step has made a new one.
	waves   [][]remote.ID
	changes func(remote.ID) bool
	content func(remote.ID) *content.Template
	// skipped has the clusters that this step has judged so. One that has run out of time without trying the value does not report that itself.
	skipped map[remote.ID]bool
}

// Decide returns the next step of a rollout. It takes at most one, so the
// caller stores the result and calls it again. It does not change its input.
func Decide(input Input) Decision {
	route := input.Route
	m := &machine{Input: input, spec: &route.Source.Spec.Rollout, waves: route.Waves, changes: route.Changes}
	m.content = func(id remote.ID) *content.Template { return route.Content(m.state.Version, id) }
	if input.State != nil {
		m.state = *input.State
	}
	m.step()
	if m.Contents != nil || (input.State != nil && !reflect.DeepEqual(m.state, *input.State)) {
		m.Next = &m.state
	}
	return m.Decision
}

func (m *machine) step() {
	state, route := &m.state, m.Route
	switch isRemoved := route.Source.Err == nil && m.spec.Waves == nil; {
	case m.State == nil && isRemoved:
		m.Forget = true
	case m.State == nil:
		m.beginSeries()
	case route.Source.Spec.Paused:
	case m.hasNewRequest() && m.spec.Request.Action == source.RollBack && (m.spec.Request.Version != 0 || !route.Differs):
		m.obey(m.spec.Request)
	case route.Source.Err != nil:
	case isRemoved:
		m.endWithoutRollout()
	case state.Survey != "":
		m.survey()
	case route.Differs && m.Draft != nil:
		m.addVersion()
		m.start()
	case m.hasNewRequest() && route.Outdated == nil:
		m.obey(m.spec.Request)
	case state.Retrying:
		m.watchRetry()
	case state.Phase == api.RolloutProgressing:
		m.progress()
	case state.Phase == api.RolloutComplete && m.Unsure == nil:
		// A cluster that has left may return once the earlier value has been revoked, and nothing would have counted it.
		state.Exceptions = state.Exceptions.among(route.Clusters)
	}
}

// endWithoutRollout lets a source that no longer has a rollout go to every cluster, unless that
// would release a value which has failed or waits for a person. It then takes promote, or other data.
func (m *machine) endWithoutRollout() {
	state, request := &m.state, m.spec.Request
	isGated := state.Phase == api.RolloutProgressing && state.Manual
	isHeld := isGated || state.Phase.Failed() || slices.ContainsFunc(m.Route.Clusters, m.Route.IsException)
	switch isPromoted := m.hasNewRequest() && request.Action != source.RevokeOld && (request.Version == 0 || request.Version == state.Version); {
	case !isHeld || isPromoted || (!m.Loading && !m.Route.StillSendsNewest()):
		m.Forget = true
	case isGated:
		m.stop(api.RolloutHalted, api.AnnotationRollout+" was removed before the last manual promotion; to deliver the version, run secret-courier promote")
	case m.hasNewRequest():
		m.ignore(request)
	}
}

// addVersion makes the source's present content the newest version.
func (m *machine) addVersion() { m.addDraft(m.Draft(routing.WithStable)) }

func (m *machine) addDraft(draft *source.Staged) {
	state := &m.state
	if state.Phase == api.RolloutProgressing {
		m.noteOvertaken()
		state.setPhase(api.RolloutSuperseded, fmt.Sprintf("version %d came during wave %d", state.Version+1, state.Wave), m.Now)
	}
	before := m.stored(state.Version)
	state.Version++
	state.Previous, state.PreviousExceptions, state.Attempt, state.Waves = 0, nil, 0, Waves{}
	state.Retrying, state.Holding = false, ""
	lazymap.Put(&m.Contents, state.Version, draft)
	m.changes, m.content = m.Route.WouldChange, func(id remote.ID) *content.Template { return m.Route.Present(id).Template }

	state.Tags = maps.Clone(state.Tags)
	lazymap.Put(&state.Tags, state.Version, m.Random)
	maps.DeleteFunc(state.Tags, func(number int, _ string) bool { return number <= state.Version-maxHistory && !state.needs(number) })
	if request := m.spec.Request; m.hasNewRequest() {
		state.Request = request.String()
		// This version is the very answer to a request to end an overlap.
		if request.Action != source.EndOverlap {
			m.warn(eventIgnored, "%s was asked for before version %d was stored, and may have meant another; run the command again",
				source.Quote(string(request.Action)), state.Version)
		}
	}
	changed := draft.ChangedKeys(before)
	newest := api.VersionStatus{Version: state.Version, Created: wholeSeconds(m.Now), ChangedKeys: changed[:min(len(changed), api.MaxListed)]}
	state.History = slices.Concat([]api.VersionStatus{newest}, state.History[:min(len(state.History), maxHistory-1)])
	state.setPhase(api.RolloutProgressing, "", m.Now)
}

// stored returns the content of a version, or nil.
func (m *machine) stored(number int) *source.Staged {
	return cmp.Or(m.Contents[number], ptr.Deref(m.Route.Rollout, routing.Rollout{}).Contents[number])
}

// noteOvertaken counts the time that the later waves lose because a version under way is replaced.
// A version that was waiting for a person, or for a first wave, has cost them none.
func (m *machine) noteOvertaken() {
	state := &m.state
	switch {
	case m.Clock.announced:
		state.Overtaken, state.Stalled = 0, false
	case state.Wave == 0:
	case state.Overtaken == 0:
		// One correction is no stall, however long the version had been under way.
		state.Overtaken = cmp.Or(state.Began, m.Now.UnixMilli())
	case !state.Stalled && m.Now.Sub(time.UnixMilli(state.Overtaken)) >= m.spec.Timeout:
		state.Stalled = true
		m.warn(string(api.ReasonRolloutWaiting), "%s", StalledAdvice)
	}
}

// StalledAdvice is what the status of a stalled rollout says.
const StalledAdvice = "the data changes faster than it passes the waves, so the later ones get none of it; shorten " +
	api.AnnotationRolloutSoak + ", change the data less often, or run secret-courier promote --all"

// start begins an attempt at the newest version.
func (m *machine) start() {
	m.resetAttempt()
	m.begin()
}

func (m *machine) resetAttempt() {
	state := &m.state
	state.Attempt, state.Began = state.Attempt+1, m.Now.UnixMilli()
	state.KeepsAbove = min(state.KeepsAbove, state.Version-1)
	state.Waves, state.Untried, state.Survey, state.Edited = Waves{Manual: m.spec.Manual}, nil, "", false
	state.Exceptions = state.Exceptions.where(func(e exception) bool { return e.Failed != state.Version || e.Holds != state.Stable })
	state.setPhase(api.RolloutProgressing, "", m.Now)
	m.waves = m.Route.NextWaves
}

// begin gives the version to the first wave, unless it has to wait, needs no wave, or is unfit for any cluster.
func (m *machine) begin() {
	state := &m.state
	switch clusters := m.Route.Clusters; {
	case m.isHeldUp():
	case len(clusters) == 0:
		m.Progress.Message = "the source has no cluster"
	case m.stored(state.Stable) != nil && !slices.ContainsFunc(clusters, m.changes):
		// This is how Git undoes a bad version. There is nothing to try, and nothing to go back to.
		message := fmt.Sprintf("it gives every cluster the same content as the stable version %d", state.Stable)
		m.complete(message)
		state.Previous, state.PreviousExceptions = 0, nil
	case m.defect() != "":
		m.fail(m.defect())
	case len(m.waves[0]) == 0:
		m.Progress.Message = routing.EmptyFirstWave(m.spec)
		if m.NextClock.warned = true; !m.Clock.warned {
			m.warn(eventWaveEmpty, "version %d: %s", state.Version, m.Progress.Message)
		}
	case state.Gated && m.spec.Manual && !state.Promoted:
		m.awaitPromotion("the waves have been edited; to begin the first, run secret-courier promote")
	default:
		m.advance()
	}
}

// isHeldUp reports whether no wave may begin now, and says why in the progress.
func (m *machine) isHeldUp() bool {
	switch {
	case m.Unsure != nil:
		m.Progress.Message = "no wave begins while " + m.Unsure.Message
	case m.Contents != nil:
		return false // The step has just stored the present content.
	case m.Route.Outdated != nil:
		m.Progress.Message = "no wave begins, since " + m.Route.Outdated.Message
	case m.Loading:
		m.Progress.Message = "no wave begins while inputs are being read"
	case len(m.Route.Clusters) > 0 && !m.hasContent():
		m.Progress.Message = "no wave begins while the source has content for none of its clusters"
	default:
		return false
	}
	return true
}

// hasContent reports whether the newest version has content for any cluster.
func (m *machine) hasContent() bool {
	return slices.ContainsFunc(m.Route.Clusters, func(id remote.ID) bool { return m.content(id) != nil })
}

// defect says why the newest version must not be tried on any cluster, or returns "". It checks each content that some cluster is to get.
func (m *machine) defect() string {
	for _, id := range m.Route.Clusters {
		if template := m.content(id); template != nil && m.changes(id) {
			if err := template.DefectAt(m.Now); err != nil && m.stored(m.state.Version).Annotations != nil {
				return fmt.Sprintf("for %s, %v", id, err)
			} else if err != nil {
				return err.Error()
			}
		}
	}
	return ""
}

func (m *machine) note(reason, format string, args ...any) {
	m.Events = append(m.Events, Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (m *machine) warn(reason, format string, args ...any) {
	m.Events = append(m.Events, Event{Reason: reason, Message: fmt.Sprintf(format, args...), Warning: true})
}
