// Package metrics declares what the controller exports to Prometheus. The names
// are a promise to users. No metric has both a cluster and a source label, since
// that would grow with their product.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
)

const prefix = "secret_courier_"

// These describe a state, and are computed when they are scraped.
var (
	Targets = prometheus.NewDesc(prefix+"targets",
		"Targets by reason.", []string{"reason"}, nil)
	Sources = prometheus.NewDesc(prefix+"sources",
		"Sources by the reason of their Ready condition.", []string{"reason"}, nil)
	OldestUndelivered = prometheus.NewDesc(prefix+"oldest_undelivered_change_seconds",
		"How long the source that has waited longest has had a target that is not ready. Paused and NoTargets do not count.", nil, nil)
	ClusterReachable = prometheus.NewDesc(prefix+"cluster_reachable",
		"Whether the cluster's API answered, with the credentials accepted, when last tried. "+
			"It is absent while the cluster is paused, not ready or overloaded, or after a time-out for which the controller's lack of CPU is to blame.", []string{"cluster"}, nil)
	LeftoverCopies = prometheus.NewDesc(prefix+"leftover_copies",
		"Copies that no source is delivering, by fate (pending, held or kept) and cause.", []string{"cluster", "fate", "cause"}, nil)
	HubReachable = prometheus.NewDesc(prefix+"hub_reachable",
		"Whether the hub has been read, and answered its last probe.", nil, nil)
	CertificateExpiry = prometheus.NewDesc(prefix+"certificate_expiry_timestamp_seconds",
		"When a certificate in a source ends, or a certificate or token in the credentials of a registration. "+
			"For the kind source, key is the copy's data key. For the kind registration, name is the cluster's, and key is client-certificate, certificate-authority or token. "+
			"A short-lived token has no series while it is being renewed.", []string{"kind", "namespace", "name", "key"}, nil)
	TokenDue = prometheus.NewDesc(prefix+"token_renewal_due_timestamp_seconds",
		"When the token of a registration should have been renewed.", []string{"cluster"}, nil)
	RolloutPhase = prometheus.NewDesc(prefix+"rollout_phase",
		"1 for the phase that the newest version of a source with a rollout is in: Progressing, AwaitingPromotion, Complete, Halted or RolledBack.", []string{"source", "phase"}, nil)
	RolloutWave = prometheus.NewDesc(prefix+"rollout_wave",
		"The last wave that has begun, counted from 1. It is 0 once the rollout is complete.", []string{"source"}, nil)
	NamespaceReadable = prometheus.NewDesc(prefix+"namespace_readable",
		"Whether the controller may read a namespace that is in --watch-namespaces.", []string{"namespace"}, nil)
	ShardReporting = prometheus.NewDesc(prefix+"shard_reporting",
		"0 once a shard has had no report for 30 seconds, so that its clusters count as unknown.", []string{"shard"}, nil)
)

// States lists those, for their collector and for docs/reference/metrics.md.
var States = []*prometheus.Desc{
	Targets, Sources, OldestUndelivered, LeftoverCopies, ClusterReachable, HubReachable,
	NamespaceReadable, ShardReporting, CertificateExpiry, TokenDue, RolloutPhase, RolloutWave,
}

// rolloutSteps are the values of the label step.
var rolloutSteps = []string{
	"VersionStored", "WaveStarted", "WaveSkipped", "AwaitingPromotion", "Promoted", "RolloutComplete", "RolloutHalted", "RolledBack", "RequestIgnored",
	"OldVersionsDestroyed",
}

// fromZero returns a counter whose series for each value starts at 0. Otherwise PromQL's increase() would miss the first count.
func fromZero[Value ~string](factory promauto.Factory, options prometheus.CounterOpts, label string, values []Value) *prometheus.CounterVec {
	counters := factory.NewCounterVec(options, []string{label})
	for _, value := range values {
		counters.WithLabelValues(string(value))
	}
	return counters
}

// Activity counts what is done on the clusters.
type Activity struct {
	DeliveryLatency prometheus.Histogram
	Writes          *prometheus.CounterVec
	Requests        *prometheus.CounterVec
	RolloutSteps    *prometheus.CounterVec
	CacheHits       prometheus.Counter
	CacheMisses     prometheus.Counter
	CacheEvictions  prometheus.Counter
	WatchedClusters prometheus.Gauge
}

// NewActivity registers the metrics, unless the registerer is nil.
func NewActivity(registerer prometheus.Registerer) *Activity {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: prefix + name, Help: help}
	}
	return &Activity{
		DeliveryLatency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "delivery_latency_seconds",
			Help: "Histogram of the time from seeing a version of a source to writing it to a target. " +
				"It includes the wait for a cluster that is not ready, or for a later wave. Repairs of edited copies do not count.",
			Buckets: []float64{.025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
		}),
		Writes: fromZero(factory, counter("writes_total", "Changes made on clusters, by verb: create, update, adopt, delete, "+
			"restamp (of our own annotations on a copy), wire (of a ServiceAccount or workload) and evict."), "verb", reconcile.Verbs),
		Requests: factory.NewCounterVec(counter("remote_requests_total",
			"Requests to clusters, by method and status code (0 if there was no answer)."), []string{"method", "code"}),
		RolloutSteps:   fromZero(factory, counter("rollout_steps_total", "Steps of rollouts, by the reason of their event."), "step", rolloutSteps),
		CacheHits:      factory.NewCounter(counter("client_cache_hits_total", "Times that a cluster's client was reused.")),
		CacheMisses:    factory.NewCounter(counter("client_cache_misses_total", "Times that a cluster's client was built.")),
		CacheEvictions: factory.NewCounter(counter("client_cache_evictions_total", "Idle clients that were closed to stay within --client-cache-size.")),
		WatchedClusters: factory.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "watched_clusters", Help: "Clusters that count toward --max-watched-clusters.",
		}),
	}
}
