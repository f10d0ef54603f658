// Package waittest checks a call that waits against the rules that all of them
// share. Only tests import it.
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

	"github.com/belay/belay/testutil"
)

// ErrCause is the cause of the cancellations made here.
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

// A Wait is one call that can succeed once. So a retry after a cancel that had
// an effect will block, which fails the test as a deadlock.
type Wait struct {
	Call    func(context.Context) error // parks until Release has been called
	Release func()
}

// Check tries fresh waits from open under a done context, a cancel while parked,
// cancels that race completion, and the explorer.
func Check(t *testing.T, open func(t testing.TB) Wait) {
	t.Helper()
	t.Run("done context", func(t *testing.T) {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			w.Release()
			synctest.Wait()
			Canceled(t, w.Call(Done(ctx)))
			require.NoError(t, w.Call(ctx))
		})
	})
	t.Run("cancel while parked", func(t *testing.T) {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			doomed, stop := context.WithCancelCause(ctx)
			go func() {
				synctest.Wait()
				stop(ErrCause)
			}()
			Canceled(t, w.Call(doomed))
			w.Release()
			require.NoError(t, w.Call(ctx))
		})
	})
	t.Run("cancel just after the checkpoint", func(t *testing.T) {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			w := open(t)
			w.Release()
			synctest.Wait()
			doomed, stop := context.WithCancelCause(ctx)
			defer stop(nil)
			if err := w.Call(lateContext{doomed, stop}); err != nil {
				Canceled(t, err)
				require.NoError(t, w.Call(ctx))
			}
		})
	})
	t.Run("cancel racing completion", func(t *testing.T) {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			for round := range 300 {
				race(t, ctx, open(t), round)
			}
		})
	})
	t.Run("explored", func(t *testing.T) {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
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
		})
	})
}

// race varies which event is started first, and whether the call has parked.
func race(t testing.TB, ctx context.Context, w Wait, round int) {
	doomed, stop := context.WithCancelCause(ctx)
	events := [2]func(){w.Release, func() { stop(ErrCause) }}
	var (
		wg  sync.WaitGroup
		err error
	)
	wg.Go(func() { err = w.Call(doomed) })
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

// A lateContext ends right after it has first said that it is live.
type lateContext struct {
	context.Context
	stop context.CancelCauseFunc
}

func (c lateContext) Err() error {
	defer c.stop(ErrCause)
	return c.Context.Err()
}
