package pool

import (
	"context"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// Do runs fn as a job of p and returns its result. It waits for room in the queue,
// then for a slot, and then for fn. If the pool refuses the job, Do returns
// [ErrOverloaded], [ErrClosed] or [ErrNested] without running fn.
//
// fn runs on a goroutine of the pool, under a context that derives from ctx and
// ends when fn returns. If fn panics, Do panics with a [*future.PanicError]. If
// it calls [runtime.Goexit], Do returns an error. [Inline] is faster, because it
// runs fn on the caller's goroutine.
//
// # Cancel safety
//
// If ctx ends before the job starts, the job leaves the queue at once and never
// runs. If it ends later, fn sees the cancellation, and Do waits for fn and
// returns its result. So no value is lost, and fn never outlives the call.
func Do[T any](ctx context.Context, p *Pool, fn future.Func[T]) (T, error) {
	p.checkValid("pool.Do")
	arg.NotNil("pool.Do", "fn", fn == nil)
	var zero T
	if err := await.Check(ctx); err != nil {
		return zero, err
	}
	d := &doWork[T]{fn: registry.Track(fn)}
	j := p.newJob(ctx, &d.ctx, d)
	j.makeWake()
	switch state, err := p.add(j); {
	case err != nil:
		j.err = err
	case state == running: // from now on it is up to fn to notice a cancellation
		<-j.wake
	default:
		p.waitForWake(j)
	}
	panicked, err := j.panicked, j.err
	p.recycle(j)
	if panicked != nil {
		panic(panicked)
	}
	v := d.value
	d.value, d.fn = zero, nil // fn may have kept its context, which keeps d in memory
	return v, err
}

// A doWork is the work of a call to Do. Its fields belong to the pool until its
// job is settled.
type doWork[T any] struct {
	ctx   jobContext
	fn    future.Func[T]
	value T
}

func (d *doWork[T]) call() (err error) {
	d.value, err = d.fn(&d.ctx)
	return err
}

func (d *doWork[T]) settle(j *job, err error) func() {
	j.wakeCaller(err)
	return nil
}
