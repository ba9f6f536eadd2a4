package rollout

import (
	"fmt"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// This file moves a version from one wave to the next. health.go says how the waves stand.

const stableLost = "the stable version has been lost, so clusters keep what they hold; to roll the present content out, run secret-courier promote"

// progress decides, for a rollout that is under way, whether the version fails, goes to the next wave, or waits.
func (m *machine) progress() {
	state, wasGated := &m.state, m.state.Manual
	state.Manual = m.spec.Manual
	if state.Begun == nil && state.Wave <= len(m.waves) {
		state.Begun = routing.WaveTexts(m.spec, state.Wave) // A state of format 2 lacks them.
	}
	switch {
	case state.Stable != 0 && m.stored(state.Stable) == nil && state.Wave > 0:
		state.Stable = 0
		m.stop(api.RolloutHalted, stableLost)
	case state.Wave > len(m.waves) || !m.Route.Rollout.FitsWaves(m.spec):
		// What has passed says nothing about the new waves, and their first may take the whole fleet.
		m.rewind()
		state.Gated = wasGated || state.Manual
		m.note(eventWaveBegun, "the waves have been edited, so version %d begins again at the first", state.Version)
	case state.Wave == 0:
		m.begin()
	default:
		m.watchWave()
	}
}

// rewind goes back to before the first wave. Each copy keeps what it holds, and a check that has ended need not run again.
func (m *machine) rewind() {
	m.state.Waves, m.state.Untried = Waves{Manual: m.state.Manual, Failed: m.state.Failed, LeftOut: m.state.LeftOut}, nil
}

// advance begins the next wave that has something to do, or completes the rollout if there is none.
func (m *machine) advance() {
	state := &m.state
	state.Promoted, state.Gated, state.Tolerated = false, false, false
	if state.Scouting {
		m.endScouting()
		return
	}
	for state.Wave < len(m.waves) {
		clusters := m.waves[state.Wave]
		state.Members = slices.Concat(state.Members, []routing.Members{routing.NewMembers(m.spec.Waves[state.Wave], clusters)})
		state.Wave++
		state.Begun = routing.WaveTexts(m.spec, state.Wave)
		switch changed, scouts := m.changedIn(clusters), m.neededScouts(); {
		case len(scouts) > 0 && len(scouts) < len(changed):
			m.sendScouts(scouts)
			return
		case len(changed) > 0:
			m.note(eventWaveBegun, "version %d goes to %s, with %d of the clusters", state.Version, m.describeWave(), len(changed))
			return
		case len(clusters) > 0 && m.isGated():
			return
		case len(clusters) == 0 && state.Wave < len(m.waves):
			m.warn(eventWaveEmpty, "version %d skips %s, which selects no cluster", state.Version, m.describeWave())
		}
	}
	m.complete("")
}

func (m *machine) describeWave() string {
	return fmt.Sprintf("wave %d of %d (%s)", m.state.Wave, len(m.waves), m.spec.Waves[m.state.Wave-1].Text)
}

// changedIn returns the clusters of some waves on which the newest version changes something.
func (m *machine) changedIn(waves ...[]remote.ID) []remote.ID {
	return slices.DeleteFunc(slices.Concat(waves...), func(id remote.ID) bool { return !m.changes(id) })
}

func (m *machine) hasLaterWave() bool { return len(m.changedIn(m.waves[m.state.Wave:]...)) > 0 }

// isGated reports whether the next wave waits for the promote command. It does even if the version changes nothing there.
func (m *machine) isGated() bool {
	return m.spec.Manual && !m.state.Scouting && len(slices.Concat(m.waves[m.state.Wave:]...)) > 0
}

// triesValues reports whether the source has something that uses a new value, so that a write alone proves nothing.
func (m *machine) triesValues() bool { return m.spec.Check != "" || m.Route.Source.Spec.Wiring.Restart }

// watchWave judges the waves that have begun, since one that has passed has to stay healthy too.
func (m *machine) watchWave() {
	state := &m.state
	waves := m.judgeWaves()
	current, all := waves[len(waves)-1], sum(waves)
	isLast := !state.Scouting && !m.hasLaterWave()
	// A wave in which no cluster can take the version proves nothing. The last needs to prove nothing if an earlier one has.
	isIdle := current.isAllSkipped() && (!isLast || all.healthy == 0)
	if state.Scouting {
		isIdle = m.awaitsScout(current, all)
	}
	cause := m.excess(waves)
	m.NextClock.setWave(all.waiting == "" && !isIdle, isIdle && all.waiting == "")

	switch {
	case cause != "":
		m.fail(cause)
	case len(all.failures) > 0 && (!m.spec.Halts || all.waiting == ""):
		// With halt, none goes back before it is known that the wave goes on.
		m.except(all.failures)
	case m.Unsure != nil:
		m.isHeldUp()
		m.NextClock = Clock{}
	case all.waiting != "":
		m.Progress.Message = all.waiting
	case current.failed > 0 && !state.Tolerated:
		state.Tolerated = true
	case m.isHeldUp():
	case all.size() == 0 && len(m.waves[0]) == 0:
		m.rewind() // The clusters that were to try the version have gone.
	case state.Scouting && len(m.neededScouts()) > 0 && (current.healthy == 0 || state.Promoted || !m.isSoaking()):
		// The next scouts may get what these have tried, so these soak first.
		m.sendScouts(m.neededScouts())
	case isIdle:
		m.awaitAnyCluster(current.firstSkipped)
	default:
		m.pass(current, current.size() > 0 && (!isLast || (m.triesValues() && current.healthy > 0)))
	}
}

// awaitAnyCluster halts a wave that has had only skipped clusters for too long. Nothing speaks against the version, so nothing goes back.
func (m *machine) awaitAnyCluster(example string) {
	why, due := "every cluster of the wave is skipped, such as "+example, m.Now.Add(m.spec.Timeout-m.NextClock.idle)
	if m.state.Scouting {
		why = "a cluster that was to go ahead of the wave is skipped, so that nothing has tried its value: " + example
	}
	if !due.After(m.Now) {
		m.stop(api.RolloutHalted, fmt.Sprintf("wave %d could not try the version within %s; %s", m.state.Wave, m.spec.Timeout, why))
		return
	}
	m.Progress.Message, m.Progress.TimesOut, m.RequeueAt = why, due, due
}

// pass lets a healthy wave through, after its soak if it needs one, and after its manual gate.
func (m *machine) pass(current tally, soaks bool) {
	state := &m.state
	if current.healthy > 0 && current.tried == 0 && !state.Scouting {
		m.Progress.Untried = state.Wave
	}
	switch {
	case !state.Promoted && soaks && m.isSoaking():
		m.Progress.Message = fmt.Sprintf("wave %d is healthy, and has to stay so for %s", state.Wave, m.spec.Soak)
	case !state.Promoted && m.isGated():
		m.awaitPromotion(fmt.Sprintf("wave %d is healthy; to begin the next, run secret-courier promote", state.Wave))
	default:
		if m.Progress.Untried != 0 {
			state.Untried = append(slices.Clip(state.Untried), state.Wave)
		}
		m.advance()
	}
}

// isSoaking reports whether what is healthy has not been so for long enough, and sets when it will have been.
func (m *machine) isSoaking() bool {
	ends := m.NextClock.healthySince.Add(m.spec.Soak)
	if ends.After(m.Now) {
		m.Progress.SoakEnds, m.RequeueAt = ends, ends
	}
	return ends.After(m.Now)
}

func (m *machine) awaitPromotion(message string) {
	m.Progress.Message, m.Progress.Awaiting = message, true
	if m.NextClock.announced = true; !m.Clock.announced || m.Clock.timed != m.NextClock.timed {
		m.note(eventAwaiting, "version %d: %s", m.state.Version, message)
	}
}

// excess describes a failure in the first wave that has more of them than it may, or returns "". It counts each cluster that is
// still at work as if it had passed. A wave that has been judged in full is counted only on a new failure, since a cluster that goes away is none.
func (m *machine) excess(waves []tally) string {
	for i, wave := range waves {
		failed, passed := wave.failed+len(wave.failures), wave.healthy
		if m.triesValues() {
			passed = wave.tried
		}
		// A scout is the only cluster to have tried its value.
		isAllowed := m.spec.Tolerance.Allows(failed, passed+wave.unproven) && (failed == 0 || !m.state.Scouting || i < len(waves)-1)
		switch {
		case len(wave.failures) > 0 && (!isAllowed || m.whyNoReturn(m.state.Stable) != ""):
			return andOthers(wave.failures[0].describe(), failed)
		case !isAllowed && i == len(waves)-1 && !m.state.Tolerated:
			return andOthers(m.state.Causes[0].Cluster+": "+m.state.Causes[0].Message, failed)
		}
	}
	return ""
}

func andOthers(cause string, failed int) string {
	if failed > 1 {
		return fmt.Sprintf("%s (%d of its wave's clusters have failed)", cause, failed)
	}
	return cause
}

// except takes some clusters out of the attempt, and has them go back to what they had.
func (m *machine) except(failures []failure) {
	state := &m.state
	for _, f := range failures {
		state.Failed, state.Exceptions = state.Failed.With(f.cluster), state.Exceptions.with(exception{Holds: state.Stable, Failed: state.Version}, f.cluster)
		others := slices.DeleteFunc(slices.Clone(state.Causes), func(c api.FailedCluster) bool { return c.Cluster == f.cluster.String() })
		state.Causes = slices.Concat([]api.FailedCluster{{Cluster: f.cluster.String(), Version: state.Version, Message: f.why}}, others[:min(len(others), api.MaxListed-1)])
	}
	m.warn(string(api.ReasonRolledBack), "version %d is taken back from a cluster, and goes on for the others: %s", state.Version, andOthers(failures[0].describe(), len(failures)))
}
