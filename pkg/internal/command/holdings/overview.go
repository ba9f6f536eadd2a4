package holdings

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// Overview is the status of several sources, with nothing in it that is out of date.
type Overview struct {
	// Deliveries are sorted by name. A source whose stored status is not about its present state is Pending.
	Deliveries []*api.SecretDelivery
	// UnreportedSince is the time of the oldest change that has no status, or zero.
	UnreportedSince time.Time
	// Assumed is set if some status could not be compared with its source's inputs.
	Assumed bool
}

// NewOverview compares the stored SecretDeliveries with the metadata of the sources.
// Secrets is nil if the caller may not list those. Each status is then taken to be about its source as it is.
func NewOverview(stored map[model.Key]*api.SecretDelivery, secrets map[model.Key]*metav1.PartialObjectMetadata, inputs Inputs, scope model.Scope) Overview {
	overview, shown := Overview{Deliveries: []*api.SecretDelivery{}}, map[model.Key]*api.SecretDelivery{}
	for name, secret := range secrets {
		src := NewSource(secret, stored[name], inputs)
		overview.Assumed = overview.Assumed || src.Assumed
		shown[name] = stored[name]
		if !src.Reported() && scope.Reads(name.Namespace) {
			overview.UnreportedSince = model.Earliest(overview.UnreportedSince, src.Edited)
			shown[name] = pending(name, secret.ResourceVersion, stored[name])
		}
	}
	if secrets == nil {
		for name, delivery := range stored {
			shown[name] = delivery
			if contradictsItself(&delivery.Status) {
				shown[name] = pending(name, delivery.Status.SourceResourceVersion, delivery)
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(shown), model.CompareKeys) {
		delivery := shown[name].DeepCopy()
		if why := scope.WhyUnread(name.Namespace); why != "" {
			// The controller can write no status there, and one from before says nothing about now.
			delivery = pending(name, "", delivery)
			delivery.Status.Conditions[0] = metav1.Condition{Type: api.ConditionReady, Status: metav1.ConditionFalse, Reason: string(api.ReasonForbidden), Message: why}
		}
		delivery.APIVersion, delivery.Kind, delivery.ManagedFields = api.GroupVersion.String(), "SecretDelivery", nil
		overview.Deliveries = append(overview.Deliveries, delivery)
	}
	return overview
}

// pending stands in for the status of a version that has none. It keeps the totals of the stored one, which may be nil.
func pending(name model.Key, resourceVersion string, stored *api.SecretDelivery) *api.SecretDelivery {
	delivery := &api.SecretDelivery{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	if stored != nil {
		delivery.Status.Targets, delivery.Status.Clusters = stored.Status.Targets, stored.Status.Clusters
	}
	delivery.Status.SourceResourceVersion = resourceVersion
	delivery.Status.Conditions = []metav1.Condition{{
		Type: api.ConditionReady, Status: metav1.ConditionUnknown, Reason: string(api.ReasonPending), Message: Unreported,
	}}
	return delivery
}
