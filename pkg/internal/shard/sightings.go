package shard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// sightings has each Lease as this replica has seen it. Like the election, it compares no two machines' clocks. It is nil before the first list.
type sightings map[string]sighting

type sighting struct {
	version, holder string
	// behindSince is zero unless the Lease has labelBehind.
	behindSince time.Time
	// changed is when this version was first seen. renewed is set if an earlier one, or its absence, had been.
	changed time.Time
	renewed bool
}

func (s sighting) isLive(now time.Time) bool {
	return s.holder != "" && s.renewed && now.Sub(s.changed) < leaseDuration
}

func (seen sightings) next(leases []coordinationv1.Lease, now time.Time) sightings {
	next := make(sightings, len(leases))
	for _, l := range leases {
		before := seen[l.Name]
		if before.version == l.ResourceVersion {
			next[l.Name] = before
			continue
		}
		s := sighting{version: l.ResourceVersion, holder: ptr.Deref(l.Spec.HolderIdentity, ""), changed: now, renewed: seen != nil}
		if l.Labels[labelBehind] == "true" {
			s.behindSince = cmp.Or(before.behindSince, now)
		}
		next[l.Name] = s
	}
	return next
}

func (seen sightings) replicas(now time.Time) (live []string) {
	for name, s := range seen {
		if strings.HasPrefix(name, replicaPrefix) && s.isLive(now) {
			live = append(live, replicaOf(s.holder))
		}
	}
	slices.Sort(live)
	return slices.Compact(live)
}

// shouldStepDown reports whether a replica has not seen the hub for as long as a Lease lasts, and another sees it.
// A shorter gap is not worth a hand-over. If none sees it, the holder can at least report the shards as silent.
func (seen sightings) shouldStepDown(replica string, now time.Time) bool {
	var behind, replaceable bool
	for name, s := range seen {
		switch {
		case !strings.HasPrefix(name, replicaPrefix) || !s.isLive(now):
		case replicaOf(s.holder) == replica:
			behind = behind || (!s.behindSince.IsZero() && now.Sub(s.behindSince) >= leaseDuration)
		case s.behindSince.IsZero():
			replaceable = true
		}
	}
	return behind && replaceable
}
