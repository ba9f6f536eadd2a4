package request

import (
	"context"
	"fmt"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

// deregistrationLag is how long the controller may take to record that a registration has gone, as just after kubectl delete.
const deregistrationLag = 5 * time.Second

// Forget deletes the record of a cluster whose registration has gone, and returns that record.
// A caller who may not list the records of every namespace can name a cluster in the fallback.
func Forget(ctx context.Context, hub *lookup.Hub, asked remote.ID, fallback string) (record *records.Record, _ error) {
	err := poll.Until(ctx, deregistrationLag, func(ctx context.Context) (err error) {
		record, err = hub.FindDeregistered(ctx, asked, fallback)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	client, err := records.NewClient(hub.Client)
	if err != nil {
		return nil, err
	}
	if err := client.Forget(ctx, remote.ParseID(record.Cluster), hub.Liveness(ctx).Scope); err != nil {
		return nil, fmt.Errorf("cannot delete the record of %s, which takes the right to delete clusterdeliveries: %w", record.Cluster, hub.Explain(err))
	}
	return record, nil
}
