package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// requestCommand is promote or rollback.
type requestCommand struct {
	*hubFlags
	action  source.Action
	all     bool
	timeout time.Duration
}

func newPromote(shared *hubFlags) *cobra.Command {
	r := &requestCommand{hubFlags: shared, action: source.Promote}
	command := r.command("promote NAME", "Let a rollout's wave pass, try a failed version again, or go by a restored hub", promoteHelp, `  secret-courier promote regcred
  # The old credential has leaked: skip the remaining waves.
  secret-courier promote regcred --all
  # After a restore of the hub: overwrite the copies that are newer than it.
  secret-courier promote git-token`)
	command.Flags().BoolVar(&r.all, "all", false, "Give the version to every cluster at once, with no check")
	return command
}

func newRollback(shared *hubFlags) *cobra.Command {
	r := &requestCommand{hubFlags: shared, action: source.RollBack}
	return r.command("rollback NAME", "Return every cluster to the stable version, or to the one before if the rollout is complete", rollbackHelp, "  secret-courier rollback regcred")
}

func (r *requestCommand) command(use, short, long, example string) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: long, Example: example, Args: cobra.ExactArgs(1), ValidArgsFunction: r.completeSources, RunE: r.showing(r.run)}
	r.addNamespace(command, false)
	command.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "How long to wait for the controller to answer")
	return command
}

func (r *requestCommand) run(command *cobra.Command, args []string) error {
	if r.timeout < 0 {
		return usagef("--timeout must not be negative")
	}
	hub, name, err := r.connectFor(args[0])
	if err != nil {
		return err
	}
	asking := request.Rollout{Hub: hub, Source: name, Action: r.action, Timeout: r.timeout}
	if r.all {
		asking.Action = source.PromoteAll
	}
	out := r.out
	sent, err := asking.Send(command.Context())
	switch {
	case err != nil:
		return err
	case sent.Action == source.Accept:
		out.line("The copies of %s will go by what this hub has, also where they were newer. To follow that: secret-courier wait %s", name, name)
		return nil
	case sent.Version == 0:
		out.line("Asked for %s of %s as it is now. Its status cannot be read, so see its events for the outcome.", sent.Action, name)
		return nil
	}
	r.progress.say("Waiting for the controller to answer")
	answer, err := asking.Await(command.Context(), sent)
	if answer != nil {
		printRollout(out, answer)
	}
	return err
}
