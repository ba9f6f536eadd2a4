// Package register gives the hub an account of its own on a cluster, and stores that as a registration.
//
// Until the registration is stored, a failure undoes every change, and an older token goes on
// working. Older tokens and roles are removed only afterwards.
//
// Made and Account are the steps by which package unregister takes both away again.
package register

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/remote"
)

var (
	errInterrupted = errors.New("interrupted")
	errOvertaken   = errors.New("another run of register has stored its token meanwhile, and that stays; " +
		"if the two asked for different rights, run this again to settle them")
)

// Options describe a registration.
type Options struct {
	// Cluster is the name to give it, and the hub's namespace for the registration.
	Cluster types.NamespacedName
	Labels  map[string]string
	Hub     *rest.Config
	Access  *Access
	Route   Route
	Choices Choices
	// Install is the UID in the stamps of the hub's controller, or empty if that is not known. Preview needs neither it nor Forecast.
	Install  types.UID
	Forecast Forecast
	// Timeout bounds the wait for the token, and that for its rights.
	Timeout time.Duration
}

type run struct {
	Options
	terms
	// lastTerms is nil on a first run.
	lastTerms    *terms
	out          Narrator
	endpoint     endpoint
	registration *registration
	account      account
	target       *target
	// foreseen is the cluster as the controller will see it, or nil if that is not known.
	foreseen *remote.Cluster
}

// prepare starts a run. It reads the hub, and does not contact the cluster.
func prepare(ctx context.Context, options Options) (*run, error) {
	r := &run{Options: options}
	var err error
	r.endpoint, err = newEndpoint(options.Access.cluster, options.Route)
	if err != nil {
		return nil, err
	}
	hub, err := r.connect(options.Hub, callerTimeout)
	if err != nil {
		return nil, err
	}
	r.registration, err = readRegistration(ctx, hub, options)
	if err != nil {
		return nil, err
	}
	if last := r.registration.last; last != nil {
		return r, r.settle(recordedTerms(last, r.registration.found.Data[kubeconfigKey]))
	}
	return r, r.settle(nil)
}

// settle decides the terms of this run, from the caller's choices and the terms of the last run, which may be nil.
func (r *run) settle(last *terms) (err error) {
	r.lastTerms = last
	r.terms, err = r.Choices.over(last)
	r.writeTo(&r.registration.record)
	r.account = newAccount(r.Cluster.Name, r.registration.record)
	return err
}

func (r *run) connect(base *rest.Config, timeout time.Duration) (client.Client, error) {
	config := rest.CopyConfig(base)
	config.UserAgent = r.Hub.UserAgent
	return newClient(config, timeout)
}

// Run registers the cluster, or renews its token.
func Run(ctx context.Context, options Options, out Narrator) error {
	r, err := prepare(ctx, options)
	if err != nil {
		return err
	}
	r.out = out
	if err := r.checkHub(ctx); err != nil {
		return err
	}
	if err := r.openCluster(ctx); err != nil {
		return err
	}
	secret := r.account.newTokenSecret(r.tokenLifetime)
	if err := r.checkCluster(ctx, secret); err != nil {
		return err
	}
	if kept := r.Choices.kept(r.lastTerms); kept != "" {
		r.out.Done("Kept from the last run: %s", kept)
	}
	if err := r.build(ctx, secret); err != nil {
		return r.takeBack(context.WithoutCancel(ctx), err)
	}
	if err := r.target.removeObsolete(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	r.reportRemovals()
	r.reportSurprises()
	return nil
}

// checkHub finds what would stop the run on the hub, before anything is written.
func (r *run) checkHub(ctx context.Context) error {
	placeholder, _, err := r.endpoint.public().kubeconfig(r.Cluster.Name, noToken)
	if err != nil {
		return err
	}
	if err := r.registration.rehearse(ctx, placeholder); err != nil {
		return err
	}
	r.out.Done("Checked the hub at %s", parseURL(r.Hub.Host).Host)
	return nil
}

// openCluster connects to the cluster. If the hub has no registration, the account of a deleted one may still be there, and its terms then hold.
func (r *run) openCluster(ctx context.Context) error {
	r.out.Waiting("the cluster")
	cluster, err := r.connect(r.Access.config, callerTimeout)
	if err != nil {
		return err
	}
	r.target = &target{Client: cluster, account: r.account}
	if r.lastTerms != nil {
		return nil
	}
	found, err := r.target.termsOnCluster(ctx)
	if err == nil {
		err = r.settle(found)
	}
	r.target.account = r.account
	return err
}

// checkCluster finds what would stop the run on the cluster, before anything is written.
func (r *run) checkCluster(ctx context.Context, secret *corev1.Secret) error {
	var last *record
	if r.registration.continues() {
		last = r.registration.last
	}
	if err := r.target.survey(ctx, append([]client.Object{r.account.serviceAccount(), secret}, r.account.roles(r.Rights)...), last); err != nil {
		return err
	}
	if err := r.checkSameCluster(ctx); err != nil {
		return err
	}
	if err := r.checkNarrowing(ctx); err != nil {
		return err
	}
	r.out.Done("Checked the cluster at %s", parseURL(r.Access.config.Host).Host)
	return nil
}

// build makes the account on the cluster, gets its token, verifies that, and stores the registration.
func (r *run) build(ctx context.Context, secret *corev1.Secret) error {
	account := r.account.serviceAccount()
	if err := r.target.ensure(ctx, account); err != nil {
		return err
	}
	if found := r.target.existing[describe(account)]; found != nil {
		r.registration.record.AccountUID = found.GetUID()
		r.out.Done("Found %s", describe(account))
	} else {
		r.registration.record.AccountUID = account.UID
		r.out.Done("Created %s", describe(account))
	}
	if err := r.target.ensure(ctx, r.account.roles(r.Rights)...); err != nil {
		return err
	}
	r.out.Done("Gave it the rights for %s", r.Rights)

	issued, err := r.issue(ctx, secret)
	if err != nil {
		return err
	}
	r.out.Waiting("the token to work")
	kubeconfig, err := r.verify(ctx, issued)
	if err != nil {
		return err
	}
	if err := r.checkNamesakes(ctx, kubeconfig); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	r.registration.record.Expires = issued.expires
	if err := r.registration.store(context.WithoutCancel(ctx), kubeconfig); err != nil {
		return err
	}
	r.out.Done("Stored it on the hub, in Secret %s", r.registration.key)
	return nil
}

func (r *run) issue(ctx context.Context, secret *corev1.Secret) (token, error) {
	if err := r.target.ensure(ctx, secret); err != nil {
		return token{}, err
	}
	if r.tokenLifetime == 0 {
		r.out.Waiting("the cluster's token controller")
		issued, err := r.target.awaitToken(ctx, secret, r.Timeout)
		if err == nil {
			r.out.Done("Got a token that does not expire")
		}
		return issued, err
	}
	issued, err := r.target.requestToken(ctx, secret, r.tokenLifetime)
	if err != nil {
		return issued, err
	}
	r.out.Done("Got a token that expires at %s; run this again before then", issued.expires.UTC().Format(time.RFC3339))
	// Less than this may be a difference between the clocks.
	if granted := time.Until(issued.expires.Time); r.tokenLifetime-granted > MinTokenLifetime/2 {
		r.out.Warn("The cluster granted %s, not %s.", granted.Round(time.Minute), r.tokenLifetime)
	}
	return issued, nil
}

// takeBack undoes the run, as far as that breaks no stored registration.
func (r *run) takeBack(ctx context.Context, runErr error) error {
	changes := r.target.changes
	if len(changes) == 0 || errors.Is(runErr, errUnsure) {
		return runErr
	}
	overtaken := r.registration.overtaken(ctx)
	if overtaken {
		// The other run relies on the account and its roles, so only our token goes.
		changes = slices.DeleteFunc(changes, func(c change) bool { return kindOf(c.after) != secretKind.Kind })
		runErr = errOvertaken
	}
	if left := r.target.undo(ctx, changes); len(left) > 0 {
		return fmt.Errorf("%w. The changes to these could not be undone; run this again, or delete those that are new: %s", runErr, describeAll(left))
	}
	if !overtaken {
		r.out.Done("Undid this run's changes to the cluster")
	}
	return runErr
}
