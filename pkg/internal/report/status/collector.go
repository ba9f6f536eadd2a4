package status

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/metrics"
	"github.com/secret-courier/secret-courier/pkg/internal/report/removals"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/remote"
)

// Collector exports the state of a replica.
type Collector struct {
	// Fleet returns what the metrics of the sources and the clusters are computed from. It
	// returns nil while another replica writes status, and so exports those.
	Fleet func() *Fleet
	// HubRead is false until the hub has been read once. No replica writes status before that, so each exports that the hub is unreachable.
	HubRead, HubReachable func() bool
	Scope                 model.Scope
	// Credentials returns when the credentials of each of this replica's clusters end.
	Credentials func() map[remote.ID]certificate.Credentials
}

// Fleet is what only the replica that writes status can export.
type Fleet struct {
	Writer   *Writer
	Removals removals.Fleet
	// ShardsReporting has an entry for each shard. It is empty without shards.
	ShardsReporting []bool
}

// Describe implements prometheus.Collector.
func (Collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range metrics.States {
		descriptions <- description
	}
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(samples chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		// Only a label that is not UTF-8 fails, as in a damaged Argo CD name.
		if sample, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, value, labels...); err == nil {
			samples <- sample
		}
	}
	expiries := func(kind, namespace, name string, found []certificate.Expiry) {
		for _, expiry := range found {
			gauge(metrics.CertificateExpiry, float64(expiry.NotAfter.Unix()), kind, namespace, name, expiry.Key)
		}
	}
	for id, found := range c.Credentials() {
		expiries("registration", id.Namespace, id.Name, found.Expiries)
		if !found.TokenDue.IsZero() {
			gauge(metrics.TokenDue, float64(found.TokenDue.Unix()), id.String())
		}
	}
	fleet := c.Fleet()
	if fleet != nil || !c.HubRead() {
		gauge(metrics.HubReachable, oneIf(c.HubRead() && c.HubReachable()))
	}
	if fleet == nil {
		return
	}
	for _, namespace := range c.Scope.Watched {
		gauge(metrics.NamespaceReadable, oneIf(c.Scope.Reads(namespace)), namespace)
	}
	for shard, reporting := range fleet.ShardsReporting {
		gauge(metrics.ShardReporting, oneIf(reporting), strconv.Itoa(shard))
	}

	targets, sources := map[api.Reason]int{}, map[api.Reason]int{}
	var oldest time.Duration
	for name, status := range fleet.Writer.statuses() {
		if rollout := status.Rollout; rollout != nil {
			gauge(metrics.RolloutPhase, 1, name.String(), string(rollout.Phase))
			gauge(metrics.RolloutWave, float64(rollout.Wave), name.String())
		}
		ready := Ready(status)
		reason := api.Reason(ready.Reason)
		sources[reason]++
		targets[api.ReasonDelivered] += status.ReadyTargets
		targets[api.ReasonClusterDrained] += DrainedTargets(status)
		for reason, count := range status.Reasons {
			targets[reason] += count
		}
		if ready.Status == metav1.ConditionFalse && reason != api.ReasonPaused && reason != api.ReasonNoTargets {
			oldest = max(oldest, time.Since(ready.LastTransitionTime.Time))
		}
	}
	for _, reason := range api.Reasons() {
		gauge(metrics.Targets, float64(targets[reason]), string(reason))
		gauge(metrics.Sources, float64(sources[reason]), string(reason))
	}
	gauge(metrics.OldestUndelivered, oldest.Seconds())

	states := fleet.Writer.options.States
	for id, state := range states.All() {
		failing := state.Problem != nil && state.Problem.ConcernsCluster()
		// A cluster that is paused or not ready has not been tried.
		if (failing || state.Problem == nil) && id != remote.InCluster {
			gauge(metrics.ClusterReachable, oneIf(!failing), id.String())
		}
	}
	for id, removals := range fleet.Removals {
		for _, removal := range removals {
			gauge(metrics.LeftoverCopies, float64(removal.Copies), id.String(), string(removal.Fate), string(removal.Cause))
		}
	}

	for name, route := range states.World().Routes {
		found, _ := certificatesOf(route)
		expiries("source", name.Namespace, name.Name, found)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
