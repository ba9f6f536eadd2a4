package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

const (
	// fewClusters is how many clusters with the same reason get a line each.
	fewClusters = 5
	// namesWidth is where a list of names is wrapped.
	namesWidth = 120
)

// printCoverage names every cluster that was not seen in full. Where many have one reason, it gives the message of the first alone.
func printCoverage(out screen, c survey.Coverage, prefix string) {
	byReason := map[api.Reason][]survey.UnseenCluster{}
	for _, cluster := range c.Unseen {
		byReason[cluster.Reason] = append(byReason[cluster.Reason], cluster)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		clusters := byReason[reason]
		if len(clusters) <= fewClusters {
			for _, cluster := range clusters {
				out.line("%s%s: %s: %s", prefix, cluster.Cluster, reason, cluster.Message)
			}
			continue
		}
		out.line("%s%d clusters: %s, as with %s: %s", prefix, len(clusters), reason, clusters[0].Cluster, clusters[0].Message)
		printNames(out, clusters)
	}
	for _, part := range c.SeenInPart {
		out.line("%s", describePart(part))
	}
}

func printNames(out screen, clusters []survey.UnseenCluster) {
	const indent = "   "
	line, width := indent, min(namesWidth, cmp.Or(out.width(), namesWidth))
	for _, cluster := range clusters {
		if line != indent && len(line)+1+len(cluster.Cluster) > width {
			out.line("%s", line)
			line = indent
		}
		line += " " + cluster.Cluster
	}
	out.line("%s", line)
}

func describePart(p survey.PartialCluster) string {
	where := "in no namespace that was tried"
	if len(p.Namespaces) > 0 {
		where = "only in " + words.FirstOf(p.Namespaces, 10)
	}
	return fmt.Sprintf("Saw only part of %s: its credentials may list Secrets %s. Look for copies elsewhere by the label %s.", p.Cluster, where, api.LabelManaged)
}
