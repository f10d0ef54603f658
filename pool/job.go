package pool

import (
	"context"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/list"
)

// A job is the pool's record of one call to Do, Inline or Submit. Records are
// reused, which halves what a call allocates, so the pool must not use one after it
// is settled.
type job struct {
	ctx        *jobContext
	caller     context.Context // the parent of ctx
	work       work            // nil for Inline, whose caller runs the function
	submission *submission     // nil for Do and Inline, whose callers watch their own contexts while they wait

	// inlineWorker stands for the goroutine that called Inline. It is reused with the
	// record.
	inlineWorker *worker

	// wake receives one value when the caller should stop waiting: for Do, when the
	// job has a result; for Inline, when it fails and each time it gets a slot that it
	// waited for; and for Submit, when it is no longer awaiting room. A send never
	// blocks.
	wake     chan struct{}
	err      error              // read by the caller after it is woken
	panicked *future.PanicError // read by the caller after it is woken

	// The pool's mu guards the rest.
	state       state
	poolLink    list.Link[job] // in byAge, running or paused
	clientLink  list.Link[job] // in awaitingRoom, queue or resuming
	clientQueue *clientQueue   // the list that clientLink is in
	watchLink   list.Link[job] // in a cancelWatch, while a submitted job is queued
	cancelWatch *cancelWatch   // the list that watchLink is in
	queuedAt    time.Duration  // on the pool's clock
	worker      *worker        // set by Inline, or else when the job first gets a slot
}

// work is the part of a job that knows the result's type.
type work interface {
	// call runs the function and keeps its value.
	call() error
	// settle delivers the result. It returns a discard hook that has to be run, or
	// nil.
	settle(j *job, err error) (runHook func())
}

type state uint8

const (
	notAccepted state = iota // new, or refused
	awaitingRoom
	queued
	running
	paused
	finished // accepted, and now settled or about to be
)

func (j *job) client() string { return *j.ctx.client }

func (j *job) isInline() bool { return j.work == nil }

// newJob returns a job record, and prepares c as the context of its function. Each
// pool reuses only its own records, so their channels stay in one synctest bubble.
func (p *Pool) newJob(caller context.Context, c *jobContext, w work) *job {
	j, _ := p.freeJobs.Get().(*job)
	if j == nil {
		j = new(job)
	}
	c.init(caller, p)
	j.ctx, j.caller, j.work = c, caller, w
	return j
}

// recycle makes j available for reuse. Nothing else may refer to j, so it is in no
// list, and its wake channel must be empty.
func (p *Pool) recycle(j *job) {
	j.ctx, j.caller, j.work, j.submission = nil, nil, nil, nil
	j.err, j.panicked, j.state, j.worker = nil, nil, notAccepted, nil
	p.freeJobs.Put(j)
}

// wakeCaller ends the wait of a caller of Do or Inline with err.
func (j *job) wakeCaller(err error) {
	j.err = err
	j.wake <- struct{}{}
}

func (j *job) makeWake() {
	if j.wake == nil {
		j.wake = make(chan struct{}, 1)
	}
}
