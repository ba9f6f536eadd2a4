package cli

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/remote"
)

type registerCommand struct {
	*hubFlags
	clusterAccess
	labels           []string
	namespaces       []string
	wiring, checks   bool
	readers          bool
	configMaps       bool
	accountNamespace string
	tokenLifetime    time.Duration
	proxy            string
	dryRun           bool

	options register.Options
}

func newRegister(shared *hubFlags) *cobra.Command {
	r := &registerCommand{hubFlags: shared}
	command := &cobra.Command{
		Use:   "register NAME (--from-context CONTEXT | --from-kubeconfig FILE)",
		Short: "Add a cluster, with an account of its own that has the least rights", Args: cobra.ExactArgs(1), RunE: shared.showing(r.run),
		Long: registerHelp,
		Example: `  secret-courier register edge01 --from-context edge01 --context hub -l env=prod
  # Only in two namespaces, where it may also attach Secrets to workloads.
  secret-courier register edge02 --from-kubeconfig edge02.yaml --namespaces shop,billing --wiring
  # Later: open every namespace to it, and take the wiring away.
  secret-courier register edge02 --from-kubeconfig edge02.yaml --namespaces '*' --wiring=false
  # The hub reaches the cluster by another address than you do.
  secret-courier register dev --from-context kind-dev --server https://dev-control-plane:6443`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	r.addAccessFlags(flags)
	flags.StringVarP(&shared.namespace, "namespace", "n", "", "The hub's namespace for the registration (default: the context's)")
	flags.StringArrayVarP(&r.labels, "label", "l", nil, "A label for cluster selectors, as KEY=VALUE; repeat it, or use commas")
	flags.StringArrayVar(&r.namespaces, "namespaces", nil, "Give rights only in these namespaces of the cluster, or with '*' in all (default: as before, else in all)")
	flags.BoolVar(&r.wiring, "wiring", false, "Add the rights to attach Secrets to ServiceAccounts and workloads, and to restart those; =false takes them away")
	flags.BoolVar(&r.checks, "checks", false, "Add the right to create Jobs, for rollout-check; =false takes it away")
	flags.BoolVar(&r.readers, "readers", false, "Add the right to list Pods, for status --readers and wait --for=safe-to-revoke; =false takes it away")
	flags.BoolVar(&r.configMaps, "configmaps", false, "Add the rights to write ConfigMaps, for sources with kind: ConfigMap; =false takes them away")
	// This hides kubectl's --server, which would be about the hub.
	flags.StringVar(&r.options.Route.Server, "server", "", "The URL by which the hub reaches the cluster (default: the kubeconfig's)")
	flags.StringVar(&r.proxy, "proxy-url", "", "The proxy by which the hub reaches the cluster; empty for none (default: the kubeconfig's)")
	flags.BoolVar(&r.options.Route.AllowInsecureTLS, "allow-insecure-tls", false, "If your kubeconfig skips TLS verification, let the registration do so too")
	flags.StringVar(&r.accountNamespace, "account-namespace", "", "The cluster's namespace for the ServiceAccount and its token (default: as before, else kube-system)")
	flags.DurationVar(&r.tokenLifetime, "token-lifetime", 0, "Ask for a token that expires, such as 720h and at least 10m, or with 0 for one that does not (default: as before, else 0)")
	flags.DurationVar(&r.options.Timeout, "timeout", 30*time.Second, "How long to wait for the token, and then for it to work")
	flags.BoolVar(&r.dryRun, "dry-run", false, "Print the objects, with no credential; write nothing, and do not contact the cluster")
	return command
}

func (r *registerCommand) run(command *cobra.Command, args []string) error {
	if err := cmp.Or(r.parseFlags(command.Flags()), r.parseName(args[0]), r.parseLabels(), r.parseNamespaces()); err != nil {
		return err
	}
	if err := r.loadAccess(); err != nil {
		return err
	}
	out := r.out
	if r.dryRun {
		return r.preview(command.Context(), out)
	}
	// A closed terminal or pipe must not end us half way.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
	defer stop()

	if err := r.askController(ctx); err != nil {
		return err
	}
	r.awaitLogin(r.options.Access.Config())
	cluster := r.options.Cluster
	out.line("Registering cluster %s ...", cluster)
	err := register.Run(ctx, r.options, steps{out})
	if err != nil {
		return err
	}
	where := "-n " + cluster.Namespace + r.hubArguments()
	out.write("\n")
	out.line("%s is registered. To send it a Secret, and see that arrive:", cluster.Name)
	out.write("\n")
	out.line("  kubectl annotate secret SECRET %s=%s %s", api.AnnotationClusters, cluster.Name, where)
	out.line("  %s wait SECRET %s", command.Root().DisplayName(), where)
	return nil
}

func (r *registerCommand) loadAccess() error {
	hub, err := r.config()
	if err != nil {
		return err
	}
	r.options.Hub = hub
	r.options.Cluster.Namespace = cmp.Or(r.options.Cluster.Namespace, r.contextNamespace())
	r.options.Access, _, err = r.load(r.hubFlags)
	return err
}

// hubArguments make a suggested command reach the same hub.
func (r *registerCommand) hubArguments() (arguments string) {
	for _, flag := range []struct{ name, value string }{{"kubeconfig", *r.kubectl.KubeConfig}, {"context", *r.kubectl.Context}} {
		if strings.ContainsFunc(flag.value, unicode.IsSpace) {
			arguments += fmt.Sprintf(" --%s %q", flag.name, flag.value)
		} else if flag.value != "" {
			arguments += fmt.Sprintf(" --%s %s", flag.name, flag.value)
		}
	}
	return arguments
}

func (r *registerCommand) preview(ctx context.Context, out screen) error {
	rehearsal, err := register.Preview(ctx, r.options)
	if err != nil {
		return err
	}
	if rehearsal.Kept != "" {
		// A comment that was wrapped would no longer be YAML.
		out.writeLines([]string{"# Kept from the last run: " + printable(rehearsal.Kept)})
	}
	out.line("# On the cluster:")
	for _, object := range rehearsal.OnCluster {
		if err := encode(out, "yaml", object); err != nil {
			return err
		}
		out.line("---")
	}
	out.line("# On the hub:")
	return encode(out, "yaml", rehearsal.OnHub)
}

// steps prints a line for each step of a registration.
type steps struct{ screen }

func (s steps) Waiting(what string)             { s.progress.say("Waiting for " + what) }
func (s steps) Done(format string, args ...any) { s.marked("✓", green, format, args...) }
func (s steps) Warn(format string, args ...any) { s.marked("!", yellow, format, args...) }

func (s steps) marked(mark string, c colour, format string, args ...any) {
	lines := s.paragraph(" " + mark + " " + fmt.Sprintf(format, args...))
	lines[0] = strings.Replace(lines[0], mark, s.paint(cell{mark, c}), 1)
	s.writeLines(lines)
	s.progress.say("Working on the next step")
}

// askController gives register what it needs to know of the controller. A cluster may be registered
// before there is a controller, and by somebody who may not read its ConfigMap.
func (r *registerCommand) askController(ctx context.Context) error {
	hub, err := r.connect()
	if err != nil {
		return err
	}
	controller := hub.ControllerOrGuess(ctx, r.options.Cluster.Namespace)
	if why := controller.WhyUnread(r.options.Cluster.Namespace); why != "" {
		return fmt.Errorf("nothing was changed: %s", why)
	}
	r.options.Install = controller.Install
	r.options.Forecast = func(ctx context.Context, registration *corev1.Secret) *remote.Cluster {
		return hub.ForecastCluster(ctx, controller, registration)
	}
	return nil
}
