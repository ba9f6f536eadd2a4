package preview

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Plan is what the controller would do. Scripts read its JSON form: extend it, never change it.
type Plan struct {
	// Summary counts what is in the plan.
	Summary Summary `json:"summary"`
	// Changes are the writes and deletions.
	Changes []Change `json:"changes"`
	// Waiting has the targets that could not be delivered.
	Waiting []WaitingTarget `json:"waiting"`
	// Leftovers are the copies that would be held or kept, and get no updates.
	Leftovers []survey.Leftover `json:"leftovers"`
	// Waves has the waves of each source that has a rollout.
	Waves []Wave `json:"waves,omitempty"`
	// Overrides has, by source, the values of inputs that the copies do not get.
	Overrides map[string]*api.OverridesStatus `json:"overrides,omitempty"`
	survey.Coverage
	// Manifests are the objects in your files.
	Manifests []manifest.Checked `json:"manifests"`
	*Remarks

	// Finished is false if the command failed before there was a plan.
	Finished bool `json:"-"`
	// Uncertain is set if there may be changes that the plan does not show.
	Uncertain bool `json:"-"`
	// invalid counts the invalid sources among those that were asked about.
	invalid int
}

// NewPlan returns an unfinished one, whose lists are empty, and not null, in JSON.
func NewPlan(r *Remarks) *Plan {
	return &Plan{
		Changes: []Change{}, Waiting: []WaitingTarget{}, Leftovers: []survey.Leftover{},
		Coverage: survey.NewCoverage(), Manifests: []manifest.Checked{}, Remarks: r,
	}
}

// Summary counts what is in a Plan.
type Summary struct {
	// Changes counts the writes and deletions.
	Changes int `json:"changes"`
	// UpToDate counts the copies that need no change.
	UpToDate int `json:"upToDate"`
	// NotCompared counts the copies that need no change, as far as their source's values are known.
	NotCompared int `json:"notCompared"`
	// Waiting counts the targets that would wait, and the leftovers.
	Waiting int `json:"waiting"`
}

// Change is one write that the controller would make on a cluster.
type Change struct {
	// Action is create, update, adopt, restamp, delete, wire or evict.
	Action plan.Verb `json:"action"`
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Kind is the kind of the object that would change.
	Kind string `json:"kind"`
	// Namespace is that object's namespace.
	Namespace string `json:"namespace"`
	// Name is that object's name.
	Name string `json:"name"`
	// Keys names the keys that would change. It is absent unless the object is a copy.
	Keys *ChangedKeys `json:"keys,omitempty"`
	// Description is the change in words.
	Description string `json:"description"`
}

// ChangedKeys names the keys of a copy that would change. Unknown are those that may, since their new values are not known.
type ChangedKeys struct {
	// Added are the keys that the copy would gain.
	Added []string `json:"added"`
	// Changed are the keys whose values would change.
	Changed []string `json:"changed"`
	// Removed are the keys that the copy would lose.
	Removed []string `json:"removed"`
	// Unknown are the keys that may change, since their new values are not known.
	Unknown []string `json:"unknown"`
}

// WaitingTarget is one that would not be delivered. It lacks the cluster, or the namespace and name, if its source does not get that far.
type WaitingTarget struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Cluster is the cluster, if the source gets as far as one.
	Cluster string `json:"cluster,omitempty"`
	// Namespace is the copy's namespace, if that is known.
	Namespace string `json:"namespace,omitempty"`
	// Name is the copy's name, if that is known.
	Name string `json:"name,omitempty"`
	// Reason says why in one word.
	Reason api.Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message"`
}

// Wave is one wave of a source that has a rollout.
type Wave struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Wave is the wave's number, counted from 1.
	Wave int `json:"wave"`
	// Selects is the wave's selector or percentage, or a text such as "the rest".
	Selects string `json:"selects"`
	// Clusters are the wave's clusters.
	Clusters []string `json:"clusters"`
}

// newChange takes the forecast of the source's manifest, or nil if the source is as on the hub.
func newChange(step reconcile.Change, name types.NamespacedName, cluster remote.ID, f *manifest.Forecast) Change {
	c := Change{Action: step.Verb, Source: name.String(), Cluster: cluster.String(), Kind: step.Kind, Namespace: step.Key.Namespace, Name: step.Key.Name}
	if step.Description != "" {
		c.Description = step.Description
		return c
	}
	keys, otherwise := step.Keys, "no change of data"
	if f != nil && f.HasUnknownData() && step.Verb != plan.Delete {
		keys, otherwise = f.Blur(keys), "its data is not known"
	}
	c.Keys = &ChangedKeys{Added: marked(keys, "+"), Changed: marked(keys, "~"), Removed: marked(keys, "-"), Unknown: marked(keys, "?")}
	c.Description = cmp.Or(strings.Join(keys, " "), otherwise)
	if step.Caveat != "" {
		c.Description += " (" + step.Caveat + ")"
	}
	return c
}

// marked returns the keys of the changes that begin with a sign.
func marked(changes []string, sign string) []string {
	keys := []string{}
	for _, change := range changes {
		if key, found := strings.CutPrefix(change, sign); found {
			keys = append(keys, key)
		}
	}
	return keys
}

func wavesOf(route *routing.Route) (waves []Wave) {
	for i, clusters := range route.Waves {
		wave := Wave{Source: route.Source.Name.String(), Wave: i + 1, Selects: route.Source.Spec.Rollout.Waves[i].Text, Clusters: []string{}}
		for _, id := range clusters {
			wave.Clusters = append(wave.Clusters, id.String())
		}
		waves = append(waves, wave)
	}
	return waves
}

func (p *Plan) addOverrides(route *routing.Route) {
	if overrides := route.Overrides(); overrides != nil {
		lazymap.Put(&p.Overrides, route.Source.Name.String(), overrides)
		for _, line := range words.Overrides(overrides) {
			p.note("%s: %s", route.Source.Name, line)
		}
	}
}

func sortWaiting(waiting []WaitingTarget) {
	slices.SortStableFunc(waiting, func(a, b WaitingTarget) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Namespace, b.Namespace))
	})
}

func (p *Plan) finish() {
	sortWaiting(p.Waiting)
	p.Summary.Changes, p.Summary.Waiting = len(p.Changes), len(p.Waiting)+len(p.Leftovers)
	p.Uncertain = p.Uncertain || slices.ContainsFunc(p.Unseen, func(c survey.UnseenCluster) bool { return c.Reason == reasonOutOfSight })
	p.Finished = true
}
