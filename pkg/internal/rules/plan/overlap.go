package plan

import (
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// A hub that has lost its memory of a source's certificates cannot tell whether one that is only in a copy still overlaps. It does not learn
// that certificate from the copy, or whoever can write one copy could have every cluster trust their authority. It leaves the copy as it is.

// forgottenCertificate says why a copy is not written, if that would take out a certificate whose overlap may not have ended. Otherwise it returns nil.
func (p *planner) forgottenCertificate(key model.Key, src *source.Source, want *content.Content) *model.Problem {
	if src.Spec.Overlap == 0 {
		return nil
	}
	if p.Secrets[key] == nil {
		key = p.predecessor(key, src)
	}
	current := p.Secrets[key]
	if current == nil || current.Stamp == nil || current.Digest.Equal(want.Digest) || p.wasEdited(key) {
		return nil
	}
	memory, stamp := src.Memory, current.Stamp
	if memory == nil {
		return routing.BeingRemembered
	}
	isNewer := p.isNewerThanHub(stamp)
	if !isNewer && stamp.Install == p.World.Install && stamp.Delivered().After(memory.Since) {
		return nil // The copy was written by this memory, which has had each of its certificates.
	}
	var until time.Time
	// A version has no merge of its own, and the present content may be missing, so the keys are those of the source's annotations.
	spec := &p.World.Routes[src.Name].Source.Spec
	for _, rule := range content.MergedKeys(spec.Keys, spec.Merge) {
		// A certificate that a rollback takes out, and that the source still has, is not forgotten.
		until = model.Latest(until, current.Trusted.LostTo(rule.To, src.Template, src.Present))
	}
	// Whatever left before the memory began has ended one overlap later. A memory that has gone back in time with the hub sets no such bound.
	if bound := memory.Since.Add(src.Spec.Overlap); !isNewer && bound.Before(until) {
		until = bound
	}
	if !until.After(p.Now) || p.wasLetGo(src, stamp) {
		return nil
	}
	p.plan.Wake = model.Earliest(p.plan.Wake, until)
	return model.NewProblem(api.ReasonHubRestored, "the copy has a certificate of which this hub has no record, and that may still overlap, so it stays as it is until %s; "+
		"put that certificate back in an input, or to take it out now, run secret-courier promote %s --all", until.UTC().Format(time.RFC3339), src.Name)
}

// predecessor returns where a source has the copy that an empty target is to replace, under another name or kind. If it has none, that is the target.
func (p *planner) predecessor(target model.Key, src *source.Source) model.Key {
	if former := p.formerCopies(src)[target.Namespace]; len(former) > 0 {
		return former[0]
	}
	return target
}

// wasLetGo reports whether somebody has asked, since a copy was written, that it hold what the hub has. Promoting one wave does not ask for that.
func (p *planner) wasLetGo(src *source.Source, stamp *model.Stamp) bool {
	p.plan.DependsOn.Add(p.World, src.Name, p.Cluster.ID)
	asked := src.Memory.Ended
	action, remembered := src.Spec.Rollout.Request.Action, p.World.Ledger.Sources[src.Name]
	if (action == source.Accept || action == source.PromoteAll) && remembered != nil && remembered.Promoted.After(src.Memory.Since) {
		asked = model.Latest(asked, remembered.Promoted)
	}
	return asked.After(stamp.Delivered())
}
