package reconcile_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

func TestASurveyNamesThePredecessorThatWroteLast(t *testing.T) {
	for _, predecessors := range [][]string{{"a", "b"}, {"b", "a"}} {
		src := fixtures.Source("pull", "2", "namespaces=a,b", "rollout=1")
		f := newFixture(t, src)
		for i, name := range predecessors {
			held := model.NewSecret(fixtures.Copy(fixtures.Source(name, "1", "name=pull", "namespaces="+name)))
			held.Stamp.Version, held.Stamp.DeliveredAt = source.VersionID{Series: name, Number: 1}, model.FormatTime(epoch.Add(time.Duration(i-2)*time.Hour))
			f.Observed.Secrets[model.Key{Namespace: name, Name: "pull"}], f.Observed.Namespaces[model.Key{Name: name}] = held, model.Namespace{}
		}
		rollout := &routing.Rollout{Contents: map[int]*source.Staged{1: f.World.Routes[src.Name].Draft(f.World, routing.WithStable)}}
		rollout.Status.Version, rollout.Waiting = 1, source.Pin{Version: source.VersionID{Series: "s", Number: 1}, Survey: source.SurveyReading}
		snapshot := f.World.Snapshot
		snapshot.Rollouts = map[model.Key]*routing.Rollout{src.Name: rollout}
		f.World = routing.NewWorld(snapshot, f.World.Policy, f.World.Install, f.World)
		f.Expect(f.reconcile().Report.Sightings).To(ConsistOf(HaveField("Predecessor", predecessors[1])))
	}
}
