package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

var asConfigMap = []string{"kind=ConfigMap", "keys=token"}

func TestACopyOfAnotherKindOrNameIsProtectedAsOneAtTheTargetIs(t *testing.T) {
	for what, edit := range map[string][]string{"kind": asConfigMap, "name": {"name=other"}, "kind and name": {"name=other", "kind=ConfigMap", "keys=token"}} {
		t.Run(what+", when the rollout is set", func(t *testing.T) {
			m := threeWaves(t, "rollout-soak=0")
			waves := m.annotations[api.AnnotationRollout]
			m.annotate("rollout=")
			m.expect("No rollout: first first first")
			m.annotate("rollout=" + waves)
			m.annotate(edit...)
			m.edit("bad")
			m.expect("Halted 1: bad first first")
		})
		t.Run(what+", on a new hub", func(t *testing.T) {
			m := threeWaves(t, "rollout-soak=0")
			m.move()
			m.annotate(edit...)
			m.edit("second")
			m.expect("Halted 0: first first first")
			m.request(source.Promote)
			m.expect("Complete 0: second second second")
		})
		t.Run(what+", with a later version than the stable one", func(t *testing.T) {
			m := threeWaves(t, "rollout-soak=0", "rollout-on-failure=halt")
			m.clusters[id("c")].check = model.Failed
			m.edit("second")
			m.expect("Halted 4: second second second")
			m.annotate(edit...)
			m.edit("bad")
			m.expect("Halted 1: bad second second")
		})
	}
}

func TestAHandOverWithAChangeOfKindGoesInWaves(t *testing.T) {
	t.Run("from the predecessor's stable version", func(t *testing.T) {
		m := threeWaves(t, "rollout-soak=0")
		m.rename()
		m.annotate(asConfigMap...)
		m.edit("bad")
		m.expect("RolledBack 1: first first first")
		m.edit("second")
		m.expect("Complete 0: second second second")
	})
	t.Run("if the versions are lost", func(t *testing.T) {
		m := threeWaves(t, "rollout-soak=0")
		m.store(storedRollout{})
		m.rename()
		m.annotate(asConfigMap...)
		m.edit("bad")
		m.expect("Halted 1: bad first first")
		m.edit("second")
		m.expect("Complete 0: second second second")
	})
	t.Run("if the predecessor was changing its kind, and goes much later", func(t *testing.T) {
		m := threeWaves(t, "rollout-soak=0")
		m.annotate(asConfigMap...)
		m.edit("bad")
		m.expect("RolledBack 1: first first first")
		m.addSuccessor()
		m.elapse(time.Hour)
		m.expect("Progressing 0: first first first")
		m.outgoing = nil
		m.expect("RolledBack 1: first first first")
	})
	t.Run("if the predecessor goes within the prune delay", func(t *testing.T) {
		m := threeWaves(t, "rollout-soak=0")
		m.pruneDelay = time.Minute
		m.addSuccessor()
		m.annotate(asConfigMap...)
		m.edit("bad")
		m.expect("Progressing 0: first first first")
		m.outgoing = nil
		m.elapse(time.Minute)
		m.elapse(time.Minute)
		m.expect("RolledBack 1: first first first")
	})
}

func TestACopyDoesNotGiveWayToAnOlderOneWhenTheKindChangesBack(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	older := m.clusters[id("c")].copy
	m.elapse(time.Minute)
	m.annotate(asConfigMap...)
	m.edit("second")
	m.expect("Complete 0: second second second")
	m.clusters[id("c")].former = older
	m.store(storedRollout{})
	m.annotate("kind=Secret")
	m.edit("third")
	m.expect("Halted 0: second second second")
}

func TestACopyDoesNotGiveWayToAnOlderOneWhenTheVersionsAreRestored(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	older, backup := m.clusters[id("c")].copy, m.stored[name]
	m.elapse(time.Minute)
	m.annotate(asConfigMap...)
	m.edit("second")
	m.expect("Complete 0: second second second")
	m.elapse(time.Minute)
	m.clusters[id("c")].former = older
	m.store(backup)
	m.annotate("rollout-promotion=manual")
	m.expect("Progressing 1: second second second")
}

func TestACopyDoesNotGiveWayToAnOlderOneThatCannotBeBroughtUpToDate(t *testing.T) {
	m := tokenEach(t, "rollout-soak=1m")
	canary := m.clusters[id("a")]
	older := canary.copy
	m.annotate("kind=ConfigMap", "keys=token,own")
	m.edit("second")
	m.elapse(time.Minute)
	m.elapse(time.Minute)
	m.expect("Complete 0: a+second b+second c+second d+second")
	canary.former, canary.dead = older, true
	m.annotate("kind=Secret")
	m.settle()
	m.setInput("own-a")
	canary.dead = false
	m.expect("Progressing 1: a+second b+second c+second d+second")
}

func TestASourceThatStaysKeepsNoOtherFromTheOtherKind(t *testing.T) {
	m := threeWaves(t, "rollout-soak=0")
	m.pruneDelay = time.Minute
	m.addSuccessor()
	m.annotate(asConfigMap...)
	m.edit("public")
	m.elapse(time.Minute)
	m.expect("Complete 0: public public public")
	NewWithT(t).Expect(m.clusters[id("c")].former.Data).To(HaveKeyWithValue("token", []byte("first")))
}

func TestAClusterWhoseConfigMapsCannotBeListedIsNotTakenForEmpty(t *testing.T) {
	m := threeWaves(t, append(asConfigMap, "rollout-soak=0")...)
	m.store(storedRollout{})
	m.crash()
	m.annotate("kind=Secret")
	m.edit("bad")
	for _, c := range m.clusters {
		c.hidesConfigMaps = true
	}
	m.expect("Progressing 0: first first first")
	for _, c := range m.clusters {
		c.hidesConfigMaps = false
	}
	m.expect("Halted 0: first first first")
}

func TestAClusterThatWasAwayDoesNotCatchUpWithAKeyThatIsNoLongerSent(t *testing.T) {
	m := threeWaves(t, append(asConfigMap, "rollout-soak=0")...)
	m.annotate("kind=Secret")
	m.expect("Complete 0: first first first")
	m.clusters[id("c")].dead = true
	m.data["private"] = []byte("key")
	m.annotate("keys=")
	m.expect("Complete 0: key+first key+first first")
	m.annotate("keys=token", "rollout-promotion=manual")
	m.clusters[id("c")].dead = false
	m.expect("Progressing 1: first key+first first")
}
