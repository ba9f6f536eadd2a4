// Package cli is the secret-courier command line: its flags, and how results are printed. It is no API for other programs.
//
// It decides nothing about what is true or safe. Those rules, and all reading of the hub, are under pkg/internal/command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
)

// commandFailed is an error in doing what was asked, and exits with 1. Every other error, cobra's included, is one of usage, and exits with 2.
type commandFailed struct{ error }

// usageError is a mistake in the command line that a command finds only once it runs.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// isUsage reports whether an error can be mended by another command line.
func isUsage(err error) bool {
	_, usage := errors.AsType[usageError](err)
	return usage || lookup.IsAmbiguous(err)
}

// Main runs a command line, and returns 0 if it is done, 1 if not, and 2 for wrong usage.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	klog.SetLogger(logr.Discard()) // Commands say in their own words what went wrong, so client-go's log is not shown.
	root := newRoot(streams)
	rest := args[1:]
	switch program := strings.TrimSuffix(filepath.Base(args[0]), ".exe"); program {
	case "kubectl_complete-courier":
		rest = append([]string{cobra.ShellCompRequestCmd}, rest...)
	case "kubectl-courier":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl courier"}
		for _, command := range append(root.Commands(), root) {
			command.Example = strings.ReplaceAll(command.Example, "  secret-courier ", "  kubectl courier ")
		}
	}
	root.SetArgs(rest)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	out, message := newScreen(streams.ErrOut), strings.Join(strings.Fields(err.Error()), " ")
	if _, failed := errors.AsType[commandFailed](err); failed {
		out.line("error: %s", message)
		return 1
	}
	out.line("error: %s (see %s --help)", message, command.CommandPath())
	return 2
}

func newRoot(streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:   "secret-courier",
		Short: "Deliver annotated Secrets from a management cluster to other clusters",
		Long:  rootHelp,
		Example: `  secret-courier run
  kubectl annotate secret git-token secret-courier.io/clusters=edge01,edge02
  secret-courier wait git-token --timeout=1m`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	shared := newHubFlags(root.PersistentFlags())
	shared.console = newConsole(streams)
	addGroup(root, "see", "See what is where", newStatus(shared), newClusters(shared), newHistory(shared))
	addGroup(root, "deliver", "Deliver a change", newPlan(shared), newWait(shared), newPause(shared), newResume(shared))
	addGroup(root, "rotate", "Rotate and revoke", newPromote(shared), newRollback(shared), newRevokeOld(shared))
	addGroup(root, "clusters", "Add and remove clusters", newRegister(shared), newDrain(shared), newUnregister(shared))
	addGroup(root, "operate", "Operate", newRun(shared), newPrune(shared))
	root.AddCommand(newVersion())
	fitHelp(root, shared.out)
	shared.complete(root)
	return root
}

// doing wraps a command's run function, so that its errors exit with 1 unless they are about its usage.
func doing(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := run(command, args)
		if err == nil || isUsage(err) {
			return err
		}
		return commandFailed{err}
	}
}
