package future_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

// starting returns a body for Run that only starts fns.
func starting(fns ...future.Func[int]) func(context.Context, *future.Scope) error {
	return func(_ context.Context, s *future.Scope) error {
		for _, fn := range fns {
			s.Go(void(fn))
		}
		return nil
	}
}

// runsOnce holds every call that runs user code, each adapted to run fn once.
var runsOnce = map[string]func(ctx context.Context, fn future.Func[int]) error{
	"Run's task": func(ctx context.Context, fn future.Func[int]) error { return future.Run(ctx, starting(fn)) },
	"Run's body": func(ctx context.Context, fn future.Func[int]) error {
		return future.Run(ctx, func(ctx context.Context, _ *future.Scope) error { return errorOf(fn(ctx)) })
	},
	"Spawn in Run": func(ctx context.Context, fn future.Func[int]) error {
		return future.Run(ctx, func(_ context.Context, s *future.Scope) error { future.Spawn(s, fn); return nil })
	},
	"All":    func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.All(ctx, fn)) },
	"Settle": func(ctx context.Context, fn future.Func[int]) error { return future.Settle(ctx, fn)[0].Err },
	"Race":   func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.Race(ctx, fn)) },
	"Any":    func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.Any(ctx, fn)) },
	"Map": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(future.Map(ctx, []int{0}, 2, func(ctx context.Context, _ int) (int, error) { return fn(ctx) }))
	},
	"Each": func(ctx context.Context, fn future.Func[int]) error {
		return future.Each(ctx, slices.Values([]int{0}), 2, func(ctx context.Context, _ int) error { return errorOf(fn(ctx)) })
	},
	"Timeout": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(future.Timeout(time.Hour, fn)(ctx))
	},
	"Flight": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(new(future.Flight[int, int]).Do(ctx, 0, fn))
	},
	"Lazy": func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.NewLazy(fn).Await(ctx)) },
}

func TestEveryCallThatRunsUserCodeKeepsTheRules(t *testing.T) {
	for name, run := range runsOnce {
		t.Run(name+"/done context", func(t *testing.T) {
			waittest.Canceled(t, run(waittest.Done(t.Context()), mustNotRun(t)))
		})
		t.Run(name+"/cancels the code and waits for it", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				elapsed := stopwatch()
				waittest.Canceled(t, run(cancelAfter(ctx, 1, waittest.ErrCause), func(ctx context.Context) (int, error) {
					defer time.Sleep(2 * time.Second)
					return untilCanceled(ctx)
				}))
				assert.Equal(t, 3, elapsed())
			})
		})
		t.Run(name+"/cancel racing completion", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				for range 200 {
					var inner error
					err := run(cancelAfter(ctx, 1, waittest.ErrCause), func(ctx context.Context) (v int, err error) {
						v, inner = after(1, 7)(ctx)
						return v, inner
					})
					if inner == nil {
						require.NoError(t, err)
					} else {
						waittest.Canceled(t, err)
					}
				}
			})
		})
		t.Run(name+"/explored", func(t *testing.T) {
			testutil.Explore(t, func(t testing.TB, ctx context.Context) {
				finished := false
				err := run(ctx, func(ctx context.Context) (int, error) {
					v, err := after(1, 7)(ctx)
					finished = err == nil
					return v, err
				})
				assert.Equal(t, finished, err == nil, "error: %v", err)
			})
		})
		t.Run(name+"/a timeout is the context's own error", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				ctx, stop := context.WithTimeout(ctx, time.Second)
				defer stop()
				assert.Equal(t, context.DeadlineExceeded, run(ctx, untilCanceled))
			})
		})
		t.Run(name+"/a cancel hides no other error", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				err := run(cancelAfter(ctx, 1, waittest.ErrCause), failsToFlush)
				waittest.Canceled(t, err)
				assert.ErrorIs(t, err, errSecond)
				assert.ErrorAs(t, run(cancelAfter(ctx, 1, nil), panicsOnCancel), new(*future.PanicError))
			})
		})
		t.Run(name+"/an error need not be comparable", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				assert.Equal(t, errorList{"a"}, run(ctx, ignoringCancel(1, 0, errorList{"a"})))
			})
		})
		t.Run(name+"/panic", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				nested := func(ctx context.Context) (int, error) { return future.Race(ctx, explode) }
				assertExploded(t, panicOf(func() { _ = run(ctx, nested) }))
			})
		})
	}
}

func TestRunWaitsForTasksThatTasksStart(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		var scope *future.Scope
		require.NoError(t, future.Run(ctx, func(_ context.Context, s *future.Scope) error {
			scope = s
			s.Go(func(context.Context) error {
				time.Sleep(time.Second)
				assert.True(t, s.Go(void(after(1, 0))))
				return nil
			})
			return nil
		}))
		assert.Equal(t, 2, elapsed())
		assert.Error(t, scope.Context().Err())
		assert.False(t, scope.Go(void(mustNotRun(t))))
	})
}

func TestTheFirstFailureCancelsTheRestAndIsTheError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		err := future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			_ = starting(untilCanceled, ignoringCancel(1, 0, errFirst), ignoringCancel(2, 0, errSecond))(ctx, s)
			<-ctx.Done()
			assert.Same(t, errFirst, context.Cause(ctx))
			return ctx.Err()
		})
		assert.Same(t, errFirst, err)
		assert.Equal(t, 2, elapsed())
	})
}

func TestTheBodysErrorAlwaysCancelsAndIsReturned(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, opts := range [][]future.Option{nil, {future.KeepGoing()}, {future.OnError(func(error) {})}} {
			for _, fn := range []future.Func[int]{untilCanceled, ignoringCancel(0, 0, errFirst)} {
				assert.ErrorIs(t, future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
					_ = starting(untilCanceled, fn)(ctx, s)
					time.Sleep(time.Second)
					return errSecond
				}, opts...), errSecond)
			}
		}
	})
}

func TestAFailureThatTheBodyPassesOnAppearsOnce(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 100 {
			assert.Same(t, errFirst, future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
				return errorOf(future.Spawn(s, ignoringCancel(1, 0, errFirst)).Await(ctx))
			}))
		}
	})
}

func TestAnAbortOrTheScopesOwnCancelIsNoFailure(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assert.NoError(t, future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			s.Go(void(untilCanceled))
			future.Spawn(s, untilCanceled).Stop()
			assert.NoError(t, ctx.Err())
			s.Cancel(errFirst)
			return nil
		}))
	})
}

func TestATasksOwnTimeoutIsAFailure(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assert.Equal(t, context.DeadlineExceeded, future.Run(ctx, starting(untilCanceled, future.Timeout(time.Second, untilCanceled))))
		assert.Same(t, context.Canceled, future.Run(ctx, starting(untilCanceled, ignoringCancel(1, 0, context.Canceled))))
	})
}

func TestRunNeverSucceedsForWorkThatACancelRefusedOrCutShort(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, work := range []func(*future.Scope, *future.Task[int]){
			func(s *future.Scope, _ *future.Task[int]) { s.Go(void(mustNotRun(t))) },
			func(s *future.Scope, _ *future.Task[int]) { future.Spawn(s, mustNotRun(t)) },
			func(_ *future.Scope, task *future.Task[int]) { task.Stop() },
		} {
			waittest.Canceled(t, future.Run(cancelAfter(ctx, 1, waittest.ErrCause), func(ctx context.Context, s *future.Scope) error {
				task := future.Spawn(s, func(ctx context.Context) (int, error) {
					time.Sleep(2 * time.Second)
					return 0, ctx.Err()
				})
				<-ctx.Done()
				work(s, task)
				return nil
			}))
		}
	})
}

func TestRunSucceedsOnlyIfAllItsWorkWasDone(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var done atomic.Int32
		err := future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			for range 3 {
				_, _ = after(1, 0)(ctx)
				s.Go(func(ctx context.Context) error {
					_, err := after(2, 0)(ctx)
					if err == nil {
						done.Add(1)
					}
					return err
				})
			}
			return nil
		})
		assert.Equal(t, done.Load() == 3, err == nil)
	}, testutil.Schedules(3))
}

func TestAPanicCancelsAtOnceAndIsPassedOnAfterTheJoin(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, opts := range [][]future.Option{nil, {future.KeepGoing()}, {future.OnError(func(error) {})}} {
			elapsed := stopwatch()
			assertExploded(t, panicOf(func() {
				_ = future.Run(ctx, starting(untilCanceled, explode, ignoringCancel(3, 0, nil)), opts...)
			}))
			assert.Equal(t, 3, elapsed())
		}
	})
}

func TestARecoveredPanicIsNotHiddenByAnEarlierFailure(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assertExploded(t, future.Run(ctx, starting(untilCanceled, explode), future.RecoverPanics()))
		assertExploded(t, future.Run(ctx, func(ctx context.Context, _ *future.Scope) error {
			return errorOf(explode(ctx))
		}, future.RecoverPanics()))

		late := func(ctx context.Context, s *future.Scope) error {
			s.Go(void(explode))
			return starting(ignoringCancel(0, 0, errSecond))(ctx, s)
		}
		err := future.Run(ctx, late, future.RecoverPanics())
		assert.ErrorIs(t, err, errSecond)
		assert.ErrorAs(t, err, new(*future.PanicError))
	})
}

func TestGoexitInTheBodyStillJoinsTheTasks(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		var wg sync.WaitGroup
		wg.Go(func() {
			_ = future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
				_ = starting(untilCanceled, ignoringCancel(2, 0, nil))(ctx, s)
				return errorOf(goexit(ctx))
			})
			t.Error("Run returned")
		})
		wg.Wait()
		assert.Equal(t, 2, elapsed())
	})
}

func TestAFailureDuringAStopOrAfterAnotherIsKept(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		stopped := func(fn future.Func[int]) error {
			return future.Run(ctx, func(_ context.Context, s *future.Scope) error {
				future.Spawn(s, fn).Stop()
				return nil
			})
		}
		assert.ErrorIs(t, stopped(failsToFlush), errSecond)
		assert.ErrorAs(t, stopped(panicsOnCancel), new(*future.PanicError))

		err := future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			s.Go(void(ignoringCancel(1, 0, errFirst)))
			return errorOf(failsToFlush(ctx))
		})
		assert.ErrorIs(t, err, errFirst)
		assert.ErrorIs(t, err, errSecond)

		err = future.Run(ctx, starting(ignoringCancel(1, 0, errFirst), panicsOnCancel))
		assert.ErrorIs(t, err, errFirst)
		assert.ErrorAs(t, err, new(*future.PanicError))
	})
}

func TestACancelCausedByAPanicIsNoFailureOfItsOwn(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assertExploded(t, panicOf(func() {
			_ = future.Run(ctx, starting(after(9, 0), explode), future.OnError(func(err error) { t.Error("OnError got", err) }))
		}))
		assertExploded(t, future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			s.Go(void(after(9, 0)))
			return errorOf(explode(ctx))
		}, future.RecoverPanics()))
	})
}

func TestNothingStartsOnceAMergedParentHasEnded(t *testing.T) {
	for range 100 {
		token := cancel.NewToken(t.Context())
		ctx, stop := cancel.Merge(t.Context(), token)
		s := future.NewScope(ctx)
		calls := 0
		_, err := future.Map(ctx, make([]int, 100), 1, func(context.Context, int) (int, error) {
			calls++
			token.Cancel(nil)
			return 0, nil
		})
		assert.Same(t, context.Canceled, err)
		assert.Equal(t, 1, calls)
		assert.False(t, s.Go(void(mustNotRun(t))))
		assert.NoError(t, s.Close())
		stop()
	}
}

func TestAFailureAfterTheCancelDoesNotMatchTheContextsError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		err := future.Run(cancelAfter(ctx, 1, nil), starting(untilCanceled, ignoringCancel(2, 0, errFirst)))
		assert.Same(t, errFirst, err)
	})
}
