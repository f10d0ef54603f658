package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/stack"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

type observerKey string

func TestObserversSurroundATaskOnItsGoroutine(t *testing.T) {
	var events []string
	var goroutines []int
	record := func(event string) {
		events, goroutines = append(events, event), append(goroutines, stack.Current().ID)
	}
	observer := func(name string) inspect.Observer {
		return func(ctx context.Context, task inspect.Task) (context.Context, func(error)) {
			record(name + " sees " + task.Name)
			return context.WithValue(ctx, observerKey(name), name), func(err error) { record(fmt.Sprint(name, " gets ", err)) }
		}
	}
	stopA, stopB := inspect.Observe(observer("a")), inspect.Observe(observer("b"))
	run := func() {
		_ = future.Run(t.Context(), func(_ context.Context, s *future.Scope) error {
			future.Spawn(s, future.Named("x", func(ctx context.Context) (int, error) {
				record(fmt.Sprintf("x has %v and %v", ctx.Value(observerKey("a")), ctx.Value(observerKey("b"))))
				return 0, errors.New("failure")
			}))
			return nil
		})
	}
	run()
	assert.Equal(t, []string{"a sees x", "b sees x", "x has a and b", "b gets failure", "a gets failure"}, events)
	for _, id := range goroutines {
		assert.Equal(t, goroutines[2], id)
	}

	events = nil
	stopA()
	stopA()
	run()
	stopB()
	run()
	assert.Equal(t, []string{"b sees x", "x has <nil> and b", "b gets failure", "x has <nil> and <nil>"}, events)
}

func TestAnObserversContextSuppliesOnlyValues(t *testing.T) {
	for name, base := range map[string]func(context.Context) context.Context{
		"derived":   func(ctx context.Context) context.Context { return ctx },
		"unrelated": func(context.Context) context.Context { return context.Background() },
	} {
		t.Run(name, func(t *testing.T) {
			defer inspect.Observe(func(ctx context.Context, _ inspect.Task) (context.Context, func(error)) {
				token := cancel.NewToken(context.WithValue(base(ctx), observerKey("span"), 1))
				token.Cancel(errors.New("not the task's"))
				return token, nil
			})()
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				task := future.Go(context.WithValue(ctx, observerKey("own"), 2), func(ctx context.Context) (int, error) {
					assert.Equal(t, 1, ctx.Value(observerKey("span")))
					assert.Equal(t, 2, ctx.Value(observerKey("own")))
					assert.NoError(t, ctx.Err())
					<-ctx.Done()
					assert.Same(t, waittest.ErrCause, context.Cause(ctx))
					assert.Equal(t, "task aborted", cancel.Why(ctx).What)
					return 0, nil
				})
				time.Sleep(time.Second)
				task.Abort(waittest.ErrCause)
				task.Stop()
			})
		})
	}
}

func TestAnObserverSeesTheParentAndAPanic(t *testing.T) {
	var seen []inspect.Task
	var errs []error
	defer inspect.Observe(func(_ context.Context, task inspect.Task) (context.Context, func(error)) {
		seen = append(seen, task)
		return nil, func(err error) { errs = append(errs, err) }
	})()
	inner := future.Named("inner", func(context.Context) (int, error) { panic("boom") })
	outer := future.Named("outer", func(ctx context.Context) (int, error) { return future.Any(ctx, inner) })
	assert.Panics(t, func() { _, _ = outer(t.Context()) })
	require.Len(t, seen, 2)
	assert.Equal(t, seen[0].ID, seen[1].Parent)
	require.Len(t, errs, 2)
	assert.ErrorContains(t, errs[0], "panicked")
}

func TestObserveRefusesNil(t *testing.T) {
	assert.PanicsWithValue(t, "inspect.Observe: o is nil", func() { inspect.Observe(nil) })
}
