package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// history is the JSON form of the command. It is released: extend it, never change it.
type history struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// StableVersion is the version that a cluster holds until its wave begins.
	StableVersion int `json:"stableVersion,omitempty"`
	// Items has the last versions, the newest first.
	Items []api.VersionStatus `json:"items"`
}

func newHistory(shared *hubFlags) *cobra.Command {
	var output format
	command := &cobra.Command{
		Use: "history NAME", Short: "List the versions of a source that has a rollout", Example: "  secret-courier history regcred",
		Args: cobra.ExactArgs(1), ValidArgsFunction: shared.completeSources,
	}
	command.RunE = shared.showing(func(command *cobra.Command, args []string) error {
		hub, name, err := shared.connectFor(args[0])
		if err != nil {
			return err
		}
		delivery, err := hub.Delivery(command.Context(), name)
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("%s has no status; check the name and -n, and that the controller and the SecretDelivery CRD are installed", name)
		case err != nil:
			return hub.Explain(err)
		case delivery.Status.Rollout == nil:
			return fmt.Errorf("no version of %s is stored; annotate it with %s, or see secret-courier status", name, api.AnnotationRollout)
		}
		out, rollout := shared.out, delivery.Status.Rollout
		shown := history{Source: name.String(), StableVersion: rollout.StableVersion, Items: rollout.History}
		if output != "" {
			return encode(out, output, shown)
		}
		shown.print(out)
		return nil
	})
	shared.addNamespace(command, false)
	addOutput(command.Flags(), &output)
	return command
}

func (h history) print(out screen) {
	var rows [][]cell
	for _, v := range h.Items {
		number, ended := strconv.Itoa(v.Version), "-"
		if v.Version == h.StableVersion {
			number += " (stable)"
		}
		if v.Ended != nil {
			ended = v.Ended.UTC().Format(time.RFC3339)
		}
		row := cells(number, v.Created.UTC().Format(time.RFC3339), ended, cmp.Or(strings.Join(v.ChangedKeys, " "), "-"))
		rows = append(rows, append(row, phaseCell(v.Outcome), cell{text: commandsText(v.Commands)}, cell{text: v.Message}))
	}
	out.table([]heading{{"VERSION", fact}, {"CREATED", useful}, {"ENDED", extra}, {"KEYS", phrase}, {"OUTCOME", fact}, {"COMMANDS", useful}, {"MESSAGE", remark}}, rows)
}

// commandsText says who has run what, and leaves out a repeat.
func commandsText(commands []api.CommandStatus) string {
	var parts []string
	for _, command := range commands {
		parts = append(parts, command.Action+" by "+cmp.Or(command.User, "somebody"))
	}
	return cmp.Or(strings.Join(slices.Compact(parts), ", "), "-")
}
