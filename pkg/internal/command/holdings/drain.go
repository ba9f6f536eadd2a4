package holdings

import (
	"errors"
	"fmt"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
)

// DrainWouldRemove reports whether a drain would delete a group of copies. It leaves those of another install or registration.
func DrainWouldRemove(group api.TargetGroup) bool {
	return group.Holds != api.HoldsNone && group.Cause != string(model.CauseOtherInstall) && group.Cause != string(model.CauseOtherRegistration)
}

// AwaitsDrain reports whether a drain that has begun has yet to delete a group of copies.
func AwaitsDrain(group api.TargetGroup) bool {
	return group.Cause == string(model.CauseDrained) || group.Reason == api.ReasonDelivered
}

// ErrUnlisted is the verdict on a drain that may have missed copies. The fix depends on the cluster's registration, so the caller adds it.
var ErrUnlisted = errors.New("the cluster's credentials may not list every namespace that may have a copy")

// DrainVerdict passes if a cluster's record, which may be nil, proves that a drain has removed every copy that it can.
func DrainVerdict(record *records.Record) Verdict {
	if record == nil || !record.Drained {
		return awaitController(time.Time{}, "the controller has not reported on the drain; %s", NoRecordsHint)
	}
	remaining := 0
	for _, group := range record.Groups {
		if AwaitsDrain(group) {
			remaining += len(NamespacesOf(&group))
		}
	}
	verdict := Verdict{Progress: words.Count(remaining, "copy remains", "copies remain")}
	switch {
	case record.Reason != api.ReasonClusterDrained:
		verdict.Err = fmt.Errorf("%s; %s: %s", verdict.Progress, record.Reason, record.Message)
	case remaining > 0:
		verdict.Err = errors.New(verdict.Progress)
	case record.Omitted > 0:
		verdict.Err = errors.New("more copies remain than the cluster's record can list")
	case !record.Listed:
		verdict.Err = ErrUnlisted
	}
	return verdict
}
