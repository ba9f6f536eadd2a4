package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// clusterList is the JSON form of clusters. It is released: extend it, never change it.
type clusterList struct {
	// Items has the clusters, in order of name.
	Items []holdings.Cluster `json:"items"`
	// Notes says what is left out, or may be out of date.
	Notes []string `json:"notes,omitempty"`
}

type clustersCommand struct {
	*hubFlags
	format   format
	selector string
}

func newClusters(shared *hubFlags) *cobra.Command {
	c := &clustersCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "clusters", Short: "List the known clusters, those with problems first",
		Long: clustersHelp, Args: cobra.NoArgs, RunE: shared.showing(c.run),
		Example: `  secret-courier clusters -A
  # Try a selector before you put it on a source.
  secret-courier clusters -n fleet -l 'ring in (dev,staging)'`,
	}
	command.Flags().StringVarP(&shared.namespace, "namespace", "n", "", "The registrations' namespace (default: the context's)")
	command.Flags().BoolVarP(&shared.allNamespaces, "all-namespaces", "A", false, "Take the clusters of every namespace")
	command.Flags().StringVarP(&c.selector, "selector", "l", "", "Take only the clusters whose labels match")
	addOutput(command.Flags(), &c.format)
	return command
}

func (c *clustersCommand) run(command *cobra.Command, _ []string) error {
	selector, err := source.ParseSelector(cmp.Or(strings.TrimSpace(c.selector), "*"))
	if err != nil {
		return usagef("--selector: %v", err)
	}
	hub, err := c.connect()
	if err != nil {
		return err
	}
	list, err := c.read(command.Context(), hub)
	if err != nil {
		return err
	}
	known := len(list.Items)
	list.Items = slices.DeleteFunc(list.Items, func(cluster holdings.Cluster) bool { return !selector.Matches(labels.Set(cluster.Labels)) })
	printNotes(c.complaints, list.Notes)

	out := c.out
	switch {
	case c.format != "":
		return encode(out, c.format, list)
	case len(list.Items) > 0:
		printClusters(out, list.Items, c.allNamespaces)
	case known > 0:
		out.line("None of %s matches.", words.Count(known, "cluster", "clusters"))
	case c.allNamespaces:
		out.line("No clusters in any namespace.")
	default:
		out.line("No clusters in %s. To look everywhere: secret-courier clusters -A", c.scope())
	}
	return nil
}

func (c *clustersCommand) read(ctx context.Context, hub *lookup.Hub) (list clusterList, err error) {
	var stored holdings.Records
	if c.allNamespaces {
		stored, err = hub.Records(ctx, c.sourceNamespace())
	} else {
		stored, err = hub.RecordsIn(ctx, c.sourceNamespace())
	}
	if err != nil {
		return list, err
	}
	rollouts, err := hub.Rollouts(ctx, c.sourceNamespace())
	if err != nil {
		list.Notes = append(list.Notes, "the sources' status cannot be read, so a cluster that a rollout holds back shows as Delivered")
	}
	list.Items = holdings.Clusters(stored, rollouts)
	controller, liveness, err := hub.ControllerAndLiveness(ctx)
	list.Notes = append(list.Notes, words.NonEmpty(stored.Limitation(), liveness.Warning(time.Time{}))...)
	if err == nil {
		list.Notes = append(list.Notes, words.UnknownKinds("the controller", controller.UnknownKinds)...)
	}
	if len(list.Items) == 0 {
		list.Notes = append(list.Notes, "found no record of a cluster; if one is registered, "+holdings.NoRecordsHint)
	}
	return list, nil
}
