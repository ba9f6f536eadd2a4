package reconcile

import (
	"maps"
	"slices"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
)

// Copies are listed by their label. So one that is not in the list may have been deleted, or may still be
// there, value and all, without that label. This file keeps such a copy in mind until a read has told which.

// deletionLag is how long the controller's own Delete request may take to return after the
// watch has shown the deletion. The copy is not read before then.
const deletionLag = time.Second

var unstamped = model.NewProblem(api.ReasonConflict, "it has lost its stamp, so we may not delete it; delete it by hand")

// trackUnseen adds the copies that have left the list to the unseen ones, and takes out those that are accounted for.
func (r *reconciler) trackUnseen() {
	memory := &r.result.Memory
	var unseen map[model.Key]*model.UnseenCopy
	track := func(key model.Key, former *model.UnseenCopy) {
		if still := r.stillUnseen(key, former); still != nil {
			lazymap.Put(&unseen, key, still)
		}
	}
	for key, former := range memory.unseen {
		track(key, former)
	}
	for key, former := range memory.lastSeen {
		if former != r.Observed.Secrets[key] && former.Stamp != nil && !former.Terminating {
			track(key, &model.UnseenCopy{Stamp: former.Stamp, UID: former.UID})
		}
	}
	memory.unseen, memory.lastSeen, memory.answered = unseen, r.Observed.Secrets, nil
	maps.DeleteFunc(memory.deleting, func(key model.Key, _ time.Time) bool { return unseen[key] == nil })
}

// stillUnseen returns what to remember of a copy that was known to be at a key. It returns
// nil if the cluster now shows that copy, or shows that it has gone.
func (r *reconciler) stillUnseen(key model.Key, former *model.UnseenCopy) *model.UnseenCopy {
	current := r.Observed.Secrets[key]
	switch {
	case current != nil && current.Stamp != nil:
		return nil
	case former.Presumed:
		// Nobody has seen it, so a Secret without a stamp in its place is no sign of it.
		if r.Observed.Complete && (!former.RecordLost || r.Observed.mayShow(key)) {
			return nil
		}
		return former
	case current == nil && r.result.Memory.answered[key]:
		return nil
	case current == nil && !r.Observed.Lists(key):
		return former
	case current != nil && (current.Protected || (former.UID != "" && former.UID != current.UID)):
		return nil
	}
	// Somebody has changed or deleted it, so its content is no longer known.
	changed := &model.UnseenCopy{Stamp: former.Stamp, UID: former.UID}
	if current != nil {
		// A record has no UIDs. From now on, a Secret that takes this one's place is known to be another.
		changed.UID = current.UID
	}
	return changed
}

// readUnseen reads each unseen copy once. One that still has its stamp is then planned like any other.
func (r *reconciler) readUnseen() {
	memory := &r.result.Memory
	for i := range r.plan.Actions {
		if action := &r.plan.Actions[i]; action.Verb == plan.Delete {
			lazymap.Put(&memory.deleting, action.Key, time.Time{})
		}
	}
	unseen := r.unseenCopies()
	for _, key := range slices.SortedFunc(maps.Keys(unseen), model.CompareKeys) {
		if r.Observed.Secrets[key] != nil || !r.Observed.Lists(key) || unseen[key].Presumed {
			continue
		}
		due, deleting := memory.deleting[key]
		if deleting && due.IsZero() {
			due = r.Now.Add(deletionLag)
			memory.deleting[key] = due
		}
		if due.After(r.Now) {
			r.requeueAt(due)
		} else {
			r.add(&Operation{Subject: CopyAt(key), Request: ReadTarget{Key: key}, Targets: []model.Key{key}, Turn: len(r.plan.Actions)})
		}
	}
}

// unseenCopies returns the unseen copies, without those that are presumed on no evidence or are about to be created
// again. A Create fails if the copy is still there, and so tells as much as a read.
func (r *reconciler) unseenCopies() map[model.Key]*model.UnseenCopy {
	if len(r.result.Memory.unseen) == 0 {
		return nil
	}
	unseen := maps.Clone(r.result.Memory.unseen)
	maps.DeleteFunc(unseen, func(_ model.Key, c *model.UnseenCopy) bool { return c.Presumed && !c.RecordLost })
	for i := range r.plan.Actions {
		if action := &r.plan.Actions[i]; action.Verb == plan.Create && r.Observed.Lists(action.Key) {
			delete(unseen, action.Key)
		}
	}
	return unseen
}

// whyUnseen says what keeps an unseen copy from being dealt with. It is nil while a read is under way.
func (r *reconciler) whyUnseen(key model.Key) *model.Problem {
	switch {
	case r.Observed.Secrets[key] != nil:
		return unstamped
	case !r.Observed.Lists(key):
		return r.mayNotList(key)
	}
	return r.problems[key]
}
