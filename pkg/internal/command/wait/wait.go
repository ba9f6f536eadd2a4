// Package wait is the command wait: it checks a Condition for some sources, again and again, until it holds for all at once.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/revoke"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

const (
	// livenessInterval is how often a long wait looks whether a controller is running.
	livenessInterval = 5 * time.Second
	parallelChecks   = 16
	// settleTime is how long the controller may take to record a change on a cluster. It usually takes about a second.
	settleTime = 2 * time.Second
)

// Condition is what a Wait waits for. It returns the function that checks every source once, usually by Wait.checkEach.
type Condition func(*Wait) (round func(context.Context) error)

// Wait is one wait for some sources.
type Wait struct {
	Hub     *lookup.Hub
	Sources []*Source
	// Access is for a Condition that connects to clusters.
	Access cache.Access
	// Progress is called after each round that leaves some sources waiting.
	Progress func(waiting []*Source)
	// Reading is told how far a Condition has got that reads every cluster.
	Reading func(read, all int)
	// Warn is called at most once, if the controller seems not to be at work.
	Warn func(warning string)

	// parallel is how many sources are checked at once, if not parallelChecks.
	parallel   int
	warned     bool
	liveness   holdings.Liveness
	livenessAt time.Time
}

// Source is a source that is waited for, with the verdict of its last check.
type Source struct {
	Name types.NamespacedName
	holdings.Verdict
	// Found is what the clusters held at the last check, if the Condition reads them all.
	Found *revoke.Report
	// lastingSince is when the verdicts began to be FinalIfItLasts.
	lastingSince time.Time
}

// Done reports whether the last check passed.
func (s *Source) Done() bool { return s.Success != "" }

// Message is the last check's Success or its error. It is empty before the first check.
func (s *Source) Message() string {
	if s.Err != nil {
		return s.Err.Error()
	}
	return s.Success
}

// unread returns the verdict of a check that could not read its evidence. It keeps the details of the last check for the user.
func (s *Source) unread(err error) holdings.Verdict {
	verdict := s.Verdict
	verdict.Err, verdict.Success, verdict.FinalIfItLasts = poll.FinalIfRefused(err), "", false
	return verdict
}

// take records a verdict. One that is FinalIfItLasts becomes final once the controller has had the time to record a change.
func (s *Source) take(verdict holdings.Verdict, now time.Time) {
	s.Verdict = verdict
	switch {
	case !verdict.FinalIfItLasts:
		s.lastingSince = time.Time{}
	case s.lastingSince.IsZero():
		s.lastingSince = now
	case now.Sub(s.lastingSince) > settleTime:
		s.Err = poll.Final(s.Err)
	}
}

// Run returns nil once the condition holds for every source. Otherwise its error says what was missing at the end.
func (w *Wait) Run(ctx context.Context, condition Condition, timeout time.Duration) error {
	return poll.Until(ctx, timeout, condition(w))
}

// checkEach checks every source, also those that were done: one may have changed while another was waited for.
func (w *Wait) checkEach(ctx context.Context, check func(*Source) holdings.Verdict) error {
	if time.Since(w.livenessAt) > livenessInterval || w.liveness.Outage() != "" {
		w.liveness, w.livenessAt = w.Hub.Liveness(ctx), time.Now()
	}
	var checks errgroup.Group
	checks.SetLimit(cmp.Or(w.parallel, parallelChecks))
	for _, s := range w.Sources {
		checks.Go(func() error {
			if why := w.liveness.Scope.WhyUnread(s.Name.Namespace); why != "" {
				// This is not final, since the controller may be about to read it.
				s.take(holdings.Verdict{Err: fmt.Errorf("%s: %s", s.Name, why), Progress: why}, time.Now())
			} else {
				s.take(check(s), time.Now())
			}
			return nil
		})
	}
	_ = checks.Wait() // Each source carries its own error.
	var unreportedSince time.Time
	for _, s := range w.Sources {
		unreportedSince = model.Earliest(unreportedSince, s.UnreportedSince)
	}
	if warning := w.liveness.Warning(unreportedSince); warning != "" && !w.warned {
		w.warned = true
		w.Warn(warning)
	}
	return w.summarize()
}

// summarize returns the first final error among the sources, or else one that has the errors of them all.
func (w *Wait) summarize() error {
	var waiting []*Source
	var messages []string
	for _, s := range w.Sources {
		if poll.IsFinal(s.Err) {
			return s.Err
		}
		if !s.Done() {
			waiting, messages = append(waiting, s), append(messages, s.Message())
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	w.Progress(waiting)
	return errors.New(strings.Join(messages, ". Also, "))
}
