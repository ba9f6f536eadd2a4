package rollout

import (
	"fmt"
	"slices"

	"github.com/secret-courier/secret-courier/remote"
)

// A retry gives the stable version to the clusters that are exceptions. It has passed its waves, so no failure here takes it back elsewhere.
// A value that no other cluster holds again has a scout. State.Scouts has all that have been let through.

func (m *machine) beginRetry() {
	state := &m.state
	state.Retrying, state.Waves, state.Attempt, state.Began = true, Waves{}, state.Attempt+1, m.Now.UnixMilli()
	state.Scouts = state.Scouts.With(m.clearedBy(nil)...)
	m.note(eventPromoted, "version %d is tried again on the clusters that do not have it", state.Version)
}

func (m *machine) excepted() []remote.ID {
	return only(m.Route.Clusters, m.Route.IsException)
}

// retryCoverage counts the clusters that hold the stable version, and those that have passed in this retry.
func (m *machine) retryCoverage(passed []remote.ID) *coverage {
	c := m.newCoverage(m.excepted())
	c.anyCovered = true
	for _, id := range m.Route.Clusters {
		if !m.Route.IsException(id) && m.Observed[id].Held != 0 && m.Route.Content(m.Observed[id].Held, id).SameData(m.content(id)) {
			c.cover(id)
		}
	}
	for _, id := range passed {
		c.cover(id)
	}
	return c
}

// clearedBy returns the exceptions that are let through next, once some clusters have passed: those that need no scout, and the scouts of the others.
func (m *machine) clearedBy(passed []remote.ID) []remote.ID {
	c, isThrough := m.retryCoverage(passed), m.state.Scouts.Contains()
	waiting := slices.DeleteFunc(m.excepted(), isThrough)
	cleared := slices.DeleteFunc(slices.Clone(waiting), c.lacks)
	for _, id := range only(m.excepted(), isThrough) {
		c.entrust(id)
	}
	return append(cleared, c.pick(waiting)...)
}

func (m *machine) watchRetry() {
	state := &m.state
	m.startClock()
	found := m.judge(only(m.excepted(), state.Scouts.Contains()), 0)
	m.NextClock.setWave(found.waiting == "", false)
	switch cleared := m.clearedBy(found.passed); {
	case len(found.failures) > 0:
		m.except(found.failures)
	case m.Unsure != nil:
		m.NextClock = Clock{}
	case found.waiting != "":
		m.Progress.Message = found.waiting
	case m.triesValues() && found.healthy > 0 && m.isSoaking():
		m.Progress.Message = fmt.Sprintf("the clusters that have tried it again are healthy, and have to stay so for %s", m.spec.Soak)
	case len(cleared) > 0:
		state.Scouts = state.Scouts.With(cleared...)
		m.NextClock.setWave(false, false) // They get a whole soak too.
	default:
		m.note(eventComplete, "version %d has passed on %d of the %d clusters that did not have it", state.Version, found.healthy, len(m.excepted()))
		state.Retrying, state.Waves, state.Exceptions = false, Waves{}, state.Exceptions.without(found.passed...)
		if state.Exceptions == nil {
			state.Causes = nil
		}
	}
}
