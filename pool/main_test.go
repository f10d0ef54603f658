package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var errCause = errors.New("the cause")

func newPool(t testing.TB, cfg pool.Config) *pool.Pool {
	p := pool.New(cfg)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func answer(context.Context) (int, error) { return 42, nil }

// untilCanceled returns the bare error of its context, as most code does.
func untilCanceled(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

// sleepASecond takes a second, whatever its context does.
func sleepASecond(context.Context) (int, error) {
	time.Sleep(time.Second)
	return 0, nil
}

func exit(context.Context) (int, error) {
	runtime.Goexit()
	return 0, nil
}

func mustNotRun(t testing.TB) future.Func[int] {
	return func(context.Context) (int, error) {
		t.Error("a job ran that must not")
		return 0, nil
	}
}

func submit(ctx context.Context, t testing.TB, p *pool.Pool, fn future.Func[int]) *future.Task[int] {
	t.Helper()
	task, err := pool.Submit(ctx, p, fn)
	require.NoError(t, err)
	return task
}

// holdSlot takes one of p's slots until release is called or p is closed.
func holdSlot(t testing.TB, p *pool.Pool) (release func()) {
	t.Helper()
	released := future.NewPromise[int]()
	submit(t.Context(), t, p, released.Await)
	synctest.Wait()
	return func() { released.Resolve(0) }
}

// inBackground makes a call, and returns once it has blocked or finished.
func inBackground[T any](call func() (T, error)) *future.Task[T] {
	defer synctest.Wait()
	return future.Go(context.Background(), func(context.Context) (T, error) { return call() })
}

// A starter is Do, Inline, or Submit followed by Await, for tests that apply to all.
type starter func(context.Context, *pool.Pool, future.Func[int]) (int, error)

func submitAndAwait(ctx context.Context, p *pool.Pool, fn future.Func[int]) (int, error) {
	task, err := pool.Submit(ctx, p, fn)
	if err != nil {
		return 0, err
	}
	return task.Await(context.WithoutCancel(ctx))
}

var inline starter = pool.Inline[int]

var starters = map[string]starter{"Do": pool.Do[int], "Inline": inline, "Submit": submitAndAwait}

func (s starter) background(ctx context.Context, p *pool.Pool, fn future.Func[int]) *future.Task[int] {
	return inBackground(func() (int, error) { return s(ctx, p, fn) })
}

func eachStarter(t *testing.T, fn func(t testing.TB, ctx context.Context, start starter)) {
	for name, start := range starters {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) { fn(t, ctx, start) })
		})
	}
}

// failure returns the error of a task that has finished without time passing.
func failure[T any](t testing.TB, task *future.Task[T]) error {
	t.Helper()
	synctest.Wait()
	_, wait, err := task.Poll()
	require.Nil(t, wait, "the task has not finished")
	return err
}

func assertCanceled(t testing.TB, err, cause error) {
	t.Helper()
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, cause)
}

// A trace is the order in which things happened.
type trace struct {
	mu     sync.Mutex
	events []string
}

func (tr *trace) add(event string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.events = append(tr.events, event)
}

func (tr *trace) job(event string) future.Func[int] {
	return func(context.Context) (int, error) {
		tr.add(event)
		return 0, nil
	}
}

func (tr *trace) settled() []string {
	synctest.Wait()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.events
}
