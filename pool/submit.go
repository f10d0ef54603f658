package pool

import (
	"context"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
)

// Submit adds fn to p as a job and returns its task, which the caller owns. It
// waits only for room in the queue. If it returns an error, such as
// [ErrOverloaded], [ErrClosed] or [ErrNested], the task is nil and fn never runs.
//
// ctx applies to the job as well as to the wait. The task of an accepted job
// always gets a result: either that of fn, or the reason why fn never ran. A
// queued job leaves the queue at once if its context ends, or if its task is
// aborted or stopped.
//
// The task might never be awaited, so a panic in fn crashes the program, as it
// does in any goroutine. Use [future.Recover] to turn it into an error. If fn's
// value needs cleanup, call [future.Task.OnDiscard].
//
// # Cancel safety
//
// A Submit that is canceled while it waits for room has no effect. Once the job
// is accepted Submit returns its task, even if ctx has ended by then.
func Submit[T any](ctx context.Context, p *Pool, fn future.Func[T]) (*future.Task[T], error) {
	p.checkValid("pool.Submit")
	arg.NotNil("pool.Submit", "fn", fn == nil)
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	s := &submitWork[T]{fn: registry.Track(fn)}
	j := p.newJob(ctx, &s.ctx, s)
	j.submission, s.abortHook.Owner = &s.submission, &s.submission
	s.ctx.SetAbortHook(&s.abortHook)
	task.Attach(s.cell(), &s.ctx.Context)

	state, err := p.add(j)
	if state == awaitingRoom {
		err = p.endWaitForRoom(j, await.Wait(ctx, j.wake))
	}
	if err != nil {
		return nil, err
	}
	return &s.task, nil
}

// A submission is the part of a submitted job that its task keeps in memory.
type submission struct {
	ctx       jobContext
	abortHook task.AbortHook

	// The pool's mu guards these.
	queued      *job // the job while it is in the queue, and nil otherwise
	awaitedRoom bool // Submit may still read the job, so it must not be recycled
}

// Aborted takes the job out of the queue, if it is there.
func (s *submission) Aborted() {
	p := s.ctx.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.queued != nil {
		p.withdraw(s.queued, await.Err(&s.ctx))
	}
}

type submitWork[T any] struct {
	submission
	fn    future.Func[T]
	value T // set by call, and cleared by settle
	task  future.Task[T]
}

func (s *submitWork[T]) cell() *task.Cell[T] { return (*task.Cell[T])(&s.task.Future) }

func (s *submitWork[T]) call() (err error) {
	s.value, err = s.fn(&s.ctx)
	return err
}

func (s *submitWork[T]) settle(j *job, err error) func() {
	if j.err = err; !s.awaitedRoom {
		s.ctx.pool.recycle(j)
	}
	var zero T
	v := s.value
	s.value, s.fn = zero, nil // the task keeps s in memory
	_, runHook := s.cell().Store(v, err)
	return runHook
}
