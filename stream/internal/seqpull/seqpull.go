// Package seqpull takes values from an [iter.Seq] one at a time, on any goroutine.
//
// [iter.Pull] is faster, but the runtime ends the process if its functions are
// called from a goroutine that is not locked to a thread in the same way as the
// one that called Pull. A stream cannot promise that: every init function runs on
// a locked thread, and a stream's operators pull from goroutines of their own. Go
// has no way to ask whether a goroutine is locked, so the sequence always runs in
// an ordinary goroutine.
package seqpull

import (
	"iter"
	"runtime"

	"github.com/belay/belay/internal/task"
)

// An Iterator runs a sequence only during calls of Next and Stop, which must not
// overlap. If the sequence panics or calls [runtime.Goexit], so does that call.
type Iterator[T any] struct {
	resume chan bool     // what the waiting yield returns; nil before the first Next
	paused chan struct{} // the sequence has yielded a value or ended

	// The sequence's goroutine sets these before it sends on paused.
	value     T
	ended     bool
	aborted   bool // the sequence did not return
	recovered any  // its panic, or nil after Goexit

	seq iter.Seq[T]
}

// New returns an Iterator over seq, which starts on the first call of Next.
func New[T any](seq iter.Seq[T]) *Iterator[T] { return &Iterator[T]{seq: seq} }

// Next returns the next value, or false if the sequence has ended.
func (it *Iterator[T]) Next() (v T, ok bool) {
	switch {
	case it.ended:
		return v, false
	case it.resume == nil:
		it.resume, it.paused = make(chan bool, 1), make(chan struct{}, 1)
		go it.run()
	default:
		it.resume <- true
	}
	it.wait()
	v, it.value = it.value, v
	return v, !it.ended
}

// Stop makes yield return false, and waits for the sequence to return.
func (it *Iterator[T]) Stop() {
	if it.resume != nil && !it.ended {
		it.resume <- false
		it.wait()
	}
	it.ended = true
}

func (it *Iterator[T]) wait() {
	<-it.paused
	if it.aborted {
		task.Crash(it.recovered)
		runtime.Goexit()
	}
}

func (it *Iterator[T]) run() {
	defer func() {
		it.ended = true
		it.paused <- struct{}{}
	}()
	wanted := true
	yield := func(v T) bool {
		if wanted {
			it.value = v
			it.paused <- struct{}{}
			wanted = <-it.resume
		}
		return wanted
	}
	task.Guard(func() { it.seq(yield) }, func(recovered any) { it.aborted, it.recovered = true, recovered })
}
