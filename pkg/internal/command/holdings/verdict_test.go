package holdings

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// describe begins with what a command would do next.
func describe(v Verdict) string {
	switch {
	case v.Err == nil:
		return "done: " + v.Success
	case poll.IsFinal(v.Err):
		return "fail: " + v.Err.Error()
	case v.FinalIfItLasts:
		return "fail soon: " + v.Err.Error()
	}
	return "wait: " + v.Err.Error()
}

func TestWhetherASourceIsReady(t *testing.T) {
	type status = api.SecretDeliveryStatus
	says := func(st *status, value metav1.ConditionStatus, reason api.Reason) {
		st.Conditions = []metav1.Condition{{Type: api.ConditionReady, Status: value, Reason: string(reason)}}
	}
	composed := func(r *Readiness, st *status, inputs *api.InputsStatus) {
		r.Secret.SetAnnotations(map[string]string{api.AnnotationFrom: "db"})
		st.Inputs = inputs
	}
	at := func(name, version string) *api.InputsStatus {
		return &api.InputsStatus{ResourceVersions: map[string]string{name: version}}
	}
	for name, test := range map[string]struct {
		change func(*Readiness, *status)
		want   string
	}{
		"all is well":              {func(*Readiness, *status) {}, "^done: a/git has reached 2 of 2 targets$"},
		"there is no status":       {func(r *Readiness, _ *status) { r.Delivery = nil }, "^wait.*CRD is installed"},
		"the source has changed":   {func(r *Readiness, _ *status) { r.Secret.SetResourceVersion("3") }, "^wait.*has not reported"},
		"a target waits":           {func(_ *Readiness, st *status) { says(st, metav1.ConditionFalse, api.ReasonConflict) }, "^wait.*Conflict"},
		"its version has failed":   {func(_ *Readiness, st *status) { says(st, metav1.ConditionFalse, api.ReasonRolledBack) }, "^fail: a/git is RolledBack"},
		"no controller is running": {func(r *Readiness, _ *status) { r.Liveness.Down = "why" }, "^wait.*no controller is running"},
		"a registration changed":   {func(_ *Readiness, st *status) { st.Registrations = &api.RegistrationsStatus{} }, "^wait.*registrations changed"},

		"its inputs are as they were":   {func(r *Readiness, st *status) { composed(r, st, at("db", "7")) }, "^done"},
		"an input is still absent":      {func(r *Readiness, st *status) { composed(r, st, at("other", "")) }, "^done"},
		"an input has changed":          {func(r *Readiness, st *status) { composed(r, st, at("db", "6")) }, "^wait.*of its inputs"},
		"an input has gone":             {func(r *Readiness, st *status) { composed(r, st, at("other", "6")) }, "^wait.*of its inputs"},
		"the status lists no inputs":    {func(r *Readiness, st *status) { composed(r, st, nil) }, "^fail.*does not list all"},
		"it has no room for all inputs": {func(r *Readiness, st *status) { composed(r, st, &api.InputsStatus{Omitted: 1}) }, "^fail.*does not list all"},

		"Ready, with a target uncounted": {func(_ *Readiness, st *status) { st.ReadyTargets = 1 }, "^wait"},
		"Ready, with no target":          {func(_ *Readiness, st *status) { st.Targets, st.ReadyTargets = 0, 0 }, "^wait"},
		"Ready, with a target not ready": {func(_ *Readiness, st *status) { st.NotReady = make([]api.TargetStatus, 1) }, "^wait"},
		"Ready, for another reason":      {func(_ *Readiness, st *status) { says(st, metav1.ConditionTrue, api.ReasonInvalid) }, "^wait"},
		"Ready, during a rollout":        {func(_ *Readiness, st *status) { st.Rollout = &api.RolloutStatus{Phase: api.RolloutProgressing} }, "^wait"},
		"Ready, after a rollout":         {func(_ *Readiness, st *status) { st.Rollout = &api.RolloutStatus{Phase: api.RolloutComplete} }, "^done"},
	} {
		readiness := Readiness{
			Secret:   &metav1.ObjectMeta{Namespace: "a", Name: "git", ResourceVersion: "2"},
			Delivery: &api.SecretDelivery{Status: status{SourceResourceVersion: "2", Targets: 2, ReadyTargets: 2}},
			Inputs: func(name types.NamespacedName) (*metav1.PartialObjectMetadata, error) {
				db := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", CreationTimestamp: metav1.Unix(1, 0)}}
				return map[string]*metav1.PartialObjectMetadata{"a/db": db}[name.String()], nil
			},
			RegistrationsChanged: func(*api.RegistrationsStatus) (bool, error) { return true, nil },
		}
		says(&readiness.Delivery.Status, metav1.ConditionTrue, api.ReasonDelivered)
		test.change(&readiness, &readiness.Delivery.Status)
		NewWithT(t).Expect(describe(readiness.Verdict())).To(MatchRegexp(test.want), name)
	}
}

func TestWhetherARemovalIsComplete(t *testing.T) {
	git := model.ParseKey("a/git")
	// evidence starts as that of a complete removal.
	type evidence struct {
		Removal
		east *records.Record
		src  Source
	}
	holds := func(group api.TargetGroup, namespaces ...string) func(*evidence) {
		group.Source, group.Namespaces = cmp.Or(group.Source, "a/git"), namespaces
		return func(e *evidence) { e.east.Groups = []api.TargetGroup{group} }
	}
	unrecorded := func(cluster string, isInUse bool) func(*evidence) {
		return func(e *evidence) {
			e.Registered, e.Ledger[git].Accepted = []remote.ID{remote.ParseID(cluster)}, &source.Targeting{ClusterSelector: "ring=prod"}
			if isInUse {
				e.Controller.InUse = e.Controller.InUse.With(e.Registered...)
			}
		}
	}
	removing := func(sources ...string) func(*evidence) {
		return func(e *evidence) {
			e.Controller.Removals = map[string][]model.Removal{"a/east": {{Copies: 4, Sources: sources}}}
		}
	}
	for name, test := range map[string]struct {
		change func(*evidence)
		want   string
	}{
		"all has gone":                  {func(*evidence) {}, "^done: a/git has no copy on any known cluster$"},
		"it is still a source":          {func(e *evidence) { e.src.Version = "1" }, "^wait.*still a source"},
		"a copy is held":                {holds(api.TargetGroup{Fate: "held", Holds: api.HoldsStale}, "app"), "^wait: 1 copy remains of a/git, on a/east$"},
		"a copy is kept":                {holds(api.TargetGroup{Fate: "kept", Holds: api.HoldsStale}, "app"), "^fail soon.*is kept on a/east"},
		"a record still has the target": {holds(api.TargetGroup{Reason: api.ReasonDelivered, Holds: api.HoldsCurrent}, "app"), "^wait: 1 copy remains"},
		"a target never got a copy":     {holds(api.TargetGroup{Reason: api.ReasonConflict, Holds: api.HoldsNone}, "app"), "^done"},
		"another source has a copy":     {holds(api.TargetGroup{Source: "a/db", Fate: "held", Holds: api.HoldsStale}, "app"), "^done"},
		"a group names no namespace":    {holds(api.TargetGroup{Fate: "held", Holds: api.HoldsStale}), "^wait: 1 copy remains"},

		"some records may not be read":   {func(e *evidence) { e.Records.OnlyIn = []string{"a"} }, "^fail: .*no copy that you can see"},
		"no cluster has a record":        {func(e *evidence) { e.Records.ByID = nil }, "^wait.*no cluster has a record"},
		"a cluster lacks its record":     {unrecorded("a/west", true), "^wait.*remain on a/west, for lack of a record"},
		"its targeting is not known":     {func(e *evidence) { unrecorded("b/west", true)(e); e.Ledger[git].Accepted = nil }, "^wait.*b/west"},
		"another tenant's does":          {unrecorded("b/west", true), "^done"},
		"one that is being deleted does": {unrecorded("a/west", false), "^done"},
		"no cluster is registered":       {func(e *evidence) { e.Records.ByID, e.Controller.HasClusters = nil, false }, "^done"},
		"a record omits leftovers":       {func(e *evidence) { e.east.Leftovers = 1 }, "^wait.*no room for all"},
		"a cluster was never seen":       {func(e *evidence) { e.east.Listed = false }, "^done.*one from before: a/east$"},
		"the same, with wrong counts":    {func(e *evidence) { e.east.Listed, e.east.Omitted = false, -1 }, "^done.*one from before: a/east$"},
		"no controller is running":       {func(e *evidence) { e.Liveness.Down = "why" }, "^wait.*no controller is running"},
		"a kind cannot be listed":        {func(e *evidence) { e.Controller.UnknownKinds = map[string]string{"ocm": "why"} }, "^wait.*of the kind ocm"},

		"the ConfigMap names it":             {removing("a/git"), "^wait: a copy of a/git remains on a/east$"},
		"the ConfigMap names only another":   {removing("a/db"), "^done"},
		"the ConfigMap may have left it out": {removing("a/1", "a/2", "a/3"), "^wait.*record is behind"},
		"the ConfigMap names no source":      {removing(), "^wait.*record is behind"},

		"the hub never had it":       {func(e *evidence) { e.Ledger = nil }, "^fail soon.*remembers no source"},
		"it was moved":               {func(e *evidence) { e.Ledger[git].End = routing.Moved }, "^fail: .*moved to another hub"},
		"its end is not recorded":    {func(e *evidence) { e.Ledger[git].End = "" }, "^wait.*has not reported"},
		"the ledger may not be read": {func(e *evidence) { e.LedgerErr = apierrors.NewUnauthorized("") }, "^fail: .*was ever a source"},
	} {
		e := evidence{east: &records.Record{Cluster: "a/east", Listed: true}}
		e.Records.ByID = map[remote.ID]*records.Record{remote.ParseID("a/east"): e.east}
		e.Controller, e.Ledger = &controllerinfo.Info{HasClusters: true}, map[model.Key]*routing.Remembered{git: {End: routing.Deleted}}
		test.change(&e)
		NewWithT(t).Expect(describe(e.Verdict(git, &e.src))).To(MatchRegexp(test.want), name)
	}
}

func TestWhetherADrainIsComplete(t *testing.T) {
	holds := func(group api.TargetGroup) func(*records.Record) {
		return func(r *records.Record) { r.Groups = []api.TargetGroup{group} }
	}
	app := []string{"app"}
	for name, test := range map[string]struct {
		change func(*records.Record)
		want   string
	}{
		"all has gone":                 {func(*records.Record) {}, "^done"},
		"another install's copy stays": {holds(api.TargetGroup{Cause: string(model.CauseOtherInstall), Namespaces: app}), "^done"},
		"a copy remains":               {holds(api.TargetGroup{Cause: string(model.CauseDrained), Namespaces: app}), "^wait: 1 copy remains$"},
		"a group names no namespace":   {holds(api.TargetGroup{Cause: string(model.CauseDrained)}), "^wait: 1 copy remains$"},
		"a target is still delivered":  {holds(api.TargetGroup{Reason: api.ReasonDelivered, Namespaces: app}), "^wait: 1 copy remains$"},
		"the record is from before":    {func(r *records.Record) { r.Drained = false }, "^wait.*has not reported"},
		"the cluster does not answer":  {func(r *records.Record) { r.Reason = api.ReasonClusterUnreachable }, "^wait.*ClusterUnreachable"},
		"the record has no room":       {func(r *records.Record) { r.Omitted = 1 }, "^wait: more copies remain"},
		"it was seen only in part":     {func(r *records.Record) { r.Listed = false }, "^wait.*may not list every namespace"},
	} {
		record := &records.Record{Drained: true, Listed: true, Reason: api.ReasonClusterDrained}
		test.change(record)
		NewWithT(t).Expect(describe(DrainVerdict(record))).To(MatchRegexp(test.want), name)
	}
	NewWithT(t).Expect(describe(DrainVerdict(nil))).To(HavePrefix("wait"))
}
