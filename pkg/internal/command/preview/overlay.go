package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// overlay is the hub as it would be once the manifests are applied.
type overlay struct {
	hub     *visibleHub
	remarks *Remarks
	// resumes is set if a source that the command pause has paused is planned as it would be once resumed.
	resumes bool

	snapshot routing.Snapshot
	checked  []manifest.Checked
	// sources has the sources that the plan is about: the manifests that are sources or have been, and the sources whose inputs are manifests.
	sources map[types.NamespacedName]*manifest.Forecast
	// affected has the clusters whose registrations are among the manifests, and those that sources would gain or lose by the manifests.
	affected sets.Set[remote.ID]
	// unusable has the clusters that must not be connected to, with the reason.
	unusable map[remote.ID]*model.Problem
	// uncertain is set if the manifests may change more than can be seen.
	uncertain bool

	// secrets has every Secret and ConfigMap among the manifests, by the name that it would have as an input.
	secrets map[types.NamespacedName]*manifest.Forecast
	// deleted has those of the secrets that the change deletes.
	deleted sets.Set[types.NamespacedName]
	// consents has the Namespaces among the manifests that set or remove allow-read.
	consents map[string]*manifest.Forecast
	// assumedConsents has the Namespaces that the caller may not read, and whose consent some input needs.
	assumedConsents []string

	// registrations and drafts have the Secrets and the Clusters among the manifests that have a part in registering a cluster.
	registrations map[types.NamespacedName]registration
	drafts        map[types.NamespacedName]app.ClusterDraft
	// registered has the Secrets on the hub that register a cluster or hold its credentials. previewClusters adds those that would.
	registered sets.Set[types.NamespacedName]
	// liveClusters has the hub's Clusters in each namespace that was listed.
	liveClusters map[string][]app.ClusterDraft
}

// registration is a Secret among the manifests that registers a cluster, or did until now.
type registration struct {
	*manifest.Forecast
	// live is the Secret on the hub, or nil if it is new.
	live *corev1.Secret
}

func newOverlay(ctx context.Context, hub *visibleHub, change manifest.Change, resumes bool, r *Remarks) (*overlay, error) {
	o := &overlay{
		hub: hub, remarks: r, resumes: resumes, snapshot: hub.view.Snapshot, checked: []manifest.Checked{},
		sources: map[types.NamespacedName]*manifest.Forecast{}, affected: sets.New[remote.ID](), unusable: map[remote.ID]*model.Problem{},
		secrets: map[types.NamespacedName]*manifest.Forecast{}, consents: map[string]*manifest.Forecast{},
		registrations: map[types.NamespacedName]registration{}, drafts: map[types.NamespacedName]app.ClusterDraft{},
		deleted: sets.New[types.NamespacedName](), registered: sets.New[types.NamespacedName](), liveClusters: map[string][]app.ClusterDraft{},
	}
	o.snapshot.Sources, o.snapshot.Departed = maps.Clone(o.snapshot.Sources), maps.Clone(o.snapshot.Departed)
	for _, cluster := range hub.view.Snapshot.Clusters {
		o.registered.Insert(secretsOf(cluster)...)
	}
	remarked := len(r.NotChecked)
	for _, m := range change.After {
		if err := o.add(ctx, m); err != nil {
			return nil, fmt.Errorf("read %s from the hub: %w", m.Subject(), hub.Explain(err))
		}
	}
	for _, m := range r.deletions(change) {
		if err := o.remove(ctx, m); err != nil {
			return nil, fmt.Errorf("read %s from the hub: %w", m.Subject(), hub.Explain(err))
		}
	}
	r.checkInventories(change, hub.controller.Kinds, hub.view.Snapshot.Clusters)
	o.uncertain = len(r.NotChecked) > remarked
	if len(o.registrations)+len(o.drafts) > 0 {
		if err := o.previewClusters(ctx); err != nil {
			return nil, err
		}
	}
	r.checkDeletedNamespaces(change, &o.snapshot)
	return o, nil
}

// world returns the sources and clusters as the controller would see them next.
func (o *overlay) world(ctx context.Context) (*routing.World, error) {
	// The ledger has to see the manifests too, because new data in a source ends a hold that follows a restore.
	o.snapshot.Ledger = ledger.Preview(time.Now(), &o.hub.view.Snapshot, &o.snapshot)
	for id, problem := range o.hub.assumeNamed(&o.snapshot) {
		o.unusable[id] = cmp.Or(o.unusable[id], problem)
	}
	world := o.compose(ctx, routing.NewWorld(o.snapshot, o.hub.controller.Policy(), o.hub.controller.Identity(), nil))
	world, err := o.hub.withRollouts(ctx, world, o.remarks)
	if err != nil {
		return nil, o.hub.Explain(err)
	}
	return world, nil
}

// formerTargets returns the namespaces that the planned sources name on the hub now. A manifest may
// take a source out of one that nothing names afterwards, and its copy there still has to be found.
func (o *overlay) formerTargets() (namespaces []string) {
	for _, name := range slices.SortedFunc(maps.Keys(o.sources), model.CompareKeys) {
		if was := o.hub.view.Snapshot.Sources[name]; was != nil {
			namespaces = append(namespaces, was.Spec.Namespaces.Names...)
		}
	}
	return namespaces
}

func (o *overlay) add(ctx context.Context, m *manifest.Manifest) error {
	sight := o.hub.sight
	switch {
	case m.Kind == manifest.KindNamespace:
		return o.addNamespace(ctx, m)
	case m.Kind == manifest.KindConfigMap:
		o.secrets[source.ConfigMapInput(m.Name())] = m.Forecast(nil, false)
	case m.IsNamed() && !sight.Covers(m.Secret.Namespace):
		o.checkAlone(m, "you may not read namespace "+m.Secret.Namespace+", so only its annotations are checked")
	case m.Kind == manifest.KindCluster && sight.NoClusters:
		o.checkAlone(m, "you may not list Clusters, so what it would change is not known")
	case !m.IsNamed():
		o.checkAlone(m, "")
	case m.Kind == manifest.KindCluster:
		return o.addCluster(ctx, m)
	default:
		return o.addSecret(ctx, m)
	}
	return nil
}

// checkAlone checks only the annotations of a manifest, and leaves it out of the plan. Unless why is empty, it says which right the caller lacks.
func (o *overlay) checkAlone(m *manifest.Manifest, why string) {
	o.checked = append(o.checked, o.remarks.checkAlone(m))
	if why != "" {
		o.remarks.lacksRights(m.Subject(), why)
	}
}

func (o *overlay) addSecret(ctx context.Context, m *manifest.Manifest) error {
	name := m.Name()
	registers := mayRegister(m) || o.registered.Has(name)
	existing := o.snapshot.Sources[name]
	var live *corev1.Secret
	if registers || m.HasGaps() || (existing != nil && (existing.Spec.Paused || existing.Err != nil)) {
		found, err := kube.Call(ctx, o.hub.Client.Core.Secrets(name.Namespace).Get, name.Name, metav1.GetOptions{})
		if err == nil {
			live = found
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	f := m.Forecast(live, registers)
	f.RequireArgoCDIdentity(live)
	f.KeepPause(live)
	if o.resumes && f.DropPause(live) {
		o.remarks.note("%s stays paused when it is applied. It is planned as if it were resumed, since nothing checks it then", name)
	}
	switch {
	case existing != nil:
		f.Result.UID, f.Result.CreationTimestamp.Time = existing.UID, existing.Created
	case live != nil:
		f.Result.UID, f.Result.CreationTimestamp = live.UID, live.CreationTimestamp
	default:
		f.Result.UID, f.Result.CreationTimestamp = "", metav1.Now()
	}

	checked := o.remarks.check(f, registers)
	o.checked = append(o.checked, checked)
	o.secrets[name] = f
	switch {
	case checked.Source != nil:
		o.snapshot.Sources[name], o.sources[name] = checked.Source, f
	case checked.Result == manifest.NoSource, checked.Result == manifest.Registration && existing != nil:
		delete(o.snapshot.Sources, name)
		o.sources[name] = f
	}
	if registers && f.Obstacle == "" {
		o.registrations[name] = registration{Forecast: f, live: live}
		if live != nil && m.Kind == manifest.KindSecret {
			o.remarks.noteKeptLabels(f, live)
		}
	}
	return nil
}

// liveCluster returns a Cluster as it is on the hub. It has only its name if there is none.
func (o *overlay) liveCluster(ctx context.Context, name types.NamespacedName) (_ app.ClusterDraft, err error) {
	if _, listed := o.liveClusters[name.Namespace]; !listed {
		o.liveClusters[name.Namespace], err = app.ListClusterDrafts(ctx, o.hub.Client, name.Namespace)
	}
	for _, cluster := range o.liveClusters[name.Namespace] {
		if cluster.Name == name.Name {
			return cluster, nil
		}
	}
	return app.ClusterDraft{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, err
}

func (o *overlay) addCluster(ctx context.Context, m *manifest.Manifest) error {
	name := m.Name()
	live, err := o.liveCluster(ctx, name)
	if err != nil {
		return err
	}
	f := m.Forecast(&corev1.Secret{ObjectMeta: live.ObjectMeta}, true)
	o.checked = append(o.checked, o.remarks.check(f, true))
	f.KeepPause(&corev1.Secret{ObjectMeta: live.ObjectMeta})
	if f.Obstacle == "" {
		o.drafts[name] = app.ClusterDraft{ObjectMeta: f.Result.ObjectMeta, Paused: m.PausesCluster(&live, live.Paused)}
		o.remarks.noteKeptLabels(f, &live)
	}
	return nil
}

// noteKeptLabels is for whoever expects a label to go because the manifest lacks it.
func (r *Remarks) noteKeptLabels(f *manifest.Forecast, live metav1.Object) {
	if kept := f.KeptLabels(live); len(kept) > 0 {
		r.note("%s keeps %s that the manifest lacks (%s), since applying removes only what was applied before",
			f.Subject(), words.Count(len(kept), "label", "labels"), words.FirstOf(kept, 5))
	}
}
