package overlap

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
)

// Present is what a source gives its clusters now.
type Present struct {
	Install, UID string
	// Request is the source's request to end the overlap, or is empty.
	Request string
	Overlap time.Duration
	// Rolling is set while the source's rollout has not brought its present content to every cluster.
	Rolling bool
	// Stable identifies that rollout's stable version, or is empty. RolledBack is set if every cluster has been sent back to it.
	Stable     string
	RolledBack bool
	// Origins has the certificates of each origin, by key. It lacks an origin that cannot be read, or is in no valid content.
	Origins map[Origin]map[string]certificate.Bundle
	// Inputs is as in a Memory. It has an entry, if only an empty one, for each cluster that has content. Unknown has the source's other clusters.
	Inputs  map[string][]Origin
	Unknown []string
}

// Length is how long an overlap lasts for now. None ends by itself while a rollout is under way or has
// failed, since the end would make a new version, and so send a value again that has failed or waits for a person.
func (p *Present) Length() time.Duration {
	if p.Rolling {
		return math.MaxInt64
	}
	return p.Overlap
}

// Follow returns the memory once it has taken in what is present, and has let go what has ended. The memory may be nil.
func (m *Memory) Follow(present *Present, now time.Time) *Memory {
	now = now.UTC().Truncate(time.Millisecond)
	if m == nil {
		m = &Memory{}
	}
	next := &Memory{Install: present.Install, Since: m.Since, UID: present.UID, Request: present.Request, Ended: m.Ended}
	if m.Since.IsZero() || m.Install != present.Install {
		next.Since = now
	}
	// A request that a source is first seen with has come along from a backup or a manifest, and was about other certificates.
	isEnded := m.UID == present.UID && present.Request != "" && present.Request != m.Request
	if isEnded {
		next.Ended = now
	}

	used := next.followClusters(m, present)
	for origin, keys := range m.Origins {
		if _, isRead := present.Origins[origin]; isRead || used[origin] || !origin.isInput() {
			next.add(origin, keys, func(key string, entry Entry) bool {
				return isRead && !present.Origins[origin][key].Has(entry.Certificate.Identity)
			}, now)
		}
	}
	// A cluster keeps what it had from an input that it no longer gets, and none of what that input gains later.
	for cluster, origins := range m.Inputs {
		for _, origin := range origins {
			if !slices.Contains(next.Inputs[cluster], origin) {
				next.add(OfCluster(cluster), m.Origins[origin], func(string, Entry) bool { return true }, now)
			}
		}
	}
	for origin, keys := range present.Origins {
		for key, bundle := range keys {
			for _, c := range bundle {
				next.put(origin, key, Entry{Certificate: c, CameAfter: m.cameAfter(present, origin, key, c)})
			}
		}
	}
	next.awaitRollout(present.Rolling, now)
	// No cluster still trusts a certificate that was rolled back, and an overlap would send it to them all.
	// It goes only with an edit that takes some certificate out, since its end makes a new version.
	givesUp := present.RolledBack && next.hasLostAt(now)
	next.drop(func(entry Entry) bool {
		hasFailed := givesUp && entry.CameAfter == present.Stable
		return !entry.Left.IsZero() && (isEnded || hasFailed || !entry.until(present.Length()).After(now))
	})
	return next
}

// cameAfter returns the stable version if that is known to lack a certificate. It may well have those of an origin
// that is new to the memory, since the memory may be new itself, and a cluster that joins adds its inputs to that version.
func (m *Memory) cameAfter(present *Present, origin Origin, key string, c *certificate.Certificate) string {
	_, isKnown := slices.BinarySearchFunc(m.Origins[origin][key], c, func(entry Entry, c *certificate.Certificate) int { return entry.Certificate.Compare(c.Identity) })
	if isKnown || m.Origins[origin] == nil || m.Install != present.Install {
		return ""
	}
	return present.Stable
}

// awaitRollout has the overlap of a certificate that leaves during a rollout begin when that is complete. Otherwise the last wave might have none.
func (m *Memory) awaitRollout(isRolling bool, now time.Time) {
	for _, keys := range m.Origins {
		for _, entries := range keys {
			for i := range entries {
				if entry := &entries[i]; entry.Left.Equal(now) || (entry.Waits && !isRolling) {
					entry.Left, entry.Waits = now, isRolling
				}
			}
		}
	}
}

// followClusters sets Inputs, and returns the origins that it then names.
func (m *Memory) followClusters(before *Memory, present *Present) map[Origin]bool {
	inputs, used := map[string][]Origin{}, map[Origin]bool{}
	maps.Copy(inputs, present.Inputs)
	for _, cluster := range present.Unknown {
		inputs[cluster] = before.Inputs[cluster]
	}
	for cluster, origins := range inputs {
		for _, origin := range origins {
			used[origin] = true
			lazymap.Put(&m.Inputs, cluster, origins)
		}
	}
	return used
}

// add puts entries in an origin, and notes the time on those that leave now.
func (m *Memory) add(origin Origin, keys map[string][]Entry, leaves func(key string, entry Entry) bool, now time.Time) {
	for key, entries := range keys {
		for _, entry := range entries {
			if entry.Left.IsZero() && leaves(key, entry) {
				entry.Left = now
			}
			m.put(origin, key, entry)
		}
	}
}

// put adds an entry. Of two for one certificate, the one stays that keeps it for longer.
func (m *Memory) put(origin Origin, key string, entry Entry) {
	keys := m.Origins[origin]
	at, found := slices.BinarySearchFunc(keys[key], entry, func(a, b Entry) int { return a.Certificate.Compare(b.Certificate.Identity) })
	if !found {
		lazymap.Put(&keys, key, slices.Insert(keys[key], at, entry))
		lazymap.Put(&m.Origins, origin, keys)
	} else if left := keys[key][at].Left; !left.IsZero() && (entry.Left.IsZero() || entry.Left.After(left)) {
		keys[key][at] = entry
	}
}

// hasLostAt reports whether a certificate has left the source or an input at some time. Those of a cluster that leaves do not count.
func (m *Memory) hasLostAt(now time.Time) bool {
	for origin, keys := range m.Origins {
		for _, entries := range keys {
			if (origin == Shared || origin.isInput()) && slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Left.Equal(now) }) {
				return true
			}
		}
	}
	return false
}

func (m *Memory) drop(hasEnded func(Entry) bool) {
	for origin, keys := range m.Origins {
		for key, entries := range keys {
			if keys[key] = slices.DeleteFunc(entries, hasEnded); len(keys[key]) == 0 {
				delete(keys, key)
			}
		}
		if len(keys) == 0 {
			delete(m.Origins, origin)
		}
	}
}

// Behind returns the clusters with content whose copies must not be written until the memory has followed what is present. The memory may be nil.
func (m *Memory) Behind(present *Present) (clusters []string) {
	isAllBehind := m == nil || m.Install != present.Install || (present.Request != "" && present.Request != m.Request)
	behind := map[Origin]bool{}
	for origin, keys := range present.Origins {
		behind[origin] = isAllBehind || !m.agrees(origin, keys)
	}
	for cluster, origins := range present.Inputs {
		if isAllBehind || behind[Shared] || !slices.Equal(origins, m.Inputs[cluster]) || slices.ContainsFunc(origins, func(origin Origin) bool { return behind[origin] }) {
			clusters = append(clusters, cluster)
		}
	}
	slices.Sort(clusters)
	return clusters
}

// agrees reports whether the certificates that the memory has in an origin, and not as left, are exactly these.
func (m *Memory) agrees(origin Origin, keys map[string]certificate.Bundle) bool {
	unmatched := 0
	for _, bundle := range keys {
		unmatched += len(bundle)
	}
	for key, entries := range m.Origins[origin] {
		for _, entry := range entries {
			if entry.Left.IsZero() != keys[key].Has(entry.Certificate.Identity) {
				return false
			}
			if entry.Left.IsZero() {
				unmatched--
			}
		}
	}
	return unmatched == 0
}
