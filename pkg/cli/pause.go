package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/request"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/remote"
)

// pauseCommand is pause or resume.
type pauseCommand struct {
	*hubFlags
	pausing bool
	cluster string
	timeout time.Duration
	format  format
}

// pauseOutput is the output of pause and resume. Scripts read its JSON form: extend it, never change it.
type pauseOutput struct {
	verdict
	// Source is the source, unless the command was about a cluster.
	Source string `json:"source,omitempty"`
	// Cluster is the cluster, with --cluster.
	Cluster string `json:"cluster,omitempty"`
	// Objects are those on which the annotation was set, or from which it was removed.
	Objects []string `json:"objects"`
	// Confirmed is set if the controller has reported the new state.
	Confirmed bool `json:"confirmed"`
	// Notes repeats the warnings.
	Notes []string `json:"notes"`

	pausing bool
}

func newPause(shared *hubFlags) *cobra.Command {
	p := &pauseCommand{hubFlags: shared, pausing: true}
	return p.command("pause", "Leave the copies of a source, or all those on a cluster, as they are", pauseHelp, `  secret-courier pause git-token
  # Write and delete nothing on one cluster.
  secret-courier pause --cluster edge01`)
}

func newResume(shared *hubFlags) *cobra.Command {
	p := &pauseCommand{hubFlags: shared}
	return p.command("resume", "Deliver a paused source, or to a paused cluster, again", resumeHelp, `  secret-courier resume git-token
  secret-courier resume --cluster edge01`)
}

func (p *pauseCommand) command(verb, short, long, example string) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " (NAME | --cluster CLUSTER)", Short: short, Long: long, Example: example,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: p.completeSources, RunE: p.showing(p.run),
	}
	flags := command.Flags()
	flags.StringVarP(&p.namespace, "namespace", "n", "", "The namespace of the source, or of the cluster's registration (default: the context's; for a cluster, any that alone has the name)")
	flags.StringVar(&p.cluster, "cluster", "", "A cluster, as NAME or NAMESPACE/NAME, in place of a source")
	flags.DurationVar(&p.timeout, "timeout", 30*time.Second, "How long to wait for the controller to answer")
	flags.VarP(&p.format, "output", "o", "Print for scripts")
	_ = command.RegisterFlagCompletionFunc("cluster", p.completeClusters) // It fails only for a flag that does not exist.
	return command
}

func (p *pauseCommand) run(command *cobra.Command, args []string) error {
	byCluster := command.Flags().Changed("cluster")
	switch {
	case p.timeout < 0:
		return usagef("--timeout must not be negative")
	case byCluster == (len(args) == 1):
		return usagef("name either a source, or a cluster with --cluster")
	case byCluster && words.Fold(p.cluster) == "":
		return usagef("--cluster is empty; name a cluster, as NAME or NAMESPACE/NAME")
	case byCluster && remote.ParseID(words.Fold(p.cluster)) == remote.InCluster:
		return usagef("the hub has no registration, so it cannot be paused; pause the sources that name in-cluster")
	}
	output, complaints := &pauseOutput{Objects: []string{}, Notes: []string{}, pausing: p.pausing}, p.complaints
	pause := &request.Pause{Pausing: p.pausing, Timeout: p.timeout, Note: func(note string) {
		output.Notes = append(output.Notes, note)
		printNotes(complaints, []string{note})
	}}
	var err error
	pause.Hub, err = p.connect()
	switch {
	case err != nil:
	case byCluster:
		output.Cluster, err = p.changeCluster(command.Context(), pause)
	default:
		output.Source, err = p.changeSource(command.Context(), pause, args[0])
	}
	output.Objects, output.Confirmed = append(output.Objects, pause.Objects...), pause.Confirmed
	return present(p.out, p.format, output, err)
}

// changeCluster returns the cluster's full name once it has been found, also with an error.
func (p *pauseCommand) changeCluster(ctx context.Context, pause *request.Pause) (string, error) {
	cluster, view, err := p.findCluster(ctx, pause.Hub, p.cluster)
	if err != nil {
		return "", err
	}
	p.progress.say("Waiting for the controller to answer")
	return cluster.ID.String(), pause.Cluster(ctx, cluster, view)
}

// changeSource returns the source's full name, also with an error.
func (p *pauseCommand) changeSource(ctx context.Context, pause *request.Pause, text string) (string, error) {
	name, err := p.sourceName(text)
	if err != nil {
		return "", err
	}
	p.progress.say("Waiting for the controller to answer")
	err = pause.Source(ctx, name)
	if _, noSource := errors.AsType[request.NoSourceError](err); noSource {
		if cluster, _, notFound := p.findCluster(ctx, pause.Hub, text); notFound == nil {
			err = fmt.Errorf("%w. If you mean the cluster, write --cluster %s", err, words.ShellWord(cluster.ID.String()))
		}
	}
	return name.String(), err
}

func (o *pauseOutput) print(out screen) {
	for _, object := range o.Objects {
		if o.pausing {
			out.line("Set %s=true on %s.", api.AnnotationPaused, object)
		} else {
			out.line("Removed %s from %s.", api.AnnotationPaused, object)
		}
	}
	switch subject := o.Source + o.Cluster; {
	case !o.OK:
	case o.pausing && o.Source != "":
		out.line("%s is paused. Its copies stay as they are, unless you delete the source.", subject)
	case o.pausing:
		out.line("%s is paused. Nothing is written or deleted there until you resume it.", subject)
	case len(o.Objects) == 0:
		out.line("%s was not paused.", subject)
	default:
		out.line("%s is resumed.", subject)
	}
}
