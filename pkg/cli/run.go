package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/limiter"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/shard"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// defaultListInterval is how soon a copy is repaired on a cluster that is not watched.
const defaultListInterval = time.Minute

type runCommand struct {
	*hubFlags
	options   app.Options
	trusted   []string
	watched   []string
	projects  []string
	kinds     kindFlags
	logLevel  string
	logFormat string
}

func newRun(shared *hubFlags) *cobra.Command {
	r := &runCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "run", Short: "Run the controller",
		Long: runHelp, Args: cobra.NoArgs, RunE: doing(r.run),
		Example: `  secret-courier run --kubeconfig hub.yaml
  # See what it would do in place of Nephio's controller.
  secret-courier run --single-tenant --dry-run`,
	}
	flags, options, defaults := command.Flags(), &r.options, app.DefaultPolicy()
	flags.SortFlags = false
	flags.BoolVar(&options.Fleet.DryRun, "dry-run", false, "Log what would be written, and write nothing, not even a status or a Lease")

	flags.StringArrayVar(&r.watched, "watch-namespaces", nil, "Read only these hub namespaces and the controller's own, which needs no ClusterRole (default: all)")
	flags.StringArrayVar(&r.trusted, "trusted-namespaces", nil, "Namespaces (globs) whose sources reach every cluster; an empty value trusts none (default: the controller's)")
	flags.BoolVar(&options.Policy.SingleTenant, "single-tenant", false, "Trust every namespace, and look for clusters in all, as Nephio does")
	flags.StringArrayVar(&r.projects, "argocd-projects", nil, "Argo CD projects (globs) whose clusters count like any other; no source reaches those of other projects")
	shared.addCredentials(flags)
	r.kinds.add(flags)

	flags.BoolVar(&options.Policy.Prune, "prune", defaults.Prune, "Delete copies that are no longer wanted; with =false they stay until you run prune --yes")
	flags.DurationVar(&options.Policy.PruneDelay, "prune-delay", defaults.PruneDelay, "How long a copy must be unwanted before it is deleted")
	flags.BoolVar(&options.Policy.PruneBreaker, "prune-breaker", defaults.PruneBreaker,
		"Hold the copies if a cluster would lose more than 5 sources, and more than half")

	flags.IntVar(&options.Fleet.MaxWatched, "max-watched-clusters", 0, "How many clusters are watched; the rest are listed (default: as many as the limits on memory and open files allow)")
	flags.DurationVar(&options.Fleet.ListInterval, "list-interval", defaultListInterval, "How often a cluster that is not watched is listed; at least 1s")
	flags.IntVar(&options.Fleet.ClientCacheSize, "client-cache-size", 0, "How many idle clients of unwatched clusters stay connected (default: as many as the limits on memory and open files allow)")
	flags.Float32Var(&shared.access.Client.QPS, "cluster-qps", 0, "The most requests per second to one cluster, with bursts of twice that; at least 5 (default: as many as it answers well)")

	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Work only while holding the Lease, so that no two controllers write at once, and a restore of the hub is noticed")
	flags.IntVar(&options.Shards, "shards", 1, "Split the clusters into this many shards, which the replicas share; at most 64")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", "0", "Address of /healthz and /readyz, such as :8081; 0 is off")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "Address of /metrics, such as :8080; 0 is off")
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", false, "Serve metrics by HTTPS, to tokens that the hub allows to get /metrics")
	flags.StringVar(&options.MetricsCertDir, "metrics-cert-dir", "", "Directory with tls.crt and tls.key for --metrics-secure (default: self-signed)")
	flags.StringVar(&r.logLevel, "log-level", "info", "One of error, info and debug")
	flags.StringVar(&r.logFormat, "log-format", "text", "One of text and json")
	return command
}

func (r *runCommand) run(command *cobra.Command, _ []string) error {
	log, err := newLogger(command.ErrOrStderr(), r.logLevel, r.logFormat)
	if err != nil {
		return err
	}
	r.fit(command.Flags(), app.ReadCapacity())
	if err := r.check(); err != nil {
		return err
	}
	r.access.Hub, err = r.config()
	if err != nil {
		return err
	}
	options := r.options
	options.Fleet.Access = r.access
	options.InferredNamespace = r.givenNamespace() == ""
	options.Namespace, err = r.ownNamespace(command.Context())
	if err != nil {
		return err
	}
	options.Fleet.Busy, options.Fleet.Starved = limiter.ProcessIsBusy, limiter.WatchLoad(command.Context(), limiter.ProcessIsBusy).Starved
	if r.trusted == nil {
		options.Policy.Trusted = source.NewGlobs(options.Namespace)
	}
	klog.SetLogger(log.V(1))
	runtimelog.SetLogger(log.V(1))
	return app.Run(logr.NewContext(command.Context(), log), options)
}

// fit sets what no flag has.
func (r *runCommand) fit(flags *pflag.FlagSet, capacity app.Capacity) {
	fleet := &r.options.Fleet
	if !flags.Changed("max-watched-clusters") {
		fleet.MaxWatched = capacity.WatchedClusters()
	}
	if !flags.Changed("client-cache-size") {
		fleet.ClientCacheSize = capacity.CachedClients(fleet.MaxWatched)
	}
}

func (r *runCommand) check() (err error) {
	options := &r.options
	if r.watched != nil {
		// An empty list must not mean the whole hub, since a template that has lost its value would widen the scope.
		watched, err := source.ParseNamespaces(strings.Join(r.watched, ","))
		switch {
		case source.NewGlobs(strings.Join(r.watched, ",")).Empty():
			return usagef("--watch-namespaces is empty; name at least one, or leave the flag out to watch them all")
		case err != nil:
			return usagef("--watch-namespaces: %v", err)
		case len(watched.Patterns) > 0:
			return usagef("--watch-namespaces: %q is a glob, which needs the right to list Namespaces; write exact names", watched.Patterns[0])
		}
		options.WatchNamespaces = watched.Names
	}
	// An empty list is how one trusts no namespace.
	if list := strings.Join(r.trusted, ","); !source.NewGlobs(list).Empty() {
		options.Policy.Trusted, err = source.ParseNamespaces(list)
		if err != nil {
			return usagef("--trusted-namespaces: %v", err)
		}
	}
	if list := strings.Join(r.projects, ","); !source.NewGlobs(list).Empty() {
		options.Policy.ArgoCDProjects, err = source.ParseProjects(list)
		if err != nil {
			return usagef("--argocd-projects: %v", err)
		}
	}
	options.Kinds, err = r.kinds.read()
	if err != nil {
		return err
	}
	for flag, address := range map[string]string{"metrics": options.MetricsAddress, "health-probe": options.ProbeAddress} {
		if _, _, err := net.SplitHostPort(address); err != nil && address != "0" {
			return usagef("--%s-bind-address: %q is not an address; write HOST:PORT, :PORT or 0", flag, address)
		}
	}
	switch {
	case options.Policy.PruneDelay < 0:
		return usagef("--prune-delay must not be negative")
	case options.Shards < 1 || options.Shards > shard.MaxCount:
		return usagef("--shards must be from 1 to %d", shard.MaxCount)
	case options.Shards > 1 && !options.LeaderElect:
		return usagef("--shards needs leader election, or two replicas could write to one cluster; remove --leader-elect=false")
	case options.Fleet.MaxWatched < 0:
		return usagef("--max-watched-clusters must not be negative")
	case options.Fleet.ListInterval < time.Second:
		return usagef("--list-interval must be at least 1s")
	case options.Fleet.ClientCacheSize < 1:
		return usagef("--client-cache-size must be at least 1")
	case r.access.Client.QPS != 0 && r.access.Client.QPS < 5:
		return usagef("--cluster-qps must be at least 5, or requests would time out while they queue")
	}
	return nil
}

// ownNamespace returns the one with the controller's Lease. Outside a Pod that is the installed controller's,
// if there is one. In any other, this process would be a second install, and would write beside the first.
func (r *runCommand) ownNamespace(ctx context.Context) (string, error) {
	if given := r.givenNamespace(); given != "" {
		return given, nil
	}
	hub, err := r.connect()
	if err != nil {
		return "", err
	}
	installed, err := hub.Controller(ctx)
	switch {
	case errors.Is(err, lookup.ErrNoController):
		return r.contextNamespace(), nil
	case err != nil:
		return "", err
	}
	return installed.Namespace, nil
}

func (r *runCommand) givenNamespace() string {
	return cmp.Or(words.Fold(r.controllerNamespace), podNamespace())
}

func podNamespace() string {
	namespace, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // There is none outside a Pod.
	return strings.TrimSpace(string(namespace))
}

// newLogger offers no level beyond logr's V(1): at higher ones, client-go prints what it sends.
func newLogger(out io.Writer, level, format string) (logr.Logger, error) {
	const debug = slog.LevelInfo - 1
	threshold, known := map[string]slog.Level{"error": slog.LevelError, "info": slog.LevelInfo, "debug": debug}[words.Fold(level)]
	if !known {
		return logr.Discard(), usagef("--log-level: %q is not a level; write error, info or debug", level)
	}
	options := &slog.HandlerOptions{Level: threshold, ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.LevelKey && attribute.Value.Any() == debug {
			return slog.Any(slog.LevelKey, slog.LevelDebug)
		}
		return attribute
	}}
	switch words.Fold(format) {
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(out, options)), nil
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(out, options)), nil
	}
	return logr.Discard(), usagef("--log-format: %q is not a format; write text or json", format)
}
