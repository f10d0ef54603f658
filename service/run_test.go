package service_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func TestRunStartsInOrderAndStopsInReverse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline()
		err := service.Run(cancelAfter(t, t.Context(), time.Minute), quiet,
			l.component("a", atOnce), l.component("b", inASecond), l.component("c", inASecond))
		assert.NoError(t, err)
		assert.Equal(t, "0s start a, 1s start b, 2s start c, 1m0s stop c, 1m1s stop b, 1m2s stop a", l.String())
	})
}

func TestACancelDuringTheStartStopsWhatHasStarted(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		err := service.Run(cancelAfter(t, ctx, 1500*time.Millisecond), quiet,
			l.component("a", atOnce), l.component("b", inASecond), l.component("c", atOnce))
		assert.NoError(t, err)
		assert.Equal(t, "0s start a, 1s start b, 1.5s stop b, 2.5s stop a", l.String())
	})
}

func TestADoneContextStartsNothing(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		waittest.Canceled(t, service.Run(waittest.Done(ctx), quiet, l.component("a", atOnce)))
		assert.Empty(t, l.String())
	})
}

func TestAFailureStopsTheService(t *testing.T) {
	for want, run := range map[string]func(context.Context, func()) error{
		"broken":                             func(context.Context, func()) error { return errBroken },
		"returned without calling ready":     func(context.Context, func()) error { return nil },
		"context canceled":                   func(context.Context, func()) error { return context.Canceled },
		"future: task called runtime.Goexit": func(context.Context, func()) error { runtime.Goexit(); return nil },
	} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			l := newTimeline()
			a := l.component("a", func(ctx context.Context) error {
				assert.Equal(t, "component failed (b): service: b: "+want, cancel.Why(ctx).String())
				return cancel.Check(ctx)
			})
			err := service.Run(ctx, quiet, a, service.Component{Name: "b", Run: run}, l.component("c", atOnce))
			assert.EqualError(t, err, "service: b: "+want)
			assert.Equal(t, "0s start a, 1s stop a", l.String())
		})
	}
}

func TestFailuresWhileStoppingAreJoinedToTheFirst(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		a := l.component("a", func(ctx context.Context) error { return errors.Join(ctx.Err(), errCause) })
		a.Restart = &future.Backoff{}
		b := service.Component{Name: "b", Run: func(_ context.Context, ready func()) error {
			ready()
			time.Sleep(time.Minute)
			return errBroken
		}}
		err := service.Run(ctx, quiet, a, b, l.component("c", atOnce))
		assert.EqualError(t, err, "service: b: broken\nservice: a: context canceled\nthe cause")
		assert.ErrorIs(t, err, errBroken)
		assert.Equal(t, "0s start a, 1s start c, 1m1s stop c, 1m1s stop a", l.String())
	})
}

func TestAComponentsOwnTimeoutIsNotTakenForTheServices(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		a := newTimeline().component("a", func(ctx context.Context) error {
			_, hasDeadline := ctx.Deadline()
			assert.False(t, hasDeadline)
			assert.ErrorIs(t, context.Cause(ctx), context.DeadlineExceeded)
			return context.DeadlineExceeded
		})
		assert.EqualError(t, service.Run(ctx, quiet, a), "service: a: context deadline exceeded")
	})
}

func TestAComponentMayFinish(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var runs int
		once := service.Component{Name: "once", Restart: &future.Backoff{}, Run: func(_ context.Context, ready func()) error {
			runs++
			ready()
			ready()
			return nil
		}}
		l := newTimeline()
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, once, l.component("a", atOnce)))
		assert.Equal(t, "0s start a, 1m0s stop a", l.String())
		assert.Equal(t, 1, runs)

		assert.NoError(t, service.Run(ctx, quiet, once), "every component has finished")
		assert.NoError(t, service.Run(ctx, quiet))
	})
}

func TestRestartsWhileTheOthersRun(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			failures   []string
			staleReady func()
			attempts   int
		)
		l := newTimeline()
		flaky := service.Component{Name: "flaky", Run: func(ctx context.Context, ready func()) error {
			switch attempts++; attempts {
			case 1:
				staleReady = ready
				return nil
			case 2:
				staleReady()
				time.Sleep(time.Second)
				assert.Equal(t, "0s start a", l.String(), "the ready of an earlier attempt does nothing")
				panic("oops")
			case 3:
				ready()
				runtime.Goexit()
			case 4:
				return errBroken
			}
			return whenStopped(ctx)
		}}
		flaky.Restart = &future.Backoff{First: 1, Max: 1, OnRetry: func(err error, _ time.Duration) {
			failures = append(failures, fmt.Sprintf("%T", err))
		}}
		require.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, l.component("a", atOnce), flaky, l.component("b", atOnce)))
		assert.Equal(t, 5, attempts)
		assert.Equal(t, []string{"*errors.errorString", "*future.PanicError", "*errors.errorString", "*errors.errorString"}, failures)
		assert.Equal(t, "0s start a, 2.000000002s start b, 1m0s stop b, 1m0s stop a", l.String())
	})
}

func whenStopped(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestGivingUpStopsTheService(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		attempts := 0
		err := service.Run(ctx, quiet, service.Component{Name: "a", Restart: &future.Backoff{Attempts: 3},
			Run: func(context.Context, func()) error {
				attempts++
				panic(errBroken)
			}})
		assert.Equal(t, 3, attempts)
		assert.ErrorIs(t, err, errBroken)
		assert.ErrorAs(t, err, new(*future.PanicError))
	})
}

func TestAStopEndsThePauseBeforeARestart(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		began := time.Now()
		err := service.Run(cancelAfter(t, ctx, time.Second), quiet, service.Component{
			Name: "a", Restart: &future.Backoff{First: time.Hour},
			Run: func(context.Context, func()) error { return errBroken }})
		assert.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestAPanicWithoutRestartReachesTheCallerAfterTheStop(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		defer func() {
			p, ok := recover().(*future.PanicError)
			require.True(t, ok)
			assert.Equal(t, "oops", p.Value)
			assert.Contains(t, string(p.Stack), "run_test.go")
			assert.Equal(t, "0s start a, 1s stop a", l.String())
		}()
		_ = service.Run(ctx, quiet, l.component("a", atOnce),
			service.Component{Name: "b", Run: func(context.Context, func()) error { panic("oops") }})
	})
}

func TestMistakesAreRefusedBeforeAnythingStarts(t *testing.T) {
	run := func(context.Context, func()) error {
		t.Error("a component was started")
		return errBroken
	}
	for want, c := range map[string]service.Component{
		`the component at index 1 has no name`:              {Run: run},
		`two components are named "a"`:                      {Name: "a", Run: run},
		`the Run of "b" is nil`:                             {Name: "b"},
		`the Grace of "b" must not be negative, but is -1s`: {Name: "b", Run: run, Grace: -time.Second},
	} {
		a := service.Component{Name: "a", Run: run}
		assert.PanicsWithValue(t, "service.Run: "+want, func() { _ = service.Run(t.Context(), quiet, a, c) })
		assert.PanicsWithValue(t, "service.Main: "+want, func() { service.Main(quiet, a, c) })
	}
	assert.Panics(t, func() { _ = service.Run(t.Context(), service.Config{Grace: -1}) })
	assert.Panics(t, func() { _ = service.Run(t.Context(), service.Config{StuckAfter: -1}) })
	assert.Panics(t, func() {
		_ = service.Run(t.Context(), quiet, service.Component{Name: "a", Run: run},
			service.Component{Name: "b", Run: run, Restart: &future.Backoff{Attempts: -1}})
	})
	assert.PanicsWithValue(t, "service.HTTP: listen is nil", func() { service.HTTP("a", nil, nil) })
	assert.PanicsWithValue(t, "service.HTTP: newServer is nil", func() { service.HTTP("a", service.TCP(""), nil) })
}

func TestTheLogHasEachStepAndItsReason(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var log strings.Builder
		cfg := service.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{
			ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == slog.TimeKey {
					return slog.Attr{}
				}
				return a
			}}))}
		failed := false
		a := service.Component{Name: "a", Restart: &future.Backoff{First: 1}, Run: func(ctx context.Context, ready func()) error {
			if !failed {
				failed = true
				return errBroken
			}
			ready()
			return whenStopped(ctx)
		}}
		require.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), cfg, a))
		assert.Equal(t, `level=INFO msg="component starting" component=a
level=WARN msg="component restarting" component=a err=broken pause=1ns
level=INFO msg="component starting" component=a
level=INFO msg="component ready" component=a took=0s
level=INFO msg="service stopping" reason="the cause"
level=INFO msg="component stopping" component=a grace=25s
level=INFO msg="component stopped" component=a
`, log.String())
	})
}

// Each component passes through steps as it starts, serves and stops, and one of
// them restarts. For a failure at each step in turn, Explore cancels at every step.
func TestACancelOrFailureAtAnyStepLeavesNothingRunning(t *testing.T) {
	const steps = 12
	for failAt := range int32(steps + 1) {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			var (
				count, running atomic.Int32
				failed         atomic.Bool
				everReady      [3]atomic.Bool
			)
			step := func(ctx context.Context) error {
				if count.Add(1) == failAt {
					failed.Store(true)
					return errBroken
				}
				return cancel.Sleep(ctx, time.Second)
			}
			component := func(i int) service.Component {
				return service.Component{Name: fmt.Sprint(i), Run: func(ctx context.Context, ready func()) error {
					running.Add(1)
					defer running.Add(-1)
					assert.True(t, i == 0 || everReady[i-1].Load(), "started out of turn")
					if err := step(ctx); err != nil {
						return err
					}
					restarted := everReady[i].Swap(true)
					ready()
					if err := step(ctx); err != nil {
						return err
					}
					if i == 1 && !restarted {
						return errCause
					}
					<-ctx.Done()
					assert.LessOrEqual(t, int(running.Load()), i+1, "stopped out of turn")
					return step(service.Hard(ctx))
				}}
			}
			restarting := component(1)
			restarting.Restart = &future.Backoff{If: func(err error) bool { return errors.Is(err, errCause) }}

			limited, stop := context.WithTimeout(ctx, time.Minute)
			defer stop()
			err := service.Run(limited, quiet, component(0), restarting, component(2))
			assert.Zero(t, running.Load())
			switch {
			case failed.Load():
				assert.ErrorIs(t, err, errBroken)
			case count.Load() == 0 && err != nil:
				assert.ErrorIs(t, err, context.Canceled)
			case !errors.Is(err, errCause): // which may come as the component is told to stop
				assert.NoError(t, err)
			}
		}, testutil.Grace(10*time.Second), testutil.Schedules(1))
	}
}
