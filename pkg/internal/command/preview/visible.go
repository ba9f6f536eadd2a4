package preview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rollout"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// reasonOutOfSight means that the caller of `plan` cannot see what the outcome depends on. The controller itself may not have to wait.
//   - What to do: Read the message, which says what `plan` could not read, or when to plan again.
const reasonOutOfSight api.Reason = "OutOfSight"

// visibleHub is as much of the hub as the caller may read.
type visibleHub struct {
	*lookup.Hub
	view lookup.View
	// controller has default flags if the real one's cannot be read.
	controller *controllerinfo.Info
	liveness   holdings.Liveness
	sight      inspect.Sight
}

// readVisible reads the whole hub, or else the first of the namespaces that the caller may read. It remarks on what it leaves out.
func readVisible(ctx context.Context, h *lookup.Hub, namespaces []string, contextNamespace string, r *Remarks) (*visibleHub, error) {
	v := &visibleHub{Hub: h}
	if err := v.findController(ctx, namespaces, contextNamespace, r); err != nil {
		return nil, err
	}
	if err := v.load(ctx, namespaces); err != nil {
		return nil, err
	}
	if v.sight.NoInstall {
		r.leftOut("you may not read the controller's ConfigMap, so its flags are taken to be the defaults: it prunes, with the breaker, "+
			"trusts only its own namespace, and lists no Argo CD project. Its install is taken from the copies on each cluster, "+
			"and its --cluster-kinds from the ClusterDelivery objects that you may list. "+
			"For its real flags, pass --controller-namespace and get the right to read ConfigMap %s there", controllerinfo.ConfigMapName)
	}
	if v.view.Partial {
		r.leftOut("you may not read the whole hub, so clusters and sources outside namespace %s are left out", v.sight.Namespace)
	}
	if v.sight.NoClusters {
		r.leftOut("you may not list Cluster API Clusters, so each is known only by its kubeconfig Secret, and is taken to be ready, and neither paused nor drained. " +
			"One without that Secret is not found")
	}
	for _, note := range slices.Concat(words.UnknownKinds("you", v.view.Snapshot.UnknownKinds), words.UnknownKinds("the controller", v.controller.UnknownKinds)) {
		r.leftOut("%s", note)
	}
	return v, nil
}

// findController assumes one with default flags if the hub has none, so that a plan can come before an install, or if the caller may not read it.
func (v *visibleHub) findController(ctx context.Context, namespaces []string, contextNamespace string, r *Remarks) (err error) {
	v.controller, v.liveness, err = v.ControllerAndLiveness(ctx)
	switch {
	case errors.Is(err, lookup.ErrNoController):
		namespace := cmp.Or(v.ControllerNamespace, contextNamespace)
		r.leftOut("no controller has run here; planning for one in namespace %s with default flags", namespace)
		install, err := app.Identify(ctx, v.Client, namespace)
		v.controller = defaultController(namespace, install)
		return err
	case apierrors.IsForbidden(err):
		// Each inspection takes the install from its cluster's stamps. This one only has to make a valid stamp.
		v.controller, v.sight.NoInstall = defaultController(v.ControllerNamespace, model.Install{UID: "unknown"}), true
		v.controller.Kinds = v.RecordedKinds(ctx, namespaces...)
		return nil
	}
	return err
}

func defaultController(namespace string, install model.Install) *controllerinfo.Info {
	policy := app.DefaultPolicy()
	policy.Trusted = source.NewGlobs(namespace)
	info := controllerinfo.New(&routing.World{Policy: policy, Install: install}, nil)
	info.Namespace = namespace
	return info
}

// load reads the widest scope that is not forbidden.
func (v *visibleHub) load(ctx context.Context, namespaces []string) (err error) {
	for _, noClusters := range []bool{false, true} {
		for _, namespace := range slices.Concat([]string{metav1.NamespaceAll}, namespaces) {
			v.view, err = v.ViewOf(ctx, v.controller, lookup.Scope{Namespace: namespace, NoClusters: noClusters})
			if !apierrors.IsForbidden(err) {
				v.sight.Namespace, v.sight.NoClusters = namespace, noClusters
				return err
			}
		}
	}
	return err
}

// assumeNamed adds to a snapshot the clusters that sources name in namespaces that were not read, and returns why each cannot be inspected.
// Without them, such a name would find nothing, and its source would seem to select no cluster.
func (v *visibleHub) assumeNamed(snapshot *routing.Snapshot) map[remote.ID]*model.Problem {
	assumed := map[remote.ID]*model.Problem{}
	snapshot.Clusters = maps.Clone(snapshot.Clusters)
	granting := []remote.Registration{{Annotations: map[string]string{api.AnnotationAllowFrom: "*"}}}
	for _, src := range snapshot.Sources {
		for _, name := range src.Spec.Clusters {
			if id := remote.ParseID(name); id.Namespace != "" && !v.sight.Covers(id.Namespace) {
				snapshot.Clusters[id] = &remote.Cluster{ID: id, Registrations: granting}
				assumed[id] = model.NewProblem(reasonOutOfSight,
					"you may not read namespace %s, so it is not known whether the cluster exists and takes your Secrets; see secret-courier status", id.Namespace)
			}
		}
	}
	return assumed
}

// withRollouts returns the world in which each rollout has taken its next step.
// If the stored versions cannot be read, it returns the world in which every rollout has ended.
func (v *visibleHub) withRollouts(ctx context.Context, world *routing.World, r *Remarks) (*routing.World, error) {
	if !v.sight.NoInstall {
		previewed, err := rollout.NewStore(v.Client, v.controller.Namespace).Preview(ctx, world)
		if !apierrors.IsForbidden(err) {
			return previewed, err
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(world.Routes)), func(route *routing.Route) bool { return route.Waves != nil }) {
		return world, nil
	}
	r.leftOut("you may not read the versions in the controller's namespace, so a source with a rollout is shown as when all of its waves have passed")
	snapshot := world.Snapshot
	snapshot.IgnoreRollouts = true
	return routing.NewWorld(snapshot, world.Policy, world.Install, nil), nil
}

// presentWorld returns the hub without the manifests. It ignores rollouts, since whether a copy is held does not depend on them.
func (v *visibleHub) presentWorld(ctx context.Context) *routing.World {
	snapshot := v.view.Snapshot
	snapshot.IgnoreRollouts = true
	v.assumeNamed(&snapshot)
	world, _ := v.view.WithInputs(ctx, routing.NewWorld(snapshot, v.controller.Policy(), v.controller.Identity(), nil), hub.Drafts{})
	return world
}
