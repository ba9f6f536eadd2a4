package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

type drainCommand struct {
	*hubFlags
	yes     bool
	timeout time.Duration
}

func newDrain(shared *hubFlags) *cobra.Command {
	d := &drainCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "drain CLUSTER", Short: "Remove all copies and wiring from a cluster, and deliver no more to it",
		Long: drainHelp, Args: cobra.ExactArgs(1), RunE: shared.showing(d.run),
		Example: `  # See what would go.
  secret-courier drain edge01
  secret-courier drain fleet/edge01 --yes`,
		ValidArgsFunction: shared.completeClusters,
	}
	command.Flags().StringVarP(&shared.namespace, "namespace", "n", "", "The registration's namespace (default: any, if only one has the name)")
	command.Flags().BoolVar(&d.yes, "yes", false, "Do it; without this, only show what would go")
	command.Flags().DurationVar(&d.timeout, "timeout", 2*time.Minute, "How long to wait; the controller goes on after that")
	return command
}

func (d *drainCommand) run(command *cobra.Command, args []string) error {
	if d.timeout < 0 {
		return usagef("--timeout must not be negative")
	}
	if remote.ParseID(words.Fold(args[0])) == remote.InCluster {
		return usagef("the hub has no registration, so it cannot be drained; take in-cluster off its sources")
	}
	hub, err := d.connect()
	if err != nil {
		return err
	}
	ctx, out, complaints := command.Context(), d.out, d.complaints
	cluster, _, err := d.findCluster(ctx, hub, args[0])
	if err != nil {
		return err
	}
	warnOfDrain(ctx, complaints, hub, cluster.ID)
	if !d.yes {
		record, err := hub.Record(ctx, cluster.ID)
		if err != nil {
			out.line("Cannot show what %s holds: %v", cluster.ID, err)
		}
		printCopies(out, record, holdings.DrainWouldRemove)
		return usagef("nothing was changed; to remove all copies and wiring from %s, add --yes", cluster.ID)
	}
	d.progress.say("Starting the drain")
	annotated, err := request.Drain(ctx, hub, cluster, d.timeout)
	if err != nil {
		return err
	}
	if annotated != nil {
		out.line("Set %s=true on %s.", api.AnnotationDrain, routing.Describe(*annotated))
	}
	record, err := request.AwaitDrain(ctx, hub, cluster, d.timeout, func(remaining string) {
		d.progress.say("Waiting for the drain: " + cmp.Or(remaining, "no report yet"))
	})
	if err != nil {
		printCopies(complaints, record, holdings.AwaitsDrain)
		return fmt.Errorf("%w. The annotation stays, so the controller goes on; to follow it: %s", err, words.ClusterStatusCommand(cluster.ID.String()))
	}
	next := "You can now delete its registration."
	if model.RegisterRecordFor(cluster) != nil {
		next = "To remove its account and its registration, run secret-courier unregister " + words.ShellWord(cluster.ID.String())
	}
	out.line("%s is drained. %s", cluster.ID, next)
	if record.Leftovers > 0 {
		out.line("These belong to another install or registration, and stay:")
		printCopies(out, record, func(api.TargetGroup) bool { return true })
		out.line("To delete them too, first run: secret-courier prune --cluster %s --source NS/NAME --yes", words.ShellWord(cluster.ID.String()))
	}
	return nil
}

// warnOfDrain says what would keep a drain from ending, or a rollout from moving after it.
func warnOfDrain(ctx context.Context, complaints screen, hub *lookup.Hub, id remote.ID) {
	printNotes(complaints, words.NonEmpty(hub.Liveness(ctx).Warning(time.Time{})))
	// A caller who may not read the sources' status goes without the warning.
	rollouts, _ := hub.Rollouts(ctx, id.Namespace)
	if sources := holdings.LeftWithoutFirstWave(rollouts, id); len(sources) > 0 {
		complaints.line("Warning: %s is the only cluster in the first wave of %s. Without it, a new version waits until you label another.",
			id, words.FirstOf(sources, 5))
	}
}

// printCopies prints those groups of a cluster's record that pass a test. The record may be nil.
func printCopies(out screen, record *records.Record, shown func(api.TargetGroup) bool) {
	if record == nil {
		return
	}
	var rows [][]cell
	for _, group := range record.Groups {
		if shown(group) {
			rows = append(rows, cells(group.Source, group.Name, words.FirstOf(group.Namespaces, 5), group.Message))
		}
	}
	if len(rows) > 0 {
		out.table([]heading{{"SOURCE", identity}, {"COPY", identity}, {"NAMESPACES", phrase}, {"MESSAGE", remark}}, rows)
	}
}
