package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

// attention orders the rows of the table of clusters.
type attention int

const (
	hasProblem attention = iota
	worthALook
	allWell
)

func attentionOf(cluster holdings.Cluster) attention {
	switch {
	case cluster.HasProblem():
		return hasProblem
	case cluster.Leftovers > 0 || credentialsEndSoon(cluster):
		return worthALook
	}
	return allWell
}

// clusterColumns are the columns of the command clusters.
func clusterColumns(clusters []holdings.Cluster, withNamespace bool) []column[holdings.Cluster] {
	type row = holdings.Cluster
	return []column[row]{
		{heading: "CLUSTER", role: identity, cell: func(c row) cell { return nameCell(c.Namespace, c.Name, withNamespace) }},
		{
			heading: "SHOWN AS", role: useful, cell: func(c row) cell { return cell{text: cmp.Or(c.DisplayName, "-")} },
			hidden: !slices.ContainsFunc(clusters, func(c row) bool { return c.DisplayName != "" }),
		},
		{heading: "KIND", role: extra, cell: func(c row) cell { return cell{text: c.Kind} }},
		{heading: "STATUS", cell: func(c row) cell { return reasonCell(string(c.Reason), c.Reason) }},
		{heading: "FOR", role: useful, cell: func(c row) cell { return cell{text: age(&c.Since)} }},
		{heading: "REACHABLE", role: useful, cell: reachableCell},
		{heading: "TARGETS", cell: func(c row) cell { return fractionCell(c.ReadyTargets, c.Targets) }},
		{heading: "LEFTOVERS", cell: leftoversCell},
		{
			heading: "CREDENTIALS", role: phrase, cell: credentialsCell, hidden: !slices.ContainsFunc(clusters, credentialsEndSoon),
		},
		{
			heading: "GRANTS", role: extra, cell: func(c row) cell { return cell{text: cmp.Or(strings.Join(c.Grants, "; "), "-")} },
			hidden: !slices.ContainsFunc(clusters, func(c row) bool { return len(c.Grants) > 0 }),
		},
		{heading: "LABELS", role: extra, cell: labelsCell},
	}
}

func printClusters(out screen, clusters []holdings.Cluster, withNamespace bool) {
	slices.SortStableFunc(clusters, func(a, b holdings.Cluster) int {
		if attentionOf(a) == allWell && attentionOf(b) == allWell {
			return 0
		}
		return cmp.Or(cmp.Compare(attentionOf(a), attentionOf(b)), model.ByUrgency(a.Reason, b.Reason))
	})
	printColumns(out, clusterColumns(clusters, withNamespace), clusters)

	// A long table scrolls its first rows away, so the end repeats what matters.
	reasons := map[api.Reason]int{}
	for _, cluster := range clusters {
		reasons[cluster.Reason]++
	}
	out.line("")
	out.line("%s: %s", words.Count(len(clusters), "cluster", "clusters"), words.ReasonCounts(reasons))
	// A cluster with no targets is no problem, so no hint would lead the user to its message.
	explained := slices.DeleteFunc(slices.Clone(clusters), func(c holdings.Cluster) bool { return c.Reason != api.ReasonNoTargets || c.Message == "" })
	if len(explained) > 0 {
		name := explained[0].ID().String()
		if len(explained) > 1 {
			name += fmt.Sprintf(" (like %d more)", len(explained)-1)
		}
		out.line("%s: %s", name, explained[0].Message)
	}
	if ending := slices.DeleteFunc(slices.Clone(clusters), func(c holdings.Cluster) bool { return !credentialsEndSoon(c) }); len(ending) > 0 {
		first := slices.MinFunc(ending, func(a, b holdings.Cluster) int { return a.Expires.Time.Compare(b.Expires.Time.Time) })
		out.line("%s: its %s", first.ID(), renewalAdvice(first))
	}
	if first := clusters[0]; attentionOf(first) != allWell {
		out.line("To see why: %s", words.ClusterStatusCommand(first.ID().String()))
	}
}

func credentialsEndSoon(cluster holdings.Cluster) bool {
	if cluster.Expires != nil && cluster.Expires.Credential == api.CredentialToken {
		// Tokens are commonly issued for a month, and a new one is no cause for a warning.
		return time.Until(cluster.Expires.Time.Time) <= records.TokenNotice
	}
	return cluster.Expires != nil && expiresSoon(&cluster.Expires.Time)
}

// credentialsCell names the part of a cluster's credentials that ends first, if that is soon.
func credentialsCell(cluster holdings.Cluster) cell {
	if !credentialsEndSoon(cluster) {
		return cell{text: "-"}
	}
	names := map[string]string{api.CredentialAuthority: "CA", api.CredentialClientCertificate: "client certificate"}
	shown := expiryCell(&cluster.Expires.Time)
	shown.text = cmp.Or(names[cluster.Expires.Credential], cluster.Expires.Credential) + " " + shown.text
	return shown
}

// renewalAdvice is for a cluster whose credentials end soon.
func renewalAdvice(cluster holdings.Cluster) string {
	return credentialsCell(cluster).text + "; " + cluster.Expires.Renewal
}

func reachableCell(cluster holdings.Cluster) cell {
	switch {
	case cluster.Reachable == nil:
		return cell{text: "not tried"}
	case *cluster.Reachable:
		return cell{text: "yes"}
	case cluster.LastContact == nil:
		return cell{"no", red}
	}
	return cell{"no, last " + age(cluster.LastContact) + " ago", red}
}

func leftoversCell(cluster holdings.Cluster) cell {
	if cluster.Leftovers > 0 {
		return cell{strconv.Itoa(cluster.Leftovers), yellow}
	}
	return cell{text: "-"}
}

// labelsCell leaves out the labels that only make an object a registration.
func labelsCell(cluster holdings.Cluster) cell {
	own := maps.Clone(cluster.Labels)
	for _, key := range []string{remote.ClusterLabel, remote.ArgoCDTypeLabel, "cluster.x-k8s.io/cluster-name"} {
		delete(own, key)
	}
	return cell{text: cmp.Or(labels.Set(own).String(), "-")}
}
