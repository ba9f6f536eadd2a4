package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/secret-courier/secret-courier/pkg/internal/command/revoke"
	"github.com/secret-courier/secret-courier/pkg/internal/command/wait"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// revokeOldCommand ends as wait --for=safe-to-revoke does, and has the same JSON form.
type revokeOldCommand struct {
	waitCommand
	confirmed bool
}

func newRevokeOld(shared *hubFlags) *cobra.Command {
	r := &revokeOldCommand{waitCommand: waitCommand{hubFlags: shared}}
	command := &cobra.Command{
		Use: "revoke-old NAME --yes", Short: "After a leak: send the present value everywhere at once, and destroy the earlier ones",
		Long: revokeOldHelp,
		Example: `  kubectl patch secret db -p '{"stringData":{"password":"new"}}'
  secret-courier revoke-old db --yes --timeout=10m`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: shared.completeSources, RunE: shared.showing(r.run),
	}
	shared.addNamespace(command, false)
	command.Flags().BoolVar(&r.confirmed, "yes", false, "Do it; without this, only show what has an earlier value")
	command.Flags().DurationVar(&r.timeout, "timeout", 30*time.Second, "How long to wait until it is safe to revoke; 0 looks once")
	addTerms(command.Flags(), &r.terms)
	addOutput(command.Flags(), &r.format)
	shared.addCredentials(command.Flags())
	return command
}

func addTerms(flags *pflag.FlagSet, terms *revoke.Terms) {
	flags.DurationVar(&terms.ChangedWithin, "changed-within", words.Day, "Refuse unless a copy has changed this recently, since the new value may not have reached the hub; 0 skips this check")
	flags.BoolVar(&terms.TrustVolumes, "trust-volumes", false, "Take programs to read a volume again once it has changed, and new Pods to have got a new immutable copy")
}

func checkTerms(terms revoke.Terms) error {
	if terms.ChangedWithin < 0 {
		return usagef("--changed-within must be a time such as 24h or 720h")
	}
	return nil
}

func (r *revokeOldCommand) run(command *cobra.Command, args []string) error {
	if r.timeout < 0 {
		return usagef("--timeout must not be negative")
	}
	if err := checkTerms(r.terms); err != nil {
		return err
	}
	result := r.newResult()
	waiter, err := r.prepare(args)
	if err == nil {
		err = r.destroy(command, waiter, result)
	}
	if err == nil {
		err = r.await(command, waiter, wait.SafeToRevoke(command.Context(), r.terms), result)
	}
	return present(r.out, r.format, result, err)
}

// destroy puts what it has found in the result if it goes no further.
func (r *revokeOldCommand) destroy(command *cobra.Command, waiter *wait.Wait, result *waitResult) error {
	out, name := r.out, waiter.Sources[0].Name
	old := revoke.Old{Looker: revoke.Looker{Hub: waiter.Hub, Access: r.access, Progress: r.progress.reading}, Name: name, Terms: r.terms}
	look, err := old.Prepare(command.Context())
	if err == nil && !r.confirmed {
		if r.format == "" {
			printLook(out, look)
		}
		return usagef("nothing was changed; to give every cluster the present value at once, and destroy the earlier ones for good, add --yes")
	}
	if err != nil {
		if look != nil {
			result.Items = append(result.Items, waitItem{Source: name.String(), Message: err.Error(), Report: look.Report})
		}
		return fmt.Errorf("nothing was changed: %w", err)
	}
	r.progress.say("Destroying the earlier values")
	if err := old.Destroy(command.Context(), look); err != nil {
		return err
	}
	if r.format == "" {
		out.line("Every cluster is being given the present value of %s, and the hub stores no earlier one.", name)
	}
	return nil
}
