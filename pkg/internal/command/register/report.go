package register

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Narrator is told what happens. It is never given a credential.
type Narrator interface {
	Waiting(what string)
	Done(format string, args ...any)
	Warn(format string, args ...any)
}

func (r *run) reportRemovals() {
	others := slices.DeleteFunc(slices.Clone(r.target.obsolete), func(object client.Object) bool { return kindOf(object) == secretKind.Kind })
	if len(others) < len(r.target.obsolete) {
		r.out.Done("Revoked the old token")
	}
	if len(others) > 0 {
		r.out.Done("Removed %s", describeAll(others))
	}
}

// reportSurprises names what is in order, but may not be what the caller meant.
func (r *run) reportSurprises() {
	if r.Hub.Host == r.Access.config.Host {
		r.out.Warn("This cluster is also the hub. If you meant another hub, choose it with --context.")
	}
	r.reportNewTerms()
	r.reportStops()
	last := r.registration.last
	if last == nil {
		r.reportNamesakes()
		return
	}
	removed := slices.ContainsFunc(r.target.obsolete, func(object client.Object) bool { return object.GetUID() == last.AccountUID })
	if last.AccountUID != r.registration.record.AccountUID && !removed {
		r.out.Warn("The registration had another account. Its old token is not revoked: look for the label %s=%s.", labelID, last.ID)
	}
	if stored := storedEndpoint(r.registration.found).server; stored != "" && stored != r.endpoint.server && r.Route.Server == "" {
		r.out.Warn("The hub now reaches the cluster at %s, as your kubeconfig does, and no longer at %s. To go back, run this again with --server.",
			parseURL(r.endpoint.server).Host, parseURL(stored).Host)
	}
}

// reportStops names each object whose drain or pause keeps copies from the cluster. unregister leaves a drain on those that it does not delete.
func (r *run) reportStops() {
	var objects []remote.Registration
	switch found := r.registration.found; {
	case r.foreseen != nil:
		objects = r.foreseen.Registrations
	case found != nil:
		objects = append(objects, remote.NewRegistration(corev1.SchemeGroupVersion.WithResource("secrets"), secretKind.Kind, found))
	}
	for _, object := range objects {
		for _, key := range []string{api.AnnotationDrain, api.AnnotationPaused} {
			if object.Annotations[key] != "" {
				r.out.Warn("%s still has %s. While that is true, nothing is delivered.", routing.Describe(object), key)
			}
		}
	}
}

func (r *run) reportNewTerms() {
	if r.lastTerms == nil {
		return
	}
	if before, now := r.lastTerms.Rights, r.Rights; before.String() != now.String() {
		r.out.Warn("The rights have changed. They were for %s.", before)
	}
	if r.lastTerms.tokenLifetime != 0 && r.tokenLifetime == 0 {
		r.out.Warn("The old token had an expiry, and the new one has none.")
	}
}
