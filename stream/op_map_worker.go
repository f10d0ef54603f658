package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A mapWorker is one goroutine of a [mapProducer], and maintains its invariants. It uses
// one context for all of its calls of fn. That is safe because only a failure cancels the
// context early, and no call begins after a failure.
type mapWorker[T, U any] struct {
	m    *mapProducer[T, U]
	ctx  why.Context
	slot *mapSlot[T, U] // set while fn runs; guarded by m.mu
}

// canPull reports whether a worker may begin a pull. m.mu must be held.
func (m *mapProducer[T, U]) canPull() bool { return !m.pulling && m.slotsInUse < 2*m.limit }

// wakeWorker wakes or starts a worker if invariant 3 requires it. m.mu must be held.
func (m *mapProducer[T, U]) wakeWorker() {
	switch {
	case m.halted || m.waking || !m.canPull():
	case m.idle > 0:
		m.idle--
		m.waking = true
		m.workAvailable.Signal()
	case len(m.workers) < m.limit:
		w := &mapWorker[T, U]{m: m}
		w.ctx.Init(m.out.userCtx)
		m.workers = append(m.workers, w)
		m.waking = true
		m.out.goroutines.Go(func() { task.Guard(w.runListed, w.handleAbort) })
	}
}

// runListed calls run as a task that package inspect can list.
func (w *mapWorker[T, U]) runListed() {
	_ = w.m.out.origin.Run(&w.ctx, w.run) // the consumer gets the error from its slot
}

// run is the worker's loop. It holds m.mu except while it waits, pulls, or calls fn. It
// returns the error of fn, if a call failed.
func (w *mapWorker[T, U]) run(ctx context.Context) (failure error) {
	m := w.m
	m.mu.Lock()
	m.waking = false
	for w.waitToPull() {
		m.pulling = true
		if m.seq != nil {
			m.seq.room = 2*m.limit - m.slotsInUse
		}
		m.mu.Unlock()
		r := m.in.pull(m.pullCtx)
		m.mu.Lock()
		m.pulling = false
		if !r.ok() || !w.acceptInput(r) {
			continue
		}
		m.wakeWorker()
		m.mu.Unlock()
		v, err := m.fn(ctx, r.v)
		out := m.out.valueResult(v)
		if err != nil {
			out, failure = w.errorFromFn(err), err
		}
		m.mu.Lock()
		w.finish(out)
	}
	m.mu.Unlock()
	return failure
}

// handleAbort runs if the pull or fn panicked or called runtime.Goexit, so m.mu is not
// held.
func (w *mapWorker[T, U]) handleAbort(recovered any) {
	m := w.m
	err := m.out.handleAbort(recovered).err
	m.mu.Lock()
	defer m.mu.Unlock()
	if w.slot == nil {
		w.acceptInput(finalError[T](err))
	} else {
		w.finish(finalError[U](err))
	}
}

// errorFromFn returns the stream's final result for an error from fn.
func (w *mapWorker[T, U]) errorFromFn(err error) result[U] {
	if err = await.AddCause(w.m.out.parent, err); err == io.EOF { // w.ctx may not be canceled yet
		err = io.ErrUnexpectedEOF
	}
	return userError[U](&w.ctx, err, true)
}

// The caller of each method below must hold m.mu.

// shouldStop reports whether w must start no more work. It checks lifetime too, because
// halt is called some time after lifetime is done.
func (w *mapWorker[T, U]) shouldStop() bool { return w.m.halted || w.m.out.lifetime.Err() != nil }

// waitToPull waits until w may pull. It reports false if w must stop instead.
func (w *mapWorker[T, U]) waitToPull() bool {
	m := w.m
	for !w.shouldStop() {
		if m.canPull() {
			return true
		}
		m.idle++
		m.workAvailable.Wait()
		m.waking = false
	}
	return false
}

// acceptInput stores a result that was pulled from the input, and reports whether fn
// should be called on it.
func (w *mapWorker[T, U]) acceptInput(r result[T]) bool {
	m := w.m
	if r.final {
		m.inputErr = r.err
		m.halt()
		return false
	}
	slot := m.newSlot()
	if r.err != nil {
		slot.out = convertError[U](r)
		m.finishSlot(slot)
		return false
	}
	slot.in = r
	if w.shouldStop() {
		m.finishSlot(slot)
		return false
	}
	w.slot = slot
	return true
}

// finish stores the result of fn.
func (w *mapWorker[T, U]) finish(out result[U]) {
	m, slot := w.m, w.slot
	w.slot, slot.out = nil, out
	if out.err == nil {
		slot.in = result[T]{}
	} else {
		m.cancelAfter(slot, out.err)
	}
	m.finishSlot(slot)
}

// cancelAfter cancels the calls whose results would come after slot's error.
func (m *mapProducer[T, U]) cancelAfter(slot *mapSlot[T, U], err error) {
	var at uint64
	if m.ordered {
		at = slot.number
	}
	if at >= m.failedAt {
		return // an earlier failure has canceled them
	}
	m.failedAt = at
	m.halt()
	note := &why.Note{What: "task failed", Task: registry.NameAt(registry.Code(m.fn)).Func}
	for _, w := range m.workers {
		if w.slot != nil && w.slot.number >= at {
			w.ctx.Cancel(err, note)
		}
	}
}
