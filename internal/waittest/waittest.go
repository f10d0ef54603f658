// Package waittest checks that a call which waits follows the rules that apply to
// every such call in Belay. Only tests import it.
package waittest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/explorer"
	"github.com/belay/belay/internal/explorer/trial"
)

// ErrCause is the cause of the cancellations that this package makes.
var ErrCause = errors.New("the cause")

// Done returns a child of ctx that has been canceled with [ErrCause].
func Done(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	stop(ErrCause)
	return ctx
}

// Canceled asserts that err matches both [context.Canceled] and [ErrCause].
func Canceled(t testing.TB, err error) {
	t.Helper()
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, ErrCause)
}

// A Wait is a call that can succeed only once. If a canceled call wrongly took
// effect, calling it again blocks, and the test fails with a deadlock.
type Wait struct {
	Call    func(context.Context) error // blocks until Release has been called
	Release func()
}

// Check runs a subtest for each time at which a wait can be canceled: before the
// call, while it is blocked, just after it has checked its context, at the same
// time as it is released, and at each of its await points. It calls open to get a
// new Wait for each attempt.
func Check(t *testing.T, open func(t testing.TB) Wait) {
	t.Helper()
	t.Run("done context", func(t *testing.T) {
		trial.Test(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			w.Release()
			synctest.Wait()
			Canceled(t, w.Call(Done(ctx)))
			require.NoError(t, w.Call(ctx))
		})
	})
	t.Run("cancel while parked", func(t *testing.T) {
		trial.Test(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			callCtx, stop := context.WithCancelCause(ctx)
			go func() {
				synctest.Wait()
				stop(ErrCause)
			}()
			Canceled(t, w.Call(callCtx))
			w.Release()
			require.NoError(t, w.Call(ctx))
		})
	})
	t.Run("cancel just after the checkpoint", func(t *testing.T) {
		trial.Test(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			w.Release()
			synctest.Wait()
			callCtx, stop := context.WithCancelCause(ctx)
			defer stop(nil)
			if err := w.Call(cancelAfterErrContext{callCtx, stop}); err != nil {
				Canceled(t, err)
				require.NoError(t, w.Call(ctx))
			}
		})
	})
	t.Run("cancel racing completion", func(t *testing.T) {
		trial.Test(t, func(t testing.TB, ctx context.Context) {
			for round := range 300 {
				raceCancelAndRelease(t, ctx, open(t), round)
			}
		})
	})
	t.Run("explored", func(t *testing.T) {
		explorer.Explore(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() {
				time.Sleep(time.Second)
				w.Release()
			})
			if err := w.Call(ctx); err != nil {
				require.ErrorIs(t, err, context.Canceled)
				require.NoError(t, w.Call(t.Context()))
			}
		}, explorer.DefaultConfig())
	})
}

// raceCancelAndRelease cancels and releases w at about the same time. The round
// decides which comes first, and whether the call has blocked by then.
func raceCancelAndRelease(t testing.TB, ctx context.Context, w Wait, round int) {
	callCtx, stop := context.WithCancelCause(ctx)
	events := [2]func(){w.Release, func() { stop(ErrCause) }}
	var (
		wg  sync.WaitGroup
		err error
	)
	wg.Go(func() { err = w.Call(callCtx) })
	if round%3 != 0 {
		synctest.Wait()
	}
	if round%5 == 0 {
		wg.Go(events[round%2])
	} else {
		events[round%2]()
	}
	events[1-round%2]()
	wg.Wait()
	if err != nil {
		Canceled(t, err)
		require.NoError(t, w.Call(ctx))
	}
}

// A cancelAfterErrContext is canceled as its first call of Err returns nil.
type cancelAfterErrContext struct {
	context.Context
	stop context.CancelCauseFunc
}

func (c cancelAfterErrContext) Err() error {
	defer c.stop(ErrCause)
	return c.Context.Err()
}
