package app

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/hubtoken"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/metrics/scrapeauth"
)

// shutdownTimeout leaves time to re-create a copy that was deleted to be replaced. It fits a Pod's default grace period.
const shutdownTimeout = 25 * time.Second

// Run runs the controller until ctx ends, or its lease is lost.
func Run(ctx context.Context, options Options) error {
	access := &options.Fleet.Access
	connections := newManagerConnections(access.Hub)
	// A dry run must not keep the real controller from its work.
	elects := options.LeaderElect && !options.Fleet.DryRun
	if !elects {
		options.Shards = 1
	}
	election, err := newElection(connections.config, options)
	if err != nil {
		return fmt.Errorf("connect to the hub: %w", err)
	}
	if elects {
		access.Client.MayWrite = election.lock.MayWrite
		election.lock.OnWait = func(holder string) {
			logr.FromContextOrDiscard(ctx).Info("Another controller holds the Lease; this one writes nothing until it can take over",
				"holder", holder, "lease", options.Namespace+"/"+leaseName)
		}
	}
	client, err := kube.NewClient(access.Hub, kube.Options{UserAgent: access.Client.UserAgent, MayWrite: access.Client.MayWrite})
	if err != nil {
		return fmt.Errorf("connect to the hub: %w", err)
	}
	// A TokenRequest stores nothing, and reads need tokens too. So the lease does not fence it, and a dry run makes it.
	unfenced, err := NewHubClient(access.Hub, access.Client.UserAgent)
	if err != nil {
		return fmt.Errorf("connect to the hub: %w", err)
	}
	access.Tokens = hubtoken.ForController(unfenced, options.Namespace)
	install, err := Identify(ctx, client, options.Namespace)
	if err != nil {
		return err
	}
	if _, err := checkInstalled(ctx, client, &options); err != nil {
		return err
	}
	metrics := server.Options{BindAddress: options.MetricsAddress, SecureServing: options.MetricsSecure, CertDir: options.MetricsCertDir}
	if options.MetricsSecure {
		metrics.FilterProvider = scrapeauth.Filter{}.New
		if len(options.WatchNamespaces) > 0 {
			metrics.FilterProvider = scrapeauth.Filter{ReaderNamespace: options.Namespace}.New
		}
	}
	// The manager gives us the lease, the probes and the metrics endpoint. Its own cache stays unused.
	mgr, err := connections.newManager(manager.Options{
		Logger: logr.FromContextOrDiscard(ctx).V(1), Metrics: metrics, HealthProbeBindAddress: options.ProbeAddress,
		LeaderElection: elects, LeaderElectionID: leaseName, LeaderElectionResourceLockInterface: election.lock,
		LeaderElectionReleaseOnCancel: options.Shards == 1,
		LeaseDuration:                 new(leaseDuration), RenewDeadline: new(renewDeadline),
		GracefulShutdownTimeout: ptr.To(shutdownTimeout),
	})
	if err != nil {
		return err
	}
	// Neither probe depends on a cluster or on the lease: a standby is ready too, or a rollout would never end.
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	log := logr.FromContextOrDiscard(ctx)
	err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		ctx = logr.NewContext(ctx, log)
		r := &replica{client: client, install: install, options: options, leases: election.leases.Leases(options.Namespace)}
		// The installed controller may have got other flags while this one waited.
		adHoc, err := checkInstalled(ctx, client, &options)
		if err != nil {
			return err
		}
		r.options.adHoc = adHoc
		if elects {
			r.election, r.stopped = election, election.lock.Previous()
		} else if !options.Fleet.DryRun {
			unelected := presence{leases: r.leases}
			r.stopped = unelected.begin(ctx)
			defer unelected.end(ctx)
		}
		return r.run(ctx)
	}))
	if err != nil {
		return err
	}
	log.Info("Starting", "version", access.Client.UserAgent, "hub", client.Host(), "namespace", options.Namespace,
		"leaderElect", options.LeaderElect, "shards", options.Shards, "dryRun", options.Fleet.DryRun,
		"maxWatchedClusters", options.Fleet.MaxWatched, "clientCacheSize", options.Fleet.ClientCacheSize)
	return mgr.Start(ctx)
}

// Identify returns the install of a controller that runs in the namespace.
func Identify(ctx context.Context, client *kube.Client, namespace string) (model.Install, error) {
	own, err := kube.Call(ctx, client.Core.Namespaces().Get, namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return model.Install{}, fmt.Errorf("the hub has no namespace %s; create it, or pass --controller-namespace", namespace)
	case apierrors.IsForbidden(err):
		return model.Install{}, fmt.Errorf("may not get namespace %s, which identifies the install; grant the ClusterRole in config/default, or there the Role secret-courier-watch, "+
			"or pass --controller-namespace", namespace)
	case err != nil:
		return model.Install{}, UnreachableHub(client, err)
	}
	return model.Install{UID: own.UID, Created: own.CreationTimestamp.Unix()}, nil
}

// UnreachableHub says what to check when a request to the hub has failed.
func UnreachableHub(client *kube.Client, err error) error {
	if apierrors.IsTooManyRequests(err) {
		return fmt.Errorf("the hub at %s is overloaded; try again later, or give this user a FlowSchema with more capacity: %w", client.Host(), err)
	}
	return fmt.Errorf("cannot reach the hub at %s; check --kubeconfig and --context: %w", client.Host(), err)
}
