package app

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/remote"
)

// startEvents starts the event broadcaster, and sets p.events. In a dry run, the events are dropped.
func (p *pipeline) startEvents(ctx context.Context) record.EventBroadcaster {
	quiet := logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).V(1))
	broadcaster := record.NewBroadcaster(record.WithContext(quiet), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default an object gets 25 events in a burst. A rollout's waves must not use them up before its failure.
		SpamKeyFunc: func(event *corev1.Event) string {
			return fmt.Sprint(event.InvolvedObject.UID, event.InvolvedObject.Name, event.Reason)
		},
	}))
	if !p.options.Fleet.DryRun {
		broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: p.client.Core.Events(corev1.NamespaceAll)})
	}
	p.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "secret-courier"})
	return broadcaster
}

// fleetMetrics returns what the metrics of the whole fleet are computed from, or nil while another replica writes the outputs.
func (p *pipeline) fleetMetrics() *status.Fleet {
	out := p.outputs.Load()
	if out == nil {
		return nil
	}
	exported := &status.Fleet{Writer: out.status, Removals: out.removals.All()}
	if silent := out.silentShards.Load(); silent != nil {
		for shard := range p.options.Shards {
			exported.ShardsReporting = append(exported.ShardsReporting, !slices.Contains(*silent, shard))
		}
	}
	return exported
}

// credentials returns when the credentials of each of this replica's clusters end.
func (p *pipeline) credentials() map[remote.ID]certificate.Credentials {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[remote.ID]certificate.Credentials{}
	for _, d := range p.deliveries {
		maps.Copy(all, d.records.Credentials())
	}
	return all
}
