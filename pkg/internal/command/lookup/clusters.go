package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/remote"
)

// ResolveCluster finds a cluster among the candidates by namespace/name, or by a name that only one of them has.
func ResolveCluster(text string, candidates []remote.ID) (remote.ID, error) {
	asked := remote.ParseID(words.Fold(text))
	var found []remote.ID
	for _, id := range candidates {
		if id == asked && id.Namespace != "" {
			return id, nil
		}
		// A name may have a slash of its own.
		if id.Name == asked.String() {
			found = append(found, id)
		}
	}
	switch len(found) {
	case 0:
		return asked, fmt.Errorf("found no cluster named %s; check the name against secret-courier status", asked)
	case 1:
		return found[0], nil
	}
	return asked, ambiguous("%s could be %s or %s; write NAMESPACE/NAME", asked, found[0], found[1])
}

// ResolveShownCluster is ResolveCluster that also takes a display name, if no candidate has that as its own. clusters must have every candidate.
func ResolveShownCluster(text string, candidates []remote.ID, clusters map[remote.ID]*remote.Cluster) (remote.ID, error) {
	id, err := ResolveCluster(text, candidates)
	if err == nil || IsAmbiguous(err) {
		return id, err
	}
	shown := shownAs(id, candidates, func(candidate remote.ID) string { return clusters[candidate].DisplayName })
	switch len(shown) {
	case 0:
		return id, err
	case 1:
		return shown[0], nil
	}
	return id, errSeveralShown(id, shown)
}

// shownAs returns the candidates that have a display name, in the namespace that is asked for if there is one.
func shownAs(asked remote.ID, candidates []remote.ID, displayName func(remote.ID) string) []remote.ID {
	return slices.DeleteFunc(slices.Clone(candidates), func(id remote.ID) bool {
		return asked.Name == "" || displayName(id) != asked.Name || (asked.Namespace != "" && asked.Namespace != id.Namespace)
	})
}

func errSeveralShown(asked remote.ID, shown []remote.ID) error {
	return ambiguous("%s is the display name of both %s and %s; write one of those", asked, shown[0], shown[1])
}

// pickCluster is ResolveCluster for a command that has a namespace: a bare name means the cluster there, if there is one.
func pickCluster(text, namespace string, candidates []remote.ID) (remote.ID, error) {
	if own := (remote.ID{Namespace: namespace, Name: words.Fold(text)}); slices.Contains(candidates, own) {
		return own, nil
	}
	return ResolveCluster(text, candidates)
}

// FindCluster finds a cluster for a command that will change its registration. It reads the registrations themselves, since
// the controller's records may be out of date. If the whole hub may not be read, a bare name is looked for in the fallback.
func (h *Hub) FindCluster(ctx context.Context, asked remote.ID, fallback string) (*remote.Cluster, View, error) {
	fallback = cmp.Or(asked.Namespace, fallback)
	view, err := h.View(ctx, h.ControllerOrGuess(ctx, fallback), fallback)
	if err != nil {
		return nil, view, err
	}
	// A name that several clusters have is never guessed at, not even by the context's namespace.
	id, err := ResolveShownCluster(asked.String(), slices.SortedFunc(maps.Keys(view.Snapshot.Clusters), model.CompareIDs), view.Snapshot.Clusters)
	if err == nil && asked.Namespace == "" && len(view.Snapshot.UnknownKinds)+len(view.Snapshot.Scope.HidingClusters) > 0 {
		err = ambiguous("%s may also be the name of a cluster that is not known; write %s if that is the one", asked, id)
	}
	return view.Snapshot.Clusters[id], view, view.ExplainMiss(err)
}

// forecastTimeout bounds ForecastCluster, which its caller can do without.
const forecastTimeout = 30 * time.Second

// ForecastCluster returns the cluster that the controller would make of a registration that is not stored yet,
// together with the others in its namespace. It returns nil if those cannot be read.
func (h *Hub) ForecastCluster(ctx context.Context, controller *controllerinfo.Info, registration *corev1.Secret) *remote.Cluster {
	ctx, cancel := context.WithTimeout(ctx, forecastTimeout)
	defer cancel()
	view, err := h.ViewOf(ctx, controller, Scope{Namespace: registration.Namespace})
	if apierrors.IsForbidden(err) {
		view, err = h.ViewOf(ctx, controller, Scope{Namespace: registration.Namespace, NoClusters: true})
	}
	if err != nil {
		return nil
	}
	// After an error there are no clusters.
	clusters, _ := view.Hub.Preview(ctx, []*corev1.Secret{registration}, func(provider remote.Provider) remote.Provider { return provider })
	return clusters[remote.ID{Namespace: registration.Namespace, Name: registration.Labels[remote.ClusterLabel]}]
}
