package model

import (
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// UnseenCopy is a copy that may be on a cluster although the cluster's lists do not show it now. The cluster may be
// unreachable since before this process started, or the copy may have lost its label. Such a copy is only ever reported.
// Nothing is written or deleted because of it.
type UnseenCopy struct {
	Stamp *Stamp
	// UID is empty unless this process has seen the copy.
	UID types.UID
	// Presumed is set if nobody has seen the copy. Its source reaches the cluster, so an earlier run may have written it.
	Presumed bool
	// RecordLost is set on a presumed copy if an earlier run knew whether it is there, and its record has been lost.
	// Only a list that covers its place then ends the presumption.
	RecordLost bool
	// Had is the content that the cluster's record says it holds, without the data.
	// Outdated is set instead if the record says that the copy holds older content. If neither is set, its content is not known.
	Had      *content.Content
	Outdated bool
}

// HoldsOf compares the copy with its source, which is nil if that has gone.
func (c *UnseenCopy) HoldsOf(src *source.Source) api.Holds {
	switch {
	case (c.Had == nil && !c.Outdated) || (src != nil && src.Template == nil):
		return api.HoldsUnknown
	case c.Had != nil && src != nil && !src.Pin.IsBehind() && c.Had.Equal(src.Template.On(c.Stamp.Registration)):
		return api.HoldsCurrent
	}
	return api.HoldsStale
}

// RecordedCopies is what an earlier run has recorded of the copies on one cluster.
type RecordedCopies struct {
	Copies map[Key]*UnseenCopy
	// Listed is set if that run had listed the cluster's copies, so that the cluster had no others at that time.
	Listed bool
}
