package pool

import (
	"context"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/list"
)

// A job is the pool's record of one Do or Submit. Records are used again, which
// halves what a call allocates, so nothing may touch one once it is settled.
type job struct {
	ctx        *jobContext
	caller     context.Context // what ctx derives from
	work       work
	submission *submission // nil for a Do, whose caller waits and watches its context

	// wake gets one value when the caller is to stop waiting: a Do when it has a
	// result, a Submit when it leaves the door. A send never blocks.
	wake     chan struct{}
	err      error              // for the caller, once woken
	panicked *future.PanicError // likewise

	// The pool's mu guards the rest.
	state       state
	poolLink    list.Link[job] // in byAge, running or paused
	clientLink  list.Link[job] // in door, queue or returning
	clientQueue *clientQueue   // that inLane is in
	watchLink   list.Link[job] // if submitted and queued
	cancelWatch *cancelWatch   // that inWatch is in
	queuedAt    time.Duration  // on the pool's clock
	worker      *worker        // from its first slot to its end; fixed in between
}

// work is the part of a job that knows the result's type.
type work interface {
	// call runs the function and keeps its value.
	call() error
	// settle hands over the result. It returns a discard hook that is due, or nil.
	settle(j *job, err error) (runHook func())
}

type state uint8

const (
	notAccepted state = iota // not accepted: not yet, or never
	awaitingRoom
	queued
	running
	paused
	finished // accepted, and settled or about to be
)

func (j *job) client() string { return *j.ctx.client }

// newJob returns a record, and prepares c as the context of its function. Spare
// records stay with their pool, and so in its synctest bubble.
func (p *Pool) newJob(caller context.Context, c *jobContext, w work) *job {
	j, _ := p.freeJobs.Get().(*job)
	if j == nil {
		j = new(job)
	}
	c.init(caller, p)
	j.ctx, j.caller, j.work = c, caller, w
	return j
}

// recycle takes a record that nobody else refers to, and whose wake is empty.
func (p *Pool) recycle(j *job) {
	*j = job{wake: j.wake}
	p.freeJobs.Put(j)
}

func (j *job) makeWake() {
	if j.wake == nil {
		j.wake = make(chan struct{}, 1)
	}
}
