package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/revoke"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/readers"
)

// fewRows is how many rows a table of readers or copies has before it sums them up.
const fewRows = 40

// readersResult is the JSON form of status --readers. It is released: extend it, never change it.
type readersResult struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	*revoke.Report
}

// showReaders is status NAME --readers.
func (s *statusCommand) showReaders(ctx context.Context) error {
	look, err := revoke.Looker{Hub: s.hub, Access: s.access, Progress: s.progress.reading}.Look(ctx, s.name)
	switch {
	case err != nil:
		return err
	case s.format != "":
		return encode(s.out, s.format, readersResult{Source: s.name.String(), Report: look.Report})
	}
	printLook(s.out, look)
	return nil
}

func printLook(out screen, look *revoke.Look) {
	if look.DataChanged != nil {
		out.line("%s", dataChangedLine(look.Name.String(), look.DataChanged))
	}
	printFindings(out, look.Report, look.Readers)
	out.line("")
	out.line("%s on %s; %s.", words.Count(look.Copies, "copy", "copies"), words.Count(look.Clusters, "cluster that was read", "clusters that were read"), readerCounts(look.Readers))
}

func dataChangedLine(source string, at *metav1.Time) string {
	return fmt.Sprintf("The data of %s last changed %s ago, at %s.", source, words.Duration(time.Since(at.Time)), at.UTC().Format(time.RFC3339))
}

// printObstacles shows what keeps the earlier values from being safe to revoke.
func printObstacles(out screen, report *revoke.Report, terms revoke.Terms) {
	printFindings(out, report, report.Blocking(terms))
}

func printFindings(out screen, report *revoke.Report, pods []revoke.Reader) {
	if len(report.Unchecked) > 0 {
		var unseen survey.Coverage
		for _, cluster := range report.Unchecked {
			unseen.Unseen = append(unseen.Unseen, survey.UnseenCluster(cluster))
		}
		out.line("")
		printCoverage(out, unseen, "Could not check ")
	}
	printOldCopies(out, report.OldCopies)
	printReaders(out, pods)
}

func printOldCopies(out screen, copies []revoke.OldCopy) {
	if len(copies) == 0 {
		return
	}
	var rows [][]cell
	for _, c := range copies[:min(len(copies), fewRows)] {
		rows = append(rows, []cell{{text: c.Cluster}, {text: c.Namespace + "/" + c.Name}, holdsCell(c.Holds, 0), {text: c.Message}})
	}
	out.line("")
	out.table([]heading{{"CLUSTER", identity}, {"COPY", identity}, {"HOLDS", fact}, {"MESSAGE", remark}}, rows)
	printRest(out, len(copies)-len(rows), "copy", "copies")
}

// readerGroup is some Pods that share a row.
type readerGroup struct {
	revoke.Reader
	pods     int
	clusters []string
}

// groupReaders gives each Pod a row if there are few. Otherwise the like Pods of a workload share one, and if need be those on all clusters.
// The readers have the problems first, and so do the rows.
func groupReaders(all []revoke.Reader) (groups []*readerGroup) {
	byPod := func(*revoke.Reader) {}
	byWorkload := func(r *revoke.Reader) {
		if r.Started = nil; r.Workload != "" {
			r.Pod = ""
		}
	}
	byFleet := func(r *revoke.Reader) {
		byWorkload(r)
		r.Cluster = ""
	}
	for _, blur := range []func(*revoke.Reader){byPod, byWorkload, byFleet} {
		groups = nil
		known := map[revoke.Reader]*readerGroup{}
		for _, reader := range all {
			key := reader
			if blur(&key); known[key] == nil {
				known[key] = &readerGroup{Reader: reader}
				groups = append(groups, known[key])
			}
			group := known[key]
			if group.pods++; group.pods == 1 || group.clusters[len(group.clusters)-1] != reader.Cluster {
				group.clusters = append(group.clusters, reader.Cluster)
			}
		}
		if len(groups) <= fewRows {
			break
		}
	}
	return groups
}

func printReaders(out screen, all []revoke.Reader) {
	if len(all) == 0 {
		return
	}
	groups := groupReaders(all)
	shown, rest := groups[:min(len(groups), fewRows)], len(all)
	for _, group := range shown {
		rest -= group.pods
	}
	type row = *readerGroup
	out.line("")
	printColumns(out, []column[row]{
		{heading: "CLUSTER", role: identity, cell: func(g row) cell { return cell{text: words.FirstOf(g.clusters, 1)} }},
		{heading: "NAMESPACE", role: identity, cell: func(g row) cell { return cell{text: g.Namespace} }},
		{heading: "WORKLOAD", role: useful, cell: func(g row) cell { return cell{text: cmp.Or(g.Workload, "-")} }},
		{heading: "POD", role: identity, cell: podsCell},
		{heading: "READS", role: useful, cell: func(g row) cell { return cell{text: string(g.Reads)} }},
		{heading: "HOLDS", cell: func(g row) cell { return holdsCell(g.Holds, 0) }},
		{heading: "TO REPLACE IT", role: remark, cell: replaceCell, hidden: all[0].Holds == api.HoldsCurrent},
	}, shown)
	printRest(out, rest, "Pod", "Pods")
	for _, doubt := range doubts {
		if slices.ContainsFunc(all, func(reader revoke.Reader) bool { return reader.Doubt == doubt.name }) {
			out.line("unknown: %s", doubt.advice)
		}
	}
}

var doubts = []struct {
	name   readers.Doubt
	advice string
}{
	{readers.NoContent, "its copy is missing, or the source has no content for it now; see secret-courier status"},
	{readers.NoTime, "it is not known whether it started before the data changed; replace it"},
	{readers.Refreshing, "its kubelet may take up to " + words.Duration(readers.VolumeRefresh) + " to see the change; wait, or replace it"},
	{readers.Immutable, "the copy is immutable, so its kubelet may have given it the earlier one; stop all readers on its node at once, start them again, and use --trust-volumes"},
	{readers.PlainVolume, "its volume has the present value, but it may never read that again; replace it, or if it does, use --trust-volumes"},
}

func podsCell(group *readerGroup) cell {
	if group.pods > 1 {
		return cell{text: fmt.Sprintf("%s and %d more", group.Pod, group.pods-1)}
	}
	return cell{text: group.Pod}
}

func replaceCell(group *readerGroup) cell {
	switch {
	case group.Holds == api.HoldsCurrent:
		return cell{text: "-"}
	case group.Terminating:
		return cell{text: "wait until it has terminated"}
	case group.Workload == "":
		return cell{text: group.Replace + "  # and create it again"}
	}
	return cell{text: group.Replace}
}

func printRest(out screen, rest int, one, many string) {
	if rest > 0 {
		out.line("and %s; -o json lists them all", words.Count(rest, "more "+one, "more "+many))
	}
}

// readerCounts says "known", since a program that reads Secrets through the API cannot be seen.
func readerCounts(all []revoke.Reader) string {
	if len(all) == 0 {
		return "no known reader"
	}
	counts := map[api.Holds]int{}
	for _, reader := range all {
		counts[reader.Holds]++
	}
	var parts []string
	for _, holds := range holdings.HoldsOrder {
		if counts[holds] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[holds], holds))
		}
	}
	return words.Count(len(all), "known reader", "known readers") + ": " + strings.Join(parts, ", ")
}
