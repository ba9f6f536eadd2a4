package revoke

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/readers"
)

func TestWhenAnEarlierValueMayGo(t *testing.T) {
	now := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	reader := func(doubt readers.Doubt) func(*Look) {
		return func(l *Look) { l.Readers = []Reader{{Holds: api.HoldsUnknown, Doubt: doubt}} }
	}
	rollout := func(status api.RolloutStatus) func(*Look) {
		return func(l *Look) { l.HasRollout, l.Source.Status.Rollout = true, &status }
	}
	aged := func(l *Look) { l.At = now.Add(25 * time.Hour) }
	unchecked := func(l *Look) { l.Unchecked = []Unchecked{{Cluster: "edge"}} }
	reason := func(reason api.Reason) func(*Look) {
		return func(l *Look) { l.Source.Status.Reasons = map[api.Reason]int{reason: 1} }
	}
	outcome := func(err error) string {
		if err == nil {
			return "yes"
		} else if poll.IsFinal(err) {
			return "no"
		}
		return "later"
	}
	// The two words say whether it is safe to revoke, and whether revoke-old may destroy the versions.
	for name, test := range map[string]struct {
		change func(*Look)
		want   string
	}{
		"nothing has it":               {func(*Look) {}, "yes yes"},
		"a copy has it":                {func(l *Look) { l.OldCopies = []OldCopy{{}} }, "later yes"},
		"a volume is trusted":          {reader(readers.PlainVolume), "yes yes"},
		"that is still refreshed":      {reader(readers.Refreshing), "later yes"},
		"a cluster was not read":       {unchecked, "later yes"},
		"nothing has changed":          {aged, "no no"},
		"it may have on that cluster":  {func(l *Look) { aged(l); unchecked(l) }, "later no"},
		"no copy says when":            {func(l *Look) { l.DataChanged = nil }, "no no"},
		"the source changed meanwhile": {func(l *Look) { l.Moved = true }, "later later"},
		"a target is pending":          {reason(api.ReasonPending), "later yes"},
		"the hub was restored":         {func(l *Look) { reason(api.ReasonHubRestored)(l); l.OldCopies = []OldCopy{{}} }, "later no"},
		"a rollout is complete":        {rollout(api.RolloutStatus{Phase: api.RolloutComplete}), "yes yes"},
		"its last wave soaks":          {rollout(api.RolloutStatus{Phase: api.RolloutProgressing}), "later yes"},
		"its version is not stored":    {rollout(api.RolloutStatus{Phase: api.RolloutRolledBack, Outdated: true}), "later later"},
		"it has halted":                {rollout(api.RolloutStatus{Phase: api.RolloutHalted}), "no no"},
		"it has failed on a cluster":   {rollout(api.RolloutStatus{Phase: api.RolloutComplete, FailedClusters: 1}), "no no"},
	} {
		look := &Look{
			Report: &Report{DataChanged: new(metav1.NewTime(now))}, At: now,
			Source: &holdings.Source{Version: "1", Status: api.SecretDeliveryStatus{SourceResourceVersion: "1"}},
		}
		test.change(look)
		terms := Terms{ChangedWithin: 24 * time.Hour, TrustVolumes: true}
		if got := outcome(look.Verdict(terms).Err) + " " + outcome(look.checkMayDestroy(terms)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAFirstDeliveryIsNoChange(t *testing.T) {
	const never = 1
	for stamps, want := range map[string]int{
		"2020-01-01T00:00:00Z 2026-01-01T00:00:00Z,first":       2020,
		"2020-01-01T00:00:00Z,first 2026-01-01T00:00:00Z,first": never,
		"2026-01-01T00:00:00Z 2020-01-01T00:00:00Z":             2026,
		"": never,
	} {
		report := NewReport()
		for times := range strings.SplitSeq(stamps, " ") {
			one := &Report{}
			one.noteStamp(&model.Stamp{ChangedAt: model.ChangeTimes(times), DeliveredAt: "2026-01-01T00:00:00Z"})
			report.add(one)
		}
		if got := ptr.Deref(report.DataChanged, metav1.Time{}).Year(); got != want {
			t.Errorf("%q: got %d, want %d", stamps, got, want)
		}
	}
}
