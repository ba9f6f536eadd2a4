package records

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// isCurrent reports whether a group was current for the source as that is now on its cluster.
func isCurrent(group *api.TargetGroup, route *routing.Route, cluster remote.ID, recorded string) bool {
	if group.Holds != api.HoldsCurrent || route == nil || route.On(cluster).Template == nil {
		return false
	}
	if group.Reason == api.ReasonDelivered {
		return recorded == route.Version()
	}
	return group.SourceResourceVersion == route.On(cluster).Version()
}

// recall turns a record back into the copies that it stands for. recorded has the recordedResourceVersion of each source that has a SecretDelivery.
func recall(record *Record, world *routing.World, recorded map[model.Key]string) model.RecordedCopies {
	id := remote.ParseID(record.Cluster)
	copies := map[model.Key]*model.UnseenCopy{}
	mentioned := map[string]bool{}
	for _, group := range record.Groups {
		mentioned[group.Source] = true
		if !mayHaveCopies(group) {
			continue
		}
		stamp := recallStamp(&group, id, world.Install)
		route := world.Routes[stamp.Source]
		known := model.UnseenCopy{
			Presumed: group.Holds == api.HoldsUnknown && (!record.Listed || group.Stamp == api.GroupStamp{}),
			// A copy that was current may still be so if its source has changed unseen, but not if that has gone.
			Outdated: group.Holds == api.HoldsStale || (group.Holds == api.HoldsCurrent && route == nil),
		}
		if isCurrent(&group, route, id, recorded[stamp.Source]) {
			known.Had = route.On(id).Template.On(stamp.Registration).WithoutData()
		}
		for _, namespace := range group.Namespaces {
			stamp.Target = model.Key{Namespace: namespace, Name: group.Name}
			known.Stamp = new(stamp)
			copies[stamp.Target] = new(known)
			if namespace == model.AnyNamespace && !known.Presumed && group.Holds == api.HoldsUnknown {
				// No copy can be read there, so only a list can account for it.
				copies[stamp.Target].Presumed, copies[stamp.Target].RecordLost = true, true
			}
		}
	}

	// The earlier run may have delivered a source, and have ended before it recorded that.
	unrecorded := slices.DeleteFunc(slices.Clone(world.Reaching(id)), func(src *source.Source) bool {
		_, hadStatus := recorded[src.Name]
		return !hadStatus || mentioned[src.Name.String()]
	})
	return model.RecordedCopies{Copies: plan.Presume(copies, world, world.Clusters[id], unrecorded), Listed: record.Listed}
}

// recallLost stands in for a record that an earlier run has written, and that has gone. Any source that had a status then may have copies, and so may one that has been deleted.
func recallLost(id remote.ID, world *routing.World, recorded map[model.Key]string) model.RecordedCopies {
	sources := slices.DeleteFunc(slices.Concat(world.Reaching(id), world.Suspended(id)), func(src *source.Source) bool {
		_, hadStatus := recorded[src.Name]
		return !hadStatus
	})
	// The hub's own record goes with its last copy, so the lack of that is no loss.
	if id != remote.InCluster {
		sources = append(sources, world.Departed(world.Clusters[id])...)
	}
	copies := plan.Presume(nil, world, world.Clusters[id], sources)
	for _, presumed := range copies {
		presumed.RecordLost = true
	}
	return model.RecordedCopies{Copies: copies}
}

// recallStamp returns a stamp for a group's copies from which the rules work out the
// fate that was recorded, as long as the hub stays the same.
func recallStamp(group *api.TargetGroup, cluster remote.ID, install model.Install) model.Stamp {
	stamp := model.Stamp{
		Source: model.ParseKey(group.Source), Registration: cluster, Install: install, OnDelete: source.Delete,
		Selection: model.Selection{Selector: group.Stamp.Selector, LabelsFrom: group.Stamp.LabelsFrom},
	}
	if group.Stamp.OnDelete == string(source.Keep) {
		stamp.OnDelete = source.Keep
	}
	switch cause := model.Cause(group.Cause); cause {
	case model.CauseBreaker, model.CauseHubRestored:
		// The copy was written before it was seen to be held, which is all that the rules ask about the time.
		stamp.Held, stamp.DeliveredAt = cause, ptr.Deref(group.Since, metav1.Time{}).UTC().Format(time.RFC3339)
	case model.CauseOtherInstall:
		stamp.Install = model.Install{}
	case model.CauseOtherRegistration:
		stamp.Registration = remote.ID{}
	}
	return stamp
}

// Copies returns the copies that a cluster may hold, by its record and by the sources that reach it in a world.
func Copies(record *Record, world *routing.World) map[model.Key]*model.UnseenCopy {
	hadStatus := map[model.Key]string{}
	for _, src := range world.Reaching(remote.ParseID(record.Cluster)) {
		hadStatus[src.Name] = ""
	}
	return recall(record, world, hadStatus).Copies
}
