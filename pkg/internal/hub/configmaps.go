package hub

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

var configMapsResource = corev1.SchemeGroupVersion.WithResource("configmaps")

// The states of every input that is a ConfigMap, while those cannot be listed.
var (
	configMapsLoading   = &source.Input{State: source.InputLoading}
	configMapsForbidden = &source.Input{State: source.InputForbidden, Why: "the controller may not read the hub's ConfigMaps; " +
		"install it with the component configmap-inputs, or with the chart's configMapInputs.enabled"}
	configMapsUnreadable = &source.Input{State: source.InputUnreadable, Why: "its ConfigMaps cannot be listed"}
)

// configMaps follows the metadata of the hub's ConfigMaps, by the namespace of each feed.
type configMaps map[string]*configMapWatch

// configMapWatch follows one feed, from when a source there first names a ConfigMap as an input. Until then it makes no request.
type configMapWatch struct {
	feed   kube.Feed
	mirror kube.Mirror[metadata, source.Candidate]
	// needed is closed by noteNeed.
	needed   chan struct{}
	noteNeed func()
	// unlisted is nil once the mirror can be trusted.
	unlisted atomic.Pointer[source.Input]
}

func newConfigMaps(feeds kube.Feeds) configMaps {
	all := configMaps{}
	for namespace, feed := range feeds {
		needed := make(chan struct{})
		c := &configMapWatch{feed: feed, needed: needed, noteNeed: sync.OnceFunc(func() { close(needed) })}
		c.unlisted.Store(configMapsLoading)
		c.mirror.Reduce = func(configMap metadata) (source.Candidate, bool) { return source.NewCandidate(configMap, false), true }
		all[namespace] = c
	}
	return all
}

// candidate answers from memory, and starts the watch if that has not begun.
func (all configMaps) candidate(name types.NamespacedName) source.Candidate {
	c := cmp.Or(all[name.Namespace], all[metav1.NamespaceAll])
	if c == nil {
		return source.Candidate{Unlisted: configMapsForbidden}
	}
	c.noteNeed()
	if unlisted := c.unlisted.Load(); unlisted != nil {
		return source.Candidate{Unlisted: unlisted}
	}
	candidate, _ := c.mirror.Get(name)
	return candidate
}

func (all configMaps) run(ctx context.Context, in *inputs) {
	var watches sync.WaitGroup
	for _, c := range all {
		watches.Go(func() { c.run(ctx, in) })
	}
	watches.Wait()
}

func (c *configMapWatch) run(ctx context.Context, in *inputs) {
	select {
	case <-ctx.Done():
		return
	case <-c.needed:
	}
	c.mirror.Changed = func(name types.NamespacedName) {
		if name.Name == "" {
			in.updateAll()
		} else {
			in.update(source.ConfigMapInput(name))
		}
	}
	ctx = logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithValues("resource", configMapsResource.Resource))
	c.mirror.Follow(ctx, c.feed, func(err error) {
		var unlisted *source.Input
		switch {
		case err == nil:
		case errors.Is(err, kube.ErrWatchFailed):
			return // The next list shows whether that matters.
		case apierrors.IsForbidden(err):
			unlisted = configMapsForbidden
		case c.unlisted.Load() == configMapsLoading:
			unlisted = configMapsUnreadable
		default:
			return // While the hub is away, what was last known stands.
		}
		if c.unlisted.Swap(unlisted) != unlisted {
			in.updateAll()
		}
	})
}
