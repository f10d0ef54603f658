package service_test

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
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func stuckNames(t testing.TB, err error) (names []string) {
	t.Helper()
	stuck, ok := errors.AsType[*service.StuckError](err)
	require.True(t, ok, "%v", err)
	for _, task := range stuck.Tasks {
		names = append(names, task.Name)
	}
	return names
}

func TestEachComponentGetsItsShareOfTheGrace(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		b, d := l.component("b", whenOutOfTime), l.component("d", whenOutOfTime)
		b.Grace, d.Grace = time.Hour, 5*time.Second
		err := service.Run(cancelAfter(t, ctx, 10*time.Second), quiet, l.component("a", atOnce), b, l.component("c", inASecond), d)
		assert.Contains(t, l.String(), "10s stop d, 15s stop c, 16s stop b, 35s stop a")
		assert.ErrorIs(t, err, cancel.ErrGraceExpired)
		assert.EqualError(t, err, "service: d: context canceled: cancel: grace period expired\n"+
			"service: b: context canceled: cancel: grace period expired")
	})
}

func TestAStuckComponentIsPassedOver(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		b := l.component("b", untilTestEnds(t))
		b.Grace = 5 * time.Second
		err := service.Run(cancelAfter(t, ctx, 10*time.Second), quiet, l.component("a", inASecond), b)
		l.add("returned")
		assert.Contains(t, l.String(), "10s stop b, 18s stop a, 19s returned")
		assert.Equal(t, []string{"b"}, stuckNames(t, err))
	})
}

func TestEveryComponentGetsATurnAfterTheGraceIsUsedUp(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := newTimeline()
		cfg := quiet
		cfg.Grace, cfg.StuckAfter = 10*time.Second, 16*time.Second
		slow := func(context.Context) error { // passed over, but back before it is stuck
			time.Sleep(5 * time.Second)
			return nil
		}
		err := service.Run(cancelAfter(t, ctx, 10*time.Second), cfg, l.component("a", atOnce), l.component("b", inASecond),
			l.component("c", untilTestEnds(t)), l.component("d", slow), l.component("e", untilTestEnds(t)))
		l.add("returned")
		assert.Contains(t, l.String(), "10s stop e, 28s stop d, 32s stop c, 34s stop b")
		assert.Contains(t, l.String(), "35s stop a, 36s returned")
		assert.Equal(t, []string{"e", "c"}, stuckNames(t, err))
	})
}

func TestStuckErrorNamesTheTaskAndItsLine(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		lines := make(chan string, 3)
		flush := future.Named("flush", future.Void(func(context.Context) error {
			lines <- nextLine()
			<-t.Context().Done()
			return nil
		}))
		writer := service.Component{Name: "writer", Run: func(ctx context.Context, ready func()) error {
			ready()
			_, err := future.All(ctx, flush, flush, flush)
			return err
		}}

		// This task is overdue too, but does not belong to the service.
		defer inspect.Start()()
		other := future.Go(ctx, future.Void(untilTestEnds(t)))
		other.Abort(nil)

		err := service.Run(cancelAfter(t, ctx, time.Minute), quiet, newTimeline().component("a", atOnce), writer)
		assert.Equal(t, []string{"writer", "flush", "flush", "flush"}, stuckNames(t, err))
		assert.Regexp(t, `^service: stuck: writer at shutdown_test.go:\d+ in \S+; flush \(3 tasks\) at `+<-lines+` in \S+$`, err)

		stuck, _ := errors.AsType[*service.StuckError](err)
		assert.Equal(t, 28*time.Second, stuck.Tasks[1].Overdue)
		assert.Equal(t, "service stopping: the cause", stuck.Tasks[1].Why)
		assert.Contains(t, stuck.Tasks[0].Site, "shutdown_test.go:")
	})
}

func TestStuckErrorHasWhatAnotherComponentLeftBehind(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		left := make(chan *future.Task[struct{}], 1)
		owner := newTimeline().component("owner", func(context.Context) error {
			(<-left).Stop()
			return nil
		})
		user := service.Component{Name: "user", Run: func(ctx context.Context, ready func()) error {
			left <- future.Go(ctx, future.Named("job", future.Void(untilTestEnds(t))))
			ready()
			return whenStopped(ctx)
		}}
		err := service.Run(cancelAfter(t, ctx, time.Minute), quiet, owner, user)
		assert.Equal(t, []string{"owner", "job"}, stuckNames(t, err))
	})
}

func TestWithoutInspectStuckErrorNamesOnlyComponents(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		cfg := quiet
		cfg.NoInspect = true
		err := service.Run(cancelAfter(t, ctx, time.Minute), cfg, newTimeline().component("a", untilTestEnds(t)))
		assert.Equal(t, &service.StuckError{Tasks: []inspect.Task{
			{Name: "a", Named: true, Age: 88 * time.Second, Overdue: 28 * time.Second, Why: "service stopping: the cause"},
		}}, err)
		assert.EqualError(t, err, "service: stuck: a")
	})
}

func TestStuckErrorIsOneShortLine(t *testing.T) {
	stuck := &service.StuckError{Tasks: []inspect.Task{{Name: "two\nlines"}}}
	for i := range 1000 {
		stuck.Tasks = append(stuck.Tasks, inspect.Task{Name: fmt.Sprint(i)})
	}
	assert.Regexp(t, `^service: stuck: "two\\nlines"; 0; 1; .*; 18; and 981 more$`, stuck.Error())
}

func TestStuckErrorGivesASharedLineOnce(t *testing.T) {
	const stack = "goroutine 7 [select]:\nmain.save()\n\t/src/main.go:5 +0x1"
	stuck := &service.StuckError{Tasks: []inspect.Task{{Name: "a", Stack: stack}, {Name: "b", Stack: stack}, {Name: "c"}}}
	assert.EqualError(t, stuck, "service: stuck: a, b at main.go:5 in main.save; c")
}

func TestStoppingAndHard(t *testing.T) {
	type key struct{}
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assert.Equal(t, ctx, service.Stopping(ctx))
		assert.Equal(t, ctx, service.Hard(ctx))

		l := newTimeline()
		c := service.Component{Name: "a", Grace: 5 * time.Second, Run: func(ctx context.Context, ready func()) error {
			request, stop := context.WithTimeout(context.WithValue(ctx, key{}, "value"), 0)
			defer stop()
			stopping, hard := service.Stopping(request), service.Hard(request)
			child := cancel.NewToken(hard)
			ready()
			for _, ctx := range []context.Context{stopping, child} {
				assert.Equal(t, "value", ctx.Value(key{}))
				assert.NoError(t, context.Cause(ctx))
				<-ctx.Done()
				l.add(cancel.Why(ctx).String())
			}
			assert.ErrorIs(t, context.Cause(stopping), errCause)
			assert.ErrorIs(t, context.Cause(hard), cancel.ErrGraceExpired)
			return nil
		}}
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Second), quiet, c))
		assert.Equal(t, "1s service stopping: the cause, "+
			"6s grace expired: cancel: grace period expired, after service stopping: the cause", l.String())
	})
}

func TestAnAttemptsContextsEndWhenItReturns(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var first []context.Context
		assert.NoError(t, service.Run(ctx, quiet, service.Component{Name: "a", Restart: &future.Backoff{},
			Run: func(ctx context.Context, ready func()) error {
				ready()
				own := []context.Context{ctx, service.Stopping(ctx), service.Hard(ctx)}
				if first == nil {
					first = own
					return errBroken
				}
				for i := range own {
					assert.Error(t, first[i].Err())
					assert.NoError(t, own[i].Err())
				}
				return nil
			}}))
	})
}
