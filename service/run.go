package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/why"
)

// A Config holds the settings of a service. The zero value gives the defaults.
type Config struct {
	// Grace is the time for the whole shutdown. The default is 25 seconds, so that
	// with StuckAfter it fits in the 30 that Kubernetes allows by default.
	Grace time.Duration

	// StuckAfter is how long a component may keep running after its [Hard] context
	// has ended. The default is 3 seconds.
	StuckAfter time.Duration

	// Logger gets a record of each start, restart and stop, with its reason. The
	// default is [slog.Default].
	Logger *slog.Logger

	// NoInspect keeps Run from calling [inspect.Start], which makes each task cost
	// more. A [StuckError] then names only the components, unless the program has
	// started inspect itself.
	NoInspect bool
}

// Run starts the components in order, each when the one before it is ready. When
// ctx ends or a component fails, it stops those that it has started in reverse
// order, each when the one after it has returned. It also returns once every
// component has finished.
//
// After a clean stop Run returns nil. Otherwise it returns the components' errors,
// each with the component's name, joined in the order in which they happened. The
// error of a component that was cut off by the end of its grace period matches
// cancel.ErrGraceExpired.
//
// Run returns within cfg.Grace plus cfg.StuckAfter of the start of the shutdown.
// It passes over a component that is stuck, and its error then includes a
// [*StuckError]. That is the only case in which Run leaves work running. Once
// cfg.Grace is used up, Run waits for a component for at most half of the time
// that is left before it stops the next, so that every component gets a turn.
//
// If a component without Restart panics, Run stops the others in the same way, and
// then panics with a *future.PanicError. If Run has already passed over that
// component as stuck, the panic crashes the program.
//
// Run panics before it starts anything if a component has no name, the name of
// another or a nil Run, or if a duration is negative.
//
// # Cancel safety
//
// If ctx is already done, Run starts nothing and returns ctx's error. If it ends
// later, even while the components are starting, that is the request to stop, and
// is not an error. It does not cancel the components' contexts directly: each of
// those ends in its turn.
func Run(ctx context.Context, cfg Config, components ...Component) error {
	s := newService("service.Run", cfg, components)
	if err := await.Check(ctx); err != nil {
		return err
	}
	return s.run(ctx, nil)
}

// A service is the state of one call of Run or Main. Only the goroutine of that
// call uses it.
type service struct {
	cfg     Config // with the defaults filled in
	runners []*runner
	started int // how many of runners have been started

	// returned gets each runner when it has returned for the last time. It has room
	// for all of them.
	returned   chan *runner
	running    int     // how many started runners have not been taken from returned
	errs       []error // the failures of those that have been
	lastFailed string  // the name of the last of those
	panicked   error   // the first panic among them that Run must raise again
}

func newService(call string, cfg Config, components []Component) *service {
	arg.NotNegative(call, "Grace", cfg.Grace)
	arg.NotNegative(call, "StuckAfter", cfg.StuckAfter)
	checkComponents(call, components)
	cfg.Grace = cmp.Or(cfg.Grace, 25*time.Second)
	cfg.StuckAfter = cmp.Or(cfg.StuckAfter, 3*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	s := &service{cfg: cfg, returned: make(chan *runner, len(components))}
	for _, c := range components {
		s.runners = append(s.runners, newRunner(c, cfg.Logger))
	}
	return s
}

// run runs the service. Closing endGrace, which may be nil, ends the grace period
// of the shutdown early.
func (s *service) run(ctx context.Context, endGrace <-chan struct{}) error {
	if !s.cfg.NoInspect {
		defer inspect.Start()()
	}

	// The service is a task, so that its own tasks can be told from all others. It
	// is not canceled with ctx, because it is not overdue while it shuts down.
	return registry.DescribeAs("service").Run(context.WithoutCancel(ctx), func(values context.Context) error {
		return s.serveAndStop(ctx, values, endGrace)
	})
}

// serveAndStop runs the components with the given values until ctx ends.
func (s *service) serveAndStop(ctx, values context.Context, endGrace <-chan struct{}) error {
	note, reason := s.serve(ctx, values)
	if reason == nil {
		s.cfg.Logger.Info("service finished")
		return nil
	}

	s.cfg.Logger.Info("service stopping", "reason", reason)
	shutdown := &shutdown{
		stuckAfter: s.cfg.StuckAfter,
		cause:      fmt.Errorf("%w", reason), // wrapped, so that a component's own error is not mistaken for it
		note:       note,
		finder:     newStuckFinder(registry.ID(values), s.runners),
		graceEnd:   time.Now().Add(s.cfg.Grace),
		graceCause: cancel.ErrGraceExpired,
		endGrace:   endGrace,
	}
	stuck := shutdown.stopAll(s.runners[:s.started])
	for len(s.returned) > 0 {
		s.record(<-s.returned)
	}
	if s.panicked != nil {
		panic(s.panicked)
	}
	if len(stuck) > 0 {
		s.errs = append(s.errs, &StuckError{Tasks: stuck})
	}
	if len(s.errs) == 1 {
		return s.errs[0]
	}
	return errors.Join(s.errs...)
}

// serve starts the components, and waits for a reason to stop them. It returns
// nil if they have all finished.
func (s *service) serve(ctx, values context.Context) (_ *why.Note, reason error) {
	var ready <-chan struct{} // of the component that is starting, if one is
	for {
		// Look for a reason to stop before starting anything more.
		if await.Check(ctx) != nil {
			note := &why.Note{What: "service stopping"}
			if outer := why.Of(ctx); outer.What != "" {
				note.After = &outer
			}
			return note, context.Cause(ctx)
		}
		if len(s.errs) > 0 {
			return &why.Note{What: "component failed", Task: s.lastFailed}, s.errs[0]
		}
		if ready == nil && len(s.returned) == 0 && s.started < len(s.runners) {
			next := s.runners[s.started]
			s.started++
			s.running++
			ready = next.ready.Chan()
			next.start(values, s.returned)
		}
		if s.running == 0 && ready == nil {
			return nil, nil
		}

		await.Parking(ctx)
		select {
		case <-ready:
			ready = nil
		case r := <-s.returned:
			s.record(r)
		case <-ctx.Done():
		}
	}
}

// record notes the outcome of a runner that has returned.
func (s *service) record(r *runner) {
	s.running--
	if r.err != nil {
		s.errs = append(s.errs, fmt.Errorf("service: %s: %w", r.Name, r.err))
		s.lastFailed = r.Name
	}
	if r.panicked != nil && s.panicked == nil {
		s.panicked = r.panicked
	}
}
