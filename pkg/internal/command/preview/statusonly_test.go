package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// TestMain makes the default run repeatable. To explore, pass -rapid.seed=0 -rapid.checks=10000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

var (
	hubNamespaces = []string{"fleet", "team", "trusted"}
	clusterNames  = []string{"a", "b", "c"}
)

// files has the text of each manifest, by its kind and name.
type files map[string]string

func (f files) read(t fataler) []*manifest.Manifest {
	text := "---\n" + strings.Join(slices.Sorted(maps.Values(f)), "\n---\n")
	manifests, err := manifest.ReadFiles([]string{"-"}, strings.NewReader(text))
	if err != nil && !errors.Is(err, manifest.ErrNothingToPlan) {
		t.Fatalf("%v", err)
	}
	return manifests
}

type fataler interface{ Fatalf(string, ...any) }

// drawn returns the YAML of some keys, each with one of its values. The empty value leaves the key out.
func drawn(t *rapid.T, prefix string, choices map[string][]string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(choices)) {
		if value := rapid.SampledFrom(choices[key]).Draw(t, key); value != "" {
			text += fmt.Sprintf("%s%s: %q, ", prefix, key, value)
		}
	}
	return text
}

func secretText(namespace, name, labels, annotations, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s, labels: {%s}, annotations: {%s}}, stringData: {%s}}",
		namespace, name, labels, annotations, data)
}

// drawObject draws the manifest of an object that is named kind/namespace/name.
func drawObject(t *rapid.T, object string) string {
	parts := strings.Split(object, "/")
	kind, namespace, name := parts[0], parts[1], parts[2]
	grants := []string{"", "team", "team:shop", "*", "fleet:web,team:shop"}
	switch kind {
	case "namespace":
		return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {%sallow-read: x, %s}}}",
			namespace, api.Prefix, drawn(t, api.Prefix, map[string][]string{"allow-clusters-from": grants}))
	case "source":
		return secretText(namespace, name, "", api.AnnotationCreateNamespace+": 'true', "+drawn(t, api.Prefix, map[string][]string{
			"clusters": {"a", "a, b", "fleet/a", "fleet/b, c", "typo", "b, typo", "", ""}, "cluster-selector": {"env=prod", "", "", "env in (dev,prdo)", "*", "env!=prod"},
			"cluster-namespaces": {"", "fleet", "*"}, "exclude-clusters": {"", "", "", "b"}, "on-delete": {"", "", "keep"}, "paused": {"", "", "", "", "", "true"},
			"namespaces": {"shop", "shop, web"}, "rollout": {"", "", "", "env=dev; *"}, "kind": {"", "", "ConfigMap"}, "keys": {"token"},
		}), "token: secret-value")
	}
	labels := drawn(t, "", map[string][]string{"env": {"prod", "dev", ""}})
	annotations := drawn(t, api.Prefix, map[string][]string{"allow-from": grants, "drain": {"", "", "", "", "", "true"}})
	if kind == "argocd" {
		return secretText(namespace, name+"-argocd", labels+remote.ArgoCDTypeLabel+": cluster", annotations, "name: "+name+", server: 'https://x', config: '{}'")
	}
	return secretText(namespace, name+"-access", labels+remote.ClusterLabel+": "+name, annotations, "kubeconfig: secret-value")
}

// drawChange draws a hub, and edits, adds and deletes some of its objects.
func drawChange(t *rapid.T) (before, after files) {
	var objects []string
	for _, namespace := range hubNamespaces {
		objects = append(objects, "source/"+namespace+"/"+namespace+"-1", "source/"+namespace+"/"+namespace+"-2")
	}
	for _, name := range clusterNames {
		objects = append(objects, "kubeconfig/fleet/"+name, "kubeconfig/team/"+name)
	}
	before = files{}
	for _, object := range append(objects, "namespace/fleet/") {
		if object == "namespace/fleet/" || rapid.IntRange(0, 3).Draw(t, object) < 3 {
			before[object] = drawObject(t, object)
		}
	}
	// This cluster has two registrations, and keeps both, since no plan from the records can decide on their coming and going.
	twice := []string{"kubeconfig/fleet/a", "argocd/fleet/a", "namespace/fleet/"}
	before[twice[0]], before[twice[1]] = drawObject(t, twice[0]), drawObject(t, twice[1])
	after = maps.Clone(before)
	for _, object := range rapid.SliceOfN(rapid.SampledFrom(append(objects, twice...)), 1, 4).Draw(t, "edited") {
		if after[object] = drawObject(t, object); !slices.Contains(twice, object) && rapid.IntRange(0, 3).Draw(t, "deleted") == 3 {
			delete(after, object)
		}
	}
	return before, after
}

// wholeSnapshot is what a controller, or the full plan, makes of a hub that has some manifests.
func wholeSnapshot(manifests []*manifest.Manifest) routing.Snapshot {
	s := routing.Snapshot{Sources: map[model.Key]*source.Source{}, Namespaces: map[string]*source.HubNamespace{}, IgnoreRollouts: true}
	var secrets []*corev1.Secret
	for _, m := range manifests {
		switch {
		case m.Kind == manifest.KindNamespace:
			s.Namespaces[m.Secret.Name] = source.NewHubNamespace(m.Secret)
		case source.IsSource(m.Secret):
			s.Sources[m.Name()] = source.Parse(m.Secret, time.Time{})
		default:
			secrets = append(secrets, m.Secret)
		}
	}
	byKind := map[string][]remote.Cluster{}
	for _, cluster := range app.ClustersOf(secrets, nil) {
		byKind[cluster.Kind] = append(byKind[cluster.Kind], cluster)
	}
	s.Clusters = remote.Merge(byKind["kubeconfig"], byKind["argocd"])
	return s
}

// stored returns a value as it comes back from the hub.
func stored[T any](t fataler, value T) (read T) {
	encoded, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(encoded, &read)); err != nil || bytes.Contains(encoded, []byte("secret-value")) {
		t.Fatalf("stored %s: %v", encoded, err)
	}
	return read
}

// settle delivers a world to clusters that are empty. It returns their copies, and the status objects.
func settle(t fataler, world *routing.World) (map[remote.ID]map[model.Key]*model.Secret, *recordedHub) {
	info := controllerinfo.New(world, nil)
	info.Census = new(outline.Counter).Count(world)
	hub := &recordedHub{
		controller: stored(t, info), sources: map[model.Key]*api.SourceOutline{}, records: map[remote.ID]*records.Record{}, namespaces: map[string]*corev1.Namespace{},
		sourceGaps: gaps{counted: info.Census.Sources, byKey: map[string]error{}}, clusterGaps: gaps{counted: info.Census.Clusters, byKey: map[string]error{}},
	}
	for name, route := range world.Routes {
		hub.sources[name] = stored(t, outline.OfSource(world, route))
	}
	copies := map[remote.ID]map[model.Key]*model.Secret{}
	for id, cluster := range world.Clusters {
		copies[id] = map[model.Key]*model.Secret{}
		record := &records.Record{Cluster: id.String(), DisplayName: cluster.DisplayName, Labels: cluster.Labels, Listed: true, Outline: outline.OfCluster(world, cluster)}
		for _, action := range plan.For(plan.Input{World: world, Cluster: cluster}).Actions {
			stamp := action.Stamp
			copies[id][action.Key] = &model.Secret{UID: types.UID(action.Key.String()), Stamp: &stamp}
			record.Groups = append(record.Groups, api.TargetGroup{
				Source: stamp.Source.String(), Name: action.Key.Name, Namespaces: []string{action.Key.Namespace}, Holds: api.HoldsCurrent,
				Stamp: api.GroupStamp{OnDelete: string(stamp.OnDelete), Selector: stamp.Selection.Selector, LabelsFrom: stamp.Selection.LabelsFrom},
			})
		}
		hub.records[id] = stored(t, record)
	}
	return copies, hub
}

func policyOf(singleTenant bool) model.Policy {
	return model.Policy{Trusted: source.NewGlobs("trusted"), SingleTenant: singleTenant, Prune: true, PruneBreaker: true}
}

var testInstall = model.Install{UID: "install"}

// wholeAnswer is what the rules say of a change when they have every Secret, and each cluster's copies. It also says whether --strict fails.
func wholeAnswer(before, after *routing.World, copies map[remote.ID]map[model.Key]*model.Secret) (lines sets.Set[string], fails bool) {
	lines = sets.New[string]()
	wait := func(name model.Key, cluster string, problem *model.Problem) {
		if problem != nil && slices.Contains(strictReasons, problem.Reason) {
			lines.Insert(fmt.Sprintf("%s %s %s", problem.Reason, name, cluster))
			fails = true
		}
	}
	compare := func(action string, from, to *routing.World) {
		for name, route := range to.Routes {
			other := cmp.Or(from.Routes[name], &routing.Route{Source: &source.Source{}})
			for _, id := range route.Clusters {
				if !slices.Contains(other.Clusters, id) && (action == Gain || other.Source.Err == nil) {
					lines.Insert(fmt.Sprintf("%s %s %s", action, name, id))
				}
			}
		}
	}
	compare(Gain, before, after)
	compare(Lose, after, before)
	for name, route := range after.Routes {
		if wait(name, "", routing.Inactive(route.Source)); route.Source.Active() {
			for _, refusal := range route.Refusals {
				wait(name, refusal.Cluster.String(), refusal.Problem)
			}
		}
	}
	for id := range before.Clusters {
		fails = fails || (after.Clusters[id] == nil && len(routing.Withdrawn(before, after, id)) > 0)
	}
	for id, cluster := range after.Clusters {
		decided := plan.For(plan.Input{World: after, Cluster: cluster, Secrets: copies[id], Now: time.Now()})
		for _, outcome := range decided.Outcomes {
			wait(outcome.Source.Name, id.String(), outcome.Problem)
		}
		for _, leftover := range decided.Leftovers {
			if leftover.Fate != model.Pending {
				lines.Insert(fmt.Sprintf("%s %s %s %s", leftover.Cause, leftover.Stamp.Source, id, leftover.Key.Namespace))
			}
			fails = fails || leftover.Fate == model.Held
		}
	}
	return lines, fails
}

func linesOf(p *StatusPlan) sets.Set[string] {
	lines := sets.New[string]()
	for _, c := range p.Changes {
		lines.Insert(c.Action + " " + c.Source + " " + c.Cluster)
	}
	for _, w := range p.Waiting {
		if slices.Contains(strictReasons, w.Reason) {
			lines.Insert(string(w.Reason) + " " + w.Source + " " + w.Cluster)
		}
	}
	for _, l := range p.Leftovers {
		lines.Insert(string(l.Cause) + " " + l.Source + " " + l.Cluster + " " + l.Namespace)
	}
	return lines
}

func planFrom(hub *recordedHub, change manifest.Change, strict bool) (*StatusPlan, error) {
	for _, m := range change.All() {
		hub.namespaces[m.Secret.Namespace] = cmp.Or(hub.namespaces[m.Secret.Namespace], &corev1.Namespace{})
	}
	hub.compareWithCensus()
	output := NewStatusPlan(NewRemarks(func(string) {}))
	return output, planRecorded(hub, Options{Change: change, Strict: strict}, output)
}

func TestThePlanFromStatusAgreesWithThePlanFromSecrets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		was, is := drawChange(t)
		change, policy := manifest.Change{Before: was.read(t), After: is.read(t)}, policyOf(rapid.IntRange(0, 3).Draw(t, "single tenant") == 3)
		present, next := wholeSnapshot(change.Before), wholeSnapshot(change.After)
		present.Ledger = ledger.Preview(time.Now(), &present)
		next.Ledger = ledger.Preview(time.Now(), &present, &next)
		for name, src := range next.Sources {
			// Every namespace exists, which the status objects do not say.
			if entry := *next.Ledger.Sources[name]; src.Err == nil {
				accepted := *entry.Accepted
				accepted.Namespaces, entry.Accepted = src.Spec.Namespaces.Names, &accepted
				next.Ledger.Sources = maps.Clone(next.Ledger.Sources)
				next.Ledger.Sources[name] = &entry
			}
		}
		before := routing.NewWorld(present, policy, testInstall, nil)
		copies, hub := settle(t, before)
		for _, m := range change.Before {
			if m.Kind == manifest.KindNamespace {
				live := m.Secret.DeepCopy()
				m.AppliedTo(live)
				hub.namespaces[live.Name] = &corev1.Namespace{ObjectMeta: live.ObjectMeta}
			}
		}
		want, fails := wholeAnswer(before, routing.NewWorld(next, policy, testInstall, nil), copies)

		output, err := planFrom(hub, change, true)
		g := NewWithT(t)
		g.Expect(sets.List(linesOf(output))).To(Equal(sets.List(want)))
		g.Expect(output.failing()).To(BeEmpty())
		g.Expect(err != nil).To(Equal(fails), "%v", err)
	})
}

func TestAPlanFromStatusFailsForEachGapThatItDependsOn(t *testing.T) {
	cluster := func(namespace, name, labels, annotations string) string {
		return secretText(namespace, name, remote.ClusterLabel+": "+name+", env: prod, "+labels, annotations, "kubeconfig: x")
	}
	git := func(annotations string) string { return secretText("fleet", "git", "", api.Prefix+annotations, "") }
	a, far := remote.ID{Namespace: "fleet", Name: "a"}, remote.ID{Namespace: "far", Name: "x"}
	tooLong := api.AnnotationAllowFrom + ": " + strings.Repeat("x", 100<<10)
	fullCluster, relabelled := files{"b": cluster("fleet", "b", "", tooLong)}, files{"a": cluster("fleet", "a", "ring: one", "")}
	fullSource := func(to string) files {
		return files{"big": secretText("fleet", "big", "", api.AnnotationClusters+": "+to+", "+api.AnnotationExcludeClusters+": "+manyNames(2000), "")}
	}
	manyNamespaces := files{}
	for i := range 1010 {
		manyNamespaces[fmt.Sprint(i)] = cluster(fmt.Sprint("e", i), "c", "", "")
	}
	for name, c := range map[string]struct {
		more   files
		change files
		spoil  func(*recordedHub)
		// fails is a part of the error, or empty. Unless onlyStrict is set, the plan fails without --strict.
		fails      string
		onlyStrict bool
		// unchecked is a part of what a plan that passes lists as not checked.
		unchecked string
	}{
		"nothing":                    {},
		"a missing record":           {spoil: func(h *recordedHub) { delete(h.records, a) }, fails: "a ClusterDelivery in namespace fleet is missing"},
		"old labels":                 {spoil: func(h *recordedHub) { h.records[a].Labels["env"] = "dev" }, fails: "not up to date"},
		"an earlier release's":       {spoil: func(h *recordedHub) { h.records[a].Outline = nil }, fails: "config/crd is applied"},
		"a missing source":           {spoil: func(h *recordedHub) { clear(h.sources) }, fails: "a SecretDelivery in namespace fleet is missing"},
		"another tenant's gap":       {spoil: func(h *recordedHub) { delete(h.records, far) }},
		"a gap that a name leads to": {change: files{"git": git("clusters: far/x")}, spoil: func(h *recordedHub) { delete(h.records, far) }, fails: "namespace far"},
		"a full cluster with copies": {more: fullCluster, fails: "fleet/b has no room"},
		"a full cluster with none": {more: files{"b": cluster("far", "b", "", tooLong), "x": "", "git": git("cluster-selector: env=prod, " + api.AnnotationClusterNamespaces + ": '*'")},
			unchecked: "far/b has no room"},
		"a full cluster beside a name": {more: files{"b": fullCluster["b"], "git": git("clusters: a")}},
		"a full cluster that is named": {more: files{"b": fullCluster["b"], "git": git("clusters: a")}, change: files{"git": git("clusters: b")}, fails: "fleet/b has no room"},
		"a full cluster's neighbour":   {more: fullCluster, change: relabelled},
		"a full cluster's manifest":    {more: fullCluster, change: files{"b": cluster("fleet", "b", "", "")}, fails: "fleet/b has no room"},
		"a full source with copies":    {more: fullSource("a"), change: relabelled, fails: "fleet/big has no room"},
		"a full source with none":      {more: fullSource("elsewhere"), change: relabelled, unchecked: "fleet/big has no room"},
		"a full source's neighbour":    {more: fullSource("a")},
		"a full source's manifest":     {more: fullSource("a"), change: files{"big": secretText("fleet", "big", "", "", "")}, fails: "fleet/big has no room"},
		"omitted copies of a source with a typo": {
			more: files{"git": git("cluster-selector: env=prdo")}, fails: "not decided (fleet/a)", onlyStrict: true,
			spoil: func(h *recordedHub) {
				h.records[a].Omitted, h.controller.Census = 3, nil
				h.sources[model.Key{Namespace: "fleet", Name: "git"}].Accepted = &api.Targeting{ClusterSelector: "env=prod", Namespaces: []string{"fleet"}}
			},
		},
		"another tenant's omitted targets": {spoil: func(h *recordedHub) { h.records[far].Omitted = 3 }},
		"omitted targets":                  {spoil: func(h *recordedHub) { h.records[a].Omitted = 3 }, fails: "not decided (fleet/a)", onlyStrict: true},
		"a loss where nothing is read": {
			change: files{"a": cluster("fleet", "a", "", api.AnnotationDrain+": 'true'")}, spoil: func(h *recordedHub) { h.records[a].Reachable = new(false) },
			fails: "could not be read (fleet/git on fleet/a)", onlyStrict: true,
		},
		"a label that may stay": {more: files{"a": cluster("fleet", "a", "ring: one", "")}, change: files{"a": cluster("fleet", "a", "", "")}, fails: "not decided", onlyStrict: true},
		"a second registration": {change: files{"b": secretText("fleet", "b", remote.ClusterLabel+": a", "", "")}, fails: "not decided (fleet/a)", onlyStrict: true},
		"a full census":         {more: manyNamespaces},
		"a gap beyond it":       {more: manyNamespaces, spoil: func(h *recordedHub) { delete(h.records, a) }, fails: "namespace * is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			g, hub := NewWithT(t), files{"a": cluster("fleet", "a", "", ""), "x": cluster("far", "x", "", ""), "git": git("cluster-selector: env=prod")}
			maps.Copy(hub, c.more)
			if c.change == nil {
				c.change = files{"git": hub["git"]}
			}
			_, recorded := settle(t, routing.NewWorld(wholeSnapshot(hub.read(t)), policyOf(false), testInstall, nil))
			if c.spoil != nil {
				c.spoil(recorded)
			}
			output, err := planFrom(recorded, manifest.Change{After: c.change.read(t)}, c.onlyStrict || c.fails == "")
			if c.fails == "" {
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(output.NotChecked).To(ContainElement(HaveField("Message", ContainSubstring(c.unchecked))))
				return
			}
			g.Expect(err).To(MatchError(ContainSubstring(c.fails)))
			g.Expect(output.Waiting).NotTo(ContainElement(HaveField("Reason", api.ReasonClusterNotFound)))
		})
	}
}

// manyNames returns a quoted list of long names.
func manyNames(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("c%060d", i)
	}
	return "'" + strings.Join(names, ",") + "'"
}

func TestAnOutlineTellsOnlyOfClustersThatItsSourceMayUseAndThePlanDoesNotGuessAtTheOthers(t *testing.T) {
	cluster := func(namespace, name, annotations string) string {
		return secretText(namespace, name, remote.ClusterLabel+": "+name+", env: prod", annotations, "kubeconfig: x")
	}
	git := func(annotations string) string {
		return secretText("team", "git", "", api.AnnotationClusterNamespaces+": 'team,fleet', "+api.Prefix+annotations, "")
	}
	name, granted := model.Key{Namespace: "team", Name: "git"}, api.AnnotationAllowFrom+": team"
	own, closed := remote.ID{Namespace: "team", Name: "c1"}, remote.ID{Namespace: "fleet", Name: "c2"}
	for title, c := range map[string]struct {
		source   string
		meant    map[string]string
		excluded map[string]api.ExcludedClusters
	}{
		"an exclusion": {
			source:   git("cluster-selector: env=prod, " + api.AnnotationExcludeClusters + ": 'shown-*'"),
			excluded: map[string]api.ExcludedClusters{"shown-*": {AtOnce: string(routing.Members("").With(own))}},
		},
		"a name": {source: git("clusters: 'shown-c1,shown-c2'"), meant: map[string]string{"shown-c1": own.String(), "shown-c2": "withheld"}},
	} {
		t.Run(title, func(t *testing.T) {
			g := NewWithT(t)
			hub := wholeSnapshot(files{"1": cluster("team", "c1", ""), "2": cluster("fleet", "c2", ""), "3": cluster("far", "c3", granted), "git": c.source}.read(t))
			hub.HasDisplayNames = true
			for id, cluster := range hub.Clusters {
				cluster.DisplayName = "shown-" + id.Name
			}
			meant := routing.NewWorld(hub, policyOf(false), testInstall, nil).Routes[name].Meant
			hub.Ledger.Sources = map[model.Key]*routing.Remembered{name: {Meant: &meant}}
			hub.Clusters[closed].DisplayName = "renamed"
			_, recorded := settle(t, routing.NewWorld(hub, policyOf(false), testInstall, nil))
			g.Expect(recorded.sources[name]).To(And(HaveField("Meant", Equal(c.meant)), HaveField("Excluded", Equal(c.excluded))))

			_, err := planFrom(recorded, manifest.Change{After: files{"1": cluster("team", "c1", "")}.read(t)}, true)
			g.Expect(err).NotTo(HaveOccurred())
			_, err = planFrom(recorded, manifest.Change{After: files{"2": cluster("fleet", "c2", granted)}.read(t)}, true)
			g.Expect(err).To(MatchError(ContainSubstring("not decided (team/git)")))
		})
	}
}
