package future

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A Scope owns a group of tasks. By default, the first failure cancels the other
// tasks and becomes the scope's error, so start optional work with [Go] instead.
//
// A failure is any error that a task returns, with two exceptions: the error of an
// aborted task, and an error that only reports the scope's own cancellation. The
// latter may be wrapped, but if it is joined to any other error, it is a failure.
//
// Starting a task never blocks. To limit concurrency, use [Each], [Map] or a pool.
// A scope does not keep finished tasks in memory.
//
// A Scope is created by [Run] or [NewScope]; the zero value is not usable. It is
// safe for concurrent use.
type Scope struct {
	parent context.Context
	life   why.Context     // ends when the scope is canceled or has ended
	ctx    task.Forked     // life, as the tasks get it
	entry  *registry.Entry // nil unless inspect lists the scope
	work   uintptr         // in Map and Each, the code of the function that the tasks are named after
	opts   options
	inRun  bool // a caller is certain to be waiting, so panics are passed to it

	incomplete atomic.Bool // a task was refused, or returned the cancellation error

	mu       sync.Mutex
	failed   failures    // guarded by mu
	panicked *PanicError // guarded by mu; the first panic, which Run raises again

	tasks taskCounter // written by every task, so kept off the cache line that they all read
}

// NewScope returns a long-lived scope under ctx. The caller must end it with
// [Scope.Shutdown] or [Scope.Close]. A panic in a task crashes the program
// unless [RecoverPanics] is given.
func NewScope(ctx context.Context, opts ...Option) *Scope {
	s, _ := newScope("future.NewScope", ctx, opts)
	return s
}

// newScope returns a scope, and a form of its context for the calling goroutine.
// Unlike s.ctx, that one is not forked: see task.Fork.
func newScope(call string, parent context.Context, opts []Option) (*Scope, context.Context) {
	s := &Scope{parent: parent}
	for _, opt := range opts {
		arg.NotNil(call, "an option", opt == nil)
		opt(&s.opts)
	}
	s.life.Init(parent)
	s.entry, s.ctx.Context = registry.Open(&s.life, call)
	return s, s.ctx.Context
}

// Context returns the context of the scope's tasks. It ends when the scope is
// canceled or has ended.
func (s *Scope) Context() context.Context { return &s.ctx }

// Cancel cancels the scope's tasks and refuses new ones. It does not wait, and
// does not count as a failure. Only the first cause is kept, and a nil cause means
// [context.Canceled].
func (s *Scope) Cancel(cause error) { s.life.CancelHere(cause, scopeCanceled) }

// Go starts fn in a new goroutine with the scope's context, and reports whether it
// did. If the scope is canceled or closed, fn is not started. The caller then
// still owns whatever fn would have released, such as a newly accepted connection.
func (s *Scope) Go(fn func(context.Context) error) bool {
	arg.NotNil("future.Scope.Go", "fn", fn == nil)
	if s.admit() != nil {
		return false
	}
	if registry.On() {
		go s.run(fn, "", s.list(fn, "", why.CallSite(1)))
	} else {
		go s.run(fn, "", nil) // a go statement does not allocate room for constants
	}
	return true
}

// GoNamed is like [Scope.Go], but gives the task a name, as [Named] does.
func (s *Scope) GoNamed(name string, fn func(context.Context) error) bool {
	arg.NotNil("future.Scope.GoNamed", "fn", fn == nil)
	if s.admit() != nil {
		return false
	}
	var entry *registry.Entry
	if registry.On() {
		entry = s.list(fn, name, why.CallSite(1))
	}
	go s.run(fn, name, entry)
	return true
}

// list lists a new task for package inspect, and returns its entry. If site is empty, the
// task has that of the scope.
func (s *Scope) list(fn func(context.Context) error, name, site string) *registry.Entry {
	return s.entry.AddTask(&s.ctx, registry.Origin{Name: s.nameOf(fn, name), Named: name != "", Site: site})
}

// nameOf returns the name of the task fn, to which the user has given the name given.
func (s *Scope) nameOf(fn func(context.Context) error, given string) string {
	if given != "" {
		return given
	}
	return registry.NameAt(cmp.Or(s.work, registry.Code(fn))).Func
}

// run runs a task that s.tasks has already counted. It does not use task.Guard,
// whose extra calls would be a large part of the cost of a small task.
func (s *Scope) run(fn func(context.Context) error, name string, entry *registry.Entry) {
	returned := false
	defer func() {
		if !returned {
			s.taskExitedAbnormally(recover(), func(error) {}, func() string { return s.nameOf(fn, name) })
		}
	}()
	var err error
	if entry == nil {
		err = fn(&s.ctx)
	} else {
		err = entry.Run(&s.ctx, fn)
	}
	if err != nil {
		s.taskReturned(err, func() string { return s.nameOf(fn, name) })
	}
	returned = true
	s.tasks.done()
}

// Spawn is like [Scope.Go], but for a function with a result. The function gets
// its own context. If the scope refuses it, Spawn returns a task that has already
// failed, with [ErrClosed] or with the scope's cancellation error.
//
// The scope waits for the task but does not discard its result. For a value that
// needs cleanup, set [Task.OnDiscard] and defer [Task.Stop].
func Spawn[T any](s *Scope, fn Func[T]) *Task[T] {
	arg.NotNil("future.Spawn", "fn", fn == nil)
	r := newTask[T](&s.ctx)
	if err := s.admit(); err != nil {
		r.fail(err)
		return &r.Task
	}
	call := fn
	if registry.On() {
		call = listed(s.entry, &r.ctx, fn, why.CallSite(1))
	}
	go r.runIn(s, call, fn)
	return &r.Task
}

// runIn runs call, which is fn or its listed form, as a task of s.
func (r *taskWithContext[T]) runIn(s *Scope, call, fn Func[T]) {
	name := func() string { return registry.NameOf(fn).String() }
	task.Guard(
		func() {
			v, err := call(&r.ctx)
			aborted, err := r.ctx.End(err)
			if !aborted {
				s.taskReturned(err, name) // before Await can return the error
			} else if await.Err(s.parent) != nil {
				s.incomplete.Store(true)
			}
			r.cell().Settle(v, err)
			s.tasks.done()
		},
		func(recovered any) { s.taskExitedAbnormally(recovered, r.fail, name) },
	)
}

// Shutdown refuses new tasks, even those that a running task starts. It waits for
// the tasks to finish, ends the scope's context, and returns their failures.
//
// ctx limits how long the tasks may run before they are canceled. It does not limit
// how long Shutdown takes: a task that ignores its context keeps Shutdown waiting.
// The example shows how to stop waiting.
//
// Packages such as os/exec and gRPC report a cancellation with an error of their own.
// That counts as a failure unless the task passes it through [cancel.Wrap].
//
// # Cancel safety
//
// Shutdown always takes effect. If ctx ends before the tasks finish, or is already
// done, Shutdown does what [Scope.Close] does, and returns ctx's error joined to
// the failures.
func (s *Scope) Shutdown(ctx context.Context) error {
	s.tasks.close(refusing)
	err := await.Check(ctx)
	if err == nil && !s.tasks.empty.IsSet() {
		err = await.Wait(ctx, s.tasks.empty.Chan())
	}
	note := &why.Note{What: "scope shut down"}
	if err != nil {
		note.After = new(why.Of(ctx))
	}
	return join(err, s.close(note))
}

// Close cancels the tasks with [ErrClosed] as the cause, waits for them, and
// returns their failures. It may be called more than once, and from any goroutine
// except the scope's own tasks and hooks, which must use [Scope.Cancel].
//
// A task that returns its context's error has not failed. Packages such as os/exec and
// gRPC report a cancellation with an error of their own, so pass that through
// [cancel.Wrap]:
//
//	s.Go(func(ctx context.Context) error {
//		return cancel.Wrap(ctx, exec.CommandContext(ctx, "ffmpeg", args...).Run())
//	})
//
// # Cancel safety
//
// Close takes no context: it always waits for every task.
func (s *Scope) Close() error { return s.close(scopeClosed) }

func (s *Scope) close(note *why.Note) error {
	s.tasks.close(refusing)
	s.life.CancelHere(ErrClosed, note)
	<-s.tasks.empty.Chan()
	if !s.inRun {
		s.entry.Remove()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed.err()
}

// admit counts a new task, or returns the reason why it is refused.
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

// err returns the scope's cancellation error, or nil. It also checks the parent,
// because one from cancel.Merge can be done a moment before its children are.
func (s *Scope) err() error {
	if err := await.Err(s.life.Context); err != nil {
		return err
	}
	return await.Err(s.parent)
}

// taskReturned records the error of a task that was not aborted.
func (s *Scope) taskReturned(err error, name taskName) {
	switch {
	case err == nil:
	case s.isOnlyCancellation(err):
		s.incomplete.Store(true)
	default:
		s.fail(err, name)
	}
}

// isOnlyCancellation reports whether err says nothing but that the scope was
// canceled. It also checks the parent, which a task may see end a moment before
// the scope does.
func (s *Scope) isOnlyCancellation(err error) bool {
	return await.IsOnlyCancellation(&s.life, err) || await.IsOnlyCancellation(s.parent, err)
}

// taskExitedAbnormally finishes a task that panicked or called Goexit, and calls
// settle with its error.
func (s *Scope) taskExitedAbnormally(recovered any, settle func(error), name taskName) {
	if !s.inRun && !s.opts.recoverPanics {
		task.Repanic(recovered)
	}
	p, err := abnormalExit(recovered)
	defer s.tasks.done()
	defer settle(err)
	if p == nil || s.opts.recoverPanics {
		s.fail(err, name)
	} else {
		s.keepPanic(p, taskPanicked(name))
	}
}

// fail records a failure. By default only the first is kept, since it tends to be
// the cause of the others. A panic is always kept.
func (s *Scope) fail(err error, name taskName) {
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
		s.life.Cancel(err, taskFailed(name))
	}
}

// keepPanic stores p for Run to raise again, and cancels the tasks whatever the
// options.
func (s *Scope) keepPanic(p *PanicError, note *why.Note) {
	s.mu.Lock()
	if s.panicked == nil {
		s.panicked = p
	}
	s.mu.Unlock()
	s.life.Cancel(p, note)
}
