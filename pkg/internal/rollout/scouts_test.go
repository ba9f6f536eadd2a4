package rollout

import (
	"testing"
	"time"
)

func TestScoutsThatShareAnUntriedValueGoOneAfterAnother(t *testing.T) {
	// Each pair of clusters needs a scout for its own value, and all four are to get the token.
	pairs := func(t *testing.T, token string) *simulation {
		m := newSimulation(t, "from=shared, own-${cluster.name}", "rollout=ring=dev", "rollout-soak=1m")
		m.join("a", "dev")
		m.setInput("own-a", "own=0", "token=override")
		for _, name := range []string{"b", "c", "d", "e"} {
			m.join(name, "prod")
			m.setInput("own-"+name, "own=0")
		}
		m.settle()
		for name, value := range map[string]string{"b": "1", "c": "1", "d": "2", "e": "2"} {
			m.setInput("own-"+name, "own="+value)
		}
		m.edit(token)
		return m
	}
	t.Run("each after the soak of the last", func(t *testing.T) {
		m := pairs(t, "second")
		m.expect("Progressing 2: 0+override 1+second 0+first 0+first 0+first")
		m.elapse(time.Minute)
		m.expect("Progressing 2: 0+override 1+second 0+first 2+second 0+first")
		m.elapse(time.Minute)
		m.expect("Progressing 2: 0+override 1+second 1+second 2+second 2+second")
	})
	t.Run("and none after one that has gone away with it", func(t *testing.T) {
		m := pairs(t, "slow")
		m.settle()
		m.clusters[id("b")].dead = true
		m.expect("Progressing 2: 0+override 1+slow 0+first 0+first 0+first")
	})
}

func TestAScoutThatHasBeenReplacedIsNoneWhenItReturns(t *testing.T) {
	m := tokenEach(t)
	m.setInput("own-a", "own=a", "token=mine")
	m.settle()
	m.edit("slow")
	m.expect("Progressing 2: a+mine b+slow c+first d+first")
	m.clusters[id("b")].drained = true
	m.expect("Progressing 2: a+mine nothing c+slow d+first")
	m.clusters[id("b")].drained = false
	m.expect("Progressing 2: a+mine b+first c+slow d+first")
}

func TestAScoutThatRunsOutOfTimeWithoutTryingItsValueLetsNoOtherHaveIt(t *testing.T) {
	m := tokenEach(t)
	m.setInput("own-a", "own=a", "token=mine")
	m.settle()
	m.clusters[id("b")].stalls = true
	m.setInput("own-a", "own=a2", "token=mine")
	m.edit("second")
	m.expect("Progressing 2: a2+mine b+second c+first d+first")
	m.elapse(time.Hour)
	m.expect("Progressing 2: a2+mine b+second c+first d+first")
	m.elapse(time.Hour)
	m.expect("Halted 2: a2+mine b+second c+first d+first")
}
