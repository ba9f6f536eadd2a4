package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/content"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

// This file has what a stamp tells the workloads of a source with restart. No hash of the data may be stored, so it is all in revisions.

// RestartDue marks a copy whose readers may not all have a record of what they started with.
// Without it, a crash between the write and their roll would lose that roll.
type RestartDue string

// The values of RestartDue, as they are stamped.
const (
	// DataChanged means that other data was there before.
	DataChanged RestartDue = "changed"
	// DataCreated means that nothing was there, as far as we know.
	DataCreated RestartDue = "created"
)

const (
	// maxKeyRevisions bounds Stamp.KeyRevisions. Past it, every key counts as changed with any.
	maxKeyRevisions = 16 << 10
	// adopted is the revision of a key that had its value before the Secret was ours.
	adopted = "adopted"
)

// KeyRevision is the copy's revision when a key last changed. It is empty if there is no such key.
func (s *Secret) KeyRevision(key string) string {
	if !slices.ContainsFunc(s.Digest, func(entry content.KeyDigest) bool { return entry.Key == key }) {
		return ""
	}
	return cmp.Or(parseKeyRevisions(s.Stamp.KeyRevisions)[key], s.Stamp.Revision)
}

func parseKeyRevisions(text string) map[string]string {
	revisions := map[string]string{}
	for entry := range strings.SplitSeq(text, ",") {
		key, revision, _ := strings.Cut(entry, "=")
		revisions[key] = revision
	}
	return revisions
}

// lastRead returns how a target stood when its readers could last have started, or false if it was empty.
// Data that somebody has put in by hand since does not count.
func (p *planner) lastRead(key Key) (_ settled, known bool) {
	before, remembered := p.Memory.settled[key]
	if !remembered {
		before, remembered = p.Memory.removed[key]
	}
	switch current := p.Secrets[key]; {
	case remembered && (current == nil || current.Stamp == nil || current.Stamp.Revision == before.revision):
		return before, true
	case current == nil:
		return settled{}, false
	case current.Stamp == nil:
		return settled{digest: current.Digest, revision: adopted}, true
	default:
		return settledAs(current), true
	}
}

// stampRestarts completes a stamp, whose revision is empty if a new one is to be drawn. It reports whether readers get other data.
func (p *planner) stampRestarts(stamp *Stamp, key Key, src *source.Source, want content.Digest) (changes bool) {
	if !src.Spec.Wiring.Restart {
		return false
	}
	before, known := p.lastRead(key)
	unfollowed := !known || p.Followed[key] != before.revision
	if current := p.Secrets[key]; unfollowed && current != nil && current.Stamp != nil {
		stamp.RestartDue = current.Stamp.RestartDue
	}
	if known && before.digest.Equal(want) {
		stamp.KeyRevisions = before.keyRevisions
		if before.revision != adopted {
			stamp.Revision = cmp.Or(stamp.Revision, before.revision)
		}
		return false
	}
	stamp.KeyRevisions = unchangedKeys(before, want, stamp.RestartDue != "")
	if !known {
		stamp.RestartDue = DataCreated
	} else if unfollowed {
		stamp.RestartDue = DataChanged
	}
	return true
}

// unchangedKeys is Stamp.KeyRevisions after a change of data. With stillDue, the keys of the last change count as changed again.
func unchangedKeys(before settled, want content.Digest, stillDue bool) string {
	revisions, old := parseKeyRevisions(before.keyRevisions), sets.New(before.digest...)
	var entries []string
	for _, entry := range want {
		if old.Has(entry) && (!stillDue || revisions[entry.Key] != "") {
			entries = append(entries, entry.Key+"="+cmp.Or(revisions[entry.Key], before.revision))
		}
	}
	if text := strings.Join(entries, ","); len(text) <= maxKeyRevisions {
		return text
	}
	return ""
}

// rememberRemoved keeps how the copies stood that workloads may still be running with, in case their targets are filled again.
func (p *planner) rememberRemoved() {
	for key, before := range p.Memory.removed {
		if _, filled := p.plan.Memory.settled[key]; !filled && p.Now.Sub(before.removed) < removedMemory {
			lazymap.Put(&p.plan.Memory.removed, key, before)
		}
	}
	for _, action := range p.plan.Actions {
		if action.Verb == Delete && action.Stamp.Wired&WiredWorkloads != 0 {
			before := settledAs(action.Current)
			before.removed = p.Now
			lazymap.Put(&p.plan.Memory.removed, action.Key, before)
		}
	}
}
