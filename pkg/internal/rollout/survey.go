package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A series begins with no stable version. The source's data may have been changed together with its annotations, or have
// been rolled back on another hub. So the clusters are read first, and the version is stable only if it replaces nothing.

// surveyPatience is how long a survey waits for clusters that have neither been read nor been found unusable.
const surveyPatience = 30 * time.Second

const versionsLost = "copies have versions that this hub has lost or never had, so the source's data is not known to be good and goes to no cluster; " +
	"to send it through the waves, run secret-courier promote"

// Predecessor is a source of the same hub namespace whose copies another takes over, with its versions.
type Predecessor struct {
	Name     model.Key
	State    *State
	Contents map[int]*source.Staged
	// SameTargets is set if it asked for the same clusters and namespaces as its successor does.
	SameTargets bool
}

// latestPredecessor returns a source with a stable version whose copies the clusters have found given up to another, or nil.
// A cluster that has missed a hand-over names an earlier one, whose stable version would take the others back.
func latestPredecessor(of model.Key, observed map[remote.ID]Observation, load func(model.Key) loaded) (latest *Predecessor) {
	names := sets.New[string]()
	for _, found := range observed {
		if found.Sighting != nil && found.Sighting.Predecessor != "" {
			names.Insert(found.Sighting.Predecessor)
		}
	}
	for _, name := range sets.List(names) {
		key := model.Key{Namespace: of.Namespace, Name: name}
		if stored := load(key); stored.state != nil && stored.contents[stored.state.Stable] != nil && (latest == nil || stored.state.supersedes(latest.State)) {
			latest = &Predecessor{Name: key, State: stored.state, Contents: stored.contents}
		}
	}
	return latest
}

// beginSeries stores the source's present content as the first version of a series, if that content is known.
func (m *machine) beginSeries() {
	if m.Draft == nil || m.spec.Waves == nil {
		return
	}
	m.state = State{Series: m.Random, Request: m.spec.Request.String(), Survey: source.SurveyReading}
	m.addVersion()
	m.state.KeepsAbove = m.state.Version
}

// findings adds up the sightings of all clusters. Final is set only by the last wave that has a cluster.
type findings struct {
	model.Sighting
	// read, unread and awaited count the clusters that have been compared, that cannot be, and that have not said.
	read, unread, awaited int
	// holding are the clusters that have had the version's data from before the rollout.
	holding []remote.ID
}

func (m *machine) addUpSightings() (all findings) {
	for _, clusters := range m.waves {
		if len(clusters) > 0 {
			all.Final = false
		}
		for _, id := range clusters {
			observed := m.Observed[id]
			switch found := observed.Sighting; {
			case found != nil:
				all.read++
				all.Same, all.Final, all.Other = all.Same || found.Same, all.Final || found.Final, all.Other || found.Other
				all.Unknown, all.Taken, all.MayAdopt = all.Unknown || found.Unknown, all.Taken || found.Taken, all.MayAdopt || found.MayAdopt
				if found.Same && !found.Other && !found.Unknown {
					all.holding = append(all.holding, id)
				}
			case observed.Problem != nil || observed.IsRead:
				all.unread++
			default:
				all.awaited++
			}
		}
	}
	return all
}

// survey decides what becomes of a version that no cluster has been given yet.
func (m *machine) survey() {
	state, found := &m.state, m.addUpSightings()
	isEdited, isHalted := m.Route.Differs && m.Draft != nil, state.Phase == api.RolloutHalted
	isHeld := found.Same && !found.Other && (found.Final || !found.Unknown) && (found.Final || !isHalted)
	switch {
	case m.Predecessor != nil && m.Draft != nil:
		// A cluster that has not reported may name a later predecessor.
		if !m.awaitsReports(found) {
			m.inherit(m.Predecessor)
		}
	case m.hasNewRequest() && m.Route.Outdated == nil:
		m.obey(m.spec.Request)
	case state.Survey == source.SurveyRefuted && !isEdited:
	case state.Survey != source.SurveyRefuted && (!isEdited || m.hasContent()) && m.awaitsReading(found):
	case state.Survey != source.SurveyRefuted && isHeld && (isEdited || !m.mayFindOtherData(found)):
		m.settle("the clusters held it when the rollout was set")
		m.note(eventStored, "version %d is the stable one; the next change of data goes in waves", state.Version)
	case isEdited:
		m.addVersion()
		state.Survey, state.Edited, state.KeepsAbove = source.SurveyReading, !m.Route.GainsInputs(), state.Version
	case m.Route.Outdated != nil:
	case isHalted || (found.Unknown && !state.Edited && !isHeld):
		if found.Other {
			state.Survey = source.SurveyRefuted // It must not come to look stable because that copy is deleted.
		}
		if !isHalted {
			m.stop(api.RolloutHalted, versionsLost)
		}
	case found.Other || (found.Unknown && !isHeld):
		m.startWithout(found.holding)
	case !found.Same && m.defect() != "":
		state.Survey = source.SurveyRefuted
		m.stop(api.RolloutHalted, m.defect())
	case m.mayFindOtherData(found):
		state.Survey, state.Unseen = source.SurveyFilling, state.Unseen || !found.Same
		m.Progress.Message = "it is the stable one once no target can turn out to hold other data"
	default:
		m.settle("the first content, which replaces nothing")
		state.Unseen = true
		m.note(eventStored, "version %d is the stable one; the next change of data goes in waves", state.Version)
	}
}

// awaitsReports reports whether some cluster is still being read, and may be waited for.
func (m *machine) awaitsReports(found findings) bool {
	if found.awaited == 0 && !m.Loading {
		return false
	}
	m.NextClock.surveyed = cmp.Or(m.Clock.surveyed, m.Now)
	due := m.NextClock.surveyed.Add(surveyPatience)
	if due.After(m.Now) {
		m.Progress.Message, m.RequeueAt = "the clusters are being read", due
	}
	return due.After(m.Now)
}

// awaitsReading reports whether too little is known of the clusters to conclude anything.
func (m *machine) awaitsReading(found findings) bool {
	if m.awaitsReports(found) {
		return true
	}
	// The times in a source's managedFields are older than the source if it has come from another hub or from a backup.
	src := m.Route.Source
	hasHistory := !src.DataEdited.IsZero() && src.DataEdited.Before(src.Created.Add(-time.Second))
	switch {
	case m.Route.Unsure != nil:
		m.Progress.Message = "no version is stable while " + m.Route.Unsure.Message
	case found.read == 0 || (hasHistory && !found.Same && !found.Other && m.hasPausedCluster()):
		m.Progress.Message = "no cluster that may hold a copy has been read"
	default:
		return false
	}
	return true
}

// hasPausedCluster reports whether a cluster is paused, as all are while clusterctl moves them.
func (m *machine) hasPausedCluster() bool {
	return slices.ContainsFunc(m.Route.Clusters, func(id remote.ID) bool {
		return ptr.Deref(m.Observed[id].Problem, model.Problem{}).Reason == api.ReasonClusterPaused
	})
}

// mayFindOtherData reports whether the version may yet turn out to replace something. If the content differs
// by cluster, what the early waves hold says nothing about the clusters that could not be read.
func (m *machine) mayFindOtherData(found findings) bool {
	varies := m.stored(m.state.Version).Annotations != nil
	return found.Taken || found.MayAdopt || (varies && found.Same && !found.Final && found.unread+found.awaited > 0)
}

// startWithout begins the waves with no stable version. It leaves out some clusters, which hold the newest already.
func (m *machine) startWithout(holding []remote.ID) {
	m.state.Holding = routing.Members("").With(holding...)
	holds := m.state.Holding.Contains()
	m.changes = func(id remote.ID) bool { return m.Route.Changes(id) && !holds(id) }
	m.start()
}

// inherit goes on with a predecessor's series, so that the source's content is measured against that one's stable version.
// The waves begin in the next step, when the route has that version.
func (m *machine) inherit(from *Predecessor) {
	state, request := &m.state, m.state.Request
	*state = *from.State
	state.Request, state.Previous, state.PreviousExceptions = request, 0, nil
	if !from.SameTargets {
		state.Confined = state.Version
	}
	m.Contents = maps.Clone(from.Contents)
	m.addVersion()
	maps.DeleteFunc(m.Contents, func(number int, _ *source.Staged) bool { return !state.needs(number) })
	m.resetAttempt()
	m.note(eventStored, "version %d follows the stable version %d of %s, whose copies this source takes over", state.Version, state.Stable, from.Name)
}
