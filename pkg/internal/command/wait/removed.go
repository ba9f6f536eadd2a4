package wait

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
)

// Removed is the Condition of --for=removed: no cluster can hold a copy of any of the sources.
//
// It has to hold twice, settleTime apart. Otherwise a source that was made and deleted
// just now would look removed, only because its copies are not on record yet.
func Removed(w *Wait) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := w.checkRemoved(ctx); err != nil {
			return err
		}
		if !kube.Sleep(ctx, settleTime) {
			return ctx.Err()
		}
		return w.checkRemoved(ctx)
	}
}

func (w *Wait) checkRemoved(ctx context.Context) error {
	removal, unread := w.readRemoval(ctx)
	return w.checkEach(ctx, func(s *Source) holdings.Verdict {
		if unread != nil {
			return s.unread(unread)
		}
		src, err := w.Hub.Source(ctx, s.Name)
		if err != nil {
			return s.unread(err)
		}
		return removal.Verdict(s.Name, src)
	})
}

// readRemoval reads the evidence that all of the sources share. It returns an error if the records cannot be read.
func (w *Wait) readRemoval(ctx context.Context) (removal holdings.Removal, err error) {
	var namespaces []string
	for _, s := range w.Sources {
		namespaces = append(namespaces, s.Name.Namespace)
	}
	removal.Records, err = w.Hub.Records(ctx, namespaces...)
	removal.Controller, removal.Liveness, removal.LedgerErr = w.Hub.ControllerAndLiveness(ctx)
	w.liveness, w.livenessAt = removal.Liveness, time.Now()
	if controller := removal.Controller; controller != nil {
		var contents ledger.Contents
		contents, removal.LedgerErr = ledger.Read(ctx, w.Hub.Client.Core, controller.Namespace, controller)
		removal.Ledger, removal.Registered = contents.Sources, slices.Collect(maps.Keys(contents.Registered))
	}
	return removal, err
}
