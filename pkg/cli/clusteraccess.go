package cli

import (
	"github.com/spf13/pflag"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
)

// clusterAccess has the flags that name the caller's own way to a cluster.
type clusterAccess struct{ fromFile, fromContext string }

func (c *clusterAccess) addAccessFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.fromContext, "from-context", "", "Reach the cluster by this context of your kubeconfig")
	flags.StringVar(&c.fromFile, "from-kubeconfig", "", "Reach the cluster by the current context of this file")
}

// load returns the way that the flags name. If they name none, it returns the caller's kubeconfig instead.
func (c *clusterAccess) load(shared *hubFlags) (access *register.Access, _ *clientcmdapi.Config, err error) {
	if c.fromFile != "" {
		access, err = register.FromFile(c.fromFile)
		return access, nil, err
	}
	// The raw kubeconfig has none of the flags applied, which are about the hub.
	kubeconfig, err := shared.kubectl.ToRawKubeConfigLoader().RawConfig()
	if err != nil || c.fromContext == "" {
		return nil, &kubeconfig, err
	}
	access, err = register.FromContext(&kubeconfig, c.fromContext)
	return access, nil, err
}
