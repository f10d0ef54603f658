package future_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestCloseCancelsWaitsAndThenRefuses(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		s := future.NewScope(ctx)
		s.Go(void(untilCanceled))
		s.Go(void(ignoringCancel(2, 0, errFirst)))
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				assert.Same(t, errFirst, s.Close())
				assert.Equal(t, 2, elapsed())
			})
		}
		wg.Wait()
		assert.Same(t, future.ErrClosed, context.Cause(s.Context()))
		assert.False(t, s.Go(void(mustNotRun(t))))
		assert.Same(t, future.ErrClosed, errorOf(future.Spawn(s, mustNotRun(t)).Await(ctx)))
	})
}

func TestACanceledScopeRefusesWithItsCause(t *testing.T) {
	s := future.NewScope(t.Context())
	s.Cancel(waittest.ErrCause)
	assert.False(t, s.Go(void(mustNotRun(t))))
	waittest.Canceled(t, errorOf(future.Spawn(s, mustNotRun(t)).Await(t.Context())))
	assert.NoError(t, s.Close())
}

func TestShutdownRefusesNewWorkAndLetsTheRestFinish(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		task := future.Spawn(s, after(5, 7))
		time.AfterFunc(time.Second, func() { assert.False(t, s.Go(void(mustNotRun(t)))) })
		require.NoError(t, s.Shutdown(ctx))
		assert.Equal(t, 7, testutil.Ready(t, task))
		assert.Error(t, s.Context().Err())
	})
}

func TestShutdownTurnsIntoCloseWhenItsContextEnds(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, ctx := range []context.Context{waittest.Done(ctx), cancelAfter(ctx, 3, waittest.ErrCause)} {
			s := future.NewScope(t.Context())
			s.Go(func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				return errFirst
			})
			err := s.Shutdown(ctx)
			waittest.Canceled(t, err)
			assert.ErrorIs(t, err, errFirst)
		}
		waittest.Canceled(t, future.NewScope(ctx).Shutdown(waittest.Done(ctx)))
	})
}

func TestShutdownAlwaysTakesEffect(t *testing.T) {
	scenario := func(t testing.TB, ctx context.Context) {
		s := future.NewScope(t.Context())
		task := future.Spawn(s, after(1, 7))
		err := s.Shutdown(ctx)
		_, wait, cutShort := task.Poll()
		require.Nil(t, wait)
		assert.False(t, err == nil && cutShort != nil)
	}
	testutil.Explore(t, scenario)
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 200 {
			scenario(t, cancelAfter(ctx, 1, nil))
		}
	})
}

func TestATaskThatRacesCloseIsRefusedOrWaitedFor(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 500 {
			s := future.NewScope(ctx)
			var finished atomic.Bool
			started := make(chan bool)
			go func() {
				started <- s.Go(func(context.Context) error {
					time.Sleep(time.Second)
					finished.Store(true)
					return nil
				})
			}()
			runtime.Gosched()
			require.NoError(t, s.Close())
			joined := finished.Load()
			require.Equal(t, <-started, joined)
		}
	})
}

func TestKeepGoingJoinsAHundredFailuresAndCountsTheRest(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx, future.KeepGoing())
		survivor := future.Spawn(s, after(2, 7))
		for range 150 {
			s.Go(void(ignoringCancel(1, 0, errFirst)))
		}
		err := s.Shutdown(ctx)
		require.ErrorIs(t, err, errFirst)
		assert.Equal(t, strings.Repeat("first\n", 100)+"future: and 50 more failures", err.Error())
		assert.Equal(t, 7, testutil.Ready(t, survivor))
	})
}

func TestOnErrorIsCalledAtOnceAndNothingIsKept(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		failures := make(chan error, 3)
		s := future.NewScope(ctx, future.RecoverPanics(), future.OnError(func(err error) { failures <- err }))
		s.Go(void(untilCanceled))
		s.Go(void(ignoringCancel(0, 0, errSecond)))
		task := future.Spawn(s, explode)
		assert.Same(t, errSecond, <-failures)
		assertExploded(t, <-failures)
		assertExploded(t, errorOf(task.Await(ctx)))
		assert.NoError(t, s.Context().Err())
		assert.NoError(t, s.Close())
		assert.Empty(t, failures)
	})
}

func TestAHookThatCallsGoexitStillEndsItsTask(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		calls := 0
		s := future.NewScope(ctx, future.OnError(func(error) {
			calls++
			runtime.Goexit() // as t.Fatal would
		}))
		task := future.Spawn(s, ignoringCancel(0, 0, errFirst))
		assert.Error(t, errorOf(task.Await(ctx)))
		_ = s.Close()
		assert.Positive(t, calls)
	})
}

func TestAScopeKeepsNothingOfFinishedTasks(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		task := weak.Make(future.Spawn(s, after(1, 7)))
		time.Sleep(2 * time.Second)
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, task.Value())
	})
}
