package future

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Scope owns tasks. By default the first failure cancels the rest and is the
// scope's error, so optional work belongs in [Go]. An aborted task is no
// failure, nor is one that only reports the scope's cancellation. That report
// may be wrapped, but joined to any other error it is a failure.
//
// Starting a task never waits; to bound work, use [Each], [Map] or a pool. A
// scope keeps nothing of finished tasks.
//
// A Scope comes from [Run] or [NewScope]; the zero value is not usable.
// Goroutines may share it.
type Scope struct {
	parent context.Context
	ctx    context.Context // for tasks
	stop   context.CancelCauseFunc
	opts   options
	inRun  bool // a caller is certain to be waiting, and takes panics

	incomplete atomic.Bool // some work was refused, or reported the cancellation

	mu       sync.Mutex
	failed   failures    // guarded by mu
	panicked *PanicError // guarded by mu; the first that Run must pass on

	tasks taskCounter // every task writes it, so it is kept far from what every task reads
}

// NewScope returns a long-lived scope under ctx. The caller must end it with
// [Scope.Shutdown] or [Scope.Close]. A panic in a task crashes the program
// unless [RecoverPanics] is given.
func NewScope(ctx context.Context, opts ...Option) *Scope {
	s, _ := newScope("future.NewScope", ctx, opts)
	return s
}

// newScope also returns the scope's context as the calling goroutine may use it.
func newScope(call string, parent context.Context, opts []Option) (*Scope, context.Context) {
	s := &Scope{parent: parent}
	for _, opt := range opts {
		arg.NotNil(call, "an option", opt == nil)
		opt(&s.opts)
	}
	ctx, stop := context.WithCancelCause(parent)
	s.ctx, s.stop = task.Fork(ctx), stop
	return s, ctx
}

// Context returns the context of the scope's tasks. It ends when the scope is
// canceled or has ended.
func (s *Scope) Context() context.Context { return s.ctx }

// Cancel cancels the scope's tasks and refuses new ones. It does not wait, and
// is itself no failure. The first cause wins; nil means [context.Canceled].
func (s *Scope) Cancel(cause error) { s.stop(cause) }

// Go starts fn under the scope's context. It returns false, and does not start
// fn, if the scope is canceled or closed. The caller then still owns whatever fn
// was to release, such as a connection just accepted.
func (s *Scope) Go(fn func(context.Context) error) bool {
	arg.NotNil("future.Scope.Go", "fn", fn == nil)
	if s.admit() != nil {
		return false
	}
	go s.run(fn)
	return true
}

// run is the goroutine of a task that has entered the gate. It does without
// task.Guard, whose frames are a good part of what a small task costs.
func (s *Scope) run(fn func(context.Context) error) {
	returned := false
	defer func() {
		if !returned {
			s.taskExitedAbnormally(recover(), func(error) {})
		}
	}()
	if err := fn(s.ctx); err != nil {
		s.taskReturned(err)
	}
	returned = true
	s.tasks.done()
}

// Spawn is [Scope.Go] for a function with a result, which gets a context of its
// own. If the scope refuses it, the task has already failed with the reason:
// [ErrClosed], or the scope's cancellation error.
//
// The scope waits for the task but does not discard its result. For a value that
// needs cleanup, set [Task.OnDiscard] and defer [Task.Stop].
func Spawn[T any](s *Scope, fn Func[T]) *Task[T] {
	arg.NotNil("future.Spawn", "fn", fn == nil)
	r := newTask[T](s.ctx)
	if err := s.admit(); err != nil {
		r.fail(err)
		return &r.Task
	}
	go task.Guard(
		func() {
			v, err := fn(&r.ctx)
			aborted, err := r.ctx.End(err)
			if !aborted {
				s.taskReturned(err) // before an awaiter can hear of it
			} else if await.Err(s.parent) != nil {
				s.incomplete.Store(true)
			}
			r.cell().Settle(v, err)
			s.tasks.done()
		},
		func(recovered any) { s.taskExitedAbnormally(recovered, r.fail) },
	)
	return &r.Task
}

// Shutdown refuses new work, waits for the tasks to finish, and returns their
// failures.
//
// ctx limits how long the tasks may run before they are canceled. It does not limit
// how long Shutdown takes: a task that ignores its context keeps Shutdown waiting.
// The example shows how to stop waiting.
//
// # Cancel safety
//
// Shutdown always takes effect. If ctx ends first, or already has, it goes on as
// [Scope.Close], and returns ctx's error beside the failures.
func (s *Scope) Shutdown(ctx context.Context) error {
	s.tasks.close(refusing)
	err := await.Check(ctx)
	if err == nil && !s.tasks.empty.IsSet() {
		err = await.Wait(ctx, s.tasks.empty.Chan())
	}
	return join(err, s.Close())
}

// Close cancels the tasks with [ErrClosed] as the cause, waits for them, and
// returns their failures. It may be called twice, and from any goroutine but the
// scope's tasks and hooks, which use [Scope.Cancel].
//
// # Cancel safety
//
// Close takes no context: it always waits for every task.
func (s *Scope) Close() error {
	s.tasks.close(refusing)
	s.stop(ErrClosed)
	<-s.tasks.empty.Chan()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed.err()
}

// admit counts a new task in, or says why not.
func (s *Scope) admit() error {
	err := s.err()
	if err == nil && s.tasks.tryAdd() {
		return nil
	}
	s.incomplete.Store(true)
	if s.tasks.refuses() {
		return ErrClosed
	}
	return err
}

// err is the scope's cancellation error. A parent such as cancel.Merge can have
// ended a moment before it tells its children.
func (s *Scope) err() error {
	if err := await.Err(s.ctx); err != nil {
		return err
	}
	return await.Err(s.parent)
}

// returned sorts the error of a task that was not aborted.
func (s *Scope) taskReturned(err error) {
	switch {
	case err == nil:
	case s.isOnlyCancellation(err):
		s.incomplete.Store(true)
	default:
		s.fail(err)
	}
}

// onlyReports tells whether err is just the scope's cancellation coming back.
// It asks the parent too, which a task may see end a moment before the scope.
func (s *Scope) isOnlyCancellation(err error) bool {
	return await.IsOnlyCancellation(s.ctx, err) || await.IsOnlyCancellation(s.parent, err)
}

// broke ends a task that panicked or called Goexit, and gives its error to settle.
func (s *Scope) taskExitedAbnormally(recovered any, settle func(error)) {
	if !s.inRun && !s.opts.recoverPanics {
		task.Crash(recovered)
	}
	p, err := abnormalExit(recovered)
	defer s.tasks.done()
	defer settle(err)
	if p == nil || s.opts.recoverPanics {
		s.fail(err)
	} else {
		s.keepPanic(p)
	}
}

// fail records a failure. By default only the first is kept, since the others
// tend to follow from it, but a panic is never hidden.
func (s *Scope) fail(err error) {
	if s.opts.onError != nil {
		s.opts.onError(err)
		return
	}
	err = await.AddCause(s.parent, err)
	_, isPanic := await.AsType[*PanicError](err)
	s.mu.Lock()
	first := len(s.failed.kept) == 0
	if first || isPanic || s.opts.keepGoing {
		s.failed.add(err)
	}
	s.mu.Unlock()
	if first && !s.opts.keepGoing {
		s.stop(err)
	}
}

// passOn keeps p for Run's caller, and cancels the tasks whatever the options.
func (s *Scope) keepPanic(p *PanicError) {
	s.mu.Lock()
	if s.panicked == nil {
		s.panicked = p
	}
	s.mu.Unlock()
	s.stop(p)
}
