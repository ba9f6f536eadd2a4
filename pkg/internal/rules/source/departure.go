package source

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// Departure is what was last known of a source that has been deleted, or has lost its annotations. It
// is read from metadata alone, because the Secret may be gone before its last version can be fetched.
type Departure struct {
	UID types.UID
	// OnDelete is empty if the Secret had no such annotation. What its last valid version said then stands.
	OnDelete OnDelete
	// Watched is set if a watch event showed the source go. If a list did, there may have been later versions, which nobody saw.
	Watched bool
}

// NewDeparture describes the last version of a Secret that was still a source.
func NewDeparture(secret metav1.Object, watched bool) Departure {
	departure := Departure{UID: secret.GetUID(), Watched: watched}
	if text, given := secret.GetAnnotations()[api.AnnotationOnDelete]; given {
		departure.OnDelete, _ = parseOnDelete(text) // A value that cannot be read gives Keep.
	}
	return departure
}

// isMovable reports whether a Secret has a label for which clusterctl takes it to another hub.
func isMovable(secret metav1.Object) bool {
	_, alone := secret.GetLabels()["clusterctl.cluster.x-k8s.io/move"]
	_, withDependents := secret.GetLabels()["clusterctl.cluster.x-k8s.io/move-hierarchy"]
	return alone || withDependents
}

// LastDataEdit is when a field manager that owns some of a Secret's data last wrote to it, or zero.
// That manager may have changed only metadata then, so the data is no newer than this, and may be older.
func LastDataEdit(secret metav1.Object) (last time.Time) {
	for _, entry := range secret.GetManagedFields() {
		if (hasField(entry, "data") || hasField(entry, "stringData")) && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	// Velero creates an object first, which resets those times, and puts them back only afterwards, if at all.
	if _, isRestored := secret.GetLabels()["velero.io/restore-name"]; isRestored && last.Sub(secret.GetCreationTimestamp().Time).Abs() <= time.Second {
		return BeforeAnyBackup
	}
	return last
}

// BeforeAnyBackup stands for the time of data that has come out of a backup of unknown age.
var BeforeAnyBackup = time.Unix(0, 0)
