package app

import (
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/report"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/removals"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rollout"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

// outputs are what one replica writes on the hub about the whole fleet. All of them follow its states.
type outputs struct {
	states   *report.States
	status   *status.Writer
	removals *removals.Tracker
	info     *controllerinfo.Writer
	census   outline.Counter
	// earlier is what the previous writer of the outputs had published.
	earlier *controllerinfo.Info
	// silentShards has the shards that have stopped reporting. It is nil without shards.
	silentShards atomic.Pointer[[]int]
}

// newOutputs returns outputs that have no world until setOutputs.
func (p *pipeline) newOutputs(ctx context.Context, earlier *controllerinfo.Info) *outputs {
	out := &outputs{states: report.NewStates(), removals: removals.NewTracker(earlier.RemovalsByCluster()), earlier: earlier}
	out.removals.Follow(out.states)
	out.status = status.NewWriter(status.Options{
		States: out.states, Store: status.NewStore(p.statuses, p.scope, p.options.Fleet.DryRun), Events: p.events, Judged: p.ledger.Judged,
	})
	out.info = controllerinfo.NewWriter(controllerinfo.NewStore(p.client.Core, p.options.Namespace), func() *controllerinfo.Info { return p.describe(out) })
	out.states.OnWorld(func(_, _ *routing.World) { out.info.Changed() })
	out.states.OnWorld(status.NamespaceWarner{Events: p.events, Log: logr.FromContextOrDiscard(ctx)}.WorldChanged)
	p.rollouts.Follow(out.states)
	return out
}

// describe returns the content of the controller's ConfigMap.
func (p *pipeline) describe(out *outputs) *controllerinfo.Info {
	world := out.states.World()
	info := controllerinfo.New(world, out.removals.All())
	info.Census = out.census.Count(world)
	info.Namespace, info.Kinds, info.AdHoc, info.LeaderElect = p.options.Namespace, p.options.Kinds, p.options.adHoc, p.options.LeaderElect
	if silent := out.silentShards.Load(); silent != nil {
		info.Shards, info.SilentShards = p.options.Shards, *silent
	}
	return info
}

func (out *outputs) setSilentShards(shards []int) {
	out.silentShards.Store(&shards)
	out.info.Changed()
}

// writeOutputs writes the outputs and leads the rollouts until ctx ends. It must be called after setOutputs. A dry run only logs.
func (p *pipeline) writeOutputs(ctx context.Context, out *outputs) error {
	defer p.setOutputs(nil)
	writers, ctx := errgroup.WithContext(ctx)
	writers.Go(func() error { return out.status.Run(ctx) })
	writers.Go(func() error {
		p.rollouts.Lead(ctx, rollout.Leader{States: out.states, Observed: out.status.Observe})
		return nil
	})
	if !p.options.Fleet.DryRun {
		announcer := status.RemovalReporter{States: out.states, Removals: out.removals, Events: p.events, Namespace: p.options.Namespace, Changed: out.info.Changed}
		writers.Go(func() error { announcer.Run(ctx, out.earlier.RemovalsByCluster()); return nil })
		writers.Go(func() error { return out.info.Run(ctx) })
		writers.Go(func() error { p.bundles.Write(ctx); return nil })
		writers.Go(func() error {
			p.ledger.Write(ctx, ledger.Records{Holdings: p.readHoldings, Stranded: p.readStranded})
			return nil
		})
	}
	return writers.Wait()
}
