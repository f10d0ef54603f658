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
	"github.com/belay/belay/internal/why"
)

var (
	// ErrOverloaded is the error of a job that was shed, or was queued for too long.
	ErrOverloaded = errors.New("pool: overloaded")

	// ErrClosed is the error of a job that arrived after Shutdown or Close. It is also
	// the cause with which Close cancels the accepted jobs.
	ErrClosed = errors.New("pool: closed")

	// ErrNested is returned by Do, by Inline, and by a Submit that would have to
	// wait, when the context comes from a job that holds a slot of the same pool. Such
	// a wait could last forever.
	ErrNested = errors.New("pool: a job waits for its own pool; wrap the wait in pool.Blocking")
)

// A Pool runs jobs on a limited number of slots. It is safe for concurrent use.
// Create one with [New], and end it with [Pool.Shutdown] or [Pool.Close].
type Pool struct {
	cfg      Config      // never changes; see slots for the current number of workers
	epoch    time.Time   // the zero of the pool's clock; see now
	stopped  await.Latch // set once the pool is closed and has no job or goroutine left
	freeJobs sync.Pool   // of *job

	usesLabels atomic.Bool // some job has had profiler labels: see noteLabels

	// mu guards the fields below. These invariants hold whenever it is unlocked:
	//
	//  1. A job joins running only if that holds fewer than slots jobs. It holds more
	//     only after Resize has removed slots. queue holds at most cfg.Queue jobs.
	//  2. If a slot is free, queue and resuming are empty.
	//  3. If queue has room, awaitingRoom is empty. So a job never overtakes an
	//     earlier job of the same client.
	//  4. A job is in the lists that its state implies. A goroutine that removes it
	//     from awaitingRoom or queue either advances it to the next state or settles
	//     it, before unlocking mu.
	//  5. A goroutine that grants a job a slot starts that job after unlocking mu.
	//     Waking a goroutine can take a system call, which should not delay others.
	//
	// The locks of a job's context and result may be acquired while holding mu, but
	// not the other way around.
	mu           sync.Mutex
	slots        int            // cfg.Workers, until Resize changes it
	awaitingRoom fairQueue      // waiting for room in the queue
	queue        fairQueue      // accepted, and waiting for a slot
	byAge        list.List[job] // the same jobs as queue, oldest first
	running      list.List[job] // holding a slot
	paused       list.List[job] // started, but without a slot
	resuming     fairQueue      // paused, and waiting for a slot
	queueIsNext  bool           // whether the next free slot goes to queue, rather than to resuming
	idle         []*worker      // at most one for each slot, the most recently used last
	lastWatch    *cancelWatch   // the newest, while it has jobs
	expiry       ownedTimer     // for MaxWait
	watchdog     ownedTimer     // for StallAfter
	goroutines   int            // workers, and callbacks that are running or may still run
	closed       bool

	completed, canceled, rejected uint64
}

// New returns a pool. It starts goroutines as jobs need them, and keeps up to one
// idle goroutine for each slot until it is closed.
func New(cfg Config) *Pool {
	p := &Pool{cfg: cfg.withDefaults(), epoch: time.Now()}
	p.slots = p.cfg.Workers
	p.queue.tracksLongest = cfg.Shed
	p.expiry.callback, p.watchdog.callback = p.onExpiry, p.onWatchdog
	return p
}

// checkValid panics on a nil or zero Pool, in which a job would wait forever.
func (p *Pool) checkValid(call string) {
	arg.NotNil(call, "p", p == nil)
	if p.cfg.Workers == 0 {
		panic(call + ": p did not come from New")
	}
}

// now returns the time on the pool's clock. It reads only the monotonic clock,
// which costs half as much as time.Now.
func (p *Pool) now() time.Duration { return time.Since(p.epoch) }

// Resize changes the number of slots, which was [Config].Workers at first. It does
// not wait, and a job may call it. It panics if workers is less than 1.
//
// New slots go to waiting jobs at once, also during [Pool.Shutdown]. When slots are
// removed, the running jobs keep theirs until they return or release them in
// [Yield] or [Blocking], and no job gets a slot until fewer than workers are
// running. After the pool has stopped, Resize has no effect.
//
// With more than one slot, jobs that share state need locks. After Resize(1) they
// still do, until the jobs that were running have returned.
func (p *Pool) Resize(workers int) {
	p.checkValid("pool.Pool.Resize")
	arg.Positive("pool.Pool.Resize", "workers", workers)
	p.mu.Lock()
	p.slots = workers
	for len(p.idle) > workers {
		close(p.popIdle().next)
	}
	var granted []*job
	for j := p.dispatch(); j != nil; j = p.dispatch() {
		granted = append(granted, j)
	}
	p.mu.Unlock()

	for _, j := range granted {
		j.start()
	}
}

// Stats is a snapshot of a [Pool]. A job is counted before its result is
// delivered. A job that was canceled before the pool accepted it is not counted.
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

// Shutdown refuses new jobs with [ErrClosed], including those that are still
// waiting for room in the queue, and waits for the accepted jobs to finish. A job
// must not call it.
//
// ctx limits how long the jobs may run before they are canceled. It does not limit
// how long Shutdown takes: a job that ignores its context keeps Shutdown waiting.
// The example for [future.Scope.Shutdown] shows how to stop waiting.
//
// # Cancel safety
//
// Shutdown always takes effect. If ctx ends before the jobs finish, or is already
// done, Shutdown does what [Pool.Close] does, and then returns ctx's error.
func (p *Pool) Shutdown(ctx context.Context) error {
	err := await.Check(ctx)
	if err == nil {
		p.mu.Lock()
		p.stopAccepting()
		p.unlock()
		err = await.Wait(ctx, p.stopped.Chan())
	}
	if err != nil {
		p.cancelAndWait(&why.Note{What: "pool shut down", After: new(why.Of(ctx))})
	}
	return err
}

// Close refuses new jobs, cancels the accepted ones with [ErrClosed] as the cause,
// and waits for them and for the pool's goroutines. Queued jobs never run.
//
// Close always returns nil, since each job's error goes to its own caller. It may
// be called more than once, and from any goroutine except those running the pool's
// jobs, their discard hooks or OnStall.
//
// # Cancel safety
//
// Close takes no context: it always waits for every job that has started.
func (p *Pool) Close() error {
	p.cancelAndWait(&why.Note{What: "pool closed"})
	return nil
}

func (p *Pool) cancelAndWait(note *why.Note) {
	note = note.Here()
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
		c.close(note)
	}
	<-p.stopped.Chan()
}

// stopAccepting refuses new jobs and those that are awaiting room. p.mu must be
// held.
func (p *Pool) stopAccepting() {
	p.closed = true
	for j := p.awaitingRoom.front(); j != nil; j = p.awaitingRoom.front() {
		p.rejected++
		p.failWaiting(j, ErrClosed)
	}
}

// unlock unlocks p.mu. If the pool is closed and has no jobs left, it first stops
// the workers and timers. Use it after any change that could lead to that state.
func (p *Pool) unlock() {
	if p.closed && p.running.Len()+p.paused.Len() == 0 { // then none is queued, by invariant 2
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
