package pool

import (
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A worker is a goroutine that runs jobs. It is not the same as a slot: a paused
// job keeps its worker, which holds its stack, while its slot goes to another job.
//
// The worker of an inline job stands for the goroutine that called Inline. It is
// never idle, and does not use next or job.
type worker struct {
	pool *Pool
	id   uint64 // see runAsWorker

	// next receives a job each time one is granted a slot on this worker: either a new
	// job, or the worker's own paused one. A send never blocks, since a job has at
	// most one slot.
	next chan *job

	// These belong to the worker's goroutine.
	job              *job          // the job in progress, or nil
	sliceStart       time.Duration // on the pool's clock
	lastYield        time.Duration // on the pool's clock
	yieldsAtSameTime int           // calls to Yield since the clock last advanced

	// These are for the watchdog.
	progress atomic.Int64 // see recordProgress; zero while the worker holds no slot
	reported atomic.Int64 // the value of progress at the last reported stall
}

var lastWorkerID atomic.Uint64

func (p *Pool) newWorker() *worker { return &worker{pool: p, id: lastWorkerID.Add(1)} }

func (w *worker) run() {
	task.Guard(func() { runAsWorker(w.id, w.serve) }, func(recovered any) {
		j := w.job
		if j == nil || j.submission != nil {
			task.Repanic(recovered)
		}
		if recovered != nil {
			j.panicked = task.AsPanicError[future.PanicError](recovered)
		}
		// After a panic, Do ignores the error.
		if next := w.finish(j, task.ErrGoexit, &w.pool.completed); next != nil {
			w.next <- next
		}
		go w.run() // replaces this goroutine, since a Goexit cannot be stopped
	})
}

func (w *worker) serve() {
	for j := range w.next {
		for j != nil {
			j = w.runJob(j)
		}
		w.pool.clearLabels()
	}
	w.pool.goroutineDone()
}

// runJob runs j, and returns the job that w should run next, or nil.
func (w *worker) runJob(j *job) (next *job) {
	if w.pool.noteLabels(j.caller) {
		pprof.SetGoroutineLabels(j.caller)
	}
	if j.ctx.Err() != nil { // canceled just as it got its slot
		return w.finish(j, await.Err(j.ctx), &w.pool.canceled)
	}
	w.job = j
	j.begin()
	return w.finish(j, j.work.call(), &w.pool.completed)
}

// begin is called on j's worker just before j's function.
func (j *job) begin() {
	j.ctx.activeJob.Store(j)
	j.worker.startSlice()
}

// finish frees j's slot and increments count. Only then does it settle j, so that
// a caller who sees the result finds the slot free. It returns the job that w
// should run next, or nil.
func (w *worker) finish(j *job, err error, count *uint64) (next *job) {
	p := w.pool
	w.job = nil
	j.ctx.activeJob.Store(nil)
	err = j.ctx.end(err)

	p.lockAndFreeSlot(j)
	*count++
	j.state, j.worker = finished, nil
	p.idle = append(p.idle, w)
	next = p.dispatch()
	if len(p.idle) > p.slots { // then dispatch did not use w
		close(p.popIdle().next)
	}
	p.unlock()

	if next != nil && next.worker != w {
		next.start()
		next = nil
	}
	if runHook := j.work.settle(j, err); runHook != nil {
		p.spawn(runHook) // w may have its next job already
	}
	return next
}

// start lets j run on the slot that it was granted. See invariant 5.
func (j *job) start() {
	if j.isInline() {
		j.wake <- struct{}{}
		return
	}
	w := j.worker
	if w.next == nil {
		w.next = make(chan *job, 1)
		go w.run()
	}
	w.next <- j
}

// passSlotTo starts next, the job that got j's slot, unless it is nil. It is called
// on j's goroutine.
func (j *job) passSlotTo(next *job) {
	if next == nil {
		return
	}
	if j.isInline() && !next.isInline() { // a new worker would inherit the caller's labels
		j.ctx.pool.noteLabels(j.caller)
	}
	next.start()
}

// spawn runs fn on a goroutine that Close waits for. It must be called from such a
// goroutine.
func (p *Pool) spawn(fn func()) {
	p.mu.Lock()
	p.goroutines++
	p.mu.Unlock()
	go func() {
		task.Guard(fn, func(recovered any) {
			task.Repanic(recovered)
			p.goroutineDone()
		})
		p.goroutineDone()
	}()
}

// lockAndFreeSlot locks p.mu and takes j out of its slot. The caller must then
// call dispatch and unlock p.mu.
func (p *Pool) lockAndFreeSlot(j *job) {
	p.mu.Lock()
	if j.state != running {
		p.mu.Unlock()
		panic("pool: Yield or Blocking was called from a goroutine other than the job's own")
	}
	if p.cfg.OnStall != nil {
		j.worker.progress.Store(0)
	}
	p.running.Remove(&j.poolLink)
}

// goroutineDone is the last call made by a goroutine that p.goroutines counts.
func (p *Pool) goroutineDone() {
	p.mu.Lock()
	p.goroutines--
	p.unlock()
}

// p.mu must be held to call the methods below.

func (p *Pool) hasFreeSlot() bool { return p.running.Len() < p.slots }

// dispatch grants one free slot to a waiting job, and returns that job, or nil if
// there is no such slot or job. One call restores invariant 2 after a job has left
// its slot.
func (p *Pool) dispatch() (j *job) {
	if !p.hasFreeSlot() { // Resize has removed it
		return nil
	}
	if p.cfg.MaxWait > 0 && !p.queue.empty() {
		p.expire() // the timer can be late when every processor is busy
	}
	switch {
	case !p.queue.empty() && (p.queueIsNext || p.resuming.empty()):
		j = p.queue.rotate()
		p.dequeue(j)
		p.grantSlot(j)
		p.fillQueue()
		p.queueIsNext = false
	case !p.resuming.empty():
		j = p.resuming.rotate()
		p.resuming.remove(j)
		p.paused.Remove(&j.poolLink)
		p.grantSlot(j)
		p.queueIsNext = true
	}
	return j
}

// grantSlot gives j a free slot, and a worker if it has none.
func (p *Pool) grantSlot(j *job) {
	j.state = running
	p.running.PushBack(&j.poolLink, j)
	if p.cfg.OnStall != nil {
		p.startTimer(&p.watchdog, p.cfg.StallAfter)
	}
	switch {
	case j.worker != nil:
	case len(p.idle) > 0:
		j.worker = p.popIdle()
	default:
		j.worker = p.newWorker() // start gives it a goroutine
		p.goroutines++
	}
}

func (p *Pool) popIdle() *worker {
	last := len(p.idle) - 1
	w := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return w
}
