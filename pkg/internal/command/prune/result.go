package prune

import (
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/remote"
)

// Result is what prune has found and done. Scripts read its JSON form: extend it, never change it.
type Result struct {
	// Summary counts the copies by their result.
	Summary Summary `json:"summary"`
	// Copies are the leftovers that were found.
	Copies []Copy `json:"copies"`
	survey.Coverage

	// Closing is a last sentence for people, if the list of copies does not say everything.
	Closing string `json:"-"`
}

// NewResult returns one whose lists are empty, and not null, in JSON.
func NewResult() *Result { return &Result{Copies: []Copy{}, Coverage: survey.NewCoverage()} }

// Summary counts the copies by their Outcome.
type Summary struct {
	// Stays counts the copies that this form of the command does not delete.
	Stays int `json:"stays"`
	// WouldDelete counts the copies that --yes would delete.
	WouldDelete int `json:"wouldDelete"`
	// Deleted counts the copies that were deleted.
	Deleted int `json:"deleted"`
	// Failed counts the copies that could not be deleted.
	Failed int `json:"failed"`
	// Wanted counts the copies that the source of --source still wants.
	Wanted int `json:"wanted"`
}

// Copy is a leftover, with what prune has done with it.
type Copy struct {
	survey.Leftover
	// Result is stays, wouldDelete, deleted or failed.
	Result Outcome `json:"result"`
	// Message says why a deletion has failed.
	Message string `json:"message,omitempty"`
}

// Outcome is what prune has done with a copy.
type Outcome string

// The outcomes.
const (
	Stays       Outcome = "stays"
	WouldDelete Outcome = "wouldDelete"
	Deleted     Outcome = "deleted"
	Failed      Outcome = "failed"
)

func (r *Result) add(cluster remote.ID, c *candidate, deletes bool) {
	pruned := Copy{Leftover: survey.NewLeftover(cluster, c.Leftover)}
	switch {
	case !c.deletable:
		pruned.Result = Stays
		r.Summary.Stays++
	case !deletes:
		pruned.Result = WouldDelete
		r.Summary.WouldDelete++
	case c.failure == nil:
		pruned.Result = Deleted
		r.Summary.Deleted++
	case c.failure.StalePlan:
		pruned.Result, pruned.Message = Failed, "it has changed since it was read"
		r.Summary.Failed++
	default:
		pruned.Result, pruned.Message = Failed, c.failure.Message
		r.Summary.Failed++
	}
	r.Copies = append(r.Copies, pruned)
}
