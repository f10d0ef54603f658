package pool

import (
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A worker is a goroutine that runs jobs. It is not a slot: a paused job keeps
// its worker, since that is its stack, and the slot goes to another.
type worker struct {
	pool *Pool

	// next brings a job each time one is granted a slot on this worker: a new job,
	// or its own paused one. A send never blocks, as a job has one slot at most.
	next chan *job

	// These belong to the worker's goroutine.
	job        *job          // under way, or nil
	sliceStart time.Duration // on the pool's clock
	lastYield  time.Duration // likewise
	frozen     int           // calls to Yield since the clock last moved

	// These are for the watchdog, which reads header only under a nonzero beat.
	header   string       // how this goroutine's stack begins in a dump
	beat     atomic.Int64 // see pulse; zero while no job runs here
	reported atomic.Int64 // the beat of the last stall
}

func (w *worker) run() {
	if w.pool.cfg.OnStall != nil {
		w.header = stackHeader()
	}
	task.Guard(w.serve, func(recovered any) {
		j := w.job // nil if it was a discard hook that broke off
		if recovered != nil && (j == nil || !j.work.caught(recovered)) {
			panic(recovered)
		}
		if j != nil {
			w.finish(j, task.ErrGoexit, &w.pool.completed) // after a panic, Do ignores the error
		}
		go w.run() // a Goexit cannot be stopped
	})
}

func (w *worker) serve() {
	for j := range w.next {
		if err := await.Err(j); err != nil { // canceled just as its turn came
			w.finish(j, err, &w.pool.canceled)
			continue
		}
		w.job = j
		j.busy.Store(true)
		w.startSlice()
		w.finish(j, j.work.call(), &w.pool.completed)
	}
	w.pool.disown()
}

// finish frees j's slot and counts it, and only then settles it, so that whoever
// sees the result finds the pool ready for more.
func (w *worker) finish(j *job, err error, count *uint64) {
	p := w.pool
	w.job = nil
	j.busy.Store(false)
	// Settling an abandoned task runs its discard hook, which no job should wait behind.
	retire := j.detached && err == nil && await.Err(j) != nil
	err = j.end(err)

	p.vacate(j)
	*count++
	j.state, j.worker = over, nil
	if retire {
		close(w.next)
	} else {
		p.idle = append(p.idle, w)
	}
	p.dispatch()
	if len(p.idle) > p.cfg.Workers { // then nothing took w
		close(p.popIdle().next)
	}
	p.unlock()
	j.work.settle(err)
}

// vacate locks p.mu and takes j out of its slot. The caller calls dispatch.
func (p *Pool) vacate(j *job) {
	p.mu.Lock()
	if j.state != running {
		p.mu.Unlock()
		panic("pool: Yield or Blocking was called from a goroutine other than the job's own")
	}
	if p.cfg.OnStall != nil {
		j.worker.beat.Store(0)
	}
	p.running.remove(&j.inPool)
}

// disown is the last act of a goroutine that p.owned counts.
func (p *Pool) disown() {
	p.mu.Lock()
	p.owned--
	p.unlock()
}

// The methods below need p.mu.

// dispatch restores invariant 2 after one slot has come free.
func (p *Pool) dispatch() {
	if p.cfg.MaxWait > 0 && !p.queue.empty() {
		p.expire() // the alarm can be late when every processor is busy
	}
	switch {
	case !p.queue.empty() && (p.newIsNext || p.returning.empty()):
		j := p.queue.pass()
		p.dequeue(j)
		p.grant(j)
		p.admit()
		p.newIsNext = false
	case !p.returning.empty():
		j := p.returning.pass()
		p.returning.remove(j)
		p.paused.remove(&j.inPool)
		p.grant(j)
		p.newIsNext = true
	}
}

// grant gives j a free slot, and a worker if it has none.
func (p *Pool) grant(j *job) {
	j.state = running
	p.running.push(&j.inPool, j)
	if p.cfg.OnStall != nil {
		p.arm(&p.watchdog, p.cfg.StallAfter)
	}
	switch {
	case j.worker != nil:
	case len(p.idle) > 0:
		j.worker = p.popIdle()
	default:
		j.worker = &worker{pool: p, next: make(chan *job, 1)}
		p.owned++
		go j.worker.run()
	}
	j.worker.next <- j
}

func (p *Pool) popIdle() *worker {
	last := len(p.idle) - 1
	w := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return w
}
