package plan

import (
	"cmp"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// firstDeliveryGate says why a source has to wait. None of that matters once it has served the cluster.
func (p *planner) firstDeliveryGate(src *source.Source) *model.Problem {
	problem := cmp.Or(p.World.UnlistedGate(src, p.Cluster.ID), p.reasonToWait(src))
	if problem == nil {
		return nil
	}
	for _, secret := range p.Secrets {
		if secret.Stamp != nil && secret.Stamp.Source == src.Name {
			return nil
		}
	}
	for _, before := range p.Memory.settled {
		if before.Stamp.Source == src.Name {
			return nil
		}
	}
	return problem
}

func (p *planner) reasonToWait(src *source.Source) *model.Problem {
	id, condition, life := p.Cluster.ID, src.Spec.WaitFor, p.Cluster.Lifecycle
	isMet := func(isTrue string) bool { return strings.EqualFold(isTrue, condition) }
	switch {
	case condition != "" && life != nil && !slices.ContainsFunc(life.Conditions, isMet):
		return model.NewProblem(api.ReasonClusterNotReady, "the %s's condition %s is not true yet; wait, or remove %s", routing.ManagerKind(p.Cluster), condition, api.AnnotationWaitFor)
	case condition != "" && p.clusterVanished():
		return model.NewProblem(api.ReasonClusterNotReady, "the Cluster has gone or cannot be listed, so its condition %s is not known; restore it, or remove %s",
			condition, api.AnnotationWaitFor)
	case p.World.ReachesBySelector(src, p.Cluster.ID) && p.clusterVanished():
		return model.NewProblem(api.ReasonClusterNotReady, "the Cluster has gone with its labels, or cannot be listed, so the selector may match by mistake; "+
			"restore the Cluster or the labels, add %s to %s, or prune the copies that are held as %s", id, api.AnnotationClusters, model.CauseRegistrationGone)
	}
	return nil
}

// NeedsAllCopies reports whether a source's first delivery to a cluster can be judged only from a whole list of the copies there.
// The copies of other sources are what shows that the cluster has lost its Cluster, and with it labels and conditions.
// Under a rollout, an empty target may stand in for a copy of another kind or name.
func NeedsAllCopies(world *routing.World, src *source.Source, id remote.ID) bool {
	return src.Spec.WaitFor != "" || src.Pin != nil || world.ReachesBySelector(src, id)
}
