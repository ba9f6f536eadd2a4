package cli

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestWrongUsageIsOneLineAndExitsWithTwo(t *testing.T) {
	for args, want := range map[string]string{
		"deliver":                                  "unknown command",
		"run extra":                                "unknown command",
		"run --prune-delay=soon":                   "--prune-delay",
		"run --prune-delay=-1s":                    "must not be negative",
		"run --log-level=9":                        "write error, info or debug",
		"run --trusted-namespaces=a_b":             "not a namespace name",
		"run --trusted-namespaces=a-.*":            `write "a-*"`,
		"run --argocd-projects=a-.*":               "can match no project name",
		"run --metrics-bind-address=80":            "write HOST:PORT",
		"run --client-cache-size=0":                "at least 1",
		"run --shards=0":                           "from 1 to 64",
		"run --shards=65":                          "from 1 to 64",
		"run --shards=2 --leader-elect=false":      "needs leader election",
		"status -o xml":                            "write json or yaml",
		"pause a -o wide":                          "write json or yaml",
		"status a -A":                              "use -n instead",
		"wait":                                     "at least 1 arg",
		"wait a --for=gone":                        "write ready, safe-to-revoke or removed",
		"wait a --trust-volumes":                   "only with --for=safe-to-revoke",
		"wait a --for=safe-to-revoke --target b/c": "leave --target out",
		"revoke-old a --yes --changed-within=-1h":  "a time such as",
		"status --readers":                         "name it",
		"wait a --for=removed --target a/b":        "leave --target out",
		"status --all-targets":                     "name it",
		"status --cluster=":                        "is empty",
		"status a --cluster b":                     "every source on a cluster",
		"status --cluster b --watch":               "does not go with",
		"clusters -l a=b=c":                        "not a label selector",
		"wait a --target edge01":                   "CLUSTER/NAMESPACE",
		"prune --yes --source git-token":           "NAMESPACE/NAME",
		"prune --yes --source=":                    "NAMESPACE/NAME",
		"prune --yes --cluster=":                   "is empty",

		"pause":                      "either a source, or a cluster",
		"resume a --cluster b":       "either a source, or a cluster",
		"pause --cluster=":           "is empty",
		"pause --cluster In-Cluster": "no registration",
		"resume a --timeout=-1s":     "negative",

		"register a": "either --from-context or --from-kubeconfig",
		"register a --from-context=c --from-kubeconfig=f":   "either --from-context or --from-kubeconfig",
		"register a_b --from-context=c":                     "cannot name a cluster",
		"register In-Cluster --from-context=c":              "the hub itself",
		"register a/b -n c --from-context=c":                "only one of the two",
		"register a --from-context=c -l env":                "write KEY=VALUE",
		"register a --from-context=c -l env=a -l env=b":     "two values",
		"register a --from-context=c --namespaces=":         "--namespaces is empty",
		"register a --from-context=c --namespaces=team-*":   "no glob",
		"register a --from-context=c --namespaces=a,*":      "no glob",
		"register a --from-context=c --server=":             "--server is empty",
		"register a --from-context=c --token-lifetime=9m":   "at least 10m",
		"register a --from-context=c --account-namespace=*": "--account-namespace",

		"register a --from-context=c -l secret-courier.io/cluster=b": "leave it out",
	} {
		streams, _, _, complaints := genericiooptions.NewTestIOStreams()
		code := Main(t.Context(), strings.Fields("secret-courier --kubeconfig=none "+args), streams)
		if got := complaints.String(); code != 2 || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: exit %d, %q", args, code, got)
		}
	}
}

func TestTheChartOffersOnlyFlagsThatExist(t *testing.T) {
	var schema struct {
		Properties struct {
			Flags struct{ Properties map[string]json.RawMessage }
		}
	}
	text, err := os.ReadFile("../../config/chart/values.schema.json")
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil || len(schema.Properties.Flags.Properties) == 0 {
		t.Fatalf("found no flags in the schema: %v", err)
	}
	run := newRun(&hubFlags{})
	for name := range schema.Properties.Flags.Properties {
		if run.Flags().Lookup(name) == nil {
			t.Errorf("run has no --%s", name)
		}
	}
}

func TestTablesAlignWhateverTheyHold(t *testing.T) {
	const want = "A          B\n\\x1b[2J\\n  1\né          2\n"
	for _, coloured := range []bool{false, true} {
		var out strings.Builder
		screen{out: &out, coloured: coloured}.table([]heading{{text: "A"}, {text: "B"}}, [][]cell{cells("\x1b[2J\n", "1"), {{"é", red}, {text: "2"}}})
		if plain := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(out.String(), ""); plain != want || (plain != out.String()) != coloured {
			t.Errorf("coloured=%v: %q", coloured, out.String())
		}
	}
}

func TestOutputForScriptsHasNoControlCharacters(t *testing.T) {
	for _, f := range []format{"json", "yaml"} {
		var out strings.Builder
		if err := encode(screen{out: &out}, f, []string{"a\u009b2J\x7f\x1b"}); err != nil || strings.ContainsAny(out.String(), "\u009b\x7f\x1b") {
			t.Errorf("%s: %q, %v", f, out.String(), err)
		}
	}
}
