package future

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Task is a running [Func] with a context of its own. It comes from [Go],
// [Spawn] or pool.Submit; the zero value is not usable. Goroutines may share it.
type Task[T any] struct{ Future[T] }

// running lets a task and its context share one allocation.
type taskWithContext[T any] struct {
	Task[T]
	ctx task.Context
}

func newTask[T any](parent context.Context) *taskWithContext[T] {
	r := new(taskWithContext[T])
	r.ctx.Init(parent)
	task.Attach(r.cell(), &r.ctx)
	return r
}

// Go starts fn in a new goroutine, under a context derived from ctx. The caller
// owns the task:
//
//	t := future.Go(ctx, fn)
//	defer t.Stop()
//
// If ctx is already done, fn is not started and the task has failed with ctx's
// error. Otherwise fn runs, however soon it is aborted. A panic in fn crashes
// the program; see [Recover].
func Go[T any](ctx context.Context, fn Func[T]) *Task[T] {
	arg.NotNil("future.Go", "fn", fn == nil)
	r := newTask[T](ctx)
	if err := await.Err(ctx); err != nil {
		r.fail(err)
	} else {
		go r.run(fn)
	}
	return &r.Task
}

// run does without task.Guard, whose frames would make more stacks grow.
func (r *taskWithContext[T]) run(fn Func[T]) {
	var v T
	err := task.ErrGoexit
	defer func() {
		task.Crash(recover())
		r.finish(v, err)
	}()
	v, err = fn(&r.ctx)
}

func (r *taskWithContext[T]) finish(v T, err error) {
	_, err = r.ctx.End(err)
	r.cell().Settle(v, err)
}

func (r *taskWithContext[T]) fail(err error) {
	var zero T
	r.finish(zero, err)
}

// Abort cancels the task's context and does not wait. The first cause wins; nil
// means [context.Canceled]. It does nothing to a finished task. See
// [ErrAborted] for the task's error.
func (t *Task[T]) Abort(cause error) { t.cell().Context().Abort(cause) }

// AbortHandle returns a handle that can abort t and nothing else.
func (t *Task[T]) AbortHandle() AbortHandle {
	return AbortHandle{ctx: t.cell().Context(), done: t.cell().Done()}
}

// Stop aborts the task, waits for it, and discards a successful result that
// nobody has received. From then on Await gives [ErrDiscarded] in place of that
// result. A result that was received, or an error, stays. To cancel a task and
// still see its result, use Abort and Await.
//
// Stop may be called twice, and from any goroutine but the task and its hook.
//
// # Cancel safety
//
// Stop takes no context: it always waits for the task, and for the hook.
func (t *Task[T]) Stop() {
	c := t.cell()
	if !c.Done().IsSet() {
		t.Abort(nil)
		<-t.Done()
	}
	if hook := c.Discard(); hook != nil {
		<-hook.Chan()
	}
}

// Abandon is [Task.Stop] without the wait, for a call that cannot be
// interrupted. From then on only its scope or pool, if any, waits for it. If it
// succeeds, it runs the discard hook itself; if it already has, Abandon does.
func (t *Task[T]) Abandon() {
	t.Abort(nil)
	t.cell().Discard()
}

// OnDiscard sets the hook that gets a successful result which nobody received,
// in place of any earlier hook, and returns t. Only Stop and Abandon run the
// hook, so set it before calling them. A task without one is for values that
// need no cleanup.
func (t *Task[T]) OnDiscard(fn func(T)) *Task[T] {
	arg.NotNil("future.Task.OnDiscard", "fn", fn == nil)
	t.cell().OnDiscard(fn)
	return t
}

// An AbortHandle may abort a task and nothing else. It has no type parameter, so
// handles of different tasks fit one table, and it may be copied. The zero value
// stands for a task that is already done.
type AbortHandle struct {
	ctx  *task.Context
	done *await.Latch
}

// Abort is [Task.Abort].
func (h AbortHandle) Abort(cause error) {
	if h.ctx != nil {
		h.ctx.Abort(cause)
	}
}

// Done returns a channel that is closed once the task has finished.
func (h AbortHandle) Done() <-chan struct{} {
	if h.done == nil {
		return await.Closed()
	}
	return h.done.Chan()
}
