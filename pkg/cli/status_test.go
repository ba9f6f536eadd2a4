package cli

import (
	"io"
	"math"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

func TestAllTargetsExplainsAReasonThatNoRowHas(t *testing.T) {
	for row, explained := range map[api.Reason]bool{api.ReasonDelivered: true, api.ReasonClusterNotFound: false} {
		src := &holdings.Source{Version: "1"}
		src.Status.SourceResourceVersion = "1"
		src.Status.Conditions = []metav1.Condition{{Type: api.ConditionReady, Reason: string(api.ReasonClusterNotFound), Message: "the cause"}}
		var out strings.Builder
		printSourceHoldings(newScreen(&out), holdings.SourceTable{Source: src, Table: holdings.Table{Targets: []holdings.Row{{Reason: row}}}})
		NewWithT(t).Expect(strings.Contains(out.String(), "the cause")).To(Equal(explained), out.String())
	}
}

func TestAWaveThatHasShrunkIsDrawnAsFull(t *testing.T) {
	rollout := &api.RolloutStatus{Version: 2, Phase: api.RolloutProgressing, Wave: 1, Waves: []api.WaveStatus{{Clusters: 1, Healthy: 3}}}
	var out strings.Builder
	printRollout(newScreen(&out), rollout)
	NewWithT(t).Expect([]string{out.String(), rolloutLine(rollout)}).To(HaveEach(ContainSubstring("██████████ 1/1")))
}

// scramble fills every field with a value that commands give a meaning to, with no regard for the other fields.
func scramble[Object any](seed int64) *Object {
	oneOf := func(c randfill.Continue, values ...string) string { return values[c.Intn(len(values))] }
	object := new(Object)
	randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).Funcs(
		func(n *int, c randfill.Continue) {
			*n = []int{math.MinInt, -1, 0, 0, 1, 1, 1, 2, 30, math.MaxInt}[c.Intn(10)]
		},
		func(s *string, c randfill.Continue) { *s = oneOf(c, "", "a/b", "a/b", "a/b", "*", "held", "kept") },
		func(r *api.Reason, c randfill.Continue) {
			*r = api.Reason(oneOf(c, "", "Delivered", "Delivered", "Pending", "ClusterDrained", "RolloutWaiting"))
		},
		func(h *api.Holds, c randfill.Continue) { *h = api.Holds(oneOf(c, "", "current", "stale", "none")) },
		func(p *api.RolloutPhase, c randfill.Continue) {
			*p = api.RolloutPhase(oneOf(c, "", "Progressing", "AwaitingPromotion", "Complete", "Halted", "RolledBack"))
		},
		func(condition *metav1.Condition, c randfill.Continue) {
			*condition = metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionStatus(oneOf(c, "True", "False")), Reason: oneOf(c, "Delivered", "Pending")}
		},
	).Fill(object)
	return object
}

func TestNoStoredStatusOrRecordMakesACommandPanicOrClaimADelivery(t *testing.T) {
	name, out := model.ParseKey("a/b"), newScreen(io.Discard)
	for seed := range int64(300) {
		delivery := &api.SecretDelivery{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}, Status: *scramble[api.SecretDeliveryStatus](seed)}
		delivery.Status.SourceResourceVersion = "1"
		record := scramble[records.Record](seed)
		record.Cluster = "a/b"
		secret := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b", ResourceVersion: "1"}}
		src, stored := holdings.NewSource(secret, delivery, nil), holdings.Records{ByID: map[remote.ID]*records.Record{remote.ID(name): record}}

		printSourceHoldings(out, holdings.OfSource(name, src, stored))
		printClusterHoldings(out, holdings.OfCluster(record, map[string]*holdings.Source{"a/b": src}))
		printClusters(out, holdings.Clusters(stored, []*api.SecretDelivery{delivery}), true)
		printRemaining(out, holdings.Removal{Records: stored}.Verdict(name, &holdings.Source{}).Remaining)
		printCopies(out, record, holdings.AwaitsDrain)
		printRemovals(out, overview{Removals: *scramble[map[string][]model.Removal](seed)})
		if rollout := delivery.Status.Rollout; rollout != nil {
			printRollout(out, rollout)
			out.line("%s", rolloutLine(rollout))
			history{Items: rollout.History}.print(out)
		}
		// The second is for a caller who may not list Secrets.
		for _, secrets := range []map[model.Key]*metav1.PartialObjectMetadata{{name: secret}, nil} {
			shown := holdings.NewOverview(map[model.Key]*api.SecretDelivery{name: delivery}, secrets, nil, model.Scope{}).Deliveries
			st := &shown[0].Status
			printSources(out, shown, true)
			printSource(out, name, st)
			if readyReason(shown[0]) == api.ReasonDelivered && (st.ReadyTargets != st.Targets || len(st.NotReady) > 0) {
				t.Fatalf("seed %d: shown as Delivered: %+v", seed, st)
			}
		}
	}
}
