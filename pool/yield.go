package pool

import (
	"context"
	"runtime"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// frozenYields is how many calls to Yield use up a slice while the clock stands
// still, as it does for a job that only computes inside a synctest bubble.
const maxYieldsAtSameTime = 1 << 16

// Yield is a checkpoint that also gives way. Once the calling job has used its
// slice, Yield lets other goroutines run, passes the slot to a waiting job if
// there is one, and waits for its next turn. Queue, Shed and MaxWait do not apply
// to that wait. Within the slice it reads the clock and allocates nothing.
//
// Outside a job, inside [Blocking], and in a task started from a job, Yield only
// checks ctx. Where the clock stands still, as in a [testing/synctest] bubble,
// 65,536 calls count as a slice.
//
// # Cancel safety
//
// Yield always returns holding the slot. If ctx is done it returns the error at
// once; if ctx ends while it waits, it returns the error on its next turn.
func Yield(ctx context.Context) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	j := slotHolder(ctx)
	if j == nil || !j.worker.sliceUsed() {
		return nil
	}
	// When jobs occupy every processor, whoever is about to submit one, or to read
	// a result, would otherwise wait 10 ms for the runtime to preempt them.
	runtime.Gosched()
	j.pause()
	j.resume()
	return await.Err(ctx)
}

// Blocking runs fn without the calling job's slot, so that other jobs run while
// it waits for I/O or for jobs of the same pool. Then it waits for a slot again;
// Queue, Shed and MaxWait do not apply to that wait. fn runs on the caller's
// goroutine, with ctx. The pool does not limit how many such calls there are.
//
// Outside a job, inside another Blocking, and in a task started from a job, there
// is no slot to give up, and Blocking just calls fn.
//
// # Cancel safety
//
// If ctx is done, fn is not called. Otherwise Blocking waits for fn and returns
// its result, even if ctx ended meanwhile. It always returns holding the slot,
// and takes it back before a panic in fn reaches the job's deferred calls.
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

// pause gives up j's slot. It is passed on before j asks for it back, so that a
// job that yields cannot be its own successor while another waits.
func (j *job) pause() {
	p := j.ctx.pool
	p.lockAndFreeSlot(j)
	j.state = paused
	p.paused.PushBack(&j.poolLink, j)
	next := p.dispatch()
	p.mu.Unlock()
	if next != nil {
		next.start()
	}
}

// resume waits until j holds a slot again. No context can cut that short: the
// job's code, deferred calls included, may only run with the slot.
func (j *job) resume() {
	p, w := j.ctx.pool, j.worker
	p.mu.Lock()
	free := p.running.Len() < p.cfg.Workers
	if free {
		p.paused.Remove(&j.poolLink)
		p.grantSlot(j)
	} else {
		p.resuming.push(j)
	}
	p.mu.Unlock()
	if !free {
		<-w.next
	}
	w.startSlice()
}

func (w *worker) startSlice() {
	w.sliceStart, w.yieldsAtSameTime = w.pool.now(), 0
	w.recordProgress(w.sliceStart)
}

// sliceUsed notes a call to Yield, and tells whether it is time to give way.
func (w *worker) sliceUsed() bool {
	now := w.pool.now()
	w.recordProgress(now)
	if now != w.lastYield {
		w.lastYield, w.yieldsAtSameTime = now, 0
	}
	w.yieldsAtSameTime++
	return now-w.sliceStart >= w.pool.cfg.Slice || w.yieldsAtSameTime >= maxYieldsAtSameTime
}
