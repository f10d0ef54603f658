package pool

import (
	"context"
	"runtime"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// Inline is like [Do], but runs fn on the caller's own goroutine, which saves
// handing the job to a worker and back. In all other ways fn is a job of p: it
// waits in the same queue for the same slots, it can call [Yield] and [Blocking],
// and [Pool.Close] cancels it and waits for it. If the pool refuses the job, Inline
// returns [ErrOverloaded], [ErrClosed] or [ErrNested] without running fn.
//
// fn runs under a context that derives from ctx and ends when fn returns. It is not
// a task: if it panics or calls [runtime.Goexit], Inline gives the slot back, and
// the panic or exit continues in the caller unchanged. fn keeps the caller's
// profiler labels. Package inspect lists the job under the name "pool.Inline", but
// does not report it to observers. If fn comes from [future.Named], it is also listed
// beneath the job under its own name, and observers hear of that.
//
// # Cancel safety
//
// If ctx ends before the job starts, the job leaves the queue at once and never
// runs. If it ends later, fn sees the cancellation, and Inline returns fn's result.
// So no value is lost.
func Inline[T any](ctx context.Context, p *Pool, fn future.Func[T]) (v T, err error) {
	p.checkValid("pool.Inline")
	arg.NotNil("pool.Inline", "fn", fn == nil)
	if err := await.Check(ctx); err != nil {
		return v, err
	}
	j, err := p.beginInline(ctx)
	if err != nil {
		return v, err
	}
	defer func() { err = p.finishInline(j, err, &p.completed) }()

	// Naming the entry after fn would make the caller's closure escape to the heap.
	entry, ctx := registry.Open(j.ctx, "pool.Inline")
	defer entry.Remove()
	entry.Enter(func() {
		runAsWorker(j.worker.id, func() { v, err = fn(ctx) })
	})
	return v, err
}

// beginInline returns a job that holds a slot, with the calling goroutine as its
// worker. The caller must pass the job to finishInline.
func (p *Pool) beginInline(ctx context.Context) (*job, error) {
	j := p.newJob(ctx, new(jobContext), nil)
	j.makeWake()
	if j.inlineWorker == nil {
		j.inlineWorker = p.newWorker()
	}
	j.worker = j.inlineWorker

	state, err := p.add(j)
	if err == nil && state != running {
		p.waitForWake(j)
		err = j.err
	}
	if err != nil {
		p.recycle(j)
		return nil, err
	}
	if j.ctx.Err() != nil { // canceled just as it got its slot
		return nil, p.finishInline(j, await.Err(j.ctx), &p.canceled)
	}
	j.begin()
	return j, nil
}

// finishInline frees j's slot, increments count and recycles j. It returns the
// error that the caller of Inline should get for err.
func (p *Pool) finishInline(j *job, err error, count *uint64) error {
	j.ctx.activeJob.Store(nil)
	err = j.ctx.end(err)

	p.lockAndFreeSlot(j)
	*count++
	next := p.dispatch()
	p.unlock()

	if next != nil {
		wasShort := p.now()-j.worker.sliceStart < shortJob
		j.passSlotTo(next)
		if wasShort {
			runtime.Gosched()
		}
	}
	p.recycle(j)
	return err
}

// shortJob is about what it costs to park a goroutine and wake it.
//
// A caller that passes its slot on and calls Inline again has to queue, so a queue of
// such callers never empties, and each of their jobs pays that cost. After a job this
// short, the caller therefore lets the waiting jobs run first. After a longer job the
// saving is small, and on busy processors the delay to the caller would not be.
const shortJob = time.Microsecond
