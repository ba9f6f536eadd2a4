package cli

import (
	"reflect"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
)

// Commands returns the commands for pkg/internal/reference to describe. They print nothing.
func Commands() *cobra.Command { return newRoot(genericiooptions.NewTestIOStreamsDiscard()) }

// A Document is what some forms of a command print with -o json.
type Document struct {
	Forms []string
	Type  reflect.Type
}

// Documents are described in docs/reference/status.md, by the comments on their fields.
var Documents = []Document{
	{[]string{"status"}, reflect.TypeFor[overview]()},
	{[]string{"status NAME"}, reflect.TypeFor[api.SecretDelivery]()},
	{[]string{"status NAME --all-targets", "status --cluster"}, reflect.TypeFor[holdings.Table]()},
	{[]string{"status NAME --readers"}, reflect.TypeFor[readersResult]()},
	{[]string{"clusters"}, reflect.TypeFor[clusterList]()},
	{[]string{"history"}, reflect.TypeFor[history]()},
	{[]string{"plan"}, reflect.TypeFor[planOutput]()},
	{[]string{"plan --status-only"}, reflect.TypeFor[statusPlanOutput]()},
	{[]string{"plan --offline"}, reflect.TypeFor[offlineOutput]()},
	{[]string{"wait", "revoke-old"}, reflect.TypeFor[waitResult]()},
	{[]string{"pause", "resume"}, reflect.TypeFor[pauseOutput]()},
	{[]string{"prune"}, reflect.TypeFor[pruneOutput]()},
}
