package routing

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Route says which clusters a source reaches, and why it does not reach others that it asks for.
type Route struct {
	// Source is the source as the rules are to see it. Unlike the hub's, it has an error if it would have too many targets.
	Source *source.Source
	// SelectorDigest identifies the source's cluster selector in the stamps of its copies. It is empty if there is none.
	SelectorDigest string

	// Clusters are the clusters that the source reaches.
	Clusters []remote.ID
	// Refusals are the clusters that it asks for in vain.
	Refusals []Refusal
	// Drained are the clusters that it would reach too, were they not drained.
	Drained []remote.ID
	// SkipsProjects is set if the selector would reach a cluster, were its Argo CD project listed in --argocd-projects.
	SkipsProjects bool
	// SkipsUnusable says why the selector does not reach a registration that it matches, or is empty.
	SkipsUnusable string
	// Warning names the entries of exclude-clusters that exclude nothing, a name that has outlasted a rename,
	// or a first wave that selects nothing. It is empty if there is none of these.
	Warning string
	// Meant is what the names in the source's lists of clusters stand for. The ledger is to remember that.
	Meant Meanings
	// Incomplete is set if the source may mean more clusters, of a kind that cannot be listed.
	Incomplete *model.Problem
	// Unsure is set if that kind is known to have had clusters, so that a wave may lack some.
	Unsure *model.Problem

	// Inputs has, by name, the inputs that the source needs on any of its clusters.
	Inputs map[string]source.Input
	// InputsDigest changes with any of them. It is empty unless the source is composed.
	InputsDigest string
	// Edit is set while the source's targeting differs from the accepted one, in a way that may be a typo.
	Edit *Edit
	staging
	overlapping

	// given is the source as the hub has it, and clustersVersion the Snapshot.ClustersVersion that it was routed with.
	given           *source.Source
	clustersVersion int
	// meantBefore is what the ledger had of Meant when the source was routed, or nil.
	meantBefore *Meanings
	// accepted is the targeting that Edit was worked out from.
	accepted *source.Targeting
	// confined is set if a grant keeps the source out of some namespaces of one of its clusters.
	confined bool
	// limited is set if a registration opens only some namespaces of one of its clusters.
	limited bool
	// intents has no entry for a cluster that the source does not ask for.
	intents map[remote.ID]Intent
	// namings has no entry for a cluster that is reached in the usual way.
	namings map[remote.ID]naming
	// whyUncertain says which clusters are not seen, if any naming is uncertain.
	whyUncertain *model.Problem
	// composed has the source as it is on each cluster, and variants has each of those once, by its composition's version.
	composed map[remote.ID]*source.Source
	variants map[string]*source.Source
	// awaiting takes the place of the source on the clusters that wait for a newer version of an input. It is nil if none does.
	awaiting *source.Source
}

// naming is what a plan has to know about the name by which a source reaches a cluster.
type naming int

const (
	// usual means by the source's selector if it has one, and by name if not.
	usual naming = iota
	// besideSelector means by name, although the source has a selector.
	besideSelector
	// uncertain means only by a name with no namespace, which a cluster that cannot be seen now may have too.
	uncertain
)

// Refusal is a cluster that a source asks for in vain.
type Refusal struct {
	Cluster remote.ID
	Problem *model.Problem
}

// router makes one source's route.
type router struct {
	*directory
	route *Route
	// home is the source's namespace, and scope has the hub namespaces in which it looks for clusters.
	home  string
	scope source.Globs
	// scopeText, digest and inScope are worked out from scope only once, since a source may list thousands of names in both annotations.
	scopeText, digest string
	inScope           map[string]bool
	// hidden has the clusters that exclude-clusters rules out by a display name.
	hidden map[remote.ID]displayExclusion
	// incomplete says why the source may mean clusters that are not seen, and unsure the same of those that are likely to exist. Either may be nil.
	incomplete, unsure *model.Problem
}

// route finds the clusters of one source.
func (d *directory) route(src *source.Source, meant *Meanings) *Route {
	route := &Route{Source: src, given: src, meantBefore: meant}
	if src.Spec.ClusterSelector != nil {
		route.SelectorDigest = selectorDigest(&src.Spec)
	}
	if why := d.read.WhyUnread(src.Name.Namespace); why != "" {
		// Only a manifest can have put it in a snapshot.
		route.Source = src.Refused(&source.InvalidError{Key: "namespace", Problem: why})
		return route
	}
	if src.Err != nil {
		route.Source = d.withoutAdviceToDeliver(src)
		return route
	}
	d.findClusters(route)
	route.NextWaves = d.waves(src.Spec.Rollout.Waves, route.Clusters, nil)
	route.Waves = route.NextWaves
	if err := src.Spec.CheckTargets(len(route.Clusters)); err != nil {
		return &Route{Source: src.Refused(err), given: src, meantBefore: meant}
	}
	route.Warning = cmp.Or(route.Warning, route.emptyFirstWave())
	return route
}

func (d *directory) newRouter(route *Route) *router {
	src := route.Source
	r := &router{directory: d, route: route, home: src.Name.Namespace, scope: src.Spec.ClusterNamespaces, inScope: map[string]bool{}}
	if r.scope.Empty() {
		r.scope.Names = []string{r.home}
		if d.policy.SingleTenant {
			r.scope.Patterns = []string{"*"}
		}
	}
	unread := r.unreadNamespace()
	r.incomplete, r.unsure = cmp.Or(d.unknownKinds, unread), cmp.Or(d.hiddenKinds, unread)
	return r
}

// unreadNamespace says why a namespace is not read in which the source looks for clusters, or returns nil.
// A glob stands only for those that are watched and had clusters, so that a tenant with none cannot hold up another's source.
func (r *router) unreadNamespace() *model.Problem {
	for _, namespace := range slices.Concat(r.scope.Names, r.read.HidingClusters) {
		if !r.read.Reads(namespace) && r.scope.Match(namespace) {
			return model.NewProblem(api.ReasonClusterNotFound, "%s", r.read.WhyUnread(namespace))
		}
	}
	return nil
}

func (d *directory) findClusters(route *Route) {
	src, r := route.Source, d.newRouter(route)
	route.intents, route.namings = map[remote.ID]Intent{}, map[remote.ID]naming{}
	r.excludeByDisplayNames()
	for _, name := range src.Spec.Clusters {
		r.addNamed(remote.ParseID(name))
	}
	if src.Spec.ClusterSelector != nil {
		r.addSelected(src.Spec.ClusterSelector)
		route.Incomplete, route.Unsure = r.incomplete, cmp.Or(route.Unsure, r.unsure)
	}
	route.Warning = strings.Join(slices.DeleteFunc([]string{r.idleExclusions(), r.outdatedName(), r.outdatedExclusion()}, func(w string) bool { return w == "" }), ". ")
}

func (r *router) looksIn(namespace string) bool {
	if _, known := r.inScope[namespace]; !known {
		r.inScope[namespace] = r.scope.Match(namespace)
	}
	return r.inScope[namespace]
}

// vouchesFor reports whether the source looks in a namespace, and no stranger can register a cluster there.
func (r *router) vouchesFor(namespace string) bool {
	return namespace == r.home || r.scope.Lists(namespace) || (r.policy.Trusts(namespace) && r.looksIn(namespace))
}

// findByOwnName returns the clusters that an entry of the source's list can mean, leaving display names aside.
func (r *router) findByOwnName(asked remote.ID) []remote.ID {
	found := r.lookUp(asked, r.home, r.looksIn)
	if len(found) == 0 && asked.Namespace != "" {
		// The text may be one name with a slash in it. But NAMESPACE/NAME is how a source rules out a namesake,
		// so such a name counts only where no stranger could have registered it.
		return r.named(asked.String(), r.vouchesFor)
	}
	return found
}

// anyInScope reports whether some cluster in the namespaces where the source looks passes a test.
func (r *router) anyInScope(test func(*remote.Cluster) bool) bool {
	return slices.ContainsFunc(r.namespaces, func(namespace string) bool {
		return r.looksIn(namespace) && slices.ContainsFunc(r.byNamespace[namespace], func(id remote.ID) bool { return test(r.clusters[id]) })
	})
}

func (r *router) addNamed(asked remote.ID) {
	found, spec := r.find(asked), &r.route.Source.Spec
	r.noteMeaning(asked, found)
	switch {
	case len(found) == 0 && (spec.Excludes(asked) || spec.Excludes(remote.ID{Namespace: cmp.Or(asked.Namespace, r.home), Name: asked.Name})):
	case len(found) == 0:
		r.refuse(asked, r.notFound(asked))
		r.route.Incomplete, r.route.Unsure = r.incomplete, cmp.Or(r.route.Unsure, r.unsure)
		if why := r.read.WhyUnread(asked.Namespace); why != "" {
			r.route.Unsure = model.NewProblem(api.ReasonClusterNotFound, "%s", why)
		}
	case !slices.ContainsFunc(found, func(id remote.ID) bool { return !r.excludes(id) }):
		r.passOver(excluded, found...)
	case len(found) == 1:
		// A name that was searched for may have meant a cluster that is hidden now.
		searched := found[0].Namespace != cmp.Or(asked.Namespace, r.home) && found[0].Namespace != r.home && found[0] != asked
		r.admitNamed(found[0], searched && r.unsure != nil)
	default:
		r.passOver(Ambiguous, found...)
		r.refuse(asked, model.NewProblem(api.ReasonClusterAmbiguous,
			"%d clusters have this name, among them %s and %s; write namespace/name in %s", len(found), found[0], found[1], api.AnnotationClusters))
	}
}

func (r *router) admitNamed(id remote.ID, isUncertain bool) {
	switch {
	case isUncertain && r.route.intents[id] == Wanted:
		// Another entry of the list has settled it.
	case isUncertain:
		r.route.namings[id], r.route.whyUncertain = uncertain, r.unsure
	case r.route.Source.Spec.ClusterSelector != nil:
		r.route.namings[id] = besideSelector
	default:
		delete(r.route.namings, id)
	}
	r.admit(id)
}

func (r *router) addSelected(selector labels.Selector) {
	for _, namespace := range r.namespaces {
		if !r.scope.Match(namespace) {
			continue
		}
		for _, id := range r.byNamespace[namespace] {
			switch {
			case !selects(selector, r.clusters[id]):
			case r.excludes(id):
				r.passOver(excluded, id)
			default:
				if r.route.namings[id] == uncertain {
					delete(r.route.namings, id)
				}
				r.admit(id)
			}
		}
	}
	// Such a match is no refusal, or any project could keep every source from being ready.
	r.route.SkipsProjects = r.selectsIgnored(selector)
	r.route.SkipsUnusable = r.whyUnusable(func(cluster *remote.Cluster) bool {
		return r.looksIn(cluster.ID.Namespace) && selects(selector, cluster)
	})
}

// selectsIgnored reports whether the selector would reach a cluster, were its Argo CD project listed.
func (r *router) selectsIgnored(selector labels.Selector) bool {
	for _, namesakes := range r.ignored {
		for _, cluster := range namesakes {
			if id := cluster.ID; r.looksIn(id.Namespace) && selects(selector, cluster) && !r.route.Source.Spec.Excludes(id) && r.permits(r.home, id) {
				return true
			}
		}
	}
	return false
}

// idleExclusions warns of the plain names in exclude-clusters that match no cluster which the source could reach.
// One that is misspelt lets the Secret through to the very cluster that it was to be kept from.
func (r *router) idleExclusions() string {
	var idle []string
	for _, name := range r.route.Source.Spec.ExcludeClusters.Names {
		asked := remote.ParseID(name)
		isMeant := func(id remote.ID) bool {
			return (id == asked || id.Name == name) && (r.looksIn(id.Namespace) || r.route.intents[id] == excluded)
		}
		if asked != remote.InCluster && !slices.ContainsFunc(slices.Concat(r.byName[name], r.byName[asked.Name]), isMeant) &&
			!r.hidesByEntry(name) && r.unusableNamesake(asked) == "" {
			idle = append(idle, name)
		}
	}
	if len(idle) == 0 {
		return ""
	}
	return fmt.Sprintf("%s has %s, which matches none of the clusters that the source can reach, and so excludes nothing; check it against secret-courier clusters -A",
		api.AnnotationExcludeClusters, source.Quote(strings.Join(idle, ", ")))
}

// passOver records why the source does not reach some clusters, unless it reaches them in another way.
func (r *router) passOver(why Intent, ids ...remote.ID) {
	for _, id := range ids {
		switch _, decided := r.route.intents[id]; {
		case r.route.Source.Spec.Excludes(id) || r.hidden[id].atOnce:
			r.route.intents[id] = excluded
		case r.excludes(id):
			// The cluster has come to have a name that is excluded. Nobody has asked for its copies to go.
			r.route.intents[id] = Ambiguous
		case !decided:
			r.route.intents[id] = why
		}
	}
}

func (r *router) admit(id remote.ID) {
	granted := r.granted(r.home, r.route.Source.Spec.Kind(), id)
	switch before := r.route.intents[id]; {
	case before == Wanted || before == Forbidden || before == Drained:
	case granted.Empty():
		r.route.intents[id] = Forbidden
		r.refuse(id, r.notGranted(r.clusters[id].Registrations[0]))
	case r.drained[id]:
		r.route.intents[id] = Drained
		r.route.Drained = append(r.route.Drained, id)
	default:
		r.route.intents[id] = Wanted
		r.route.Clusters = append(r.route.Clusters, id)
		if r.access[id].partlyHidden {
			r.route.Unsure = r.hiddenKinds
		}
		r.route.confined = r.route.confined || !granted.Match(model.AnyNamespace)
		r.route.limited = r.route.limited || len(r.access[id].namespaces) > 0
	}
}

func (r *router) refuse(id remote.ID, problem *model.Problem) {
	r.route.Refusals = append(r.route.Refusals, Refusal{id, problem})
}

// notFound explains a name that matches no cluster. It names only a cluster that is granted to the source. Its other advice is the same whether or not there is one elsewhere,
// so that a tenant cannot probe for names.
func (r *router) notFound(asked remote.ID) *model.Problem {
	if why := r.unusableNamesake(asked); why != "" {
		return model.NewProblem(api.ReasonClusterNotFound, "%s", why)
	}
	where := "namespace " + cmp.Or(asked.Namespace, r.home)
	if asked.Namespace == "" && (len(r.scope.Patterns) > 0 || !slices.Equal(r.scope.Names, []string{r.home})) {
		if r.scopeText == "" {
			r.scopeText = r.scope.String()
		}
		where += " or in " + r.scopeText
	}
	fix := "check the name. If it is registered in another namespace, write NAMESPACE/" + asked.Name +
		" and ask its owner for " + neededGrant(r.route.Source) + "; if in none, register it"
	if r.policy.SingleTenant && asked.Namespace == "" && r.scope.Match(model.AnyNamespace) {
		where, fix = "any namespace", "check the name, or register it"
	}
	if ignored := r.ignoredNamesake(asked); ignored != nil {
		fix = fmt.Sprintf("%s has that name, but belongs to an Argo CD project that --argocd-projects does not list; "+
			"if you trust that project's members, have it listed there", Describe(ignored.Registrations[0]))
	}
	for _, id := range r.byName[asked.Name] {
		if r.permits(r.home, id) {
			fix = "if you mean " + id.String() + ", write that in " + api.AnnotationClusters
			break
		}
	}
	fix = cmp.Or(r.lostMeaning(asked), fix)
	if r.incomplete != nil {
		fix = r.incomplete.Message
	}
	if why := r.read.WhyUnread(asked.Namespace); why != "" {
		return model.NewProblem(api.ReasonClusterNotFound, "%s", why)
	}
	return model.NewProblem(api.ReasonClusterNotFound, "no cluster named %s is registered in %s; %s", asked.Name, where, fix)
}

// ignoredNamesake returns a cluster that has the name, and that the source could use if its Argo CD project were listed, or nil.
func (r *router) ignoredNamesake(asked remote.ID) *remote.Cluster {
	for _, cluster := range slices.Concat(r.ignored[asked.Name], r.ignored[asked.String()]) {
		if (cluster.ID == asked || cluster.ID.Name == asked.String()) && r.permits(r.home, cluster.ID) {
			return cluster
		}
	}
	return nil
}

// selectorDigest is stored in the stamps of copies. If its formula changed, every copy would be rewritten.
func selectorDigest(spec *source.Spec) string {
	scope := slices.Sorted(slices.Values(slices.Concat(spec.ClusterNamespaces.Names, spec.ClusterNamespaces.Patterns)))
	sum := sha256.Sum256([]byte(spec.ClusterSelector.String() + "\n" + strings.Join(scope, ",")))
	return fmt.Sprintf("%x", sum[:8])
}

// SelectsNothing reports whether the source finds no cluster, not even one that is drained or that it may not use.
// A cluster that it only might mean does not count.
func (r *Route) SelectsNothing() bool {
	if len(r.Clusters) > 0 {
		return false
	}
	for _, intent := range r.intents {
		if intent == Forbidden || intent == Drained {
			return false
		}
	}
	return true
}
