package app

import (
	"k8s.io/client-go/rest"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/provider/argocd"
	"github.com/secret-courier/secret-courier/remote/provider/capi"
	hubprovider "github.com/secret-courier/secret-courier/remote/provider/hub"
	"github.com/secret-courier/secret-courier/remote/provider/kubeconfig"
)

// NewHubClient connects to the hub. It sets no rate limit: the callers bound their own requests,
// and the hub's API Priority and Fairness applies.
func NewHubClient(config *rest.Config, userAgent string) (*kube.Client, error) {
	return kube.NewClient(config, kube.Options{UserAgent: userAgent})
}

// NewHub returns a view of a controller's scope, or only of one namespace unless that is empty.
// It knows the standard kinds of cluster, and those in kinds.
func NewHub(client *kube.Client, scope model.Scope, only string, kinds controllerinfo.Kinds) (*hub.Hub, error) {
	clusterAPI, err := inEach(namespacesOf(scope, only), func(namespace string) (*capi.Provider, error) { return capi.New(client, namespace) })
	if err != nil {
		return nil, err
	}
	return newHub(client, scope, only, clusterAPI, kinds)
}

// NewHubOfSecrets is NewHub for a caller who may not list Clusters. It infers them from their kubeconfig Secrets.
func NewHubOfSecrets(client *kube.Client, scope model.Scope, only string, kinds controllerinfo.Kinds) (*hub.Hub, error) {
	return newHub(client, scope, only, capi.Inferred{}, kinds)
}

// newHub ranks the inventories last, so that turning one on never changes how a known cluster is reached.
func newHub(client *kube.Client, scope model.Scope, only string, clusterAPI remote.Provider, kinds controllerinfo.Kinds) (*hub.Hub, error) {
	inventories, err := NewInventories(client, namespacesOf(scope, only), kinds)
	if err != nil {
		return nil, err
	}
	all := providers(clusterAPI)
	for _, inventory := range inventories {
		all = append(all, inventory)
	}
	return hub.New(client, scope, only, all), nil
}

// namespacesOf returns at least one namespace, which may be the empty one that stands for all.
func namespacesOf(scope model.Scope, only string) []string {
	if only != "" || !scope.IsConfined() {
		return []string{only}
	}
	return scope.Namespaces()
}

// providers returns the providers of the standard kinds of cluster, in order of precedence.
func providers(clusterAPI remote.Provider) []remote.Provider {
	return []remote.Provider{kubeconfig.Provider{}, clusterAPI, argocd.Provider{}, hubprovider.Provider{}}
}
