package pool

import (
	"context"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// Do runs fn as a job of p and returns its result. It waits for room in the
// queue, then for a slot, then for fn. It fails without running fn with
// [ErrOverloaded], [ErrClosed] or [ErrNested].
//
// fn runs on a goroutine of the pool, under a context that derives from ctx and
// ends when fn returns. If fn panics, Do panics with a [*future.PanicError]. If
// it calls [runtime.Goexit], Do returns an error.
//
// # Cancel safety
//
// If ctx ends before the job starts, the job leaves the queue at once and never
// runs. Later, fn sees the cancellation and Do waits for it. What fn returns
// stands, so no value is lost and fn never outlives the call.
func Do[T any](ctx context.Context, p *Pool, fn future.Func[T]) (T, error) {
	arg.NotNil("pool.Do", "p", p == nil)
	arg.NotNil("pool.Do", "fn", fn == nil)
	var zero T
	if err := await.Check(ctx); err != nil {
		return zero, err
	}
	d := &doJob[T]{fn: fn}
	d.init(ctx, p, d)
	d.settled.Add(1)
	wake, err := p.enter(&d.job, p.nested(ctx))
	if err != nil {
		return zero, err
	}
	if wake != nil {
		if err := await.Wait(ctx, wake); err != nil {
			p.withdraw(&d.job, err)
		}
	}
	d.settled.Wait()
	if d.panicked != nil {
		panic(d.panicked)
	}
	v := d.value
	d.value, d.fn = zero, nil // fn may have kept its context, which is d
	return v, d.err
}

// A doJob's fields belong to the pool until settled is done.
//
// Running fn on the caller's goroutine would be quicker, but then a Goexit in it
// would end the caller.
type doJob[T any] struct {
	job
	fn       future.Func[T]
	value    T
	err      error
	panicked *future.PanicError
	settled  sync.WaitGroup // unlike a channel, costs no allocation
}

func (d *doJob[T]) call() (err error) {
	d.value, err = d.fn(&d.job)
	return err
}

func (d *doJob[T]) caught(recovered any) bool {
	d.panicked = task.Caught[future.PanicError](recovered)
	return true
}

func (d *doJob[T]) settle(err error) {
	d.err = err
	d.settled.Done()
	if d.wake != nil {
		close(d.wake)
	}
}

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
	arg.NotNil("pool.Submit", "p", p == nil)
	arg.NotNil("pool.Submit", "fn", fn == nil)
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	s := &submitJob[T]{fn: fn}
	s.init(ctx, p, s)
	s.detached = true
	task.Attach(s.cell(), &s.Context)
	wake, err := p.enter(&s.job, p.nested(ctx))
	if err != nil {
		return nil, err
	}
	if wake != nil {
		if !p.accepted(&s.job, await.Wait(ctx, wake)) {
			_, _, err := s.cell().Poll()
			return nil, err
		}
	}
	return &s.task, nil
}

type submitJob[T any] struct {
	job
	fn    future.Func[T]
	value T // from call to settle
	task  future.Task[T]
}

func (s *submitJob[T]) cell() *task.Cell[T] { return (*task.Cell[T])(&s.task.Future) }

func (s *submitJob[T]) call() (err error) {
	s.value, err = s.fn(&s.job)
	return err
}

func (s *submitJob[T]) caught(any) bool { return false }

func (s *submitJob[T]) settle(err error) {
	var zero T
	v := s.value
	s.value, s.fn = zero, nil // the task keeps s in memory
	s.cell().Settle(v, err)
}
