package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Namespaces that cannot be watched are read at this interval, or at a longer one that gives each of them its own time.
const (
	pollInterval     = 2 * time.Second
	pollPerNamespace = 100 * time.Millisecond
)

var namespacesResource = corev1.SchemeGroupVersion.WithResource("namespaces")

// namespaces follows what the hub's Namespaces say: which Secrets may be inputs, and who may use the clusters.
type namespaces struct {
	// mirror has only the Namespaces with one of our keys.
	mirror kube.Mirror[metadata, *source.HubNamespace]

	// polled has the Namespaces to read one by one, or is empty. A Role can let us get its own Namespace, but not list or watch it.
	polled []string

	mu sync.Mutex
	// unlisted is why no list has succeeded yet, or the refusal of the last one. Otherwise it is nil.
	unlisted error
}

func newNamespaces() *namespaces {
	n := &namespaces{unlisted: remote.ErrLoading}
	n.mirror.Same = (*source.HubNamespace).Equal
	n.mirror.Reduce = func(namespace metadata) (*source.HubNamespace, bool) {
		read := source.NewHubNamespace(namespace)
		return read, read != nil
	}
	return n
}

// consent returns which of its Secrets a Namespace lets sources use as inputs.
func (n *namespaces) consent(name string) source.Consent {
	if err := n.whyUnlisted(); err != nil {
		return source.Consent{Loading: !apierrors.IsForbidden(err)}
	}
	if namespace, found := n.mirror.Get(types.NamespacedName{Name: name}); found {
		return namespace.Consent
	}
	return source.Consent{}
}

// all returns, by name, the Namespaces that have one of our keys. It fails until they have been listed, and while that is refused.
func (n *namespaces) all() (map[string]*source.HubNamespace, error) {
	if err := n.whyUnlisted(); err != nil {
		return nil, err
	}
	byName := map[string]*source.HubNamespace{}
	for key, namespace := range n.mirror.Items() {
		byName[key.Name] = namespace
	}
	return byName, nil
}

func (n *namespaces) whyUnlisted() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.unlisted
}

func (n *namespaces) setUnlisted(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unlisted = err
}

func (n *namespaces) run(ctx context.Context, server server, changed func()) {
	log := logr.FromContextOrDiscard(ctx).WithValues("resource", namespacesResource.Resource)
	report := func(err error) {
		switch before := n.whyUnlisted(); {
		case err == nil:
			n.setUnlisted(nil)
		case errors.Is(err, kube.ErrWatchFailed) || apierrors.IsForbidden(before):
			// The next list shows whether that matters.
		case before == nil && !apierrors.IsForbidden(err):
			// While the hub is away, nobody can withdraw a grant either. So what was last listed stands.
		default:
			if before == nil {
				log.Error(err, "May no longer list Namespaces, so the grants and the consent on them do not count; grant the rights in config/default")
			}
			n.setUnlisted(fmt.Errorf("list the hub's Namespaces: %w", err))
			changed()
		}
	}
	if len(n.polled) > 0 {
		n.poll(ctx, server, report, changed)
		return
	}
	n.mirror.Changed = func(types.NamespacedName) { changed() }
	n.mirror.Follow(logr.NewContext(ctx, log), server.metadataFeed(namespacesResource, metav1.NamespaceAll), report)
}

// poll is Follow by reading each Namespace again and again.
func (n *namespaces) poll(ctx context.Context, server server, report func(error), changed func()) {
	_ = n.mirror.List(ctx) // A list of no feeds makes an empty mirror, and cannot fail.
	for wait := time.Duration(0); kube.Sleep(ctx, wait); wait = max(pollInterval, time.Duration(len(n.polled))*pollPerNamespace) {
		before, wasUnlisted := n.mirror.Items(), n.whyUnlisted() != nil
		var reads errgroup.Group
		reads.SetLimit(fetchers)
		for _, name := range n.polled {
			reads.Go(func() error {
				live, err := server.getMetadata(ctx, namespacesResource, types.NamespacedName{Name: name})
				switch {
				case err == nil:
					n.mirror.Put(live)
				case apierrors.IsNotFound(err) || (apierrors.IsForbidden(err) && !wasUnlisted):
					// Its grants no longer count, and those of the other Namespaces go on.
					n.mirror.Forget(types.NamespacedName{Name: name}, func(*source.HubNamespace) bool { return true })
					return nil
				}
				return err
			})
		}
		err := reads.Wait()
		if ctx.Err() != nil {
			return
		}
		report(err)
		if (wasUnlisted && err == nil) || !maps.EqualFunc(before, n.mirror.Items(), (*source.HubNamespace).Equal) {
			changed()
		}
	}
}
