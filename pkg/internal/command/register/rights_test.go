package register

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

var update = flag.Bool("update", false, "write the samples in config/samples")

// sample takes a comment, the name of the role, and its rules.
const sample = `# %[1]s
# To do it by hand, apply this there, with the user or ServiceAccount of that cluster's kubeconfig as the subject.
# Generated from pkg/internal/command/register/rights.go.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: %[2]s
rules:
%[3]s---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: %[2]s
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: %[2]s
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: secret-courier
`

// ConfigMaps have a sample of their own, so that nobody grants them by applying the other again.
func TestTheSamplesAreGeneratedFromTheGrants(t *testing.T) {
	for suffix, comment := range map[string]string{
		"":            "All that the controller uses on a TARGET cluster, except for ConfigMaps. secret-courier register grants these for you.",
		"-configmaps": "What the controller needs on a TARGET cluster for copies that are ConfigMaps. secret-courier register --configmaps grants it.",
	} {
		var rules strings.Builder
		for _, g := range grants {
			if (g.Feature == model.ForConfigMaps) != (suffix != "") {
				continue
			}
			fmt.Fprintf(&rules, "  # %s\n", g.Purpose)
			for _, rule := range g.Rules {
				fmt.Fprintf(&rules, "  - apiGroups: %q\n    resources: [%s]\n    verbs: [%s]\n",
					rule.APIGroups, strings.Join(rule.Resources, ", "), strings.Join(rule.Verbs, ", "))
			}
		}
		file, want := "../../../../config/samples/target-rbac"+suffix+".yaml", fmt.Sprintf(sample, comment, "secret-courier-target"+suffix, rules.String())
		if *update {
			if err := os.WriteFile(file, []byte(want), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(file); err != nil || string(got) != want {
			t.Errorf("%s differs from the grants; run go test ./pkg/internal/command/register -update (%v)", file, err)
		}
	}
}

func TestEachFlagAddsOnlyItsOwnWrites(t *testing.T) {
	for want, rights := range map[string]Rights{
		"namespaces secrets":            {},
		"secrets":                       {Namespaces: []string{"a"}},
		"jobs namespaces secrets":       {Checks: true},
		"configmaps namespaces secrets": {ConfigMaps: true},
		"cronjobs daemonsets deployments pods rollouts secrets serviceaccounts statefulsets": {Wiring: true, Namespaces: []string{"a"}},
	} {
		var written []string
		for _, question := range rights.questions() {
			if !slices.Contains([]string{"get", "list", "watch"}, question.Verb) {
				written = append(written, question.Resource)
			}
		}
		slices.Sort(written)
		if got := strings.Join(slices.Compact(written), " "); got != want {
			t.Errorf("%s: writes %s, want %s", rights, got, want)
		}
	}
}
