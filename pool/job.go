package pool

import (
	"time"

	"github.com/belay/belay/future"
)

// A job is the pool's record of one Do or Submit. Do uses its records again, so
// nothing may touch one once it is settled.
type job struct {
	ctx  *jobContext
	work work

	// wake gets one value when the caller is to stop waiting: a Do when it has a
	// result, a Submit when it leaves the door. A send never blocks.
	wake     chan struct{}
	err      error              // for the caller, once woken
	panicked *future.PanicError // likewise

	// The pool's mu guards the rest.
	detached bool // from Submit: no caller waits for it or watches its context
	state    state
	inPool   link[job]     // in byAge, running or paused
	inLane   link[job]     // in door, queue or returning
	lane     *lane         // that inLane is in
	inWatch  link[job]     // if detached and queued
	watch    *watch        // that inWatch is in
	queuedAt time.Duration // on the pool's clock
	worker   *worker       // from its first slot to its end; fixed in between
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
	outside state = iota // not accepted: not yet, or never
	atDoor
	queued
	running
	paused
	over // accepted, and settled or about to be
)

func (j *job) client() string { return *j.ctx.client }
