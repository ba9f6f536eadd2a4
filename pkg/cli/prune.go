package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/secret-courier/secret-courier/pkg/internal/command/prune"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

type pruneCommand struct {
	*hubFlags
	options prune.Options
	source  string
	format  format
}

func newPrune(shared *hubFlags) *cobra.Command {
	p := &pruneCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "prune", Short: "List held and kept copies, and delete them when told to",
		Long: pruneHelp, Args: cobra.NoArgs, RunE: shared.showing(p.run),
		Example: `  secret-courier prune
  # Complete the removals that the breaker or --prune=false holds.
  secret-courier prune --yes
  # Any other copy is deleted only by the name of its source.
  secret-courier prune --source default/git-token --cluster edge01 --yes`,
	}
	command.Flags().StringVar(&p.options.Cluster, "cluster", "", "Look only at this cluster, as NAME or NAMESPACE/NAME")
	command.Flags().StringVar(&p.source, "source", "", "Take the copies of source `NAMESPACE/NAME`, whatever holds or keeps them")
	command.Flags().BoolVar(&p.options.Delete, "yes", false, "Delete; without this, only list")
	addOutput(command.Flags(), &p.format)
	shared.addCredentials(command.Flags())
	_ = command.RegisterFlagCompletionFunc("cluster", shared.completeClusters) // It fails only for a flag that does not exist.
	return command
}

func (p *pruneCommand) run(command *cobra.Command, _ []string) error {
	// An unset shell variable must not widen a deletion.
	if command.Flags().Changed("cluster") && words.Fold(p.options.Cluster) == "" {
		return usagef("--cluster is empty; name a cluster, or leave the flag out")
	}
	if command.Flags().Changed("source") {
		if !strings.Contains(p.source, "/") {
			return usagef("--source: %q is not NAMESPACE/NAME", p.source)
		}
		named, err := p.sourceName(p.source)
		if err != nil {
			return err
		}
		p.options.Source = &named
	}
	output := &pruneOutput{Result: prune.NewResult(), yes: p.options.Delete, bySource: p.options.Source != nil}
	hub, err := p.connect()
	if err == nil {
		p.options.Access, p.options.Progress = p.access, p.progress.reading
		output.Result, err = prune.Run(command.Context(), hub, p.options)
	}
	return present(p.out, p.format, output, err)
}
