package app

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/fleet"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/shard"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// inputsTimeout is how long, after a start, the writes of the ClusterDelivery objects wait for an input that is slow to read.
const inputsTimeout = 10 * time.Second

// share is the clusters that a replica delivers to under one Lease, and what it takes over from their previous owner.
type share struct {
	// shard is zero if the share is every cluster.
	shard records.Shard
	// mayWrite fails once the Lease may have lapsed. It is nil without leader election.
	mayWrite func() error
	// publish takes each cluster's state to the outputs, and nil for a cluster that has gone.
	publish func(remote.ID, *model.ClusterState)

	// earlier is the controller's ConfigMap, and stopped is the last time at which the previous owner is known to have run, or zero.
	earlier *controllerinfo.Info
	stopped time.Time
	// deletions are the previous owner's recent deletions, which the prune breaker goes on counting.
	deletions map[remote.ID][]model.Deletion
	// startAfter has the clusters that are left alone until their channel is closed.
	startAfter map[remote.ID]chan struct{}
}

func (s share) has(id remote.ID) bool {
	return s.shard.Count == 0 || shard.Of(id, s.shard.Count) == s.shard.Index
}

// delivery is the workers of one share, and the writer of those clusters' records. They run until ctx ends.
type delivery struct {
	ctx     context.Context
	workers *fleet.Fleet
	records *records.Writer
	// inputsRead is done once there has been a world in which no input was still loading.
	inputsRead     context.Context
	noteInputsRead context.CancelFunc
}

// deliver serves a share. It returns once ctx has ended, and the workers have stopped.
func (p *pipeline) deliver(ctx context.Context, s share) error {
	ctx, stop := context.WithCancel(ctx)
	d := p.newDelivery(ctx, s)
	p.addDelivery(d)
	defer d.workers.Wait()
	defer p.removeDelivery(d)
	defer stop()

	// Without the inputs, composed sources would be recorded as pending.
	waiting, cancel := context.WithTimeout(d.inputsRead, inputsTimeout)
	defer cancel()
	<-waiting.Done()
	return d.records.Run(ctx)
}

func (p *pipeline) newDelivery(ctx context.Context, s share) *delivery {
	d := &delivery{ctx: ctx}
	d.inputsRead, d.noteInputsRead = context.WithCancel(ctx)
	scope := fleet.Scope{Has: s.has, Deletions: s.deletions, StartAfter: s.startAfter, Report: func(state *model.ClusterState) { d.records.Set(state) }}
	scope.MayWrite, scope.LastSeenIn = s.mayWrite, s.earlier.LeftoverNamespaces()
	scope.Repaired = func(id remote.ID, change *reconcile.Change) {
		if src := p.world.Load().Sources[change.Sources[0]]; src != nil {
			status.AnnounceRepair(p.events, src, id, change.Key)
		}
	}
	if p.election != nil {
		scope.LeaseRenewed = p.election.history.Renewed
	}
	d.workers = fleet.New(p.limits, scope, p.view)
	d.records = records.NewWriter(records.Options{
		Store: records.NewStore(records.StoreOptions{
			Client: p.records, Namespace: p.options.Namespace, Scope: p.scope, Has: s.has, Shard: s.shard,
			Turns: p.recordWrites, HubRestored: p.restore != nil, DryRun: p.options.Fleet.DryRun,
		}),
		Has: s.has, Events: p.events, Log: logr.FromContextOrDiscard(ctx), Stopped: s.stopped,
		RecordedVersions: func(ctx context.Context) map[model.Key]string { return p.statuses.RecordedVersions(ctx, p.scope) },
		Unseen:           p.ledger.Unseen, WasRegistered: p.ledger.WasRegistered,
		Recall: d.workers.Recall, Publish: s.publish,
	})
	return d
}

// setWorld gives a world to the writer of the records, and then to the workers. The writer
// must have it first, since the workers' states go through it.
func (d *delivery) setWorld(world *routing.World) {
	d.records.SetWorld(world)
	d.workers.Update(d.ctx, world)
	if d.inputsRead.Err() == nil && !slices.ContainsFunc(slices.Collect(maps.Values(world.Routes)), (*routing.Route).IsLoading) {
		d.noteInputsRead()
	}
}
