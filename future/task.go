package future

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A Task is a running [Func] with its own context. It is created by [Go], [Spawn]
// or pool.Submit; the zero value is not usable. It is safe for concurrent use.
type Task[T any] struct{ Future[T] }

// A taskWithContext lets a task and its context share one allocation.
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
// If ctx is already done, fn is not started, and the task has already failed with
// ctx's error. Otherwise fn is called, even if the task is aborted at once. A
// panic in fn crashes the program; see [Recover].
func Go[T any](ctx context.Context, fn Func[T]) *Task[T] {
	arg.NotNil("future.Go", "fn", fn == nil)
	r := newTask[T](ctx)
	if err := await.Err(ctx); err != nil {
		r.fail(err)
		return &r.Task
	}
	if registry.On() {
		fn = listed(nil, &r.ctx, fn, why.CallSite(1))
	}
	go r.run(fn)
	return &r.Task
}

// listed lists a task for package inspect, and returns the function that it must run in
// place of fn. scope is the entry of the task's scope, or nil.
func listed[T any](scope *registry.Entry, ctx *task.Context, fn Func[T], site string) Func[T] {
	return registry.Bind(scope.AddTask(ctx, registry.NameOf(fn).At(site)), fn)
}

// run calls fn and settles the task. It does not use task.Guard, whose extra
// frames would make more goroutines outgrow their first stack.
func (r *taskWithContext[T]) run(fn Func[T]) {
	var v T
	err := task.ErrGoexit
	defer func() {
		task.Repanic(recover())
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

// Abort cancels the task's context, and does not wait for the task. Only the first
// cause is kept, and a nil cause means [context.Canceled]. Abort has no effect on
// a finished task. See [ErrAborted] for the error of an aborted task.
func (t *Task[T]) Abort(cause error) { t.cell().Context().AbortHere(cause) }

// AbortHandle returns a handle that can abort t, but gives no access to its
// result.
func (t *Task[T]) AbortHandle() AbortHandle {
	return AbortHandle{ctx: t.cell().Context(), done: t.cell().Done()}
}

// Stop aborts the task and waits for it. If the task succeeded and nobody has
// received its result, Stop discards that result, and from then on Await returns
// [ErrDiscarded]. A result that was already received, or an error, remains
// available. To cancel a task and still see its result, use Abort and Await.
//
// Stop may be called more than once, and from any goroutine except the task itself
// and its discard hook.
//
// # Cancel safety
//
// Stop takes no context: it always waits for the task, and for the hook.
func (t *Task[T]) Stop() {
	c := t.cell()
	if !c.Done().IsSet() {
		c.Context().AbortFor(nil, registry.Located(taskStopped))
		<-t.Done()
	}
	if hook := c.Discard(); hook != nil {
		<-hook.Chan()
	}
}

// Abandon is like [Task.Stop], but does not wait. It is for a function that cannot
// be interrupted. Afterward only the task's scope or pool, if it has one, waits
// for it. If the task has already succeeded, Abandon runs the discard hook. If it
// succeeds later, the hook runs then, on another goroutine.
func (t *Task[T]) Abandon() {
	t.cell().Context().AbortFor(nil, registry.Located(taskAbandoned))
	t.cell().Discard()
}

// OnDiscard sets the task's discard hook, replacing any earlier one, and returns
// t. The hook is called with a successful result that nobody received. Only Stop
// and Abandon cause it to run, so set it before calling them. A task needs no hook
// if its value needs no cleanup.
func (t *Task[T]) OnDiscard(fn func(T)) *Task[T] {
	arg.NotNil("future.Task.OnDiscard", "fn", fn == nil)
	t.cell().OnDiscard(fn)
	return t
}

// An AbortHandle can abort a task, but gives no access to its result. It has no
// type parameter, so the handles of different kinds of task can be stored
// together. It may be copied. The zero value represents a task that has already
// finished.
type AbortHandle struct {
	ctx  *task.Context
	done *await.Latch
}

// Abort aborts the task, as [Task.Abort] does.
func (h AbortHandle) Abort(cause error) {
	if h.ctx != nil {
		h.ctx.AbortHere(cause)
	}
}

// Done returns a channel that is closed once the task has finished.
func (h AbortHandle) Done() <-chan struct{} {
	if h.done == nil {
		return await.Closed()
	}
	return h.done.Chan()
}
