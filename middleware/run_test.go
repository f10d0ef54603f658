package middleware_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/testutil"
)

func canceled(cause error) context.Context {
	token := cancel.NewToken(context.Background())
	token.Cancel(cause)
	return token
}

func TestSecondNextRunsNothing(t *testing.T) {
	got, err := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
		require.NoError(t, next(ctx))
		return next(ctx)
	}, named("a"))
	assert.Same(t, middleware.ErrNextTwice, err)
	assert.Equal(t, trace{"a>", "<a"}, got)
}

func TestOneOfConcurrentNextsRuns(t *testing.T) {
	var twice atomic.Int32
	got, _ := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if errors.Is(next(ctx), middleware.ErrNextTwice) {
					twice.Add(1)
				}
			})
		}
		wg.Wait()
		return nil
	}, named("a"))
	assert.EqualValues(t, 7, twice.Load())
	assert.Equal(t, trace{"a>", "<a"}, got)
}

func TestLateNextRunsNothing(t *testing.T) {
	var kept next
	var keptCtx context.Context
	got, err := run(t.Context(),
		func(ctx context.Context, _ *trace, next next) error {
			require.NoError(t, next(ctx))
			return kept(ctx) // while the run is still in progress
		},
		func(ctx context.Context, _ *trace, next next) error {
			kept, keptCtx = next, ctx
			return nil
		},
		named("never"),
	)
	assert.Same(t, middleware.ErrNextLate, err)
	assert.Same(t, middleware.ErrNextLate, kept(t.Context()))
	err = kept(keptCtx)
	require.ErrorIs(t, err, middleware.ErrNextLate)
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, await.IsOnlyCancellation(keptCtx, err), "a scope would drop it as a mere cancellation")
	assert.Empty(t, got)
}

func TestRefusedNextDoesNotCount(t *testing.T) {
	got, err := run(t.Context(), func(ctx context.Context, tr *trace, next next) error {
		err := next(canceled(errBoom))
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, errBoom)
		assert.Equal(t, context.Canceled, next(canceled(nil)))
		assert.Empty(t, *tr)
		return next(ctx)
	}, named("a"))
	require.NoError(t, err)
	assert.Equal(t, trace{"a>", "<a"}, got)
}

func TestDoneContextRunsNoLayer(t *testing.T) {
	got, err := run(canceled(errBoom), named("never"))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, errBoom)
	assert.Empty(t, got)
	assert.Equal(t, context.Canceled, new(middleware.Stack[int]).Run(canceled(nil), 0))
}

func TestContextErrorGetsTheCauseAndSuccessIsKept(t *testing.T) {
	token := cancel.NewToken(t.Context())
	_, err := run(token, last(func(ctx context.Context) error {
		token.Cancel(errBoom)
		return ctx.Err()
	}))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, errBoom)

	token = cancel.NewToken(t.Context())
	_, err = run(token, named("a"), last(func(context.Context) error {
		token.Cancel(errBoom)
		return nil
	}))
	assert.NoError(t, err)
}

func TestNextLeftRunningIsCanceledAndWaitedFor(t *testing.T) {
	exits := map[string]func(){"return": func() {}, "panic": func() { panic("boom") }, "Goexit": runtime.Goexit}
	for name, exit := range exits {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				var got trace
				started, background := make(chan struct{}), make(chan error, 1)
				chain := middleware.Compose(
					named("outer"),
					func(ctx context.Context, _ *trace, next next) error {
						go func() { background <- next(context.WithoutCancel(ctx)) }()
						<-started
						exit()
						return nil
					},
					middleware.Compose(named("inner"), last(func(ctx context.Context) error {
						close(started)
						<-ctx.Done()
						time.Sleep(time.Second)
						return ctx.Err()
					})),
				)
				var wg sync.WaitGroup
				wg.Go(func() {
					defer func() { assert.Equal(t, name == "panic", recover() != nil) }()
					assert.NoError(t, chain(ctx, &got, nil))
				})
				wg.Wait()
				assert.Equal(t, trace{"outer>", "inner>", "<inner", "<outer"}, got)
				err := <-background
				assert.ErrorIs(t, err, context.Canceled)
				assert.ErrorIs(t, err, middleware.ErrNextLate)
			})
		})
	}
}

func TestNextRacingItsMiddlewareRunsCompletelyOrNotAtAll(t *testing.T) {
	for i := range 2000 {
		background := make(chan error, 1)
		got, _ := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
			go func() { background <- next(ctx) }()
			for range i % 3 {
				runtime.Gosched()
			}
			return nil
		}, named("a"))
		if err := <-background; len(got) == 0 {
			require.ErrorIs(t, err, middleware.ErrNextLate)
		} else {
			require.Equal(t, trace{"a>", "<a"}, got)
		}
	}
}

func TestContextLivesUntilTheOutermostCallReturns(t *testing.T) {
	var inner context.Context
	keep := last(func(ctx context.Context) error {
		inner = ctx
		return nil
	})
	var stack middleware.Stack[*trace]
	stack.Use(named("a"), keep)
	for name, f := range map[string]layer{
		"flat":     keep,
		"composed": middleware.Compose(named("a"), middleware.Compose(keep)),
		"stack":    func(ctx context.Context, c *trace, _ next) error { return stack.Run(ctx, c) },
		"new value": func(ctx context.Context, _ *trace, next next) error {
			return middleware.Compose(keep)(ctx, new(trace), next)
		},
		"other goroutine": middleware.Compose(func(ctx context.Context, _ *trace, next next) error {
			done := make(chan error)
			go func() { done <- next(context.WithoutCancel(ctx)) }()
			return <-done
		}, middleware.Compose(keep)),
	} {
		var child context.Context
		_, err := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
			require.NoError(t, next(ctx))
			child = cancel.NewToken(inner)
			return child.Err()
		}, f)
		require.NoError(t, err, name)
		assert.Equal(t, context.Canceled, inner.Err(), name)
		assert.Equal(t, context.Canceled, child.Err(), name)
	}
}

func TestRunForAnotherValueIsNotNested(t *testing.T) {
	var inner context.Context
	var perMessage middleware.Stack[[]byte] // a type that == would panic on
	perMessage.Use(func(ctx context.Context, _ []byte, _ next) error {
		inner = ctx
		return nil
	})
	err := middleware.Compose(func(ctx context.Context, _ []byte, _ next) error {
		require.NoError(t, perMessage.Run(ctx, []byte("message")))
		assert.Equal(t, context.Canceled, inner.Err())
		return ctx.Err()
	})(t.Context(), []byte("connection"), nil)
	assert.NoError(t, err)
}

func TestNestedRunThatOutlastsTheOuterEndsByItself(t *testing.T) {
	var detached, inner context.Context
	c := new(trace)
	require.NoError(t, middleware.Compose(last(func(ctx context.Context) error {
		detached = context.WithoutCancel(ctx)
		return nil
	}))(t.Context(), c, nil))
	require.NoError(t, middleware.Compose(last(func(ctx context.Context) error {
		inner = ctx
		return ctx.Err()
	}))(detached, c, nil))
	assert.Equal(t, context.Canceled, inner.Err())
}

func TestValuesAndDeadlinePassDown(t *testing.T) {
	type key struct{}
	deadline := time.Now().Add(time.Hour)
	_, err := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
		ctx, stop := context.WithDeadline(context.WithValue(ctx, key{}, "v"), deadline)
		defer stop()
		return next(ctx)
	}, named("a"), last(func(ctx context.Context) error {
		got, _ := ctx.Deadline()
		assert.Equal(t, deadline, got)
		assert.Equal(t, "v", ctx.Value(key{}))
		return errBoom
	}))
	assert.Same(t, errBoom, err)
}

// A pool identifies its job by task.Current, so a chain inside a job must not hide it.
func TestLayerIsStillPartOfItsCallersTask(t *testing.T) {
	var job task.Context
	job.Init(t.Context())
	_, err := run(&job, named("a"), last(func(ctx context.Context) error {
		assert.Same(t, &job, task.Current(ctx))
		return errBoom
	}))
	assert.Same(t, errBoom, err)
}

func TestCanceledAnywhereEveryLayerUnwinds(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		ledger := testutil.NewLedger[int](t)
		hold := func(id int) middleware.Func[*bool] {
			return func(ctx context.Context, _ *bool, next next) error {
				defer ledger.Close(ledger.Open(id))
				return next(ctx)
			}
		}
		var s middleware.Stack[*bool]
		s.Use(hold(1), middleware.Compose(hold(2), hold(3)), func(ctx context.Context, done *bool, _ next) error {
			err := cancel.Sleep(ctx, time.Second)
			*done = err == nil
			return err
		})
		var done bool
		if err := s.Run(ctx, &done); done {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, context.Cause(ctx))
		}
	})
	assert.Greater(t, report.Runs, 6, "each next is an await point")
}
