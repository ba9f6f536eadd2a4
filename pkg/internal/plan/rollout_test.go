package plan_test

import (
	"testing"

	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

func TestACopyGoesByTheWaveOfTheRegistrationInItsStamp(t *testing.T) {
	h, s := newHub(), newServer("team")
	h.register(edge)
	h.register("team/twin", "ring=dev")
	annotations := []string{"cluster-selector=*", "rollout=ring=dev"}
	version := func(number int) source.VersionID { return source.VersionID{Series: "s", Number: number} }

	h.composed(pairs("token=one"), annotations...)
	stable := h.route().Routes[key(pull)].Staged
	h.Rollouts = map[plan.Key]*plan.Rollout{key(pull): {Newest: stable, Stable: stable, Others: source.Pin{Version: version(1), Newest: 1, Stable: 1, Floor: 1}}}
	h.sync(t, edge, s)

	h.composed(pairs("token=two"), annotations...)
	trying := &plan.Rollout{
		Newest: h.route().Routes[key(pull)].Staged, Stable: stable,
		Trial:  source.Pin{Version: version(2), Newest: 2, Stable: 1, Attempt: 1},
		Others: source.Pin{Version: version(1), Newest: 2, Stable: 1, Floor: 1},
	}
	trying.Status.Wave = 1
	h.Rollouts = map[plan.Key]*plan.Rollout{key(pull): trying}
	p := h.sync(t, "team/twin", s)
	expect(t, "the twin in the first wave", outcomes(p)+" "+s.holds(pull), "pull>team RolloutWaiting map[token:one]")
}

func TestARemovedRolloutIsWaitedForUntilItsVersionsHaveGone(t *testing.T) {
	const waits, delivers = "pull>team Pending map[token:one]", "pull>team Delivered map[token:two]"
	for name, test := range map[string]struct {
		then func(stored *plan.Rollout) *plan.Rollout
		want string
	}{
		"they stay":            {func(stored *plan.Rollout) *plan.Rollout { return stored }, waits},
		"they have gone":       {func(*plan.Rollout) *plan.Rollout { return nil }, delivers},
		"their state has gone": {func(*plan.Rollout) *plan.Rollout { return &plan.Rollout{} }, delivers},
		"they cannot be deleted": {func(stored *plan.Rollout) *plan.Rollout {
			return &plan.Rollout{Newest: stored.Newest, Problem: plan.InFlight}
		}, delivers},
	} {
		h, s := newHub(), newServer("team")
		h.register(edge)
		h.composed(pairs("token=one"), "cluster-selector=*", "rollout=1")
		stable := h.route().Routes[key(pull)].Staged
		stored := &plan.Rollout{Newest: stable, Stable: stable, Others: source.Pin{Version: source.VersionID{Series: "s", Number: 1}, Newest: 1, Stable: 1}}
		h.Rollouts = map[plan.Key]*plan.Rollout{key(pull): stored}
		h.sync(t, edge, s)

		h.composed(pairs("token=two"), "cluster-selector=*")
		expect(t, "at first", outcomes(h.sync(t, edge, s))+" "+s.holds(pull), waits)
		h.Rollouts = map[plan.Key]*plan.Rollout{key(pull): test.then(stored)}
		h.sync(t, edge, s)
		expect(t, name, outcomes(h.plan(edge, s))+" "+s.holds(pull), test.want)
	}
}
