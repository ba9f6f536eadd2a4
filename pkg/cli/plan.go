package cli

import (
	"cmp"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/preview"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

type planCommand struct {
	*hubFlags
	files      []string
	base       []string
	format     format
	statusOnly bool
	strict     bool
	offline    bool
}

func newPlan(shared *hubFlags) *cobra.Command {
	p := &planCommand{hubFlags: shared}
	command := &cobra.Command{
		Use: "plan", Short: "Show what the controller would do, and write nothing",
		Long: planHelp, Args: cobra.NoArgs, RunE: shared.showing(p.run),
		Example: `  secret-courier plan -A
  # Check annotations before applying them.
  secret-courier plan -f git-token.yaml
  # In a pipeline: with no hub, and then against it.
  kustomize build . | secret-courier plan -f - --offline
  kustomize build . | secret-courier plan -f - --strict -o json
  # For a pull request, with the role view.
  secret-courier plan -f secrets/ --base main/secrets/ --status-only --strict`,
	}
	shared.addNamespace(command, true)
	flags := command.Flags()
	flags.StringArrayVarP(&p.files, "filename", "f", nil, "Plan for the Secrets and Clusters in this `file` or directory as if they were applied; - is standard input")
	flags.StringArrayVar(&p.base, "base", nil, "The `file` or directory with the manifests before the change; what -f lacks of them is planned as deleted")
	flags.BoolVar(&p.statusOnly, "status-only", false, "Show the clusters that each source gains and loses, from the status objects; reads no Secret and no cluster")
	addOutput(flags, &p.format)
	flags.BoolVar(&p.strict, "strict", false, "Fail for what no waiting mends, for copies that would be held or taken from a cluster that cannot be read, and for what you may not check")
	flags.BoolVar(&p.offline, "offline", false, "Only check the annotations in the files, with no hub")
	shared.addCredentials(flags)
	return command
}

func (p *planCommand) run(command *cobra.Command, _ []string) error {
	out, complaints := p.out, p.complaints
	remarks := preview.NewRemarks(func(line string) { complaints.line("%s", line) })
	switch {
	case len(p.base) > 0 && len(p.files) == 0:
		return usagef("--base gives the manifests before a change; give those after it with -f, which may be an empty directory")
	case slices.Contains(p.base, "-") && slices.Contains(p.files, "-"):
		return usagef("only one of -f and --base can be standard input; put the other's manifests in a file")
	case p.offline && (p.statusOnly || len(p.base) > 0):
		return usagef("--status-only and --base are about the hub, and --offline has no hub; leave one out")
	case p.statusOnly && len(p.files) == 0:
		return usagef("--status-only shows what a change of manifests does; name them with -f, or run secret-courier status")
	case p.statusOnly:
		output := &statusPlanOutput{StatusPlan: preview.NewStatusPlan(remarks)}
		return present(out, p.format, output, p.plan(command.InOrStdin(), func(hub *lookup.Hub, options preview.Options) error {
			return preview.RunStatusOnly(command.Context(), hub, options, output.StatusPlan)
		}))
	case !p.offline:
		output := &planOutput{Plan: preview.NewPlan(remarks)}
		return present(out, p.format, output, p.plan(command.InOrStdin(), func(hub *lookup.Hub, options preview.Options) error {
			return preview.Run(command.Context(), hub, options, output.Plan)
		}))
	case len(p.files) == 0:
		return usagef("--offline checks files; name one with -f")
	case p.strict:
		return usagef("--strict asks the hub about clusters, grants and conflicts, and --offline has no hub; leave one out")
	case p.allNamespaces:
		return usagef("-A takes the sources on the hub, and --offline has no hub; leave one out")
	}
	output := &offlineOutput{Manifests: []manifest.Checked{}, Remarks: remarks}
	return present(out, p.format, output, p.checkOffline(command.InOrStdin(), output))
}

func (p *planCommand) plan(stdin io.Reader, run func(*lookup.Hub, preview.Options) error) error {
	done := p.readingFiles()
	change, err := manifest.ReadChange(p.files, p.base, stdin)
	done()
	if err != nil {
		return err
	}
	hub, err := p.connect()
	if err != nil {
		return err
	}
	p.progress.say(readingHub)
	return run(hub, preview.Options{
		Change: change, Namespace: p.sourceNamespace(), AllNamespaces: p.allNamespaces, ContextNamespace: p.contextNamespace(),
		Strict: p.strict, Access: p.access, Progress: p.progress.reading,
	})
}

// readingFiles shows no progress for standard input, since the user may be typing it, or answering the program that writes it.
func (p *planCommand) readingFiles() (done func()) {
	p.progress.say("Reading the manifests")
	if slices.Contains(p.files, "-") || slices.Contains(p.base, "-") {
		return p.progress.hold()
	}
	return func() {}
}

// checkOffline reads no kubeconfig, not even for its namespace.
func (p *planCommand) checkOffline(stdin io.Reader, output *offlineOutput) error {
	done := p.readingFiles()
	manifests, err := manifest.ReadFiles(p.files, stdin)
	done()
	p.progress.say("Checking the manifests")
	if err != nil {
		return err
	}
	output.Manifests, err = preview.Offline(manifests, cmp.Or(words.Fold(p.namespace), metav1.NamespaceDefault), output.Remarks)
	return err
}
