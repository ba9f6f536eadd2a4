package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// overview is what status shows, and its JSON form. It is released: extend it, never change it.
type overview struct {
	// Items has the status object of each source.
	Items []*api.SecretDelivery `json:"items"`
	// Removals has the leftovers of each cluster, by the cluster's name.
	Removals map[string][]model.Removal `json:"removals,omitempty"`
	// UnlistedClusters counts the clusters with leftovers for which the controller's ConfigMap has no room.
	UnlistedClusters int `json:"unlistedClusters,omitempty"`
}

func newOverview(sources holdings.Overview, controller *controllerinfo.Info) overview {
	return overview{Items: sources.Deliveries, Removals: controller.Removals, UnlistedClusters: controller.UnlistedClusters}
}

func (o overview) equal(other overview) bool {
	return equality.Semantic.DeepEqual(o.Items, other.Items) && equality.Semantic.DeepEqual(o.Removals, other.Removals) && o.UnlistedClusters == other.UnlistedClusters
}

type statusCommand struct {
	*hubFlags
	format     format
	watch      bool
	allTargets bool
	readers    bool
	cluster    string

	hub *lookup.Hub
	// name is empty unless one source is asked about.
	name types.NamespacedName
}

func newStatus(shared *hubFlags) *cobra.Command {
	s := &statusCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "status [NAME]", Short: "Show where sources have been delivered, and why targets wait",
		Long: statusHelp,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: shared.completeSources, RunE: shared.showing(s.run),
		Example: `  secret-courier status -A
  secret-courier status git-token -n default
  # Who holds the current value, and who does not?
  secret-courier status git-token --all-targets
  # Which Pods read it, and which of them have an earlier value?
  secret-courier status git-token --readers
  # What does one cluster hold? It need not be reachable.
  secret-courier status --cluster edge01
  secret-courier status -A -o json`,
	}
	shared.addNamespace(command, true)
	addOutput(command.Flags(), &s.format)
	command.Flags().BoolVarP(&s.watch, "watch", "w", false, "Print again at every change")
	command.Flags().BoolVar(&s.allTargets, "all-targets", false, "List every target of the source, and what it holds")
	command.Flags().StringVar(&s.cluster, "cluster", "", "Show what this cluster holds, as NAME or NAMESPACE/NAME")
	command.Flags().BoolVar(&s.readers, "readers", false, "Connect to the clusters, and list the Pods that read the source's copies")
	shared.addCredentials(command.Flags())
	return command
}

func (s *statusCommand) checkFlags(named, byCluster bool) error {
	switch {
	case named && s.allNamespaces:
		return usagef("a name is looked up in one namespace; use -n instead of -A")
	case byCluster && words.Fold(s.cluster) == "":
		return usagef("--cluster is empty; name a cluster, or leave the flag out")
	case byCluster && (named || s.allTargets):
		return usagef("--cluster shows every source on a cluster; leave out the name and --all-targets, or --cluster")
	case s.readers && (!named || s.allTargets || s.watch):
		return usagef("--readers is about one source; name it, and leave out --all-targets, --cluster and --watch")
	case s.allTargets && !named:
		return usagef("--all-targets is about one source; name it")
	case s.watch && (byCluster || s.allTargets):
		return usagef("--watch does not go with --cluster or --all-targets; try kubectl get clusterdeliveries --watch")
	}
	return nil
}

func (s *statusCommand) run(command *cobra.Command, args []string) (err error) {
	if err := s.checkFlags(len(args) > 0, command.Flags().Changed("cluster")); err != nil {
		return err
	}
	if len(args) > 0 {
		s.hub, s.name, err = s.connectFor(args[0])
	} else {
		s.hub, err = s.connect()
	}
	if err != nil {
		return err
	}
	ctx := command.Context()
	if s.allTargets {
		if err := s.hub.CheckWatched(ctx, s.name.Namespace); err != nil {
			return err
		}
	}
	switch {
	case s.cluster != "":
		return s.showCluster(ctx)
	case s.readers:
		return s.showReaders(ctx)
	case s.allTargets:
		return s.showAllTargets(ctx)
	}
	sources, err := s.hub.Overviews(ctx, cmp.Or(s.name.Namespace, s.scope()), s.name.Name)
	switch {
	case err != nil:
		return err
	case s.watch:
		return s.follow(ctx, sources)
	}
	return s.showOverview(ctx, sources)
}

func (s *statusCommand) showOverview(ctx context.Context, sources *lookup.Overviews) error {
	controller, liveness := s.readController(ctx)
	now := sources.Now(controller.Scope)
	if s.name.Name != "" && len(now.Deliveries) == 0 {
		if table, err := s.hub.SourceTable(ctx, s.name); err == nil && len(table.Leftovers) > 0 {
			return fmt.Errorf("%s is not a source any more, but %s; see secret-courier status %s --all-targets",
				s.name, words.Count(len(table.Leftovers), "copy remains", "copies remain"), s.name)
		}
		return s.noSource(ctx)
	}
	printNotes(s.complaints, words.NonEmpty(liveness.Warning(now.UnreportedSince)))
	if s.name.Name == "" {
		printNotes(s.complaints, words.ForbiddenNamespaces(controller.Scope))
	}
	if now.Assumed {
		printNotes(s.complaints, []string{holdings.AssumedNote})
	}
	return s.print(newOverview(now, controller))
}

// showCluster is status --cluster.
func (s *statusCommand) showCluster(ctx context.Context) error {
	table, err := s.hub.ClusterTable(ctx, s.cluster, s.sourceNamespace())
	if err != nil {
		return err
	}
	printNotes(s.complaints, table.Notes)
	if s.format != "" {
		return encode(s.out, s.format, table)
	}
	printClusterHoldings(s.out, table)
	return nil
}

// showAllTargets is status NAME --all-targets.
func (s *statusCommand) showAllTargets(ctx context.Context) error {
	table, err := s.hub.CompleteSourceTable(ctx, s.name)
	if err != nil {
		return err
	}
	if table.Source.Gone() && len(table.Targets)+len(table.Leftovers) == 0 {
		return s.noSource(ctx)
	}
	printNotes(s.complaints, table.Notes)
	if s.format != "" {
		return encode(s.out, s.format, table.Table)
	}
	printSourceHoldings(s.out, table)
	return nil
}

// noSource returns the error for a name that is no source, with the reason if there is a Secret of that name.
func (s *statusCommand) noSource(ctx context.Context) error {
	if secret, err := s.hub.SecretMetadata(ctx, s.name); err == nil && !source.IsSource(secret) {
		return fmt.Errorf("%s %s", s.name, source.WhyNoSource(secret))
	}
	return fmt.Errorf("%s is not a source; check the name and -n, or annotate the Secret with %s", s.name, api.AnnotationClusters)
}

// readController returns an empty Info if the controller's ConfigMap cannot be read, so that a tenant still sees their own sources.
func (s *statusCommand) readController(ctx context.Context) (*controllerinfo.Info, holdings.Liveness) {
	controller, liveness, err := s.hub.ControllerAndLiveness(ctx)
	switch {
	case err == nil:
		return controller, liveness
	case s.name.Name != "" || liveness.Down != "":
	case apierrors.IsForbidden(err):
		s.complaints.line("warning: you may not read the controller's ConfigMap, so leftover copies are not shown; see secret-courier clusters")
	default:
		s.complaints.line("warning: held and kept copies are not shown: %v", err)
	}
	return &controllerinfo.Info{}, liveness
}

func (s *statusCommand) print(shown overview) error {
	one := s.name.Name != "" && len(shown.Items) == 1
	switch {
	case s.format != "" && one:
		return encode(s.out, s.format, shown.Items[0])
	case s.format != "":
		return encode(s.out, s.format, shown)
	case one:
		printSource(s.out, s.name, &shown.Items[0].Status)
		printContents(s.out, &shown.Items[0].Status)
		return nil
	case len(shown.Items) == 0:
		s.out.line("No sources in %s.", cmp.Or(s.name.Namespace, s.scope(), "any namespace"))
	default:
		printSources(s.out, shown.Items, s.allNamespaces)
	}
	printRemovals(s.out, shown)
	return nil
}
