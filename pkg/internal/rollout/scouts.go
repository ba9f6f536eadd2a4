package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/remote"
)

// The early waves may not get what a later one does: they may have an override, or inputs of their own. A value that is new
// to a later wave, and that several of its clusters are to get, then goes to one of those first. That cluster is a scout.
// If none of them can take the value, the rollout goes on without them, and they stay on their version until a retry.

// coverage says which of the values that some clusters are to get have been tried.
type coverage struct {
	*machine
	// takers counts, for each value, the clusters that it is new to.
	takers  map[content.KeyDigest]int
	covered sets.Set[content.KeyDigest]
	// pending has those of the covered values that only a scout has, which has not passed.
	pending sets.Set[content.KeyDigest]
	// anyCovered is set if some cluster has tried the version at all.
	anyCovered bool
}

func (m *machine) newCoverage(clusters []remote.ID) *coverage {
	c := &coverage{machine: m, takers: map[content.KeyDigest]int{}, covered: sets.New[content.KeyDigest](), pending: sets.New[content.KeyDigest]()}
	for _, id := range clusters {
		for _, value := range m.brings(id) {
			c.takers[value]++
		}
	}
	return c
}

// brings returns what the newest version changes on a cluster.
func (m *machine) brings(id remote.ID) []content.KeyDigest {
	if m.content(id) == nil {
		return nil
	}
	return m.content(id).Brings(m.Route.Content(cmp.Or(m.Route.HeldInstead(id), m.state.Stable), id))
}

// cover counts all that the newest version has for a cluster as tried, the removal of a key included.
func (c *coverage) cover(id remote.ID) {
	if c.anyCovered = true; c.content(id) != nil {
		c.covered.Insert(c.content(id).Brings(nil)...).Insert(c.brings(id)...)
	}
}

// entrust is cover for a scout that has not passed. It must come after all that have.
func (c *coverage) entrust(id remote.ID) {
	c.pending.Insert(slices.DeleteFunc(c.brings(id), c.covered.Has)...)
	c.cover(id)
}

// lacks reports whether a cluster is to get something untried that others are to get too.
func (c *coverage) lacks(id remote.ID) bool {
	return !c.anyCovered || slices.ContainsFunc(c.brings(id), func(value content.KeyDigest) bool { return c.takers[value] > 1 && !c.covered.Has(value) })
}

// pick returns the clusters that have to go first so that each value is tried. It prefers those that are up.
// One that is also to get what another scout is trying is left for a later call, so that no untried value goes to two at once.
func (c *coverage) pick(candidates []remote.ID) (scouts []remote.ID) {
	if c.state.Attempt%2 == 0 {
		slices.Reverse(candidates) // A scout that could not try the value must not halt each retry too.
	}
	for _, down := range []bool{false, true} {
		for _, id := range candidates {
			// A cluster that is down replaces no scout. Otherwise all of a wave that is down would be scouts, and get the value together when they return.
			if c.isDown(id) == down && (!down || !c.state.Scouting) && c.lacks(id) && !c.pending.HasAny(c.brings(id)...) {
				scouts = append(scouts, id)
				c.entrust(id)
			}
		}
	}
	return scouts
}

func (m *machine) isDown(id remote.ID) bool { return m.Observed[id].Problem != nil }

// waveCoverage is about the wave under way. It counts the clusters of the earlier waves that have passed, and the scouts that may have the version.
func (m *machine) waveCoverage() *coverage {
	state := &m.state
	clusters, isScout := m.changedIn(m.waves[state.Wave-1]), state.Scouts.Contains()
	c := m.newCoverage(clusters)
	for _, id := range slices.Concat(m.changedIn(m.waves[:state.Wave-1]...), only(clusters, func(id remote.ID) bool { return isScout(id) && !m.isDown(id) })) {
		if m.hasPassed(id) {
			c.cover(id)
		}
	}
	for _, id := range clusters {
		// A scout that was skipped is replaced only if it has not got the value. Otherwise one after another would get it, and none try it.
		if isScout(id) && m.mayHaveVersion(id) {
			c.entrust(id)
		}
	}
	return c
}

// mayHaveVersion reports whether a scout has the newest version, or may get it at any moment.
func (m *machine) mayHaveVersion(scout remote.ID) bool {
	observed := m.Observed[scout]
	return observed.Held == m.state.Version || (!m.isDown(scout) && observed.Health.Verdict != model.Skipped)
}

// neededScouts returns the clusters that have to go ahead of the wave under way, besides those that have.
func (m *machine) neededScouts() []remote.ID {
	if m.state.Wave == 1 {
		return nil
	}
	return m.waveCoverage().pick(slices.DeleteFunc(m.changedIn(m.waves[m.state.Wave-1]), (m.state.Scouts + m.state.out()).Contains()))
}

// untriedInWave returns the clusters of the wave under way that are to get a value which no scout could take.
func (m *machine) untriedInWave() []remote.ID {
	c := m.waveCoverage()
	return slices.DeleteFunc(m.changedIn(m.waves[m.state.Wave-1]), func(id remote.ID) bool { return !c.lacks(id) || m.Observed[id].Held == m.state.Version })
}

func (m *machine) sendScouts(scouts []remote.ID) {
	replaced := slices.DeleteFunc(slices.Clone(m.waves[m.state.Wave-1]), func(id remote.ID) bool {
		return !m.isDown(id) || m.Observed[id].Held == m.state.Version
	})
	// A scout that has left the source must not return as a second one.
	m.state.Scouting, m.state.Scouts = true, m.state.Scouts.Among(m.Route.Clusters...).Without(replaced...).With(scouts...)
	m.NextClock.setWave(false, false) // Each scout gets a whole soak.
	m.note(eventWaveBegun, "version %d goes to %s ahead of %s, since no earlier wave has tried what it changes there", m.state.Version, andMore(scouts), m.describeWave())
}

// endScouting lets the rest of the wave have the version, apart from the clusters whose value nothing has tried.
func (m *machine) endScouting() {
	state := &m.state
	if untried := m.untriedInWave(); len(untried) > 0 {
		state.LeftOut = state.LeftOut.With(untried...)
		state.Exceptions = state.Exceptions.with(exception{Holds: state.Stable, Failed: state.Version, Untried: true}, untried...)
		m.warn(eventWaveEmpty, "version %d goes on without %s: %s", state.Version, andMore(untried), leftOutAdvice)
	}
	state.Scouting = false
	m.note(eventWaveBegun, "version %d goes to the rest of %s", state.Version, m.describeWave())
}

const leftOutAdvice = "no cluster that is to get the same value could try it; once one can, and the rollout has ended, run secret-courier promote"

// awaitsScout reports whether the wave cannot go on for the lack of a scout. That is so if one has got its value and cannot try it, since the
// others have other values. If none could take a value, it is so only while going on would leave a wave with nothing to show to the next.
func (m *machine) awaitsScout(scouts, all tally) bool {
	wave, isScout := m.waves[m.state.Wave-1], m.state.Scouts.Contains()
	isIdle := func(id remote.ID) bool {
		return isScout(id) && m.mayHaveVersion(id) && m.skipped[id]
	}
	if slices.ContainsFunc(wave, isIdle) {
		return true
	}
	return scouts.isAllSkipped() && (all.healthy == 0 || (m.hasLaterWave() && len(m.untriedInWave()) == len(m.changedIn(wave))))
}

func andMore(clusters []remote.ID) string {
	if len(clusters) > 1 {
		return fmt.Sprintf("%s and %d more", clusters[0], len(clusters)-1)
	}
	return clusters[0].String()
}
