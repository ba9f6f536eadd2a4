package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/command/unregister"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/remote"
)

type unregisterCommand struct {
	*hubFlags
	clusterAccess
	yes, forget, keepAccount bool
	timeout                  time.Duration
}

func newUnregister(shared *hubFlags) *cobra.Command {
	u := &unregisterCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "unregister CLUSTER [--yes | --forget]", Short: "Drain a cluster, and remove the account and the Secret that register made", Args: cobra.ExactArgs(1), RunE: shared.showing(u.run),
		Long: unregisterHelp,
		Example: `  # See what would go.
  secret-courier unregister edge01 --from-context edge01 --context hub
  secret-courier unregister edge01 --from-context edge01 --context hub --yes
  # edge02 was deregistered without a drain, and has been destroyed since.
  secret-courier unregister edge02 --forget`,
		ValidArgsFunction: shared.completeClusters,
	}
	flags := command.Flags()
	u.addAccessFlags(flags)
	flags.StringVarP(&shared.namespace, "namespace", "n", "", "The registration's namespace (default: any)")
	flags.BoolVar(&u.yes, "yes", false, "Do it; without this, only show what would go")
	flags.BoolVar(&u.keepAccount, "keep-account", false, "Leave the account on the cluster; =false removes it although another hub may use it")
	flags.DurationVar(&u.timeout, "timeout", 2*time.Minute, "How long to wait for the drain, and then for the account to go")
	flags.BoolVar(&u.forget, "forget", false, "Only delete the hub's record of a cluster whose registration has gone. Its copies stay where they are")
	return command
}

func (u *unregisterCommand) run(command *cobra.Command, args []string) error {
	asked := remote.ParseID(words.Fold(args[0]))
	switch {
	case asked.Name == "":
		return usagef("name a cluster, as NAME or NAMESPACE/NAME")
	case u.forget && (u.fromFile+u.fromContext != "" || command.Flags().Changed("keep-account")):
		return usagef("--forget connects to no cluster, and removes no account; leave out either it, or --from-context, --from-kubeconfig and --keep-account")
	case u.fromFile != "" && u.fromContext != "":
		return usagef("say how you reach the cluster with either --from-context or --from-kubeconfig, not both")
	case u.timeout < 0:
		return usagef("--timeout must not be negative")
	case !u.forget && asked == remote.InCluster:
		return usagef("the hub has no registration; take in-cluster off its sources")
	}
	asked.Namespace = cmp.Or(asked.Namespace, words.Fold(u.namespace))
	hub, err := u.connect()
	if err != nil {
		return err
	}
	if u.forget {
		return u.forgetRecord(command, hub, asked)
	}
	return u.remove(command, hub, asked)
}

func (u *unregisterCommand) remove(command *cobra.Command, hub *lookup.Hub, asked remote.ID) (err error) {
	options := unregister.Options{
		Hub: hub, Asked: asked, Fallback: u.contextNamespace(), Timeout: u.timeout, KeepAccount: ifGiven(command.Flags(), "keep-account", u.keepAccount),
	}
	if options.Config, err = u.config(); err != nil {
		return err
	}
	if options.Access, options.Kubeconfig, err = u.load(u.hubFlags); err != nil {
		return err
	}
	ctx, out, complaints := command.Context(), u.out, u.complaints
	u.progress.say("Reading the hub and the cluster")
	giveUp := u.awaitClusterLogin(options)
	removal, err := unregister.Prepare(ctx, options)
	giveUp()
	if err != nil {
		return err
	}
	warnOfDrain(ctx, complaints, hub, removal.ID)
	for _, warning := range removal.Warnings {
		complaints.line("Warning: %s", warning)
	}
	if !u.yes {
		printCopies(out, removal.Record, holdings.DrainWouldRemove)
		out.line("With --yes, this would:")
		for _, step := range removal.Steps() {
			out.line(" - %s", step)
		}
		return usagef("nothing was changed; to unregister %s, add --yes", removal.ID)
	}
	out.line("Unregistering cluster %s ...", removal.ID)
	err = removal.Run(ctx, steps{out})
	if err != nil {
		printCopies(complaints, removal.Record, holdings.AwaitsDrain)
		return err
	}
	out.line("%s", removal.Outcome())
	return nil
}

// awaitClusterLogin is awaitLogin for the way to the cluster. If no flag names that, it may be any user of the kubeconfig.
func (u *unregisterCommand) awaitClusterLogin(options unregister.Options) (giveUp func()) {
	if options.Access != nil {
		return u.awaitLogin(options.Access.Config())
	}
	for _, user := range options.Kubeconfig.AuthInfos {
		if mayPrompt(user.Exec) {
			return u.progress.hold()
		}
	}
	return func() {}
}

func (u *unregisterCommand) forgetRecord(command *cobra.Command, hub *lookup.Hub, asked remote.ID) error {
	record, err := request.Forget(command.Context(), hub, asked, u.contextNamespace())
	if err != nil {
		return err
	}
	out := u.out
	printCopies(out, record, func(api.TargetGroup) bool { return true })
	out.line("Forgot %s. If it lives on, it may still have these copies, and no command counts them any more.", record.Cluster)
	return nil
}
