// Package capi describes Cluster API clusters, in whichever version the hub serves.
package capi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
	"github.com/secret-courier/secret-courier/remote/restconfig"
)

const (
	kubeconfigSuffix = "-kubeconfig"
	// retryInterval is how soon a CRD that is installed late is noticed.
	retryInterval = 2 * time.Second
)

// Provider implements remote.Watcher.
type Provider struct {
	// versions are in order of preference.
	versions []conn.Feed
	mirror   conn.Mirror[metav1.Object, *remote.Cluster]

	mu sync.Mutex
	// unknown is why the Clusters have never been listed.
	unknown error
}

// New returns a provider for the Clusters in one namespace of the hub, or in all if it is empty.
func New(hub *conn.Client, namespace string) (*Provider, error) {
	versions, err := feeds(hub, namespace)
	if err != nil {
		return nil, err
	}
	p := &Provider{versions: versions, unknown: remote.ErrLoading}
	p.mirror.Reduce, p.mirror.Same = describe, (*remote.Cluster).Equal
	return p, nil
}

// Uses implements remote.Provider. The type and labels of a kubeconfig Secret
// differ between control plane providers, so only its name counts.
func (*Provider) Uses(secret metav1.Object) bool {
	return strings.HasSuffix(secret.GetName(), kubeconfigSuffix)
}

// Clusters implements remote.Provider. Once it has had an answer, it keeps
// giving the last one while the hub fails.
func (p *Provider) Clusters(secrets remote.Secrets) ([]remote.Cluster, error) {
	p.mu.Lock()
	unknown := p.unknown
	p.mu.Unlock()
	if unknown != nil {
		return nil, unknown
	}
	var clusters []remote.Cluster
	for _, described := range p.mirror.Items() {
		cluster := *described
		cluster.Credentials.Secret = cluster.ID.Name + kubeconfigSuffix
		// A Secret that cannot be read yet holds up its own cluster and no other.
		if secret, err := secrets.Get(cluster.ID.Namespace, cluster.Credentials.Secret); err == nil && secret != nil {
			cluster.Credentials.Version = secret.ResourceVersion
			cluster.Credentials.Load = func() (*clientcmdapi.Config, error) {
				if len(secret.Data["value"]) == 0 {
					return nil, errors.New("it has no key named value; put the kubeconfig there")
				}
				return restconfig.Parse(secret.Data["value"])
			}
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// Watch implements remote.Watcher.
func (p *Provider) Watch(ctx context.Context, changed func()) {
	p.mirror.Changed = func(types.NamespacedName) { changed() }
	wasServed, wasFailing := true, false
	for {
		feed, err := p.list(ctx)
		if ctx.Err() != nil {
			return
		}
		served := feed != nil
		if err != nil && !wasFailing {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot list Cluster API clusters; retrying")
		}
		if p.record(err) || served || wasServed {
			changed()
		}
		wasServed, wasFailing = served, err != nil

		delay := retryInterval
		if served {
			// Whatever ends the watch, the next list tells whether it lasts.
			_ = p.mirror.Watch(ctx, *feed)
			delay = conn.Backoff(1)
		}
		if !conn.Sleep(ctx, delay) {
			return
		}
	}
}

// list returns the feed that it filled the mirror from, or nil if no version is served.
func (p *Provider) list(ctx context.Context) (*conn.Feed, error) {
	for _, feed := range p.versions {
		switch err := p.mirror.List(ctx, feed); {
		case err == nil:
			return &feed, nil
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("list Cluster API clusters: %w", err)
		}
	}
	return nil, p.mirror.List(ctx)
}

// record notes the result of a list, and reports whether it is the answer of Clusters.
func (p *Provider) record(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unknown == nil {
		return false
	}
	p.unknown = err
	return true
}
