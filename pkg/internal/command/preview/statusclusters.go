package preview

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// This file lays the manifests of registrations over the recorded clusters. Whether two registrations
// are for one cluster depends on their credentials, so a change in who registers a cluster may be left undecided.

const useFullPlan = "plan without --status-only"

// kubeconfigSuffix ends the name of the Secret with a Cluster API cluster's credentials.
const kubeconfigSuffix = "-kubeconfig"

func objectOf(registration remote.Registration) manifest.Object {
	return manifest.Object{Kind: registration.Kind, Name: model.Key{Namespace: registration.Namespace, Name: registration.Name}}
}

func indexOf(cluster *remote.Cluster, object manifest.Object) int {
	return slices.IndexFunc(cluster.Registrations, func(r remote.Registration) bool { return r.Inventory == "" && objectOf(r) == object })
}

// standIn returns the live object of a registration, as far as its record and the manifest from before the change tell.
func (o *statusOverlay) standIn(cluster *remote.Cluster, object manifest.Object) *corev1.Secret {
	registration := cluster.Registrations[indexOf(cluster, object)]
	live := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.Name.Namespace, Name: object.Name.Name, Labels: registration.Labels, Annotations: registration.Annotations},
		// These are the keys by which an Argo CD Secret says which cluster it registers, and for whom.
		Data: map[string][]byte{"name": []byte(cluster.ID.Name), "project": []byte(registration.Project), "namespaces": nil},
	}
	if base := o.base[object]; base != nil {
		base.AppliedTo(live)
	}
	return live
}

// addRegistration applies a manifest that has, or had, a part in registering a cluster.
func (o *statusOverlay) addRegistration(m *manifest.Manifest) *manifest.Forecast {
	o.registeringIn.Insert(m.Secret.Namespace)
	was := o.registered[m.Object()]
	var live *corev1.Secret
	if was != nil {
		live = o.standIn(was, m.Object())
	}
	f := m.Forecast(live, true)
	if f.RequireArgoCDIdentity(live); f.Obstacle != "" {
		return f
	}
	var described []remote.Cluster
	if m.Kind == manifest.KindCluster {
		paused := m.PausesCluster(cmp.Or(live, &corev1.Secret{}), was != nil && routing.ManagersPause(was) != nil)
		described = app.ClustersOf(nil, []app.ClusterDraft{{ObjectMeta: f.Result.ObjectMeta, Paused: paused}})
	} else {
		described = app.ClustersOf([]*corev1.Secret{f.Result}, nil)
	}
	described = slices.DeleteFunc(described, func(cluster remote.Cluster) bool { return cluster.Unusable != "" })
	switch {
	case was != nil && len(described) > 0 && described[0].ID == was.ID:
		o.checkWhatStays(f, live, was)
		o.update(was.ID, m.Object(), &described[0])
	case was != nil:
		o.leave(was, m)
		o.joining = append(o.joining, described...)
	case len(described) > 0:
		o.joining = append(o.joining, described...)
	default:
		o.pauseByCredentials(f)
	}
	return f
}

// checkWhatStays remarks on what applying a manifest may or may not do to a registration, since the record does not say.
func (o *statusOverlay) checkWhatStays(f *manifest.Forecast, live *corev1.Secret, was *remote.Cluster) {
	base, kept := o.base[f.Object()], f.KeptLabels(live)
	for _, key := range outline.RegistrationKeys {
		if metav1.HasAnnotation(f.Result.ObjectMeta, key) && !metav1.HasAnnotation(f.Secret.ObjectMeta, key) {
			kept = append(kept, key)
		}
	}
	if base == nil && len(kept) > 0 {
		o.remarks.undecided(f.Subject(), "applying it removes "+words.FirstOf(kept, 5)+" only if an earlier manifest has set that; give that manifest with --base")
	} else {
		o.remarks.noteKeptLabels(f, live)
	}
	limit, wasLimited := f.Secret.Data["namespaces"], o.hub.records[was.ID].Outline.Limited
	if (base != nil && !bytes.Equal(limit, base.Secret.Data["namespaces"])) || (base == nil && !f.Unknown.Has("namespaces") && len(limit) > 0 && !wasLimited) {
		o.remarks.undecided(f.Subject(), "it changes the namespaces that the cluster is limited to, which may hold copies; "+useFullPlan)
	}
}

// update gives one registration of a cluster the labels and annotations that it has in described.
func (o *statusOverlay) update(id remote.ID, object manifest.Object, described *remote.Cluster) {
	o.affected.Insert(id)
	if o.next.Clusters[id] == nil {
		return // The files have the object twice, and the first has deregistered the cluster.
	}
	cluster := *o.next.Clusters[id]
	cluster.Registrations = slices.Clone(cluster.Registrations)
	registration, given := &cluster.Registrations[indexOf(&cluster, object)], described.Registrations[0]
	sameLabels, believes := maps.Equal(registration.Labels, given.Labels), o.hub.controller.Policy().Believes
	if len(cluster.Registrations) > 1 && (believes(registration.Project) != believes(given.Project) || (cluster.Duplicated && !sameLabels)) {
		o.remarks.undecided(id.String(), "what its registrations come to together depends on their credentials; "+useFullPlan)
		return
	}
	registration.Labels, registration.Annotations, registration.Project = given.Labels, given.Annotations, given.Project
	if !sameLabels {
		cluster.Labels = mergedLabels(&cluster)
	}
	if described.Lifecycle != nil {
		life := *cluster.Lifecycle
		life.Paused, cluster.Lifecycle = described.Lifecycle.Paused, &life
	}
	o.next.Clusters[id] = &cluster
}

// mergedLabels returns the labels that a cluster's registrations give it together.
func mergedLabels(cluster *remote.Cluster) map[string]string {
	var ranked [][]remote.Cluster
	for _, registration := range cluster.Registrations {
		registration.Project = "" // They are in their order already.
		alone := remote.Cluster{ID: cluster.ID, Labels: registration.Labels, Registrations: []remote.Registration{registration}}
		if registration.Kind != manifest.KindSecret {
			alone.Lifecycle = &remote.Lifecycle{}
		}
		ranked = append(ranked, []remote.Cluster{alone})
	}
	return remote.Merge(ranked...)[cluster.ID].Labels
}

func (o *statusOverlay) join(cluster remote.Cluster) {
	o.affected.Insert(cluster.ID)
	switch {
	case cluster.ID.Name == remote.InCluster.Name:
		// The name is reserved.
	case o.next.Clusters[cluster.ID] != nil:
		o.remarks.undecided(cluster.ID.String(), routing.Describe(cluster.Registrations[0])+" would register it once more, "+
			"and only the credentials tell whether both are for one cluster; "+useFullPlan)
	default:
		o.next.Clusters[cluster.ID] = &cluster
	}
}

func (o *statusOverlay) leave(was *remote.Cluster, m *manifest.Manifest) {
	o.affected.Insert(was.ID)
	if len(was.Registrations) > 1 {
		o.remarks.undecided(was.ID.String(), m.Subject()+" would no longer register it, and what the other registrations come to depends on their credentials; "+useFullPlan)
	} else {
		delete(o.next.Clusters, was.ID)
	}
}

func (o *statusOverlay) removeRegistration(m *manifest.Manifest) {
	o.registeringIn.Insert(m.Secret.Namespace)
	switch was := o.registered[m.Object()]; {
	case was != nil && m.Kind == manifest.KindCluster:
		cluster, life := *cmp.Or(o.next.Clusters[was.ID], was), *was.Lifecycle
		life.Deleting, cluster.Lifecycle = true, &life
		o.next.Clusters[was.ID] = &cluster
		o.affected.Insert(was.ID)
		o.remarks.warnOfDeletedCluster(m)
	case was != nil:
		o.leave(was, m)
	default:
		if cluster := o.servedBy(m); cluster != nil && !cluster.Lifecycle.Deleting {
			o.remarks.undecided(cluster.ID.String(), "its credentials in "+m.Subject()+" would be deleted; "+useFullPlan)
		}
	}
}

// servedBy returns the Cluster API cluster whose kubeconfig Secret a manifest gives, or nil.
func (o *statusOverlay) servedBy(m *manifest.Manifest) *remote.Cluster {
	name, isKubeconfig := strings.CutSuffix(m.Secret.Name, kubeconfigSuffix)
	if cluster := o.next.Clusters[remote.ID{Namespace: m.Secret.Namespace, Name: name}]; isKubeconfig && cluster != nil && cluster.Lifecycle != nil {
		return cluster
	}
	return nil
}

// pauseByCredentials applies the one thing that a Secret with only a cluster's credentials says about deliveries.
func (o *statusOverlay) pauseByCredentials(f *manifest.Forecast) {
	if was := o.servedBy(f.Manifest); was != nil && source.PausesCluster(f.Result.Annotations) {
		cluster := *was
		cluster.OtherSecrets = []remote.Registration{remote.NewRegistration(lookup.SecretsResource, manifest.KindSecret, f.Result)}
		o.next.Clusters[was.ID] = &cluster
		o.affected.Insert(was.ID)
	}
}
