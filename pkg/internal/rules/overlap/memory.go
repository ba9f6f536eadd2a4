// Package overlap decides which certificates stay in a source's copies after they have left its merged keys. It is pure.
//
// The hub stores a Memory for each source with the annotation overlap. It has the certificates that the source gives now, and those that
// have left. No copy is written until the stored memory agrees with the source, so a certificate that is in a copy is in the memory too,
// whenever the controller stops. A copy gets the certificates that the memory has as left, and loses one only when Follow takes it out.
package overlap

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
)

// Origin says where a certificate came from, and so which clusters get it. It is
// Shared, the name of an input that has a variable in its name, or the result of OfCluster.
type Origin string

// Shared stands for the source's own data, and for the inputs that every cluster gets.
const Shared Origin = ""

// OfCluster is the origin of the certificates that one cluster has had from an input which it no longer gets. No input's name has a colon.
func OfCluster(cluster string) Origin { return Origin(clusterPrefix + cluster) }

const clusterPrefix = "cluster:"

func (o Origin) isInput() bool { return o != Shared && !strings.HasPrefix(string(o), clusterPrefix) }

// Memory is what the hub remembers of one source's certificates. It is immutable. It is stored on the hub: extend it, never change it.
type Memory struct {
	// Version changes with each write of the memory. It is not made from data.
	Version string `json:"-"`
	// Install is the UID of the install that has kept the memory ever since Since. What left before then is not known.
	Install string    `json:"install"`
	Since   time.Time `json:"since"`
	// UID is that of the source, and Request is the last request to end the overlap that it was seen to have. Ended is when one was last obeyed.
	UID     string    `json:"uid"`
	Request string    `json:"request,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`

	// Origins has the certificates of each origin, by the key that the source and its inputs have them under, in the order of a bundle.
	Origins map[Origin]map[string][]Entry `json:"-"`
	// Inputs has, for each cluster, the origins that it gets besides Shared and its own, sorted.
	Inputs map[string][]Origin `json:"inputs,omitempty"`
}

// Entry is one certificate.
type Entry struct {
	Certificate *certificate.Certificate `json:"-"`
	// Left is when the certificate was found to have left its origin. It is zero while the origin has it.
	Left time.Time `json:"left,omitzero"`
	// Waits is set while a rollout has yet to bring what replaces the certificate to every cluster. Left then moves to the end of that rollout.
	Waits bool `json:"waits,omitempty"`
	// CameAfter is the rollout's version that was stable when the certificate came, and so lacks it. It is empty if that is not known.
	CameAfter string `json:"cameAfter,omitempty"`
}

// until returns when a certificate that has left goes from the copies.
func (e Entry) until(overlap time.Duration) time.Time {
	if e.Waits {
		return e.Certificate.NotAfter()
	}
	return slices.MinFunc([]time.Time{e.Left.Add(overlap), e.Certificate.NotAfter()}, time.Time.Compare)
}

// Kept returns the certificates that have left an origin. The memory may be nil.
func (m *Memory) Kept(origin Origin, overlap time.Duration) content.Kept {
	if m == nil {
		return nil
	}
	kept := content.Kept{}
	for key, entries := range m.Origins[origin] {
		for _, entry := range entries {
			if !entry.Left.IsZero() {
				kept[key] = append(kept[key], content.KeptCertificate{Certificate: entry.Certificate, Until: entry.until(overlap)})
			}
		}
	}
	return kept
}

// Varies reports whether the memory has anything that only some clusters get. The memory may be nil.
func (m *Memory) Varies() bool {
	return m != nil && slices.ContainsFunc(slices.Collect(maps.Keys(m.Origins)), func(origin Origin) bool { return origin != Shared })
}

// NextEnd returns when the next certificate is to go, or zero if none has left.
func (m *Memory) NextEnd(overlap time.Duration) (next time.Time) {
	for origin := range m.Origins {
		for _, certificates := range m.Kept(origin, overlap) {
			for _, c := range certificates {
				if next.IsZero() || c.Until.Before(next) {
					next = c.Until
				}
			}
		}
	}
	return next
}
