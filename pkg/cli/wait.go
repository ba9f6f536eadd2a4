package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/revoke"
	"github.com/secret-courier/secret-courier/pkg/internal/command/wait"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// waitResult is the JSON form of wait. It is released: extend it, never change it.
type waitResult struct {
	verdict
	// Items has an entry for each source. Only --for=safe-to-revoke and revoke-old give it the fields from dataChanged on.
	Items []waitItem `json:"items"`
	// Notes says what may be out of date, such as that no controller is running.
	Notes []string `json:"notes,omitempty"`

	complaints screen
	terms      revoke.Terms
}

type waitItem struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Done is true if what was waited for has come about.
	Done bool `json:"done"`
	// Message says what has been reached, or what is missing.
	Message string `json:"message"`
	// Status is the last one that was about the source as it then was.
	Status *api.SecretDeliveryStatus `json:"status,omitempty"`
	// Remaining are the copies that --for=removed waits for.
	Remaining []holdings.Row `json:"remaining,omitempty"`
	// Report is what --for=safe-to-revoke has found.
	*revoke.Report
}

type waitCommand struct {
	*hubFlags
	timeout   time.Duration
	target    string
	condition string
	format    format
	terms     revoke.Terms
}

func newWait(shared *hubFlags) *cobra.Command {
	w := &waitCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "wait NAME...", Short: "Wait until sources, as they are now, have reached every target",
		Long: waitHelp,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: shared.completeSources, RunE: shared.showing(w.run),
		Example: `  secret-courier wait git-token regcred -n default --timeout=2m
  # After a rotation: does any copy or Pod still have the old value?
  secret-courier wait git-token --for=safe-to-revoke --timeout=10m
  # After deleting a source.
  secret-courier wait git-token --for=removed
  # Read one copy live, as for a namespace that has only just been created.
  secret-courier wait regcred -n platform --target in-cluster/workspace-42`,
	}
	shared.addNamespace(command, false)
	command.Flags().DurationVar(&w.timeout, "timeout", 30*time.Second, "How long to wait; 0 looks once")
	command.Flags().StringVar(&w.condition, "for", "ready", "What to wait for: ready, safe-to-revoke, or removed from every cluster")
	addTerms(command.Flags(), &w.terms)
	command.Flags().StringVar(&w.target, "target", "", "Wait only for the copy at `CLUSTER/NAMESPACE`, by reading it")
	addOutput(command.Flags(), &w.format)
	shared.addCredentials(command.Flags())
	return command
}

func (w *waitCommand) run(command *cobra.Command, args []string) error {
	condition, err := w.chooseCondition(command)
	if err != nil {
		return err
	}
	result := w.newResult()
	waiter, err := w.prepare(args)
	if err == nil {
		err = w.await(command, waiter, condition, result)
	}
	return present(w.out, w.format, result, err)
}

func (w *waitCommand) newResult() *waitResult {
	return &waitResult{Items: []waitItem{}, complaints: w.complaints, terms: w.terms}
}

// await shows the progress of a wait, and puts its outcome in the result.
func (w *waitCommand) await(command *cobra.Command, waiter *wait.Wait, condition wait.Condition, result *waitResult) error {
	// After the first round, what is still missing says more than a count that starts again with each.
	counting := true
	waiter.Reading = func(read, all int) {
		if counting {
			w.progress.reading(read, all)
		}
	}
	waiter.Progress = func(waiting []*wait.Source) {
		counting = false
		w.progress.say(cmp.Or(progressLine(waiting, len(waiter.Sources)), "Waiting"))
	}
	waiter.Warn = func(warning string) {
		result.Notes = []string{warning}
		printNotes(result.complaints, result.Notes)
	}
	err := waiter.Run(command.Context(), condition, w.timeout)
	for _, s := range waiter.Sources {
		result.Items = append(result.Items, waitItem{
			Source: s.Name.String(), Done: s.Done(), Message: s.Message(), Status: s.Status, Remaining: s.Remaining, Report: s.Found,
		})
	}
	return err
}

func (w *waitCommand) chooseCondition(command *cobra.Command) (wait.Condition, error) {
	flags := command.Flags()
	switch condition, hasTarget := words.Fold(w.condition), flags.Changed("target"); {
	case w.timeout < 0:
		return nil, usagef("--timeout must not be negative")
	case !slices.Contains([]string{"ready", "safe-to-revoke", "removed"}, condition):
		return nil, usagef("--for: %q is not a condition; write ready, safe-to-revoke or removed", w.condition)
	case condition != "ready" && hasTarget:
		return nil, usagef("--for=%s is about every cluster; leave --target out", condition)
	case condition == "safe-to-revoke":
		return wait.SafeToRevoke(command.Context(), w.terms), checkTerms(w.terms)
	case flags.Changed("changed-within") || flags.Changed("trust-volumes"):
		return nil, usagef("--changed-within and --trust-volumes go only with --for=safe-to-revoke")
	case condition == "removed":
		return wait.Removed, nil
	case !hasTarget:
		return wait.Ready, nil
	}
	text := words.Fold(w.target)
	at := strings.LastIndex(text, "/")
	if at <= 0 || len(validation.IsDNS1123Label(text[at+1:])) > 0 {
		return nil, usagef("--target: %q is not CLUSTER/NAMESPACE, such as edge01/flux-system or in-cluster/team-a", text)
	}
	return wait.Target(text[:at], text[at+1:]), nil
}

// prepare returns a wait for the named sources, each of them once.
func (w *waitCommand) prepare(names []string) (*wait.Wait, error) {
	hub, err := w.connect()
	if err != nil {
		return nil, err
	}
	waiter := &wait.Wait{Hub: hub, Access: w.access}
	for _, text := range names {
		name, err := w.sourceName(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(waiter.Sources, func(s *wait.Source) bool { return s.Name == name }) {
			waiter.Sources = append(waiter.Sources, &wait.Source{Name: name})
		}
	}
	return waiter, nil
}

// progressLine describes the first of the sources that are still waited for.
func progressLine(waiting []*wait.Source, all int) string {
	first := waiting[0]
	progress := first.Progress
	if first.Status != nil {
		progress = cmp.Or(rolloutLine(first.Status.Rollout), progress)
	}
	if all == 1 {
		return progress
	}
	return fmt.Sprintf("%d of %d sources; %s: %s", all-len(waiting), all, first.Name, progress)
}

func (r *waitResult) print(out screen) {
	for _, s := range r.Items {
		if s.Report != nil && s.DataChanged != nil {
			out.line("%s", dataChangedLine(s.Source, s.DataChanged))
		}
		switch {
		case s.Done:
			out.line("%s", s.Message)
		case s.Report != nil:
			printObstacles(r.complaints, s.Report, r.terms)
		case s.Status != nil && len(s.Status.NotReady) > 0:
			printSource(r.complaints, model.ParseKey(s.Source), s.Status)
		case len(s.Remaining) > 0:
			printRemaining(r.complaints, s.Remaining)
		}
	}
}
