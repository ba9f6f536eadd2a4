package plan

import (
	"cmp"
	"slices"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// This file says which Secrets a pinned version may replace, and which empty targets it may fill.

// UnknownVersion is the problem of a target on a cluster that holds a version which the hub has lost.
var UnknownVersion = model.NewProblem(api.ReasonRolloutHalted,
	"a copy there has other data, of a version that the hub has lost or never had, and keeps that; to roll the present content out, run secret-courier promote")

var awaitsSurvey = model.NewProblem(api.ReasonRolloutWaiting, "the Secret there has other data, which it keeps until this cluster's wave")

// sparedByPin says why a target stays as it is, and does not get the version that its cluster is pinned to. It returns nil if it gets it.
func (p *planner) sparedByPin(key model.Key, src *source.Source) *model.Problem {
	switch pin := src.Pin; {
	case pin == nil:
		return nil
	case pin.Survey == source.SurveyReading || pin.Survey == source.SurveyRefuted:
		return (*model.Problem)(&pin.Waiting)
	}
	return cmp.Or(p.keepsDisplaced(key, src), p.spared(key, src))
}

// spared says why the pinned version may not replace what is at one place, or fill that if it is empty. It returns nil if it may.
func (p *planner) spared(key model.Key, src *source.Source) *model.Problem {
	pin, current := src.Pin, p.Secrets[key]
	waiting, isOurs := (*model.Problem)(&pin.Waiting), current != nil && current.Stamp != nil
	switch {
	case current.HasData(src.Template):
		return nil
	case isOurs && pin.Lineage.Has(current.Stamp.Version):
		return p.keepsVersion(key, src)
	case pin.OnlyBack:
		return waiting
	case current != nil && pin.Survey != "":
		return awaitsSurvey
	case isOurs && current.Stamp.Source == src.Name && !p.wasEdited(key):
		if p.isUnknown(key, src) {
			return whyUnknownStays(pin)
		}
		if p.isWithdrawnFrom(key, src) {
			return waiting
		}
	case current != nil && pin.IsBehind() && !pin.Proven:
		// A hand-over or an adoption is a change too, and this version has passed no wave.
		return waiting
	case isOurs && pin.IsBehind() && pin.Lineage.Lacks(current.Stamp.Version) && p.isUnknown(key, src):
		// The version may be inherited from an earlier predecessor than the one that wrote this copy.
		return waiting
	case p.isWithdrawnFrom(key, src):
		return model.NewProblem(waiting.Reason, "%s; this target does not get version %d, which has something that the source no longer sends", waiting.Message, pin.Version.Number)
	case p.holdsUnknown(src):
		return whyUnknownStays(pin)
	}
	return p.defect(key, src)
}

// keepsDisplaced says why a target does not take the place of a copy of another kind or name. It returns nil if it may.
func (p *planner) keepsDisplaced(target model.Key, src *source.Source) *model.Problem {
	pin := src.Pin
	if pin == nil || src.Template == nil {
		return nil
	}
	for _, key := range p.displacedBy(target, src) {
		if isLeftBehind(p.Secrets[key].Stamp, p.Secrets[target], pin) {
			continue
		}
		if problem := p.spared(key, src); problem != nil {
			return problem
		}
	}
	return nil
}

// isLeftBehind reports whether the copy at a target, which may be nil, has already succeeded a displaced one.
// After a change and its reversal, it is the target's copy that is the older. For versions that the hub lacks, only the times tell,
// since a restored hub has the older version and not the newer. Within one second, the version that it has counts as the later.
func isLeftBehind(displaced *model.Stamp, atTarget *model.Secret, pin *source.Pin) bool {
	switch {
	case atTarget == nil || atTarget.Stamp == nil:
		return false
	case pin.Lineage.Has(displaced.Version):
		return displaced.Version.Number <= pin.Version.Number
	}
	order := displaced.Delivered().Compare(atTarget.Stamp.Delivered())
	return order < 0 || (order == 0 && pin.Lineage.Has(atTarget.Stamp.Version))
}

// isWithdrawnFrom reports whether the pinned version has something that the source no longer sends, and a target is not known to have had it.
func (p *planner) isWithdrawnFrom(key model.Key, src *source.Source) bool {
	return src.Pin.Withdrawn && !p.Memory.settled[key].HasData(src.Template)
}

func whyUnknownStays(pin *source.Pin) *model.Problem {
	if pin.IsBehind() {
		return (*model.Problem)(&pin.Waiting)
	}
	return UnknownVersion
}

// keepsVersion is sparedByPin for a copy that has other data, of one of this hub's versions.
func (p *planner) keepsVersion(key model.Key, src *source.Source) *model.Problem {
	pin, current := src.Pin, p.Secrets[key]
	held, goesBack := current.Stamp.Version.Number, current.Stamp.Version.Number > pin.Version.Number
	keeps := func(why string) *model.Problem {
		return model.NewProblem(pin.Waiting.Reason, "%s; this copy keeps version %d%s", pin.Waiting.Message, held, why)
	}
	switch {
	case !goesBack && pin.OnlyBack:
		return (*model.Problem)(&pin.Waiting)
	case held < pin.Version.Number && p.isWithdrawnFrom(key, src):
		return keeps(", since the later one has something that the source no longer sends")
	case !goesBack || !pin.IsBehind():
		return p.defect(key, src)
	case held > pin.KeepsAbove && !p.wasEdited(key):
		return keeps("")
	case pin.Withdrawn && current.Stamp.FirstVersion > pin.Version.Number:
		return keeps(", since it never had the earlier one, which has something that the source no longer sends")
	case src.Template.BringsExpired(current.Digest, p.Now):
		return keeps(", since a certificate in the earlier one has expired")
	}
	return nil
}

// isUnknown reports whether a copy has other data that is not of this hub's versions, and may be newer than the pinned one.
func (p *planner) isUnknown(key model.Key, src *source.Source) bool {
	pin, current := src.Pin, p.Secrets[key]
	if pin.Lineage.Has(current.Stamp.Version) || current.HasData(src.Template) {
		return false
	}
	written := current.Stamp.Delivered() // A copy with no time is older than any version.
	if held := current.Stamp.Version; held.Series == pin.Version.Series && held.Number > pin.Version.Number {
		written = written.Add(time.Second) // The time has whole seconds, and the number suggests the later end.
	}
	return written.UnixMilli() >= pin.Since || (pin.Lineage.Lacks(current.Stamp.Version) && !pin.Proven)
}

// holdsUnknown reports whether the cluster has such a copy at any target. Its other targets then do not get the pinned version either.
func (p *planner) holdsUnknown(src *source.Source) bool {
	if _, asked := p.unknown[src]; !asked {
		lazymap.Put(&p.unknown, src, slices.ContainsFunc(p.copiesOf(src.Name), func(key model.Key) bool {
			return p.isUnknown(key, src) && p.intent(key, p.Secrets[key].Stamp) == routing.Wanted
		}))
	}
	return p.unknown[src]
}

// defect says why a version's TLS pair goes to no target, or returns nil. The dates count only for a copy that is
// to get another version, since one that has gone or been tampered with is no better than an expired one.
func (p *planner) defect(key model.Key, src *source.Source) *model.Problem {
	err, current := src.Template.Defect(), p.Secrets[key]
	if current != nil && (current.Stamp == nil || current.Stamp.Version != src.Pin.Version) && !p.wasEdited(key) {
		err = src.Template.DefectAt(p.Now)
	}
	if err == nil || src.Pin.Unchecked || p.Memory.settled[key].HasData(src.Template) {
		return nil
	}
	return model.NewProblem(api.ReasonInvalid, "version %d is not delivered: %v", src.Pin.Version.Number, err)
}

// stagingFor returns what a rollout adds to the stamp of a copy that is to hold the source's content.
func (p *planner) stagingFor(key model.Key, src *source.Source) model.Staging {
	pin, last := src.Pin, cmp.Or(p.Secrets[key], p.Memory.settled[key])
	var before model.Stamp
	if last != nil && last.Stamp != nil {
		before = *last.Stamp
	}
	switch {
	case p.World.IgnoreRollouts:
		return before.Staging
	case pin == nil:
		return model.Staging{}
	}
	isKnown := pin.Lineage.Has(before.Version)
	if isKnown && last.HasData(src.Template) && (before.Version == pin.Version || (pin.Attempt == 0 && before.Version.Number < pin.Version.Number)) {
		return before.Staging // A version that changes one cluster must not cost a write on every other.
	}
	staging := model.Staging{Version: pin.Version, Early: pin.Early, FirstVersion: before.FirstVersion}
	if predatesSeries := before.Source == src.Name && before.Version.Number == 0; !isKnown && !predatesSeries {
		staging.FirstVersion = pin.Version.Number
	}
	if staging.FirstVersion == 1 {
		staging.FirstVersion = 0
	}
	return staging
}

// takeBack returns the held copy of an invalid source to the version that a rollback has pinned its cluster to.
// The source's annotations cannot be read, so the copy keeps its metadata and its wiring.
func (p *planner) takeBack(key model.Key) {
	current := p.Secrets[key]
	old, src := current.Stamp, p.World.SourceOn(current.Stamp.Source, p.Cluster.ID)
	if src == nil || src.Pin == nil || src.Template == nil || old.Registration != p.Cluster.ID || p.namespaceIntent(src, p.Cluster.ID, key.Namespace) != routing.Wanted {
		return
	}
	if src.Spec.Kind() != source.KindOf(key.Name) {
		return // The version's copy would be another object, which an invalid source cannot make.
	}
	if current.HasData(src.Template) {
		p.plan.Memory.settled[key] = current
		lazymap.Put(&p.plan.TakenBack, key, src)
		return
	}
	if p.sparedByPin(key, src) != nil {
		return
	}
	want := *src.Template.On(p.Cluster.ID)
	want.Immutable, want.Labels, want.Annotations = current.Immutable, current.Labels, current.Annotations
	want.LabelKeys, want.AnnotationKeys = old.LabelKeys, old.AnnotationKeys
	action := Action{Verb: Update, Key: key, Source: src, Content: &want, Current: current, Stamp: *old}
	action.Stamp.Staging, action.Stamp.Revision, action.Stamp.DeliveredAt = p.stagingFor(key, src), "", model.FormatTime(p.Now)
	action.Stamp.TriedBy, action.Repair = "", p.isRepair(&action)
	p.stampChange(&action)
	if old.Wired&model.WiredWorkloads != 0 {
		action.ChangesReads = p.stampRestarts(&action.Stamp, key, want.Digest)
	}
	p.plan.Actions = append(p.plan.Actions, action)
}
