package cli

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestHelpIsGroupedAndFitsButForItsExamples(t *testing.T) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	root := newRoot(streams)
	for _, command := range append(root.Commands(), root) {
		if command.GroupID == "" && command != root && command.Name() != "version" {
			t.Errorf("%s is in no group", command.Name())
		}
		out.Reset()
		command.HelpFunc()(command, nil)
		wrapped := wrapHelp(out.String(), 80)
		for line := range strings.SplitSeq(wrapped, "\n") {
			if widthOf(line) > 80 && !strings.Contains(line, "secret-courier ") {
				t.Errorf("%s: too long: %s", command.Name(), line)
			}
		}
		for example := range strings.SplitSeq(command.Example, "\n") {
			if !strings.HasPrefix(example, "  # ") && !strings.Contains(wrapped, example+"\n") {
				t.Errorf("%s: not whole: %s", command.Name(), example)
			}
		}
	}
}
