package preview

import (
	"cmp"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// statusOverlay is the recorded hub, as it is and as it would be once a change is applied.
type statusOverlay struct {
	hub     *recordedHub
	remarks *Remarks
	// base has the manifests from before the change.
	base map[manifest.Object]*manifest.Manifest

	// present and next are what the worlds before and after are made of.
	present, next routing.Snapshot
	before, after *routing.World
	checked       []manifest.Checked
	// asked has the sources that the manifests give or delete.
	asked sets.Set[model.Key]
	// affected has the clusters whose registrations or grants are among the manifests, and changed those for which they differ.
	affected, changed sets.Set[remote.ID]
	// registeringIn has the namespaces in which the manifests register clusters, or grant their use.
	registeringIn sets.Set[string]
	// regranted has those whose grant would differ.
	regranted sets.Set[string]
	// given has the objects of all the manifests, before and after the change.
	given sets.Set[manifest.Object]
	// registered has the cluster that each object on the hub registers.
	registered map[manifest.Object]*remote.Cluster
	// joining has the clusters of the registrations that are new.
	joining []remote.Cluster
	// uncertain is set if a manifest, or an object that it may bear on, was left out.
	uncertain bool
}

func newStatusOverlay(hub *recordedHub, change manifest.Change, r *Remarks) *statusOverlay {
	o := &statusOverlay{
		hub: hub, remarks: r, base: manifest.ByObject(change.Before), present: hub.snapshot(), checked: []manifest.Checked{},
		asked: sets.New[model.Key](), affected: sets.New[remote.ID](), changed: sets.New[remote.ID](), registeringIn: sets.New[string](),
		regranted: sets.New[string](), given: sets.KeySet(manifest.ByObject(change.All())), registered: map[manifest.Object]*remote.Cluster{},
	}
	for _, cluster := range o.present.Clusters {
		for _, registration := range cluster.Registrations {
			if registration.Inventory == "" {
				o.registered[objectOf(registration)] = cluster
			}
		}
	}
	o.next = o.present
	o.next.Sources, o.next.Clusters = maps.Clone(o.present.Sources), maps.Clone(o.present.Clusters)
	for _, m := range r.deletions(change) {
		o.remove(m)
	}
	for _, m := range change.After {
		o.add(m)
	}
	// A registration may take the place of one that comes later in the files.
	for _, cluster := range o.joining {
		o.join(cluster)
	}
	r.checkDeletedNamespaces(change, &o.next)
	r.checkInventories(change, hub.controller.Kinds, o.present.Clusters)
	o.route()
	return o
}

// snapshot returns the hub as the controller sees it, as far as that decides routes.
func (h *recordedHub) snapshot() routing.Snapshot {
	s := routing.Snapshot{
		Scope:   h.controller.Scope,
		Sources: map[model.Key]*source.Source{}, Ledger: routing.Ledger{Sources: map[model.Key]*routing.Remembered{}},
		Clusters: map[remote.ID]*remote.Cluster{remote.InCluster: {ID: remote.InCluster}}, Unusable: map[remote.ID]*remote.Cluster{},
		Namespaces: map[string]*source.HubNamespace{}, UnknownKinds: h.controller.UnknownKinds, LastListed: h.controller.Inventories, IgnoreRollouts: true,
	}
	for name, o := range h.sources {
		s.Sources[name], s.Ledger.Sources[name] = outline.Source(name, o)
	}
	grants := map[string]string{}
	for name, live := range h.namespaces {
		grants[name] = live.Annotations[api.AnnotationAllowClustersFrom]
	}
	for id, record := range h.records {
		if id != remote.InCluster {
			s.Clusters[id], grants[id.Namespace] = outline.Cluster(record), record.Outline.AllowClustersFrom
			s.HasDisplayNames = s.HasDisplayNames || record.DisplayName != ""
		}
		for _, group := range record.Groups {
			// Were such a source left out, its copies would count as deleted.
			if name := model.ParseKey(group.Source); s.Sources[name] == nil && h.hides(name) {
				s.Sources[name] = outline.Unknown(name)
			}
		}
	}
	for name, text := range grants {
		s.Namespaces[name] = &source.HubNamespace{Clusters: source.ParseGrants(text)}
	}
	s.HasDisplayNames = s.HasDisplayNames || (h.controller.Census != nil && h.controller.Census.HasDisplayNames)
	return s
}

// hides reports whether a source may exist although there is no outline of it.
func (h *recordedHub) hides(name model.Key) bool {
	return h.sources[name] == nil && (h.controller.Census == nil || h.sourceGap(name) != nil)
}

// route makes the two worlds.
func (o *statusOverlay) route() {
	o.addUnusable()
	policy, install := o.hub.controller.Policy(), o.hub.controller.Identity()
	o.before = routing.NewWorld(o.present, policy, install, nil)
	o.next.Ledger = ledger.Preview(time.Now(), &o.present, &o.next)
	o.next.Ledger.Sources = maps.Clone(o.next.Ledger.Sources)
	for name, src := range o.next.Sources {
		if remembered := o.next.Ledger.Sources[name]; src.Err == nil && remembered.Accepted != nil {
			// Only the clusters know whether a new namespace is a typo, so each is taken to be none.
			entry, accepted, now := *remembered, *remembered.Accepted, src.Spec.Targeting()
			accepted.Namespaces, accepted.NamespaceSelector, accepted.InterimNamespaceSelectors = now.Namespaces, now.NamespaceSelector, nil
			entry.Accepted = &accepted
			o.next.Ledger.Sources[name] = &entry
		}
	}
	o.after = routing.NewWorld(o.next, policy, install, nil)
	for id := range o.affected {
		was, is := o.before.Clusters[id], o.after.Clusters[id]
		if was == nil || is == nil || !maps.Equal(was.Labels, is.Labels) || !reflect.DeepEqual(outline.OfCluster(o.before, was), outline.OfCluster(o.after, is)) {
			o.changed.Insert(id)
		}
		if was != nil && is == nil {
			o.remarks.warnOfDeregistration(o.before, id)
		}
	}
}

// addUnusable adds the registrations that give no way to a cluster, and that a source names. The census has only hashes of their names.
func (o *statusOverlay) addUnusable() {
	if o.hub.controller.Census == nil {
		return
	}
	isUnusable := o.hub.controller.Census.Unusable.Contains()
	for _, sources := range []map[model.Key]*source.Source{o.present.Sources, o.next.Sources} {
		for _, src := range sources {
			for _, name := range src.Spec.Clusters {
				id := remote.ParseID(name)
				if id.Namespace = cmp.Or(id.Namespace, src.Name.Namespace); isUnusable(id) {
					o.present.Unusable[id] = &remote.Cluster{
						ID: id, Registrations: []remote.Registration{{Kind: "the registration of", Namespace: id.Namespace, Name: id.Name}},
						Unusable: "gives no way to the cluster; plan without --status-only says why",
					}
				}
			}
		}
	}
}

func (o *statusOverlay) add(m *manifest.Manifest) {
	switch {
	case m.Kind == manifest.KindConfigMap:
	case m.Kind == manifest.KindNamespace:
		o.addNamespace(m)
	case !m.IsNamed():
		o.checked, o.uncertain = append(o.checked, o.remarks.checkAlone(m)), true
	case mayRegister(m) || o.registered[m.Object()] != nil:
		o.addSource(o.addRegistration(m), true)
	default:
		o.addSource(m.Forecast(nil, false), false)
	}
}

func (o *statusOverlay) addSource(f *manifest.Forecast, registers bool) {
	name, checked := f.Name(), f.Check(registers)
	if f.Obstacle == "" {
		checked.Unchecked = nil // That is about values, and no value is compared.
	}
	o.remarks.remarkOn(checked)
	o.checked = append(o.checked, checked)
	was, base := o.present.Sources[name], o.base[f.Object()]
	switch {
	case f.Kind == manifest.KindCluster:
	case checked.Source != nil:
		o.next.Sources[name] = outline.WithoutContent(checked.Source)
		o.asked.Insert(name)
		if was != nil && was.Spec.Paused && checked.Source.Active() {
			o.remarks.note("%s is paused now, and is planned as if it were resumed. A pause that the command pause has set stays when the manifest is applied", name)
		}
	case checked.Result == manifest.NotChecked:
		o.uncertain = true
	case was != nil && f.SharesSecret() && (base == nil || !source.IsSource(base.Secret)):
		o.remarks.undecided(name.String(), "its "+f.Kind+" has none of our annotations, and it is not known whether somebody else has put them on the Secret; "+
			"put them in the manifest, or plan without --status-only")
	case was != nil || o.hub.sourceGap(name) != nil:
		depart(&o.next, name)
		o.asked.Insert(name)
	}
}

func (o *statusOverlay) addNamespace(m *manifest.Manifest) {
	if !m.IsNamed() {
		return
	}
	o.remarks.warnOfNamespace(m)
	if name := m.Secret.Name; decidesAnnotation(m, o.hub.namespaces[name], api.AnnotationAllowClustersFrom) {
		text := m.Secret.Annotations[api.AnnotationAllowClustersFrom]
		grant(&o.next, o.affected, name, text)
		o.registeringIn.Insert(name)
		if live := o.hub.namespaces[name]; live == nil || live.Annotations[api.AnnotationAllowClustersFrom] != text {
			o.regranted.Insert(name)
		}
	}
}

func (o *statusOverlay) remove(m *manifest.Manifest) {
	name := m.Name()
	switch {
	case m.Kind == manifest.KindConfigMap:
		return
	case m.Kind == manifest.KindNamespace:
		if gap := cmp.Or(o.hub.sourceGaps.in(name.Name), o.hub.clusterGaps.in(name.Name), o.hub.fullIn(name.Name)); gap != nil {
			o.remarks.undecided("Namespace "+name.Name, "what is deleted with it is not known: "+gap.Error())
		}
		return
	case mayRegister(m) || o.registered[m.Object()] != nil:
		o.removeRegistration(m)
	}
	if m.Kind != manifest.KindCluster && (o.present.Sources[name] != nil || source.IsSource(m.Secret) || o.hub.sourceGap(name) != nil) {
		depart(&o.next, name)
		o.asked.Insert(name)
	}
}
