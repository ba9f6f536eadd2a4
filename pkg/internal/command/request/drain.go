package request

import (
	"context"
	"errors"
	"fmt"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Drain asks for a cluster to be emptied, by annotating the registration that supplies its credentials.
// It returns that registration, or nil if the cluster is being drained already.
func Drain(ctx context.Context, hub *lookup.Hub, cluster *remote.Cluster, timeout time.Duration) (*remote.Registration, error) {
	if err := CheckDrainable(cluster); err != nil {
		return nil, fmt.Errorf("nothing was changed, since %w", err)
	}
	drained, _ := routing.IsDrained(cluster)
	if drained && !routing.HasOnlyLentDrain(cluster) {
		return nil, nil
	}
	if !drained {
		if err := awaitEndOfLastDrain(ctx, hub, cluster.ID, timeout); err != nil {
			return nil, err
		}
	}
	registration := cluster.Registrations[0]
	_, err := setAnnotation(ctx, hub, registration, api.AnnotationDrain)
	return &registration, err
}

// CheckDrainable refuses a paused cluster. The annotation alone would take it out of every source's targets, while it kept its old copies.
func CheckDrainable(cluster *remote.Cluster) error {
	if pause := routing.Pause(cluster); pause != nil {
		return fmt.Errorf("a paused cluster cannot be drained: %w", pause)
	}
	return nil
}

// RehearseDrainAll has the hub check that the caller may annotate each registration of a cluster.
func RehearseDrainAll(ctx context.Context, hub *lookup.Hub, cluster *remote.Cluster) error {
	for _, registration := range cluster.Registrations {
		if _, err := peek(ctx, hub, registration); err != nil {
			return err
		}
	}
	return nil
}

// DrainAll is Drain, but annotates every registration, so that the cluster stays drained whichever of them is deleted.
func DrainAll(ctx context.Context, hub *lookup.Hub, cluster *remote.Cluster, timeout time.Duration) error {
	annotated, err := Drain(ctx, hub, cluster, timeout)
	for _, registration := range cluster.Registrations {
		if err == nil && (annotated == nil || annotated.UID != registration.UID) {
			_, err = setAnnotation(ctx, hub, registration, api.AnnotationDrain)
		}
	}
	return err
}

// awaitEndOfLastDrain waits until the cluster's record no longer shows an earlier drain, which would be taken for the end of a new one.
func awaitEndOfLastDrain(ctx context.Context, hub *lookup.Hub, id remote.ID, timeout time.Duration) error {
	return poll.Until(ctx, timeout, func(ctx context.Context) error {
		if record, err := hub.Record(ctx, id); err == nil && record != nil && record.Drained {
			return errors.New("nothing was changed, since the controller has not reported the end of the last drain; check that it is running")
		}
		return nil
	})
}

// AwaitDrain waits until a cluster's record shows that its drain has ended. It returns the last record that it read, which is nil only with an error.
func AwaitDrain(ctx context.Context, hub *lookup.Hub, cluster *remote.Cluster, timeout time.Duration, progress func(string)) (record *records.Record, _ error) {
	err := poll.Until(ctx, timeout, func(ctx context.Context) (err error) {
		record, err = hub.Record(ctx, cluster.ID)
		if err != nil {
			return poll.FinalIfRefused(fmt.Errorf("cannot see the drain end: %w", err))
		}
		verdict := holdings.DrainVerdict(record)
		progress(verdict.Progress)
		if errors.Is(verdict.Err, holdings.ErrUnlisted) {
			return fmt.Errorf("%w; %s", verdict.Err, model.ForDelivery.Fix(cluster, ""))
		}
		return verdict.Err
	})
	return record, err
}
