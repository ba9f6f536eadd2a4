package rollout

import (
	"cmp"
	"maps"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Clock times one step of a rollout. It is not stored: time in which nobody watched counts neither toward a soak nor toward a timeout.
type Clock struct {
	// timed says which attempt and which wave are being timed.
	timed timed
	// last is the time of the last decision. healthySince is zero if the wave was not healthy then.
	last, healthySince time.Time
	// waited has the total time for which each cluster has kept the wave waiting. A healthy moment
	// does not reset that, so that a workload which keeps crashing runs out of time too.
	waited map[wait]time.Duration
	// waiting has those that were doing so at the last decision.
	waiting []wait
	// idle is the total time in which the wave had only skipped clusters, and isIdle is set if it had at the last decision.
	idle   time.Duration
	isIdle bool

	// announced is set once the wait for a promotion has had its event, and warned once that for a first wave has.
	announced, warned bool
	// surveyed is when a survey began to wait for some cluster.
	surveyed time.Time
}

type timed struct {
	trial    string
	wave     int
	scouting bool
}

// wait is a cluster that is not healthy yet. The time in which it uses the value is counted apart, since only that can be the version's fault.
type wait struct {
	cluster remote.ID
	tried   bool
}

// startClock brings the clock up to the present. A cluster that has run out of time stays so in the later waves of the attempt.
func (m *machine) startClock() {
	clock, now := m.Clock, timed{trial: m.Route.Rollout.Trial.Trial(), wave: m.state.Wave, scouting: m.state.Scouting}
	waited := maps.Clone(clock.waited)
	for _, w := range clock.waiting {
		lazymap.Put(&waited, w, waited[w]+m.Now.Sub(clock.last))
	}
	if clock.isIdle {
		clock.idle += m.Now.Sub(clock.last)
	}
	if !clock.healthySince.IsZero() && m.Now.Sub(clock.healthySince) >= m.spec.Timeout {
		// A wave may wait for days at a manual gate, and a drained node now and then must not add up to a failure.
		maps.DeleteFunc(waited, func(_ wait, total time.Duration) bool { return total < m.spec.Timeout })
	}
	if clock.timed != now {
		maps.DeleteFunc(waited, func(_ wait, total time.Duration) bool {
			return clock.timed.trial != now.trial || total < m.spec.Timeout
		})
		clock = Clock{timed: now}
	}
	clock.last, clock.waited, clock.waiting = m.Now, waited, nil
	m.NextClock = clock
}

// setWave notes how the wave stands now.
func (c *Clock) setWave(isHealthy, isIdle bool) {
	c.isIdle = isIdle
	if isHealthy {
		c.healthySince = cmp.Or(c.healthySince, c.last)
	} else {
		c.healthySince = time.Time{}
	}
}

// Progress is what is observed of a rollout that is under way.
type Progress struct {
	// Waves has the numbers of healthy, skipped and failed clusters in each wave. Its other fields are not set.
	Waves   []api.WaveStatus
	Skipped []api.SkippedCluster
	// Untried is the number of the wave under way if that is healthy although nothing there has used the value, and otherwise 0.
	Untried int
	Message string
	// SoakEnds is set while a healthy wave has to stay so, and TimesOut while the wave is not healthy.
	SoakEnds, TimesOut time.Time
	// Awaiting is set while a healthy wave waits for the promote command.
	Awaiting bool
}

// tally sums up some of the clusters on which a version is being tried.
type tally struct {
	// tried counts those of the healthy on which something has used the value. failed counts only those whose failure is stored.
	healthy, tried, skipped, unproven, failed int
	passed                                    []remote.ID
	// failures are those that are not stored yet.
	failures []failure
	// waiting describes the first unproven cluster, and firstSkipped the first skipped one. Each is empty if there is none.
	waiting, firstSkipped string
}

type failure struct {
	cluster remote.ID
	why     string
}

func (f failure) describe() string { return f.cluster.String() + ": " + f.why }

func (t tally) size() int { return t.healthy + t.skipped + t.unproven + t.failed + len(t.failures) }

func (t tally) isAllSkipped() bool { return t.skipped > 0 && t.healthy+t.unproven == 0 }

func sum(waves []tally) (all tally) {
	for _, t := range waves {
		all.healthy, all.skipped, all.unproven, all.failed = all.healthy+t.healthy, all.skipped+t.skipped, all.unproven+t.unproven, all.failed+t.failed
		all.failures, all.waiting = append(all.failures, t.failures...), cmp.Or(all.waiting, t.waiting)
	}
	return all
}

// judgeWaves returns a tally for each wave that has begun, and fills in their counts in Progress.
func (m *machine) judgeWaves() []tally {
	state := &m.state
	m.startClock()
	waves, isScout := make([]tally, state.Wave), state.Scouts.Contains()
	m.Progress.Waves = make([]api.WaveStatus, len(m.waves))
	for i, clusters := range m.waves[:state.Wave] {
		trying := m.changedIn(clusters)
		unchanged := len(clusters) - len(trying)
		if state.Scouting && i == state.Wave-1 {
			trying = only(trying, isScout)
		}
		waves[i] = m.judge(trying, i+1)
		m.Progress.Waves[i] = api.WaveStatus{Healthy: waves[i].healthy + unchanged, Skipped: waves[i].skipped, Failed: waves[i].failed}
	}
	return waves
}

func (m *machine) judge(clusters []remote.ID, wave int) (t tally) {
	hasFailed, isLeftOut := m.state.Failed.Contains(), m.state.LeftOut.Contains()
	for _, id := range clusters {
		if hasFailed(id) {
			t.failed++
			continue
		}
		health := model.Health{Verdict: model.Skipped, Why: leftOut}
		if !isLeftOut(id) {
			health = m.healthOf(id)
		}
		switch health.Verdict {
		case model.Healthy:
			t.healthy, t.passed = t.healthy+1, append(t.passed, id)
			if health.Tried {
				t.tried++
			}
		case model.Failed:
			t.failures = append(t.failures, failure{cluster: id, why: health.Why.Message})
		case model.Skipped:
			t.skipped++
			lazymap.Put(&m.skipped, id, true)
			t.firstSkipped = cmp.Or(t.firstSkipped, id.String()+": "+health.Why.Message)
			if len(m.Progress.Skipped) < api.MaxListed {
				m.Progress.Skipped = append(m.Progress.Skipped, api.SkippedCluster{Cluster: id.String(), Wave: wave, Reason: health.Why.Reason, Message: health.Why.Message})
			}
		default:
			if t.unproven++; t.waiting == "" {
				t.waiting = id.String() + ": " + health.Why.Message
			}
		}
	}
	return t
}

var (
	unreported     = model.NewProblem(api.ReasonPending, "it has not reported on this version")
	leftOut        = model.NewProblem(api.ReasonRolloutHalted, leftOutAdvice)
	withoutContent = model.NewProblem(api.ReasonInputNotFound, "this version has no content for it")
)

// healthOf returns a cluster's verdict on this attempt. One that has been unproven for rollout-timeout
// has failed if it was using the value. Otherwise the version is not the cause, and it is skipped.
func (m *machine) healthOf(id remote.ID) model.Health {
	observed := m.Observed[id]
	health := observed.Health
	switch {
	case observed.Problem != nil:
		return model.Health{Verdict: model.Skipped, Why: observed.Problem}
	case m.content(id) == nil && !m.Loading:
		return model.Health{Verdict: model.Skipped, Why: cmp.Or(routing.Unavailable(m.Route.Present(id)), withoutContent)}
	case health.Trial != m.NextClock.timed.trial:
		health = model.Health{Why: unreported}
	}
	if health.Verdict != model.Unproven || m.Unsure != nil {
		return health
	}
	w := wait{cluster: id, tried: health.Tried}
	switch left := m.spec.Timeout - m.NextClock.waited[w]; {
	case left > 0:
		m.NextClock.waiting = append(m.NextClock.waiting, w)
		m.RequeueAt = model.Earliest(m.RequeueAt, m.Now.Add(left))
		m.Progress.TimesOut = m.RequeueAt
	case health.Tried:
		health.Verdict, health.Why = model.Failed, model.NewProblem(health.Why.Reason, "it was not healthy within %s: %s", m.spec.Timeout, health.Why.Message)
	default:
		health.Verdict = model.Skipped
	}
	return health
}
