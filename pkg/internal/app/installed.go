package app

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// checkInstalled returns an error if this run has only inferred its namespace, and the controller that is installed
// there has another policy. This run would take over when that controller restarts, and could delete the copies that it
// holds. adHoc is set if the namespace was inferred and has no installed controller.
func checkInstalled(ctx context.Context, client *kube.Client, options *Options) (adHoc bool, _ error) {
	if !options.InferredNamespace || options.Fleet.DryRun {
		return false, nil
	}
	installed, err := controllerinfo.Load(ctx, client.Core, options.Namespace)
	if err != nil {
		return false, err
	}
	if installed.Install == "" || installed.AdHoc {
		return true, nil
	}
	theirs := source.NewEntries(policyFlags(installed.Policy(), installed.Scope, installed.Kinds), policyFlags(options.Policy, options.scope(), options.Kinds))
	if !sameJSON(installed.Described, options.Kinds.Described) {
		theirs = append(theirs, "another --cluster-kinds-file")
	}
	if len(theirs) == 0 {
		return false, nil
	}
	return false, fmt.Errorf("the controller that is installed in %s runs with %s, and this one would take its place whenever it stops; "+
		"pass the same flags, or --controller-namespace=%[1]s if you mean to replace its policy, or --dry-run", options.Namespace, strings.Join(theirs, " "))
}

// policyFlags returns the flags that decide who gets a copy, and when one is deleted.
func policyFlags(policy model.Policy, scope model.Scope, kinds controllerinfo.Kinds) []string {
	list := func(globs source.Globs) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(globs.Entries()))), ",")
	}
	return []string{
		fmt.Sprintf("--trusted-namespaces=%q", list(policy.Trusted)),
		fmt.Sprintf("--watch-namespaces=%q", strings.Join(scope.Watched, ",")),
		fmt.Sprint("--single-tenant=", policy.SingleTenant),
		fmt.Sprintf("--argocd-projects=%q", list(policy.ArgoCDProjects)),
		fmt.Sprintf("--cluster-kinds=%q", strings.Join(kinds.Builtin, ",")),
		fmt.Sprint("--prune=", policy.Prune),
		fmt.Sprint("--prune-delay=", policy.PruneDelay),
		fmt.Sprint("--prune-breaker=", policy.PruneBreaker),
	}
}

// sameJSON reports whether two JSON values are equal in the compact form in which they are stored.
func sameJSON(a, b json.RawMessage) bool {
	storedA, _ := json.Marshal(a) // Both have been parsed.
	storedB, _ := json.Marshal(b)
	return slices.Equal(storedA, storedB)
}
