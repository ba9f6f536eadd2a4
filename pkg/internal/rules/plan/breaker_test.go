package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTheBreakerCountsWhatItHasLetGo(t *testing.T) {
	for _, test := range []struct {
		gap, delay time.Duration
		stay       int
	}{
		{time.Second, delay, 39},
		{time.Second, 0, 30},
		{15 * time.Second, delay, 30},
		{3 * time.Minute, delay, 0},
	} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			h, s := crowded(t, 60)
			h.policy.PruneDelay = test.delay
			for i := range 60 {
				h.remove(numbered(i))
				h.sync(t, edge, s)
				h.now = h.now.Add(test.gap)
				h.sync(t, edge, s)
			}
			h.now = h.now.Add(time.Hour)
			h.sync(t, edge, s)
			expect(t, "sources with their two copies", len(s.secrets)/2, test.stay)
		})
	}
}

func TestHalfOfTheSourcesOutlastAnyTenMinutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sources := rapid.IntRange(10, 16).Draw(t, "sources")
		h, s := crowded(t, sources)
		for i := range sources {
			h.remove(numbered(i))
			h.sync(t, edge, s)
			h.now = h.now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "seconds")) * time.Second)
			h.sync(t, edge, s)
		}
		h.afterDelay(t, edge, s)
		expect(t, "half stay", len(s.secrets) >= sources, true)
	})
}

func TestWhatIsNoLossToTheBreaker(t *testing.T) {
	for name, replace := range map[string]func(*testing.T, *hub, *server, int){
		"a hand-over": func(_ *testing.T, h *hub, _ *server, i int) {
			h.source(fmt.Sprint("team/heir", i), toEdge, "namespaces=*", fmt.Sprint("name=s", i))
		},
		"a source that is made again": func(t *testing.T, h *hub, s *server, i int) {
			h.afterDelay(t, edge, s)
			h.source(numbered(i), toEdge, "namespaces=apps")
		},
		"a target that another source fills": func(t *testing.T, h *hub, s *server, i int) {
			h.afterDelay(t, edge, s)
			h.source(fmt.Sprint("team/heir", i), toEdge, "namespaces=*", fmt.Sprint("name=s", i))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := crowded(t, 9)
			for i := range 8 {
				h.remove(numbered(i))
				replace(t, h, s, i)
				expect(t, "held", strings.Contains(leftovers(h.sync(t, edge, s)), "held"), false)
			}
			h.afterDelay(t, edge, s)
			h.remove(numbered(8))
			expect(t, "actions", actions(h.afterDelay(t, edge, s)), "delete apps/s8, delete team/s8")
		})
	}
}

func TestCopiesThatARolloutIsToReplaceByTheOtherKindAreNoLoss(t *testing.T) {
	h, s := crowded(t, 9)
	for i := range 8 {
		h.remove(numbered(i))
		h.source(fmt.Sprint("team/heir", i), toEdge, "namespaces=*", fmt.Sprint("name=s", i), "kind=ConfigMap", "keys=token", "rollout=1")
	}
	expect(t, "held", strings.Contains(leftovers(h.afterDelay(t, edge, s)), "held"), false)
}

func TestAHandOverStopsAtATrippedBreaker(t *testing.T) {
	for name, test := range map[string]struct {
		lost   int
		atOnce bool
		want   string
	}{
		"it has tripped":                 {9, false, "heir>team Conflict"},
		"it trips in the same plan":      {9, true, "heir>team Conflict"},
		"the hand-over is no sixth loss": {5, true, "heir>team Delivered"},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := newHub(), newServer("team")
			h.register(edge)
			for i := range 10 {
				h.source(numbered(i), toEdge)
			}
			h.sync(t, edge, s)
			h.source("team/heir", toEdge, "name=s9")
			for i := range test.lost {
				h.remove(numbered(i))
			}
			if !test.atOnce {
				h.sync(t, edge, s)
			}
			h.remove(numbered(9))
			h.afterDelay(t, edge, s)
			p := h.plan(edge, s)
			expect(t, outcomes(p)+" has "+test.want, strings.Contains(outcomes(p), test.want), true)
			expect(t, "held", strings.Contains(leftovers(p), "team/s9 held Breaker"), test.lost == 9)
		})
	}
}
