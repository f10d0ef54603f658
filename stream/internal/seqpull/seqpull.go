// Package seqpull takes values from an [iter.Seq] one at a time, on any goroutine.
//
// [iter.Pull] is faster, but the runtime ends the process if its functions are
// called from a goroutine that is not locked to a thread in the same way as the
// one that called Pull, or if the sequence yields while it has locked its own. A
// stream cannot rule that out: every init function runs on a locked thread, and
// even a stream's own workers run user code, which may leave them locked. Go has
// no way to ask whether a goroutine is locked, so the sequence always runs in an
// ordinary goroutine.
//
// Waking that goroutine costs far more than passing a value. So a caller that has
// room for several values can let the sequence run ahead.
package seqpull

import (
	"context"
	"iter"
	"runtime"

	"github.com/belay/belay/internal/task"
)

// maxAhead is the most values that the sequence yields each time that it is woken.
const maxAhead = 16

// An Iterator runs a sequence in a goroutine. Calls of its methods must not
// overlap. If the sequence panics or calls [runtime.Goexit], so does the call of
// Next that reaches that point, or else Stop.
type Iterator[T any] struct {
	resume  chan request    // closed by Stop
	yielded chan yielded[T] // has room for a whole request; closed when the sequence has ended

	// Only the caller uses these.
	running bool // the sequence has been resumed, and its pause has not been received
	ended   bool

	// The sequence's goroutine sets these before it closes yielded.
	aborted   bool // the sequence did not return
	recovered any  // its panic, or nil after Goexit
}

// A request asks the sequence for n values, or for as few as one if ctx is done.
type request struct {
	ctx context.Context
	n   int
}

type yielded[T any] struct {
	value  T
	paused bool // the sequence waits to be resumed
}

// Start returns an Iterator over seq, which begins on the first call of Next. That
// call must be made. The sequence never runs further ahead than room.
func Start[T any](seq iter.Seq[T], room int) *Iterator[T] {
	it := &Iterator[T]{resume: make(chan request, 1), yielded: make(chan yielded[T], min(room, maxAhead))}
	go it.run(seq)
	return it
}

// Next returns the next value, or false if the sequence has ended. room is how many
// values the sequence may yield, including this one. If it is 1, the sequence runs
// only during the call. Otherwise it keeps running until ctx is done, at the latest.
func (it *Iterator[T]) Next(ctx context.Context, room int) (v T, ok bool) {
	if it.ended {
		return v, false
	}
	if !it.running {
		it.resume <- request{ctx, min(room, cap(it.yielded))}
	}
	y, ok := <-it.yielded
	if it.running = ok && !y.paused; !ok {
		it.end()
	}
	return y.value, ok
}

// Pause waits until the sequence is not running, and returns the values that it has
// yielded ahead of Next. Only Stop may be called afterwards.
func (it *Iterator[T]) Pause() (ahead []T) {
	for it.running {
		y, ok := <-it.yielded
		if it.running = ok && !y.paused; ok {
			ahead = append(ahead, y.value)
		}
	}
	return ahead
}

// Stop makes yield return false, and waits for the sequence to return. It must follow
// Pause.
func (it *Iterator[T]) Stop() {
	if !it.ended {
		close(it.resume)
		<-it.yielded
		it.end()
	}
}

// end is called once, when yielded is found to be closed.
func (it *Iterator[T]) end() {
	it.ended = true
	if it.aborted {
		task.Repanic(it.recovered)
		runtime.Goexit()
	}
}

func (it *Iterator[T]) run(seq iter.Seq[T]) {
	defer close(it.yielded)
	wanted := <-it.resume
	yield := func(v T) bool {
		if wanted.n == 0 {
			return false
		}
		wanted.n--
		paused := wanted.n == 0 || wanted.ctx.Err() != nil
		it.yielded <- yielded[T]{v, paused}
		if paused {
			wanted = <-it.resume
		}
		return wanted.n > 0
	}
	task.Guard(func() { seq(yield) }, func(recovered any) { it.aborted, it.recovered = true, recovered })
}
