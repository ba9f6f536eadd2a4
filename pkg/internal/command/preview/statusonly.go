package preview

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// catchUp is how long the status objects are given to come to agree with the controller's census.
const catchUp = 15 * time.Second

// StatusPlan is the clusters that each source would gain and lose. Scripts read its JSON form: extend it, never change it.
type StatusPlan struct {
	// Summary counts what is in the plan.
	Summary StatusSummary `json:"summary"`
	// Changes are the clusters that sources would gain and lose.
	Changes []ClusterChange `json:"changes"`
	// Waiting has the targets that could not be delivered.
	Waiting []WaitingTarget `json:"waiting"`
	// Leftovers are the copies that would be held or kept.
	Leftovers []survey.Leftover `json:"leftovers"`
	// Waves has the waves of each source that has a rollout.
	Waves []Wave `json:"waves,omitempty"`
	// Manifests are the objects in your files.
	Manifests []manifest.Checked `json:"manifests"`
	*Remarks

	// Finished is false if the command failed before there was a plan.
	Finished bool `json:"-"`
	// Uncertain is set if sources may gain or lose clusters that the plan does not show.
	Uncertain bool `json:"-"`
}

// NewStatusPlan returns an unfinished one, whose lists are empty, and not null, in JSON.
func NewStatusPlan(r *Remarks) *StatusPlan {
	return &StatusPlan{Changes: []ClusterChange{}, Waiting: []WaitingTarget{}, Leftovers: []survey.Leftover{}, Manifests: []manifest.Checked{}, Remarks: r}
}

// StatusSummary counts what is in a StatusPlan.
type StatusSummary struct {
	// Gains counts the changes whose action is gain.
	Gains int `json:"gains"`
	// Losses counts the changes whose action is lose.
	Losses int `json:"losses"`
	// Waiting counts the targets that would wait, and the leftovers.
	Waiting int `json:"waiting"`
}

// The actions of a ClusterChange.
const (
	Gain = "gain"
	Lose = "lose"
)

// ClusterChange is one cluster that a source would come to reach, or no longer reach.
type ClusterChange struct {
	// Action is gain or lose.
	Action string `json:"action"`
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Fate is what becomes of the copies on a cluster that is lost, if it has any: pending if they would be deleted, held or kept.
	Fate model.Fate `json:"fate,omitempty"`
	// Cause is why they have that fate.
	Cause model.Cause `json:"cause,omitempty"`
	// Description is the change in words.
	Description string `json:"description"`
}

// errBehind marks a failure that ends once the controller has written its status objects.
var errBehind = errors.New("the status objects are not up to date")

// RunStatusOnly fills in a plan from the status objects. It reads no Secret, and connects to no cluster. It returns an error
// if the objects that matter cannot be read or are out of date, if a manifest is invalid, or if the plan fails --strict.
func RunStatusOnly(ctx context.Context, h *lookup.Hub, options Options, output *StatusPlan) error {
	namespaces := placeManifests(options.Change.All(), options.Namespace)
	tell := output.tell
	var lines []string
	var verdict error
	// The verdict says more than the poll's own error would.
	_ = poll.Until(ctx, catchUp, func(context.Context) error {
		// Only the last attempt's remarks are shown.
		lines = nil
		*output = *NewStatusPlan(NewRemarks(func(line string) { lines = append(lines, line) }))
		var recorded *recordedHub
		if recorded, verdict = readRecorded(ctx, h, options.Change, namespaces, output.Remarks); verdict == nil {
			verdict = planRecorded(recorded, options, output)
		}
		if errors.Is(verdict, errBehind) {
			return verdict
		}
		return nil
	})
	for _, line := range lines {
		tell(line)
	}
	return cmp.Or(verdict, ctx.Err())
}

// planRecorded is the part of RunStatusOnly that makes no request.
func planRecorded(recorded *recordedHub, options Options, output *StatusPlan) error {
	applied := newStatusOverlay(recorded, options.Change, output.Remarks)
	b := &statusBuilder{statusOverlay: applied, output: output}
	b.build()
	if manifest.OnlyConfigMaps(options.Change.All()) {
		output.leftOut("the files have only ConfigMaps, which decide no source's clusters")
	}
	gap := b.checkGaps()
	b.facts.waiting, b.facts.unchecked = output.Waiting, output.failing()
	output.Uncertain = applied.uncertain || gap != nil || len(b.facts.unchecked) > 0
	output.Finished = true

	var unfit error
	if options.Strict {
		unfit = b.facts.err()
	}
	return cmp.Or(gap, unfit, invalidManifests(b.invalid))
}
