package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/preview"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// planOutput is the output of plan.
type planOutput struct {
	verdict
	*preview.Plan
}

func (o *planOutput) print(out screen) {
	if !o.Finished {
		return
	}
	printWaves(out, o.Waves)
	if len(o.Changes) > 0 {
		out.table([]heading{{"ACTION", fact}, {"SOURCE", identity}, {"CLUSTER", identity}, {"TARGET", identity}, {"CHANGES", remark}}, o.changeRows())
		out.line("")
	}
	printWaiting(out, o.Waiting, o.Leftovers)
	notCompared := ""
	if o.Summary.NotCompared > 0 {
		notCompared = fmt.Sprintf(", %d not compared", o.Summary.NotCompared)
	}
	out.line("%s; %d up to date%s, %d waiting. Nothing was written.", o.countChanges(), o.Summary.UpToDate, notCompared, o.Summary.Waiting)
	if len(o.Unseen) > 0 {
		out.line("%s not be looked into, so removals there are not shown.", words.Count(len(o.Unseen), "cluster could", "clusters could"))
	}
	printCoverage(out, o.Coverage, "  ")
}

func (o *planOutput) countChanges() string {
	counts := map[plan.Verb]int{}
	for _, c := range o.Changes {
		counts[c.Action]++
	}
	var parts []string
	for _, verb := range reconcile.Verbs {
		if counts[verb] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[verb], verb))
		}
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, ", ")
	case o.Uncertain:
		return "No known changes, but not everything could be checked"
	}
	return "No changes"
}

func (o *planOutput) changeRows() (rows [][]cell) {
	colours := map[plan.Verb]colour{plan.Create: green, plan.Delete: red, reconcile.VerbEvict: red}
	for _, c := range o.Changes {
		object := c.Namespace + "/" + c.Name
		if c.Keys == nil || c.Kind != source.Secret.String() {
			object = c.Kind + " " + object
		}
		rows = append(rows, append([]cell{{string(c.Action), cmp.Or(colours[c.Action], yellow)}}, cells(c.Source, c.Cluster, object, c.Description)...))
	}
	return rows
}

func printWaiting(out screen, waiting []preview.WaitingTarget, leftovers []survey.Leftover) {
	if len(waiting)+len(leftovers) > 0 {
		out.table([]heading{{"WAITING", fact}, {"SOURCE", identity}, {"CLUSTER", identity}, {"TARGET", identity}, {"MESSAGE", remark}}, waitingRows(waiting, leftovers))
		out.line("")
	}
}

// waitingRows lists the first of a source's targets that wait on one cluster for one reason, and counts the others.
func waitingRows(waiting []preview.WaitingTarget, leftovers []survey.Leftover) (rows [][]cell) {
	for rest := waiting; len(rest) > 0; {
		first, alike := rest[0], 1
		for alike < len(rest) && rest[alike].Source == first.Source && rest[alike].Cluster == first.Cluster && rest[alike].Reason == first.Reason {
			alike++
		}
		for i, w := range rest[:min(alike, api.MaxListed)] {
			target := "-"
			if w.Name != "" {
				target = w.Namespace + "/" + w.Name
			}
			if alike > api.MaxListed && i == api.MaxListed-1 {
				target += fmt.Sprintf(" (and %d more)", alike-api.MaxListed)
			}
			rows = append(rows, append([]cell{reasonCell(string(w.Reason), w.Reason)}, cells(w.Source, cmp.Or(w.Cluster, "-"), target, w.Message)...))
		}
		rest = rest[alike:]
	}
	for _, l := range leftovers {
		rows = append(rows, append([]cell{fateCell(l.Fate)}, cells(l.Source, l.Cluster, l.Namespace+"/"+l.Name, string(l.Cause)+": "+l.Advice)...))
	}
	slices.SortStableFunc(rows, func(a, b []cell) int {
		return cmp.Or(cmp.Compare(a[1].text, b[1].text), cmp.Compare(a[2].text, b[2].text), cmp.Compare(a[3].text, b[3].text))
	})
	return rows
}

func printWaves(out screen, waves []preview.Wave) {
	if len(waves) == 0 {
		return
	}
	var rows [][]cell
	for _, wave := range waves {
		rows = append(rows, cells(strconv.Itoa(wave.Wave), wave.Source, wave.Selects, cmp.Or(words.FirstOf(wave.Clusters, 10), "-")))
	}
	out.table([]heading{{"WAVE", fact}, {"SOURCE", identity}, {"SELECTS", phrase}, {"CLUSTERS", remark}}, rows)
	out.line("")
}
