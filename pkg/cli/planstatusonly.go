package cli

import (
	"fmt"

	"github.com/secret-courier/secret-courier/pkg/internal/command/preview"
)

// statusPlanOutput is the output of plan --status-only.
type statusPlanOutput struct {
	verdict
	*preview.StatusPlan
}

func (o *statusPlanOutput) print(out screen) {
	if !o.Finished {
		return
	}
	printWaves(out, o.Waves)
	counts := "No source gains or loses a cluster"
	if len(o.Changes) > 0 {
		var rows [][]cell
		for _, c := range o.Changes {
			action := cell{c.Action, map[string]colour{preview.Gain: green, preview.Lose: red}[c.Action]}
			rows = append(rows, append([]cell{action}, cells(c.Source, c.Cluster, c.Description)...))
		}
		out.table([]heading{{"ACTION", fact}, {"SOURCE", identity}, {"CLUSTER", identity}, {"COPIES", remark}}, rows)
		out.line("")
		counts = fmt.Sprintf("%d to gain, %d to lose", o.Summary.Gains, o.Summary.Losses)
	}
	printWaiting(out, o.Waiting, o.Leftovers)
	if o.Uncertain {
		counts += ", as far as could be checked"
	}
	out.line("%s; %d waiting. Nothing was written.", counts, o.Summary.Waiting)
}
