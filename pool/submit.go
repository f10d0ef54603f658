package pool

import (
	"context"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// Submit adds fn to p as a job and returns its task, which the caller owns. It
// waits only for room in the queue. If it returns an error, such as
// [ErrOverloaded], [ErrClosed] or [ErrNested], the task is nil and fn never runs.
//
// ctx governs the job as well as the wait. Every accepted job settles: with fn's
// result, or with the reason why it never ran. A queued job whose context ends,
// or whose task is aborted or stopped, leaves the queue at once.
//
// Nobody is certain to await the task, so a panic in fn crashes the program like
// one in any goroutine. Use [future.Recover] to make it an error. If fn's value
// needs cleanup, set [future.Task.OnDiscard].
//
// # Cancel safety
//
// A Submit that is canceled while it waits for room has no effect. Once the job
// is accepted Submit returns its task, even if ctx ended meanwhile.
func Submit[T any](ctx context.Context, p *Pool, fn future.Func[T]) (*future.Task[T], error) {
	p.mustBeMade("pool.Submit")
	arg.NotNil("pool.Submit", "fn", fn == nil)
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	s := &submitWork[T]{fn: fn, caller: ctx}
	s.ctx.init(ctx, p)
	s.abort.Owner = s
	s.ctx.Watch(&s.abort)
	task.Attach(s.cell(), &s.ctx.Context)
	j := &s.job
	j.ctx, j.work, j.detached = &s.ctx, s, true

	state, err := p.enter(j, p.nested(ctx))
	if state == atDoor {
		err = p.admission(j, await.Wait(ctx, j.wake))
	}
	if err != nil {
		return nil, err
	}
	return &s.task, nil
}

// A submission is the work of a detached job.
type submission interface {
	work
	parent() context.Context
}

// A submitWork is all of a submitted job, in one allocation.
type submitWork[T any] struct {
	job    job
	ctx    jobContext
	caller context.Context
	abort  task.Tripwire
	fn     future.Func[T]
	value  T // from call to settle
	task   future.Task[T]
}

func (s *submitWork[T]) cell() *task.Cell[T] { return (*task.Cell[T])(&s.task.Future) }

func (s *submitWork[T]) parent() context.Context { return s.caller }

// Aborted takes the job out of the queue, if it is there.
func (s *submitWork[T]) Aborted() { s.ctx.pool.withdraw(&s.job, await.Err(&s.ctx)) }

func (s *submitWork[T]) call() (err error) {
	s.value, err = s.fn(&s.ctx)
	return err
}

func (s *submitWork[T]) settle(j *job, err error) func() {
	var zero T
	v := s.value
	s.value, s.fn, j.err = zero, nil, err // the task keeps s in memory
	_, runHook := s.cell().Store(v, err)
	return runHook
}
