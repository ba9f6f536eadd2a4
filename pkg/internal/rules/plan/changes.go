package plan

import (
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// This file tells a change of a copy's data from a repair, for the times in its stamp and for the audit record.

// stampChange sets when the keys last changed, in an action that is to bring a target up to date.
func (p *planner) stampChange(action *Action) {
	current, want := action.Current, action.Content.Digest
	if current != nil && current.Stamp != nil && ((current.Digest.Equal(want) && !p.wasEdited(action.Key)) || p.wasWrittenFrom(action.Source, current.Stamp)) {
		action.Stamp.ChangedAt = current.Stamp.ChangedAt
		return
	}
	switch before, known := p.lastRead(action.Key); {
	case !known:
		action.Stamp.ChangedAt, action.ChangesData = model.FirstDelivered(p.Now), true
	case before.digest.Equal(want):
		action.Stamp.ChangedAt = before.changedAt
	default:
		action.Stamp.ChangedAt, action.ChangesData = before.changedAt.After(before.digest, want, before.deliveredAt, p.Now), true
	}
}

// wasWrittenFrom reports whether a stamp shows that its copy was given the very data that a source has for it now.
// If the copy has other data, somebody else has changed that. This needs no memory, so it holds after a restart too.
func (p *planner) wasWrittenFrom(src *source.Source, stamp *model.Stamp) bool {
	switch {
	case stamp.Source != src.Name || stamp.Install != p.World.Install:
		return false
	case src.Pin != nil:
		// A version of format 2, which has no tag, did not have all of the inputs.
		return stamp.Version == src.Pin.Version && stamp.Version.Tag != ""
	}
	// A variable may take another value while the source and its inputs stay as they are. And the
	// stamp has only the highest version among the inputs, so it does not show that another has arrived late.
	return src.Spec.Substitute.Empty() && len(src.UsedInputs()) <= 1 &&
		stamp.Version.Number == 0 && stamp.Inputs == stampedInputs(src) &&
		stamp.Origin.SourceVersion == p.originOf(src).SourceVersion
}

// isRepair reports whether an action puts back what its target has had, after somebody else has changed or deleted that.
func (p *planner) isRepair(action *Action) bool {
	before, current := p.Memory.settled[action.Key], action.Current
	isOurs := current != nil && current.Stamp != nil
	if isOurs && !current.Digest.Equal(action.Content.Digest) && p.wasWrittenFrom(action.Source, current.Stamp) {
		return true
	}
	if before == nil || !before.Digest.Equal(action.Content.Digest) {
		return false
	}
	// Other data may be our own, from a change that was undone before the copy had been seen to be up to date.
	return !isOurs || current.Stamp.Revision == before.Stamp.Revision || current.Stamp.Delivered().Before(before.Stamp.Delivered()) || current.Digest.Equal(before.Digest)
}

// SentAt returns the action as it is to be sent at some time. It may have waited in a queue since it was planned,
// and a container that has started meanwhile must not look as if it had the new data.
func (a Action) SentAt(now time.Time) *Action {
	if a.ChangesData {
		a.Stamp.ChangedAt, a.Stamp.DeliveredAt = a.Stamp.ChangedAt.MovedTo(now), model.FormatTime(now)
	}
	return &a
}
