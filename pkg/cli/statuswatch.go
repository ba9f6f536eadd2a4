package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
)

const (
	redrawInterval = 250 * time.Millisecond
	// controllerInterval is how often the controller's ConfigMap and its Leases are read again.
	controllerInterval = 2 * time.Second
)

// follow is status --watch. It prints again whenever the overview changes, or a warning comes or goes.
func (s *statusCommand) follow(ctx context.Context, sources *lookup.Overviews) error {
	stop := sources.Follow(ctx, func(err error) { s.complaints.line("warning: this may be out of date: %v", err) })
	defer stop()
	controller, liveness := s.readController(ctx)
	s.progress.say("") // From here on, silence means that nothing has changed.
	read, warned := time.Now(), false
	for last := (overview{}); ; {
		now := sources.Now(controller.Scope)
		shown, warning := newOverview(now, controller), liveness.Warning(now.UnreportedSince)
		if first := last.Items == nil; first || !shown.equal(last) || warned != (warning != "") {
			s.beginFrame(first)
			if err := s.print(shown); err != nil {
				return err
			}
			printNotes(s.complaints, words.NonEmpty(warning))
			last, warned = shown, warning != ""
		}
		if !kube.Sleep(ctx, redrawInterval) {
			return nil
		}
		if time.Since(read) > controllerInterval {
			var again *controllerinfo.Info
			again, liveness, _ = s.hub.ControllerAndLiveness(ctx) // After an error, the last removals stay on show.
			controller, read = cmp.Or(again, controller), time.Now()
		}
	}
}

// beginFrame sets one printing of the overview apart from the last. On a terminal it clears the screen.
func (s *statusCommand) beginFrame(first bool) {
	switch {
	case s.format == "yaml":
		s.out.write("---\n")
	case s.format == "" && s.out.width() > 0:
		s.out.write("\x1b[H\x1b[2J")
	case s.format == "" && !first:
		s.out.line("")
	}
}
