package register

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Account is what register has made on a cluster, as the caller's own access finds it. The account's token has no right to delete any of it.
type Account struct {
	target *target
	// objects has the tokens first, and the ServiceAccount last, since that shows a later run that this is the cluster.
	objects []client.Object
	// unlisted has the kinds that the caller may not list on the whole cluster.
	unlisted []string
	seenAt   string
}

// AccessIn returns the caller's one way to the registration's server, or nil if the kubeconfig has none, or several and none of the cluster's name.
func (m *Made) AccessIn(kubeconfig *clientcmdapi.Config) (*Access, error) {
	server := storedEndpoint(m.secret).server
	var names []string
	for name, chosen := range kubeconfig.Contexts {
		if cluster := kubeconfig.Clusters[chosen.Cluster]; cluster != nil && server != "" && cluster.Server == server {
			names = append(names, name)
		}
	}
	switch {
	case slices.Contains(names, m.cluster.Name):
		return FromContext(kubeconfig, m.cluster.Name)
	case len(names) == 1:
		return FromContext(kubeconfig, names[0])
	}
	return nil, nil
}

// FindAccount looks on the cluster, and writes nothing. It refuses another cluster, on which to
// find nothing would prove nothing, and a caller who may not delete all that it finds.
func (m *Made) FindAccount(ctx context.Context, access *Access) (*Account, error) {
	config := rest.CopyConfig(access.config)
	config.UserAgent = m.userAgent
	cluster, err := newClient(config, callerTimeout)
	if err != nil {
		return nil, err
	}
	reached := endpoint{server: access.cluster.Server, ca: certificatesIn(access.cluster.CertificateAuthorityData)}
	// A URL's user may have a password, so that is left out.
	address := parseURL(reached.server)
	sum := sha256.Sum256([]byte(address.Host + address.Path + "\n" + reached.ca))
	a := &Account{target: &target{Client: cluster, account: m.account}, seenAt: hex.EncodeToString(sum[:8])}
	if !m.IsRetired() || m.secret.Annotations[annotationSeenAt] != a.seenAt {
		if err := a.target.checkRegistered(ctx, m.cluster.Name, m.secret, reached); err != nil {
			return nil, err
		}
	}
	if err := a.list(ctx); err != nil {
		return nil, err
	}
	for _, object := range a.objects {
		if err := cluster.Delete(ctx, blank(object), client.DryRunAll); client.IgnoreNotFound(err) != nil {
			return nil, cannot(err, "delete %s on the cluster", describe(object))
		}
	}
	return a, nil
}

func (a *Account) list(ctx context.Context) error {
	a.objects, a.unlisted = nil, nil
	for _, kind := range slices.Backward(kinds) {
		owned, everywhere, err := a.target.listOwned(ctx, kind, nil)
		if err != nil {
			return cannot(err, "list the cluster's %ss", kind.Kind)
		}
		a.objects = append(a.objects, owned...)
		if !everywhere {
			a.unlisted = append(a.unlisted, kind.Kind+"s")
		}
	}
	return nil
}

// String names the objects that are there. It is empty if there are none.
func (a *Account) String() string { return describeAll(a.objects) }

// Unlisted names the kinds that were looked for only in the account's own namespaces, or not at all if they have no namespace.
func (a *Account) Unlisted() []string { return a.unlisted }

// HasNeighbour reports whether the caller can see that register has made another account on the cluster.
func (a *Account) HasNeighbour(ctx context.Context) bool {
	list := metadataList(kinds[0])
	return a.target.List(ctx, list, client.HasLabels{labelID}) == nil &&
		slices.ContainsFunc(list.Items, func(item metav1.PartialObjectMetadata) bool { return item.Labels[labelID] != a.target.account.ID })
}

// Remove deletes the objects, and succeeds once a new list shows none.
func (a *Account) Remove(ctx context.Context, timeout time.Duration) error {
	return await(ctx, timeout, func() (bool, error) {
		for _, object := range a.objects {
			if err := a.target.remove(ctx, object); err != nil {
				return true, cannot(err, "delete %s on the cluster", describe(object))
			}
		}
		if err := a.list(ctx); err != nil || len(a.objects) == 0 {
			return true, err
		}
		return false, fmt.Errorf("the cluster still has %s; remove their finalizers, or stop whatever makes them again", a)
	})
}
