package service

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

var (
	errNeverReady = errors.New("returned without calling ready")
	errReturned   = errors.New("service: the component has returned")
)

// A runner runs one component, and restarts it.
type runner struct {
	Component
	log      *slog.Logger
	attempts future.Func[struct{}] // calls attempt as often as Restart says

	// The parents of each attempt's contexts. They have no values.
	stopping, hard why.Context

	ready   await.Latch   // an attempt has called ready
	done    await.Latch   // the last attempt has returned
	overran atomic.Bool   // it was given a grace period, and did not return within it
	taskID  atomic.Uint64 // of the latest attempt in package inspect, or 0

	startedAt, toldToStop time.Time // used only by the service's goroutine

	// The outcome, which does not change once the runner has been sent as returned.
	err      error
	panicked *future.PanicError // set only if there is no Restart

	mu        sync.Mutex
	abandoned bool // guarded by mu; the service will not look at the outcome
}

func newRunner(c Component, log *slog.Logger) *runner {
	r := &runner{Component: c, log: log.With("component", c.Name)}
	r.stopping.Init(context.Background())
	r.hard.Init(context.Background())
	r.attempts = future.Void(r.attempt)
	if c.Restart != nil {
		backoff := *c.Restart
		onRetry := backoff.OnRetry
		backoff.OnRetry = func(err error, pause time.Duration) {
			r.log.Warn("component restarting", "err", err, "pause", pause)
			if onRetry != nil {
				onRetry(err, pause)
			}
		}
		r.attempts = future.Retry(backoff, r.attempts)
	}
	return r
}

// start runs the component on a new goroutine, with the values of ctx. When it has
// returned for the last time, r is sent on returned, which must have room.
func (r *runner) start(ctx context.Context, returned chan<- *runner) {
	r.startedAt = time.Now()
	go func() {
		err := task.ErrGoexit // in case a function of Restart calls it
		defer func() {
			task.Repanic(recover())
			r.finish(err, returned)
		}()
		_, err = r.attempts(withValues(&r.stopping, task.Fork(ctx)))
	}()
}

// attempt calls the component's Run once, and returns its failure. An error from a
// component that was told to stop goes to r.err instead, because Retry would treat
// it as part of the cancellation.
func (r *runner) attempt(ctx context.Context) error {
	stopping, endStopping := context.WithCancelCause(&r.stopping)
	defer endStopping(errReturned)
	hard, endHard := context.WithCancelCause(&r.hard)
	defer endHard(errReturned)
	ctx = withValues(stopping, context.WithValue(ctx, attemptKey{}, &attempt{stopping, hard, r.log}))

	began := time.Now()
	var decided atomic.Bool // ready has been called, or it is too late for that
	ready := func() {
		if decided.CompareAndSwap(false, true) {
			r.log.Info("component ready", "took", time.Since(began))
			r.ready.Set()
		}
	}

	r.log.Info("component starting")
	err := r.callRun(ctx, ready)
	neverReady := decided.CompareAndSwap(false, true)
	switch {
	case stopping.Err() != nil:
		r.err = r.stopError(err)
		return nil
	case err == nil && neverReady:
		return errNeverReady
	}
	return err
}

// callRun calls the component's Run as a task, and turns a panic into an error. It
// uses a new goroutine, so that a Goexit ends only this attempt.
func (r *runner) callRun(ctx context.Context, ready func()) (err error) {
	run := func() {
		entry := registry.Add(ctx, registry.Origin{Name: r.Name, Named: true, Component: true})
		err = entry.Run(ctx, func(ctx context.Context) error {
			if entry != nil {
				r.taskID.Store(registry.ID(ctx))
			}
			return r.Run(ctx, ready)
		})
	}
	exitedAbnormally := func(recovered any) {
		if recovered == nil {
			err = task.ErrGoexit
			return
		}
		p := task.AsPanicError[future.PanicError](recovered)
		if err = p; r.Restart == nil {
			r.panicked = p
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		task.Guard(run, exitedAbnormally)
	}()
	<-done
	return err
}

// stopError returns the failure in err, which Run returned after it was told to
// stop. Reporting that request is no failure, but running out of time is one.
func (r *runner) stopError(err error) error {
	switch {
	case r.overran.Load():
		return await.AddCause(&r.hard, err)
	case await.IsOnlyCancellation(&r.stopping, err) && !await.Is(err, cancel.ErrGraceExpired):
		return nil
	}
	return err
}

// finish records and reports the outcome, given the error of r.attempts.
func (r *runner) finish(err error, returned chan<- *runner) {
	if r.Restart != nil && await.IsOnlyCancellation(&r.stopping, err) {
		r.log.Info("component not restarted", "err", err)
	} else if err != nil {
		r.err = err
	}
	switch {
	case r.err != nil:
		r.log.Error("component failed", "err", r.err)
	case r.stopping.Err() != nil:
		r.log.Info("component stopped")
	default:
		r.log.Info("component finished")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.abandoned {
		returned <- r
	} else if r.panicked != nil {
		panic(r.panicked)
	}
	r.done.Set()
}

// abandon gives up waiting for r. It reports false if r has returned after all.
func (r *runner) abandon() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandoned = !r.done.IsSet()
	return r.abandoned
}
