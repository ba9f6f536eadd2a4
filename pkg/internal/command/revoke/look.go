package revoke

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Looker reads the clusters with the credentials that the hub has for them.
type Looker struct {
	Hub    *lookup.Hub
	Access cache.Access
	// Progress is told how many of the clusters have been read. It is never called twice at once.
	Progress func(read, all int)
}

// Look is one reading of the whole fleet for one source.
type Look struct {
	*Report
	Name model.Key
	// Source is as the hub had it once the clusters had been read. Moved is set if it was other, or not reported on, before they were.
	Source *holdings.Source
	Moved  bool
	// HasRollout is set if the source has that annotation, or still has stored versions.
	HasRollout bool
	// HasOverlap is set if the source has that annotation.
	HasOverlap bool
	// ControllerNamespace is where those are stored.
	ControllerNamespace string
	// At is the time at the end, by the hub's clock.
	At time.Time
}

// Look returns an error if the hub cannot be read, or has no such source. A cluster that cannot be read is in the report.
func (l Looker) Look(ctx context.Context, name model.Key) (*Look, error) {
	var clock kube.Clock
	secret, err := l.Hub.SecretMetadata(clock.Observing(ctx), name)
	if err := l.Hub.CheckSource(name, secret, err); err != nil {
		return nil, err
	}
	before, err := l.Hub.Source(ctx, name)
	if err != nil {
		return nil, poll.FinalIfRefused(err)
	}
	look := &Look{Name: name}
	world, stored, err := l.readHub(ctx, look)
	if err != nil {
		return nil, err
	}
	sites, report := scope(world, name, stored)
	l.visitAll(ctx, sites, world.Policy, clock.Ahead, report)
	report.finish()
	if look.Source, err = l.Hub.Source(ctx, name); err != nil {
		return nil, poll.FinalIfRefused(err)
	}
	look.Report, look.At, look.Moved = report, time.Now().Add(clock.Ahead), look.Source.Version != before.Version || !before.Reported()
	look.HasRollout = world.Sources[name].Spec.Rollout.Waves != nil || look.Source.Status.Rollout != nil
	look.HasOverlap = world.Sources[name].Spec.Overlap > 0
	if limit := look.changedOnHub(world.Routes[name]); report.DataChanged != nil && !limit.IsZero() && limit.Before(report.DataChanged.Time) {
		report.DataChanged = new(metav1.NewTime(limit))
	}
	if report.DataChanged != nil && report.DataChanged.Time.Equal(source.BeforeAnyBackup) {
		report.DataChanged = nil
	}
	return look, nil
}

// changedOnHub returns the latest time at which the hub can have changed the copies' data, or zero if that is not known.
// A copy that has changed since then has only caught up, as after an outage, and must not make an old value look new.
func (l *Look) changedOnHub(route *routing.Route) (edited time.Time) {
	for _, id := range route.Clusters {
		edited = model.Latest(edited, route.Present(id).DataOrInputsEdited())
	}
	switch rollout := l.Source.Status.Rollout; {
	case edited.IsZero() || l.HasOverlap:
		// The end of an overlap changes the copies too, but does not show that the present certificate has been replaced.
		return edited
	case route.Source.Spec.MayChangeUnedited():
		return time.Time{}
	case rollout == nil:
	case len(rollout.History) == 0 || rollout.History[0].Ended == nil:
		return time.Time{}
	default:
		edited = model.Latest(edited, rollout.History[0].Ended.Time)
	}
	// An edit of the annotations may have named another input.
	return model.Latest(edited, l.Source.Edited)
}

// readHub returns a world with one source alone, and the clusters' records.
func (l Looker) readHub(ctx context.Context, look *Look) (world *routing.World, stored holdings.Records, _ error) {
	name := look.Name
	controller, err := l.Hub.Controller(ctx)
	if lookup.IsAmbiguous(err) {
		return nil, stored, poll.Final(err)
	} else if err != nil {
		controller = l.Hub.ControllerOrGuess(ctx, name.Namespace)
	}
	if why := controller.WhyUnread(name.Namespace); why != "" {
		return nil, stored, poll.Final(errors.New(why))
	}
	look.ControllerNamespace = controller.Namespace
	var reads errgroup.Group
	reads.Go(func() (err error) {
		stored, err = l.Hub.Records(ctx, name.Namespace)
		return err
	})
	reads.Go(func() (err error) {
		world, err = l.Hub.WorldOf(ctx, controller, name)
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, stored, poll.FinalIfRefused(err)
	}
	src := world.Sources[name]
	if src == nil {
		return nil, stored, fmt.Errorf("%s has just ceased to be a source", name)
	}
	if problem := routing.Inactive(src); src.Err != nil {
		return nil, stored, poll.Final(fmt.Errorf("%s is %s: %s", name, problem.Reason, problem.Message))
	}
	if problem := world.Overlaps[name].Problem; problem != nil {
		return nil, stored, fmt.Errorf("%s has an overlap, and %w", name, problem)
	}
	return world, stored, nil
}

// visitAll keeps no connection, and no Pod, of a cluster that has been read.
func (l Looker) visitAll(ctx context.Context, sites []*site, policy model.Policy, hubAhead time.Duration, all *Report) {
	var visits errgroup.Group
	visits.SetLimit(survey.Parallel)
	var mu sync.Mutex
	read := 0
	l.Progress(read, len(sites))
	for _, s := range sites {
		visits.Go(func() error {
			v := &visit{site: s, hubAhead: hubAhead, report: &Report{}}
			if client, err := l.Access.Connect(s.cluster, policy); err != nil {
				v.report.addUnchecked(s.cluster.ID.String(), failure.Explain(s.cluster, "", err))
			} else {
				v.client = client
				v.run(ctx)
				client.Disconnect()
			}
			mu.Lock()
			defer mu.Unlock()
			all.add(v.report)
			read++
			l.Progress(read, len(sites))
			return nil
		})
	}
	_ = visits.Wait() // Each cluster's failure is in the report.
}
