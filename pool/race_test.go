package pool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

// A slowContext shows the moments inside a cancel: Err changes first, and those
// who wait hear of it one by one.
type slowContext struct {
	context.Context
	canceled atomic.Bool
	done     chan struct{}
	children []func()
}

func newSlowContext() *slowContext {
	return &slowContext{Context: context.Background(), done: make(chan struct{})}
}

func (c *slowContext) Done() <-chan struct{} { return c.done }

func (c *slowContext) Err() error {
	if c.canceled.Load() {
		return context.Canceled
	}
	return nil
}

// AfterFunc is how package context attaches a child.
func (c *slowContext) AfterFunc(fn func()) (stop func() bool) {
	c.children = append(c.children, fn)
	return func() bool { return true }
}

func (c *slowContext) cancel() {
	c.canceled.Store(true)
	close(c.done)
	for _, child := range c.children {
		child()
		synctest.Wait()
	}
}

func TestQueuedJobCanceledDuringItsAbortIsNoSuccess(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		hold(t, p)
		ctx := newSlowContext()
		queued := submit(ctx, t, p, mustNotRun(t))
		(*task.Cell[int])(&queued.Future).Context().Done() // the first step of an Abort
		ctx.cancel()
		assert.ErrorIs(t, failure(t, queued), context.Canceled)
	})
}

func TestRoomThatComesAfterACancelAdmitsNobody(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		hold(t, p)
		ahead := submit(ctx, t, p, mustNotRun(t))
		late := newSlowContext()
		waiting := inBackground(func() (*future.Task[int], error) { return pool.Submit(late, p, mustNotRun(t)) })
		late.canceled.Store(true) // and Submit has yet to wake
		ahead.Stop()
		assert.ErrorIs(t, failure(t, waiting), context.Canceled)
		assert.Equal(t, pool.Stats{Running: 1, Canceled: 1}, p.Stats())
	})
}

// A fadingContext calls fade just after Err has found it live.
type fadingContext struct {
	context.Context
	fade atomic.Pointer[context.CancelFunc]
}

func (c *fadingContext) Err() error {
	err := c.Context.Err()
	if fade := c.fade.Load(); fade != nil {
		(*fade)()
	}
	return err
}

func TestSubmitAcceptedAsItIsCanceledReturnsItsTask(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		hold(t, p)
		ahead := submit(ctx, t, p, mustNotRun(t))
		callCtx, stop := context.WithCancel(ctx)
		defer stop()
		fading := &fadingContext{Context: callCtx}
		waiting := inBackground(func() (*future.Task[int], error) { return pool.Submit(fading, p, mustNotRun(t)) })
		fading.fade.Store(&stop)
		ahead.Stop()
		accepted, err := waiting.Await(ctx)
		require.NoError(t, err)
		assert.ErrorIs(t, failure(t, accepted), context.Canceled)
		assert.Equal(t, pool.Stats{Running: 1, Canceled: 2}, p.Stats())
	})
}

func TestCloseRacingACancelIsNoAbort(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		fading, release := &fadingContext{Context: ctx}, make(chan struct{})
		job := start.background(fading, p, func(ctx context.Context) (int, error) {
			<-release
			return 0, ctx.Err()
		})
		fading.fade.Store(&stop)
		inBackground(func() (int, error) { return 0, p.Close() })
		close(release)
		err := failure(t, job)
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, future.ErrAborted)
	})
}

func TestAbortIsReportedWhateverItsCause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		job := submit(ctx, t, newPool(t, pool.Config{}), untilCanceled)
		synctest.Wait()
		job.Abort(pool.ErrClosed)
		assert.ErrorIs(t, failure(t, job), future.ErrAborted)
	})
}
