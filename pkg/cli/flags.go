package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/remote"
)

// hubFlags say which hub, and which part of it, a command is about. They come with the console, since every command shares both.
type hubFlags struct {
	console
	kubectl             *genericclioptions.ConfigFlags
	namespace           string
	allNamespaces       bool
	controllerNamespace string
	access              cache.Access
	plugins             pluginFlags
}

func newHubFlags(flags *pflag.FlagSet) *hubFlags {
	h := &hubFlags{kubectl: genericclioptions.NewConfigFlags(false)}
	h.access.Client = kube.Options{UserAgent: userAgent()}
	h.kubectl.Namespace, h.kubectl.CacheDir, h.kubectl.Timeout, h.kubectl.ClusterName = nil, nil, nil, nil
	h.kubectl.AddFlags(flags)
	// The rest of kubectl's flags work, but would drown ours in the help.
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "kubeconfig" && flag.Name != "context" })
	flags.StringVar(&h.controllerNamespace, "controller-namespace", "",
		"The controller's namespace (default for run: the Pod's, else the installed controller's, else the context's; otherwise it is looked for)")
	return h
}

func (h *hubFlags) addNamespace(command *cobra.Command, orAll bool) {
	command.Flags().StringVarP(&h.namespace, "namespace", "n", "", "The sources' namespace (default: the context's)")
	if orAll {
		command.Flags().BoolVarP(&h.allNamespaces, "all-namespaces", "A", false, "Take the sources of every namespace")
	}
}

// connect makes no request. It also completes the access with which commands connect to clusters.
func (h *hubFlags) connect() (*lookup.Hub, error) {
	config, err := h.config()
	if err != nil {
		return nil, err
	}
	h.awaitLogin(config)
	hub, err := lookup.New(config, words.Fold(h.controllerNamespace))
	if err != nil {
		return nil, err
	}
	h.access.Hub, h.access.Tokens = config, hub.NewMinter()
	return hub, nil
}

// connectFor is connect for a command whose argument names a source.
func (h *hubFlags) connectFor(text string) (*lookup.Hub, types.NamespacedName, error) {
	hub, err := h.connect()
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	name, err := h.sourceName(text)
	return hub, name, err
}

// findCluster takes a cluster as NAME or NAMESPACE/NAME. A bare name is in the namespace of -n, if that is given, and otherwise in any.
func (h *hubFlags) findCluster(ctx context.Context, hub *lookup.Hub, text string) (*remote.Cluster, lookup.View, error) {
	asked := remote.ParseID(words.Fold(text))
	if asked.Name == "" {
		return nil, lookup.View{}, usagef("name a cluster, as NAME or NAMESPACE/NAME")
	}
	asked.Namespace = cmp.Or(asked.Namespace, words.Fold(h.namespace))
	return hub.FindCluster(ctx, asked, h.contextNamespace())
}

// config checks the flags that say how to connect, and returns the hub's configuration.
func (h *hubFlags) config() (_ *rest.Config, err error) {
	h.access.Plugins, err = h.plugins.parse()
	if err != nil {
		return nil, err
	}
	raw, err := h.kubectl.ToRawKubeConfigLoader().RawConfig()
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("cannot read the kubeconfig; check --kubeconfig and KUBECONFIG: %w", err)
	}
	if err != nil {
		// The parser's own words may quote a token.
		return nil, errors.New("the hub's kubeconfig cannot be parsed; check it with kubectl config view")
	}
	config, err := h.kubectl.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig; check --kubeconfig and --context: %w", err)
	}
	// Left with nothing, kubectl's loader would try localhost.
	if len(raw.Clusters) == 0 && *h.kubectl.APIServer == "" && config.BearerTokenFile == "" {
		return nil, errors.New("found no hub; pass --kubeconfig, set KUBECONFIG, or run in a Pod")
	}
	config.UserAgent = userAgent()
	return config, nil
}

// contextNamespace returns the namespace of the kubeconfig's context. It hides a broken kubeconfig, so call it after connect, which reports that.
func (h *hubFlags) contextNamespace() string {
	if namespace, _, err := h.kubectl.ToRawKubeConfigLoader().Namespace(); err == nil {
		return namespace
	}
	return metav1.NamespaceDefault
}

// sourceNamespace returns the namespace of a source that is named without one: that of -n, or else the context's.
func (h *hubFlags) sourceNamespace() string {
	if namespace := words.Fold(h.namespace); namespace != "" {
		return namespace
	}
	return h.contextNamespace()
}

// scope is the namespace whose sources are shown, or empty for all.
func (h *hubFlags) scope() string {
	if h.allNamespaces {
		return metav1.NamespaceAll
	}
	return h.sourceNamespace()
}

// sourceName reads a source's name, written as NAME or as NAMESPACE/NAME.
func (h *hubFlags) sourceName(text string) (types.NamespacedName, error) {
	name := types.NamespacedName{Name: words.Fold(text)}
	if namespace, rest, found := strings.Cut(name.Name, "/"); found {
		name = types.NamespacedName{Namespace: namespace, Name: rest}
	} else {
		name.Namespace = h.sourceNamespace()
	}
	if len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return name, usagef("%q is not a Secret's name; write NAME or NAMESPACE/NAME", name.String())
	}
	return name, nil
}

// splitNames reads a flag that may be repeated, and whose values are lists.
func splitNames(lists []string) []string {
	return strings.FieldsFunc(words.Fold(strings.Join(lists, ",")), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}
