package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

func TestANewHubDeliversNoValueThatWasRolledBack(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	m.edit("bad")
	m.expect("RolledBack 1: first first first")
	backup := m.stored[name]
	m.move()
	m.join("d", "prod")
	m.expect("Halted 0: first first first nothing")
	for _, c := range m.clusters {
		c.copy = nil
	}
	m.request(source.RollBack)
	m.expect("Halted 0: nothing nothing nothing nothing")

	NewWithT(t).Expect(m.parse(backup.state).supersedes(m.load())).To(BeTrue(), "versions that return from a backup are in force")
	m.store(backup)
	m.expect("RolledBack 1: first first first first")
}

func TestANewHubTakesForStableWhatEveryClusterHolds(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	m.edit("second")
	m.settle()
	m.move()
	m.clusters[id("c")].dead = true
	m.expect("Halted 0: second second second")
	m.clusters[id("c")].dead = false
	m.expect("Complete 0: second second second")
	m.edit("bad")
	m.expect("RolledBack 1: second second second")
}

func TestACanaryThatIsRestoredFirstDoesNotSpeakForTheFleet(t *testing.T) {
	m := threeWaves(t, "rollout-on-failure=halt")
	m.edit("bad")
	m.expect("Halted 1: bad first first")
	later := m.clusters[id("b")]
	delete(m.clusters, id("b"))
	delete(m.clusters, id("c"))
	m.move()
	m.expect("Halted 0: bad")
	m.clusters[id("b")] = later
	m.expect("Halted 0: bad first")
	m.edit("second")
	m.expect("Progressing 1: second first")
}

func TestAnUnknownVersionThatIsFoundLaterHoldsOnlyItsCluster(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	m.clusters[id("b")].dead = true
	m.edit("second")
	m.settle()
	m.request(source.PromoteAll)
	m.expect("Complete 0: second first second")
	m.move()
	m.settle()
	m.clusters[id("b")].dead = false
	m.join("d", "prod")
	m.expect("Complete 0: second first second second")
	m.request(source.Promote)
	m.expect("Complete 0: second second second second")
}

func TestARestoredHubGivesOutNoIdentityTwice(t *testing.T) {
	g, m := NewWithT(t), threeWaves(t, "rollout-soak=0")
	backup := m.stored[name]
	m.elapse(time.Minute)
	m.edit("second")
	m.expect("Complete 0: second second second")
	lost := m.load().id(2)

	m.elapse(time.Minute)
	m.store(backup)
	m.annotate("rollout-promotion=manual")
	m.edit("third")
	m.expect("Progressing 1: third second second")
	g.Expect(m.load().id(2)).NotTo(Equal(lost))
	m.request(source.RollBack)
	m.expect("RolledBack 1: first first first")
}

func TestAVersionThatNoClusterWasSeenToHoldReplacesNoCopyThatIsFoundLater(t *testing.T) {
	m := newSimulation(t, "rollout-soak=0")
	m.join("b", "prod")
	m.elapse(time.Minute)
	m.clusters[id("b")].dead = true
	m.join("a", "dev")
	m.annotate("rollout=ring=dev")
	m.edit("bad")
	m.expect("Complete 0: bad first")
	m.clusters[id("b")].dead = false
	m.expect("Complete 0: bad first")
	m.request(source.Promote)
	m.expect("Halted 1: bad first")
}

func TestAPredecessorsCanaryDoesNotSpeakForTheFleet(t *testing.T) {
	failed := func(t *testing.T) *simulation {
		m := threeWaves(t, "rollout-soak=0", "rollout-on-failure=halt")
		m.edit("bad")
		m.expect("Halted 1: bad first first")
		m.store(storedRollout{})
		m.rename()
		return m
	}
	t.Run("if no other copy can be read", func(t *testing.T) {
		m := failed(t)
		m.clusters[id("b")].copy, m.clusters[id("c")].dead = nil, true
		m.expect("Halted 0: bad nothing first")
	})
	t.Run("if the others hold something else", func(t *testing.T) {
		m := failed(t)
		m.expect("Halted 0: bad first first")
		m.edit("second")
		m.expect("Complete 0: second second second")
	})
}

// handedOverTwice returns a fleet whose last cluster was away for the first of two hand-overs, and still has the first source's copy.
func handedOverTwice(t *testing.T, between string) *simulation {
	m := threeWaves(t, "rollout-soak=0")
	m.edit("proven")
	m.elapse(time.Minute)
	m.clusters[id("c")].dead = true
	m.renameTo(between)
	m.edit("second")
	m.expect("Complete 0: second second proven")
	m.elapse(time.Minute)
	m.clusters[id("c")].dead = false
	m.rename()
	m.edit("bad")
	return m
}

func TestASuccessorInheritsFromTheLatestOfItsPredecessors(t *testing.T) {
	for _, between := range []string{"earlier-name", "upper-name"} {
		t.Run(between, func(t *testing.T) {
			m := handedOverTwice(t, between)
			m.decide(false)
			m.sync(id("c"))
			m.decide(false)
			m.expect("RolledBack 1: second second second")
		})
	}
}

func TestACopyOfAPredecessorThatIsFoundLaterDoesNotGoBack(t *testing.T) {
	m := handedOverTwice(t, "between")
	m.clusters[id("a")].dead, m.clusters[id("b")].dead = true, true
	m.expect("Progressing 1: second second proven")
	m.clusters[id("b")].dead = false
	m.expect("Progressing 1: second second proven")
}
