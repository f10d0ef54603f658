package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/list"
)

var (
	// ErrOverloaded is the error of a job that was shed, or queued for too long.
	ErrOverloaded = errors.New("pool: overloaded")

	// ErrClosed is the error of a job that came after Shutdown or Close, and the
	// cause with which Close cancels the others.
	ErrClosed = errors.New("pool: closed")

	// ErrNested is the error of a Do, or of a Submit that would wait, under a job
	// that holds a slot of the same pool. Such a wait could last for ever.
	ErrNested = errors.New("pool: a job waits for its own pool; wrap the wait in pool.Blocking")
)

// A Pool runs jobs on a bounded number of slots. Goroutines may share it. Make
// one with [New], and end it with [Pool.Shutdown] or [Pool.Close].
type Pool struct {
	cfg      Config
	epoch    time.Time   // what now counts from
	stopped  await.Latch // closed, with no job and no goroutine left
	freeJobs sync.Pool   // of *job

	usesLabels atomic.Bool // some job has had profiler labels: see setLabels

	// mu guards the fields below. Whenever it is free:
	//
	//  1. running holds at most cfg.Workers jobs, and queue at most cfg.Queue.
	//  2. If a slot is free, queue and returning are empty.
	//  3. If queue has room, door is empty. So no job overtakes its client's others.
	//  4. A job is where its state says. Whoever takes it out of door or queue,
	//     other than to move it on, settles it before releasing mu.
	//  5. Whoever grants a job a slot starts it, after releasing mu. Waking a
	//     goroutine can take a system call, which nobody should wait behind.
	//
	// The locks of a job's context and result are taken under mu, never the reverse.
	mu           sync.Mutex
	awaitingRoom fairQueue      // waiting for room in the queue
	queue        fairQueue      // accepted, and waiting for a slot
	byAge        list.List[job] // the queue again, oldest first
	running      list.List[job] // holding a slot
	paused       list.List[job] // started, but without a slot
	resuming     fairQueue      // those of paused that want one
	queueIsNext  bool           // whether queue or returning has the next turn
	idle         []*worker      // at most cfg.Workers, the last used on top
	lastWatch    *cancelWatch   // the newest, while it has jobs
	expiry       ownedTimer     // for MaxWait
	watchdog     ownedTimer     // for StallAfter
	goroutines   int            // workers, and callbacks that may yet run
	closed       bool

	completed, canceled, rejected uint64
}

// New returns a pool. Its goroutines start as jobs need them, and up to
// cfg.Workers of them stay until it is closed.
func New(cfg Config) *Pool {
	p := &Pool{cfg: cfg.withDefaults(), epoch: time.Now()}
	p.queue.tracksLongest = cfg.Shed
	p.expiry.callback, p.watchdog.callback = p.onExpiry, p.onWatchdog
	return p
}

// mustBeMade panics on a nil or zero Pool, in which a job would wait for ever.
func (p *Pool) checkValid(call string) {
	arg.NotNil(call, "p", p == nil)
	if p.cfg.Workers == 0 {
		panic(call + ": p did not come from New")
	}
}

// now reads only the monotonic clock, which costs half of what time.Now does.
func (p *Pool) now() time.Duration { return time.Since(p.epoch) }

// Stats is a snapshot of a [Pool]. A job is counted before its result can be
// seen. A caller that gave up before the pool accepted its job is not counted.
type Stats struct {
	Running int // jobs that hold a slot; one paused in Yield or Blocking does not
	Queued  int // accepted jobs that have not started

	Completed uint64 // jobs that ran, whatever their result
	Canceled  uint64 // accepted jobs that were canceled before they started
	Rejected  uint64 // jobs refused or shed: ErrOverloaded, ErrClosed, ErrNested

	Lag time.Duration // how long the oldest queued job has waited
}

// Stats returns the pool's state at one instant. A job may call it.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Stats{
		Running: p.running.Len(), Queued: p.byAge.Len(),
		Completed: p.completed, Canceled: p.canceled, Rejected: p.rejected,
	}
	if j := p.byAge.Front(); j != nil {
		s.Lag = p.now() - j.queuedAt
	}
	return s
}

// Shutdown refuses new jobs with [ErrClosed], also those still waiting for room,
// and waits for the accepted ones to finish. A job must not call it.
//
// ctx limits how long the jobs may run before they are canceled. It does not limit
// how long Shutdown takes: a job that ignores its context keeps Shutdown waiting.
// The example for [future.Scope.Shutdown] shows how to stop waiting.
//
// # Cancel safety
//
// Shutdown always takes effect. If ctx ends first, or has already, it goes on as
// [Pool.Close] and then returns the context's error.
func (p *Pool) Shutdown(ctx context.Context) error {
	err := await.Check(ctx)
	if err == nil {
		p.mu.Lock()
		p.stopAccepting()
		p.unlock()
		err = await.Wait(ctx, p.stopped.Chan())
	}
	if err != nil {
		p.cancelAndWait()
	}
	return err
}

// Close refuses new jobs, cancels the accepted ones with [ErrClosed] as the cause,
// and waits for them and for the pool's goroutines. Queued jobs never run.
//
// Close returns nil, since each job's error goes to its own caller. It may be
// called twice, and from any goroutine but those of the jobs, their discard hooks
// and OnStall.
//
// # Cancel safety
//
// Close takes no context: it always waits for every job that has started.
func (p *Pool) Close() error {
	p.cancelAndWait()
	return nil
}

func (p *Pool) cancelAndWait() {
	p.mu.Lock()
	p.stopAccepting()
	err := await.Combine(context.Canceled, ErrClosed)
	for j := p.byAge.Front(); j != nil; j = p.byAge.Front() {
		p.canceled++
		p.failWaiting(j, err)
	}
	var started []*jobContext
	for _, jobs := range []*list.List[job]{&p.running, &p.paused} {
		for j := range jobs.All {
			started = append(started, j.ctx)
		}
	}
	p.unlock()

	for _, c := range started {
		c.close()
	}
	<-p.stopped.Chan()
}

// refuse needs p.mu.
func (p *Pool) stopAccepting() {
	p.closed = true
	for j := p.awaitingRoom.front(); j != nil; j = p.awaitingRoom.front() {
		p.rejected++
		p.failWaiting(j, ErrClosed)
	}
}

// unlock releases p.mu after a change that may have left a closed pool with
// nothing to do.
func (p *Pool) unlock() {
	if p.closed && p.running.Len()+p.paused.Len() == 0 { // nor any queued, by invariant 2
		for _, w := range p.idle {
			close(w.next)
		}
		p.idle = nil
		p.stopTimer(&p.expiry)
		p.stopTimer(&p.watchdog)
		if p.goroutines == 0 {
			p.stopped.Set()
		}
	}
	p.mu.Unlock()
}
