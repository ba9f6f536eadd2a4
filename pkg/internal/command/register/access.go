package register

import (
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// Access is the caller's own way to a cluster. The caller chose it, so it may read files and run plugins.
type Access struct {
	config *rest.Config
	// cluster has its CA inline.
	cluster clientcmdapi.Cluster
}

// Config is for a caller that wraps its transport, before any request is made.
func (a *Access) Config() *rest.Config { return a.config }

// FromFile takes the current context of a kubeconfig, or its only one. The file may be a pipe.
func FromFile(path string) (*Access, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's kubeconfig; check --from-kubeconfig: %w", err)
	}
	kubeconfig, err := restconfig.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	// The files that it names are relative to itself.
	for _, cluster := range kubeconfig.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range kubeconfig.AuthInfos {
		user.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(kubeconfig); err != nil {
		return nil, err
	}
	name := restconfig.ContextName(kubeconfig)
	if kubeconfig.Contexts[name] == nil {
		return nil, fmt.Errorf("%s has no current context; choose one with kubectl config use-context --kubeconfig %s", path, path)
	}
	return FromContext(kubeconfig, name)
}

// FromContext takes one context of a kubeconfig.
func FromContext(kubeconfig *clientcmdapi.Config, name string) (*Access, error) {
	chosen := kubeconfig.Contexts[name]
	if chosen == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q; kubectl config get-contexts lists those that it has", name)
	}
	cluster := kubeconfig.Clusters[chosen.Cluster]
	if cluster == nil || cluster.Server == "" {
		return nil, fmt.Errorf("context %q uses cluster %q, for which the kubeconfig has no server; correct the name, or add that cluster", name, chosen.Cluster)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	switch {
	case err != nil && strings.Contains(err.Error(), "proxy"):
		// client-go would quote it, with its password.
		return nil, fmt.Errorf("the proxy-url of context %q is not an http, https or socks5 URL; correct it", name)
	case err != nil:
		return nil, fmt.Errorf("cannot use context %q: %w", name, err)
	}
	access := &Access{config: config, cluster: *cluster}
	if cluster.CertificateAuthority != "" {
		access.cluster.CertificateAuthorityData, err = os.ReadFile(cluster.CertificateAuthority)
		if err != nil {
			return nil, fmt.Errorf("cannot read the cluster's CA; check certificate-authority in the kubeconfig: %w", err)
		}
	}
	return access, nil
}
