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

// A slowContext is canceled in steps: Err changes first, and its children are then
// canceled one by one.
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
		holdSlot(t, p)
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
		holdSlot(t, p)
		ahead := submit(ctx, t, p, mustNotRun(t))
		succeedAfterCancel := newSlowContext()
		waiting := inBackground(func() (*future.Task[int], error) { return pool.Submit(succeedAfterCancel, p, mustNotRun(t)) })
		succeedAfterCancel.canceled.Store(true) // and Submit has yet to wake
		ahead.Stop()
		assert.ErrorIs(t, failure(t, waiting), context.Canceled)
		assert.Equal(t, pool.Stats{Running: 1, Canceled: 1}, p.Stats())
	})
}

// A hookedContext calls afterErr after Err has read the state of its Context.
type hookedContext struct {
	context.Context
	afterErr atomic.Pointer[context.CancelFunc]
}

func (c *hookedContext) Err() error {
	err := c.Context.Err()
	if afterErr := c.afterErr.Load(); afterErr != nil {
		(*afterErr)()
	}
	return err
}

func TestSubmitAcceptedAsItIsCanceledReturnsItsTask(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		holdSlot(t, p)
		ahead := submit(ctx, t, p, mustNotRun(t))
		callCtx, stop := context.WithCancel(ctx)
		defer stop()
		hooked := &hookedContext{Context: callCtx}
		waiting := inBackground(func() (*future.Task[int], error) { return pool.Submit(hooked, p, mustNotRun(t)) })
		hooked.afterErr.Store(&stop)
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
		hooked, release := &hookedContext{Context: ctx}, make(chan struct{})
		job := start.background(hooked, p, func(ctx context.Context) (int, error) {
			<-release
			return 0, ctx.Err()
		})
		hooked.afterErr.Store(&stop)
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
