package task_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func newContext(parent context.Context) *task.Context {
	c := new(task.Context)
	c.Init(parent)
	return c
}

// The standard context is created on demand, so try each method as the first call.
func TestContextGivesTheSameAnswersWhicheverMethodIsCalledFirst(t *testing.T) {
	endings := map[string]func(*task.Context, context.CancelCauseFunc) (cause error){
		"parent": func(_ *task.Context, stop context.CancelCauseFunc) error {
			stop(waittest.ErrCause)
			return waittest.ErrCause
		},
		"abort": func(c *task.Context, stop context.CancelCauseFunc) error {
			c.Abort(waittest.ErrCause)
			stop(errors.New("late"))
			return waittest.ErrCause
		},
		"return": func(c *task.Context, _ context.CancelCauseFunc) error {
			_, _ = c.End(nil)
			c.Abort(errors.New("late"))
			return context.Canceled
		},
	}
	questions := map[string]func(context.Context){
		"nothing": func(context.Context) {},
		"Err":     func(c context.Context) { _ = c.Err() },
		"Done":    func(c context.Context) { c.Done() },
		"Cause":   func(c context.Context) { _ = context.Cause(c) },
	}
	for how, end := range endings {
		for first, ask := range questions {
			parent, stop := context.WithCancelCause(t.Context())
			c := newContext(parent)
			ask(c)
			cause := end(c, stop)
			assert.Same(t, cause, context.Cause(c), "%s after %s", how, first)
			assert.Same(t, context.Canceled, c.Err(), "%s after %s", how, first)
			<-c.Done()
			stop(nil)
		}
	}
}

func TestContextHasItsParentsDeadline(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		parent, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		c := newContext(parent)
		deadline, _ := c.Deadline()
		assert.Equal(t, time.Second, time.Until(deadline))
		<-c.Done()
		assert.Equal(t, context.DeadlineExceeded, c.Err())
	})
}

func TestChildrenOfAContextCostNoGoroutine(t *testing.T) {
	c := newContext(t.Context())
	before := runtime.NumGoroutine()
	child, stop := context.WithCancel(context.WithValue(c, t, 1))
	defer stop()
	assert.LessOrEqual(t, runtime.NumGoroutine(), before)
	c.Abort(waittest.ErrCause)
	assert.Same(t, waittest.ErrCause, context.Cause(child))
}

func TestForkHidesTheCurrentTask(t *testing.T) {
	c := newContext(t.Context())
	assert.Nil(t, task.Current(t.Context()))
	assert.Same(t, c, task.Current(context.WithoutCancel(c)))
	assert.Nil(t, task.Current(task.Fork(c)))
}
