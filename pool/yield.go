package pool

import (
	"context"
	"runtime"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// maxYieldsAtSameTime is how many calls to Yield count as a time slice while the
// clock does not advance, as happens to a job that only computes inside a synctest
// bubble.
const maxYieldsAtSameTime = 1 << 16

// Yield checks ctx and lets other jobs run. Once the calling job has used its time
// slice, Yield lets other goroutines run, passes the slot to a waiting job if
// there is one, and waits to get a slot back. Queue, Shed and MaxWait do not apply
// to that wait. Until the time slice is used up, Yield only checks ctx and reads
// the clock, and does not allocate.
//
// Outside a job, inside [Blocking], and in a task started from a job, Yield only
// checks ctx. While the clock does not advance, as in a [testing/synctest] bubble,
// 65,536 calls count as a time slice.
//
// # Cancel safety
//
// The job always holds a slot when Yield returns. If ctx is done, Yield returns
// the error at once. If ctx ends during the wait, Yield returns the error once the
// job has a slot again.
func Yield(ctx context.Context) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	j := slotHolder(ctx)
	if j == nil || !j.worker.sliceUsed() {
		return nil
	}
	// When jobs occupy every processor, a goroutine that is about to submit a job or
	// read a result would otherwise wait 10 ms for the runtime to preempt one of them.
	runtime.Gosched()
	j.pause()
	j.resume()
	return await.Err(ctx)
}

// Blocking releases the calling job's slot while it runs fn, so that other jobs
// can run while fn waits for I/O or for jobs of the same pool. Then it waits for a
// slot again. Queue, Shed and MaxWait do not apply to that wait. fn runs on the
// caller's goroutine, with ctx. The pool does not limit how many calls to Blocking
// are in progress.
//
// Outside a job, inside another Blocking, and in a task started from a job, there
// is no slot to release, and Blocking only calls fn.
//
// # Cancel safety
//
// If ctx is done, fn is not called. Otherwise Blocking waits for fn and returns
// its result, even if ctx has ended by then. The job always holds a slot when
// Blocking returns, so the wait to get the slot back cannot be canceled: it lasts
// until other jobs return or release a slot. If fn panics, Blocking gets a slot
// before the job's deferred calls run.
func Blocking[T any](ctx context.Context, fn future.Func[T]) (T, error) {
	arg.NotNil("pool.Blocking", "fn", fn == nil)
	if err := await.Check(ctx); err != nil {
		var zero T
		return zero, err
	}
	if j := slotHolder(ctx); j != nil {
		j.ctx.activeJob.Store(nil)
		j.pause()
		defer func() {
			j.resume()
			j.ctx.activeJob.Store(j)
		}()
	}
	v, err := fn(ctx)
	return v, await.AddCause(ctx, err)
}

// pause releases j's slot. The slot is passed on before j asks for one again, so a
// job that yields cannot get its own slot back while another job is waiting.
func (j *job) pause() {
	p := j.ctx.pool
	p.lockAndFreeSlot(j)
	j.state = paused
	p.paused.PushBack(&j.poolLink, j)
	next := p.dispatch()
	p.mu.Unlock()
	j.passSlotTo(next)
}

// resume waits until j holds a slot again. The wait cannot be canceled, because
// the job's code, including its deferred calls, may run only while it holds a
// slot.
func (j *job) resume() {
	p, w := j.ctx.pool, j.worker
	p.mu.Lock()
	free := p.hasFreeSlot()
	if free {
		p.paused.Remove(&j.poolLink)
		p.grantSlot(j)
	} else {
		p.resuming.push(j)
	}
	p.mu.Unlock()
	switch {
	case free:
	case j.isInline():
		<-j.wake
	default:
		<-w.next
	}
	w.startSlice()
}

func (w *worker) startSlice() {
	w.sliceStart, w.yieldsAtSameTime = w.pool.now(), 0
	w.recordProgress(w.sliceStart)
}

// sliceUsed records a call to Yield, and reports whether the job has used its time
// slice.
func (w *worker) sliceUsed() bool {
	now := w.pool.now()
	w.recordProgress(now)
	if now != w.lastYield {
		w.lastYield, w.yieldsAtSameTime = now, 0
	}
	w.yieldsAtSameTime++
	return now-w.sliceStart >= w.pool.cfg.Slice || w.yieldsAtSameTime >= maxYieldsAtSameTime
}
