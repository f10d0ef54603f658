package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A mapWorker is one goroutine of a [mapProducer], whose invariants it keeps.
// Its context serves all its calls of fn, since only a failure cancels it early,
// and no call begins after one.
type mapWorker[T, U any] struct {
	m    *mapProducer[T, U]
	ctx  context.Context
	stop context.CancelCauseFunc
	slot *mapSlot[T, U] // while fn runs; changed under m.mu
}

// canPull needs m.mu.
func (m *mapProducer[T, U]) canPull() bool { return !m.pulling && m.held < 2*m.limit }

// recruit restores invariant 3, and needs m.mu.
func (m *mapProducer[T, U]) recruit() {
	switch {
	case m.halted || m.waking || !m.canPull():
	case m.idle > 0:
		m.idle--
		m.waking = true
		m.needed.Signal()
	case len(m.workers) < m.limit:
		w := &mapWorker[T, U]{m: m}
		w.ctx, w.stop = context.WithCancelCause(m.out.forked)
		m.workers = append(m.workers, w)
		m.waking = true
		m.out.work.Go(func() { task.Guard(w.run, w.broke) })
	}
}

// run holds m.mu except while it is idle, pulls, or calls fn.
func (w *mapWorker[T, U]) run() {
	m := w.m
	m.mu.Lock()
	m.waking = false
	for w.awaitTurn() {
		m.pulling = true
		m.mu.Unlock()
		r := m.in.pull(m.intake)
		m.mu.Lock()
		m.pulling = false
		if !r.ok() || !w.accept(r) {
			continue
		}
		m.recruit()
		m.mu.Unlock()
		v, err := m.fn(w.ctx, r.v)
		out := m.out.made(v)
		if err != nil {
			out = w.failure(err)
		}
		m.mu.Lock()
		w.finish(out)
	}
	m.mu.Unlock()
}

// broke runs if the input or fn did not return, and so without m.mu.
func (w *mapWorker[T, U]) broke(recovered any) {
	m := w.m
	err := m.out.broke(recovered).err
	m.mu.Lock()
	defer m.mu.Unlock()
	if w.slot == nil {
		w.accept(lastPull[T](err))
	} else {
		w.finish(lastPull[U](err))
	}
}

// failure turns fn's error into the stream's.
func (w *mapWorker[T, U]) failure(err error) pulled[U] {
	if err = await.AddCause(w.m.out.parent, err); err == io.EOF { // w.ctx may lag behind
		err = io.ErrUnexpectedEOF
	}
	return userFailure[U](w.ctx, err, true)
}

// The methods below need m.mu.

// over does not wait for the end of life to have halted m.
func (w *mapWorker[T, U]) over() bool { return w.m.halted || w.m.out.life.Err() != nil }

// awaitTurn waits until w may pull, or returns false if it never will.
func (w *mapWorker[T, U]) awaitTurn() bool {
	m := w.m
	for !w.over() {
		if m.canPull() {
			return true
		}
		m.idle++
		m.needed.Wait()
		m.waking = false
	}
	return false
}

// accept finds a place for a result of the input, and tells whether it is a
// value for fn.
func (w *mapWorker[T, U]) accept(r pulled[T]) bool {
	m := w.m
	if r.last {
		m.inputEnd = r.err
		m.halt()
		return false
	}
	slot := m.acquire()
	if r.err != nil {
		slot.out = passOn[U](r)
		m.file(slot)
		return false
	}
	slot.in = r
	if w.over() {
		m.file(slot)
		return false
	}
	w.slot = slot
	return true
}

// finish files what fn returned.
func (w *mapWorker[T, U]) finish(out pulled[U]) {
	m, slot := w.m, w.slot
	w.slot, slot.out = nil, out
	if out.err == nil {
		slot.in = pulled[T]{}
	} else {
		m.fail(slot, out.err)
	}
	m.file(slot)
}

// fail cancels the calls whose results would come after slot's error.
func (m *mapProducer[T, U]) fail(slot *mapSlot[T, U], err error) {
	var at uint64
	if m.ordered {
		at = slot.number
	}
	if at >= m.failedAt {
		return // an earlier failure has canceled them
	}
	m.failedAt = at
	m.halt()
	for _, w := range m.workers {
		if w.slot != nil && w.slot.number >= at {
			w.stop(err)
		}
	}
}
