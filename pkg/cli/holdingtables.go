package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/remote"
)

func printSourceHoldings(out screen, table holdings.SourceTable) {
	name, src := table.Name, table.Source
	ready := status.Ready(&src.Status)
	switch {
	case src.Gone():
		out.line("%s is no source any more", name)
	case !src.Reported():
		out.line("%s: %s", name, api.ReasonPending)
	default:
		printHeadline(out, name, &src.Status)
		explains := func(row holdings.Row) bool { return string(row.Reason) == ready.Reason }
		if ready.Reason != string(api.ReasonDelivered) && !slices.ContainsFunc(table.Targets, explains) {
			out.line("%s", ready.Message)
		}
	}
	printHoldings(out, table.Table, "CLUSTER", func(row holdings.Row) string { return row.Cluster })
	for _, row := range slices.Concat(table.Targets, table.Leftovers) {
		if _, known := table.Records.ByID[remote.ParseID(row.Cluster)]; known && row.Reason != api.ReasonDelivered {
			out.line("To see a cluster: %s", words.ClusterStatusCommand(row.Cluster))
			break
		}
	}
}

func printClusterHoldings(out screen, table holdings.Table) {
	cluster := table.Cluster
	headline := fmt.Sprintf("%s: %s for %s", cluster.ID(), cluster.Reason, age(&cluster.Since))
	if cluster.LastContact != nil {
		headline += fmt.Sprintf(", last contact %s ago", age(cluster.LastContact))
	}
	out.line("%s", headline)
	// The cluster's message is often that of its targets too, and is printed only once.
	repeated := false
	for i, row := range table.Targets {
		if row.Message == cluster.Message {
			table.Targets[i].Message = ""
		}
		repeated = repeated || (row.Message != "" && cluster.Message == row.Source+": "+row.Message)
	}
	if cluster.Message != "" && !repeated {
		out.line("%s", cluster.Message)
	}
	if credentialsEndSoon(*cluster) {
		out.line("Its %s", renewalAdvice(*cluster))
	}
	if cluster.TokenRenewed {
		out.line("Its token is short-lived, and is being renewed in time.")
	}
	if len(table.Targets)+len(table.Leftovers) == 0 {
		out.line("No source selects it, and no copy is on record.")
	}
	printHoldings(out, table, "SOURCE", func(row holdings.Row) string { return row.Source })
	if len(table.Targets) > 0 && table.Targets[0].Holds != api.HoldsCurrent && table.Targets[0].Reason != api.ReasonClusterDrained {
		out.line("To see who else is behind: secret-courier status %s --all-targets", table.Targets[0].Source)
	}
}

// printHoldings prints the targets and the leftovers, with a first column of the caller's choice. It ends with counts, since a long table scrolls away.
func printHoldings(out screen, table holdings.Table, title string, first func(holdings.Row) string) {
	if len(table.Targets) > 0 {
		out.line("")
		printRows(out, table.Targets, []heading{{title, identity}, {"NAMESPACE", identity}, {"REASON", fact}}, func(row holdings.Row) []cell {
			return []cell{{text: first(row)}, {text: row.Namespace}, reasonCell(string(row.Reason), row.Reason)}
		})
	}
	causes := leftoverCauses{}
	if len(table.Leftovers) > 0 {
		out.line("")
		printRows(out, table.Leftovers, []heading{{title, identity}, {"COPY", identity}, {"REMOVAL", fact}, {"CAUSE", fact}}, func(row holdings.Row) []cell {
			causes.add(row.Cause, nil, row.Source)
			return []cell{{text: first(row)}, {text: row.Namespace + "/" + row.Name}, fateCell(row.Fate), {text: string(row.Cause)}}
		})
		printAdvice(out, causes)
	}
	if len(table.Targets) > 0 {
		out.line("")
		out.line("%s: %s", words.Count(len(table.Targets), "target", "targets"), holdsCounts(table.Targets))
	}
}

// printRows adds to the caller's columns what each row holds, since when, and the messages if there are any.
func printRows(out screen, all []holdings.Row, headings []heading, begin func(holdings.Row) []cell) {
	withMessages := slices.ContainsFunc(all, func(row holdings.Row) bool { return row.Message != "" })
	withSharing := slices.ContainsFunc(all, func(row holdings.Row) bool { return row.SharedWith != nil })
	rows := make([][]cell, len(all))
	for i, row := range all {
		rows[i] = append(begin(row), holdsCell(row.Holds, row.Version), cell{text: age(row.Since)})
		if withSharing {
			rows[i] = append(rows[i], sharingCell(row))
		}
		if withMessages {
			rows[i] = append(rows[i], cell{text: row.Message})
		}
	}
	headings = append(headings, heading{"HOLDS", fact}, heading{"FOR", useful})
	if withSharing {
		headings = append(headings, heading{"SAME VALUE ON", remark})
	}
	if withMessages {
		headings = append(headings, heading{"MESSAGE", remark})
	}
	out.table(headings, rows)
}

func sharingCell(row holdings.Row) cell {
	shared := row.SharedWith
	switch {
	case row.Holds == api.HoldsNone:
		return cell{text: "-"}
	case shared == nil:
		return cell{text: "unknown"}
	case shared.Clusters == 0:
		return cell{text: "no other cluster"}
	}
	text := words.Count(shared.Clusters, "other cluster", "other clusters")
	if shared.AtMost {
		text = "up to " + text
	}
	if len(shared.Keys) > 0 {
		text += " (" + words.FirstOf(shared.Keys, 3) + ")"
	}
	return cell{text: text}
}

func holdsCounts(all []holdings.Row) string {
	counts, byVersion := map[api.Holds]int{}, map[int]int{}
	for _, row := range all {
		if row.Holds == api.HoldsStale && row.Version != 0 {
			byVersion[row.Version]++
		} else {
			counts[row.Holds]++
		}
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		parts = append(parts, fmt.Sprintf("%d at version %d", byVersion[version], version))
	}
	for _, holds := range holdings.HoldsOrder {
		if counts[holds] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[holds], holds))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// printRemaining shows the first of the leftovers that wait --for=removed still waits for.
func printRemaining(out screen, remaining []holdings.Row) {
	leftovers := slices.DeleteFunc(slices.Clone(remaining), func(row holdings.Row) bool { return row.Fate == "" })
	listed := leftovers[:min(len(leftovers), api.MaxListed)]
	printHoldings(out, holdings.Table{Leftovers: listed}, "CLUSTER", func(row holdings.Row) string { return row.Cluster })
	if rest := len(leftovers) - len(listed); rest > 0 {
		out.line("and %d more: secret-courier status %s --all-targets", rest, listed[0].Source)
	}
}
