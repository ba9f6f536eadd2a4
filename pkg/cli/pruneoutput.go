package cli

import (
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/command/prune"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// pruneOutput is the output of prune.
type pruneOutput struct {
	verdict
	*prune.Result
	// yes and bySource say whether --yes and --source were given.
	yes, bySource bool
}

func (o *pruneOutput) print(out screen) {
	var rows [][]cell
	causes := leftoverCauses{}
	for _, c := range o.Copies {
		result := cell{text: "stays"}
		switch c.Result {
		case prune.Stays:
			causes.add(c.Cause, []model.Lack{c.Lack}, c.Source)
		case prune.WouldDelete:
			result = cell{"--yes deletes it", yellow}
		case prune.Deleted:
			result = cell{"deleted", green}
		case prune.Failed:
			result = cell{"not deleted: " + c.Message, red}
		}
		rows = append(rows, slices.Concat(cells(c.Cluster, c.Namespace+"/"+c.Name, c.Source), []cell{fateCell(c.Fate), {text: string(c.Cause)}, result}))
	}
	if len(rows) > 0 {
		out.table([]heading{{"CLUSTER", identity}, {"COPY", identity}, {"SOURCE", identity}, {"FATE", fact}, {"CAUSE", fact}, {"RESULT", remark}}, rows)
		printAdvice(out, causes)
		if o.yes {
			out.line("Deleted %s.%s", words.Count(o.Summary.Deleted, "copy", "copies"), o.whySomeStay())
		} else {
			out.line("Nothing was deleted. With --yes, %s would be.%s", words.Count(o.Summary.WouldDelete, "copy", "copies"), o.whySomeStay())
		}
	}
	printCoverage(out, o.Coverage, "Skipped ")
	if o.Closing != "" {
		out.line("%s", o.Closing)
	}
}

func (o *pruneOutput) whySomeStay() string {
	if o.Summary.Stays == 0 {
		return ""
	}
	why := "without --source, --yes deletes only what the breaker or --prune=false holds"
	if o.bySource {
		why = "prune leaves a copy that waits for finalizers, or that a registration which cannot be listed may still select"
	}
	return " " + words.Count(o.Summary.Stays, "copy stays", "copies stay") + ": " + why + "."
}
