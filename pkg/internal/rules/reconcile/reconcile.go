// Package reconcile decides everything about one cluster in one pure step. It
// joins the rules for copies (package plan) with those for their consumers
// (package wiring), and uses no client and no clock.
//
// The controller, its dry run and the commands all call Reconcile. They differ
// only in who applies the operations.
package reconcile

import (
	"cmp"
	"slices"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
	"github.com/secret-courier/secret-courier/remote"
)

// Input is everything that Reconcile depends on.
type Input struct {
	// World must be read after Observed. Otherwise a copy could be newer than its
	// source, and would be put back to an older value.
	World    *routing.World
	Observed Observed
	// Recalled is what an earlier run saw on the cluster, or nil. It is given once.
	Recalled *model.RecordedCopies
	Memory   Memory
	Now      time.Time
	// LeaseRenewed is when the controller's Lease was last renewed. It is zero without leader election.
	LeaseRenewed time.Time
	// Thorough asks for a search for ConfigMaps even if the hub knows of no source that has sent any.
	Thorough bool
	// Backoff, if set, returns the problem of an operation that has been failing, or nil.
	Backoff func(*Operation) *model.Problem
}

// Result is what to do on one cluster, and how things stand until that is done.
type Result struct {
	Operations []*Operation
	// Report is nil if there is nothing to say yet.
	Report *Report
	// Watch is what the cluster's cache has to follow from now on.
	Watch Watch
	// DependsOn is nil if nothing was decided. The previous operations then still stand.
	DependsOn *routing.Dependencies
	// RequeueAt is when the passing of time will change the result, or zero.
	RequeueAt time.Time
	// LoadingSince is set if a list is awaited that may change the result. It is the start of the latest.
	LoadingSince time.Time
	Memory       Memory
}

type reconciler struct {
	Input
	cluster *remote.Cluster
	sources []*source.Source
	result  Result

	plan plan.Plan
	// problems replace the plan's outcomes for targets that it takes to be ready or under way.
	problems map[model.Key]*model.Problem
	// policyWorks is set if new Pods get the copies that ask for default-pull-secret.
	policyWorks bool
	// refused has the writes that the cluster does not take, by their targets.
	refused map[model.Key]*plan.Action
	// readers has, by target, how the workloads stand that try a new version of its copy.
	readers map[model.Key]wiring.Readers
}

// Reconcile decides about the cluster that was observed. It does not change its input.
func Reconcile(input Input) Result {
	cluster := input.Observed.Cluster
	r := &reconciler{Input: input, cluster: cluster, sources: input.World.Reaching(cluster.ID), problems: map[model.Key]*model.Problem{}}
	r.result.Memory = input.Memory.clone()
	if input.Memory.server != input.Observed.Server {
		// What was remembered and reported is about another server.
		r.result.Memory = Memory{server: input.Observed.Server}
		r.result.Report = &Report{Cluster: cluster, Problem: model.InFlight}
	}
	r.recall()
	r.watchCopies()
	r.watchConfigMaps()
	if r.lacksSearch() {
		r.Observed.Complete = false
	}

	switch gate := routing.Gate(cluster); {
	case !cluster.Equal(input.World.Clusters[cluster.ID]):
		// The observation may have been made with other credentials. The cache is about to catch up.
		r.awaits(input.Now)
	case gate != nil:
		r.reportBlocked(gate)
	case input.Observed.Problem != nil:
		r.reportBlocked(input.Observed.Problem)
	case r.copiesAreLoaded():
		r.decide()
	case input.Observed.ReadAhead != nil:
		r.deliverAheadOfList()
	}
	r.result.Memory.watch = r.result.Watch
	if r.result.Report != nil {
		r.result.Report.Access = input.World.AccessDigest(cluster.ID)
		r.completeReport(r.result.Report)
	}
	return r.result
}

// watchCopies starts from the last Watch, which stays in force while nothing can be decided.
func (r *reconciler) watchCopies() {
	watch := r.result.Memory.watch
	watch.ForgetUnmanaged = nil
	watch.Live = len(r.sources) > 0 || r.hasOwnCopies()
	watch.Poll = watch.Live || len(r.Observed.Secrets) > 0 || r.Observed.Copies.Namespaces != nil
	// Only decide may stop following namespaces.
	watch.Namespaces, watch.FirstNamespaces = watch.Namespaces || r.needsNamespaces(), r.Observed.NamespaceList != nil
	watch.CopiesIn = nil
	if r.Observed.Copies.Namespaces != nil {
		watch.CopiesIn = r.namespacesWithCopies()
	}
	r.result.Watch = watch
}

// hasOwnCopies reports whether any came through this registration. Somebody may prune those, and then wait for the report to show it.
func (r *reconciler) hasOwnCopies() bool {
	// A ConfigMap that may not be listed counts, or nothing would notice that the right has come back.
	if hasConfigMap(r.result.Memory.unseen) {
		return true
	}
	for _, secret := range r.Observed.Secrets {
		if secret.Stamp != nil && secret.Stamp.Registration == r.cluster.ID {
			return true
		}
	}
	return false
}

// needsNamespaces reports whether a plan is impossible without them. A named
// namespace needs no list, since the write tells whether it exists. On the hub, namespaces carry the grants.
func (r *reconciler) needsNamespaces() bool {
	return r.cluster.ID == remote.InCluster || slices.ContainsFunc(r.sources, func(src *source.Source) bool { return src.Spec.SelectsNamespaces() })
}

func (r *reconciler) copiesAreLoaded() bool {
	observed := &r.Observed
	r.awaits(observed.Copies.LoadingSince)
	r.awaits(r.configMapsLoadingSince())
	if observed.NamespaceList != nil {
		r.awaits(observed.NamespaceList.LoadingSince)
	} else if r.needsNamespaces() {
		r.awaits(r.Now)
	}
	if slices.ContainsFunc(r.result.Watch.CopiesIn, observed.Copies.Untried) {
		r.awaits(r.Now)
	}
	return r.result.LoadingSince.IsZero()
}

func (r *reconciler) decide() {
	r.planCopies()
	r.writeCopies()
	r.readUnseen()
	r.rereadUnmanaged()
	r.wire()
	r.checkPullPolicy()
	r.evictStuckPods()

	outcomes := r.plan.Outcomes
	r.overrideOutcomes(outcomes)
	lacksNamespace := slices.ContainsFunc(outcomes, func(outcome plan.Outcome) bool {
		return outcome.Problem != nil && outcome.Problem.Reason == api.ReasonNamespaceNotFound
	})
	r.result.Watch.Namespaces, r.result.Watch.FirstNamespaces = r.needsNamespaces() || lacksNamespace, false
	r.result.Memory.configMaps.searched = !r.lacksSearch()
	r.watchConfigMaps()
	for i, leftover := range r.plan.Leftovers {
		r.plan.Leftovers[i].Problem = cmp.Or(leftover.Problem, r.problems[leftover.Key])
	}
	r.result.Report = &Report{Cluster: r.cluster, Sources: r.sources, Outcomes: outcomes, Leftovers: r.plan.Leftovers}
	r.result.Report.Sightings, r.result.Report.Health = r.survey(outcomes), r.judgeRollouts(outcomes)
	r.reportListed()
	r.requeueAt(r.plan.Wake)
}

func (r *reconciler) overrideOutcomes(outcomes []plan.Outcome) {
	for i, outcome := range outcomes {
		if problem := r.problems[outcome.Key()]; problem != nil && (outcome.Problem == nil || outcome.Problem == model.InFlight) {
			outcomes[i].Problem = problem
		}
	}
}

// reportBlocked plans on what was last seen, so that a removal shows as pending while the cluster is away.
func (r *reconciler) reportBlocked(problem *model.Problem) {
	r.result.Report = &Report{Cluster: r.cluster, Problem: problem, Blocked: r.sources, LastContact: r.Observed.LastContact}
	if r.Observed.Complete {
		r.planCopies()
		r.result.Report.Leftovers = r.plan.Leftovers
		r.reportListed()
	} else {
		r.reportUnlisted()
	}
	// The next connection may have other rights.
	r.result.Memory.pods.forgetRefusals()
}

func (r *reconciler) planCopies() {
	r.trackUnseen()
	memory := &r.result.Memory
	r.plan = plan.For(plan.Input{
		World: r.World, Cluster: r.cluster, Secrets: r.Observed.Secrets, Namespaces: r.Observed.Namespaces,
		Unwired: memory.unwiredIn(r.World), Followed: memory.restarts.followed, TriedBy: memory.restarts.triedBy,
		Memory: memory.plan, Now: r.Now, LeaseRenewed: r.LeaseRenewed,
	})
	memory.plan = r.plan.Memory
	r.result.DependsOn = r.plan.DependsOn
}

// add asks for an operation. If that has been failing, its targets show why.
func (r *reconciler) add(operation *Operation) {
	r.result.Operations = append(r.result.Operations, operation)
	if problem := r.failureOf(operation); problem != nil {
		for _, key := range operation.Targets {
			r.problems[key] = problem
		}
	}
}

// failureOf says why an operation has been failing, or returns nil.
func (r *reconciler) failureOf(operation *Operation) *model.Problem {
	if r.Backoff == nil {
		return nil
	}
	return r.Backoff(operation)
}

// isRefusal reports whether a problem, which may be nil, says that the cluster has answered and will not take a write.
func isRefusal(problem *model.Problem) bool {
	return problem != nil && (problem.Reason == api.ReasonRejected || problem.Reason == api.ReasonForbidden)
}

func (r *reconciler) requeueAt(at time.Time) {
	r.result.RequeueAt = model.Earliest(r.result.RequeueAt, at)
}

func (r *reconciler) awaits(since time.Time) {
	r.result.LoadingSince = model.Latest(r.result.LoadingSince, since)
}

// accessError says why nothing is known of a resource in a namespace, or returns nil. That is empty if the resource has none.
// While it is only being listed again, the last list serves.
func (r *reconciler) accessError(coverage *Coverage, resource, namespace string) *model.Problem {
	switch {
	case coverage != nil && coverage.Failure != nil:
		return model.NewProblem(coverage.Failure.Reason, "cannot list %s: %s", resource, coverage.Failure.Message)
	case coverage == nil || coverage.AsOf.IsZero() || (namespace != "" && coverage.Untried(namespace)):
		return r.awaitList(coverage, resource)
	case !coverage.Includes(namespace):
		return model.Forbidden(r.cluster, "list "+resource, namespace)
	}
	return nil
}

// mayNotList is the problem of a target that the list of its kind does not cover.
func (r *reconciler) mayNotList(target model.Key) *model.Problem {
	return model.Forbidden(r.cluster, "list "+source.KindOf(target.Name).Resource(), target.Namespace)
}

// awaitList notes that a list is awaited, and returns that as a problem. The coverage is nil if the resource is not followed yet.
func (r *reconciler) awaitList(coverage *Coverage, resource string) *model.Problem {
	if coverage == nil || coverage.LoadingSince.IsZero() {
		r.awaits(r.Now)
	} else {
		r.awaits(coverage.LoadingSince)
	}
	return model.NewProblem(api.ReasonPending, "the cluster's %s are being listed", resource)
}
