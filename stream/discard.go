package stream

import (
	"errors"
	"fmt"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/task"
)

// A DiscardError reports values that were taken from a source and reached
// neither the consumer nor a hook: see [Stream.Close].
type DiscardError struct {
	Count int // of values; a batch counts for those in it
}

// Error gives the count.
func (e *DiscardError) Error() string {
	if e.Count == 1 {
		return "stream: 1 undelivered value reached no OnDiscard hook"
	}
	return fmt.Sprintf("stream: %d undelivered values reached no OnDiscard hook", e.Count)
}

// An origin is where a value came from. Every value carries its own, since after
// a Merge the place where it is found no longer says which hook is due.
type origin[T any] interface {
	discard(d *discards, v T)
}

// discards is the state of one Close, which goes in three passes. connect tells
// each stream where its discarded values go. drain sends every value that way,
// oldest first, which only lists the calls of hooks. run makes those calls.
type discards struct {
	calls    []func()
	unhooked int
	owed     []error            // see pullLabel
	panicked *future.PanicError // the first panic of a hook
}

// err is what Close returns, once drain is done.
func (d *discards) err() error {
	errs := d.owed
	if d.unhooked > 0 {
		errs = append(errs, &DiscardError{Count: d.unhooked})
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// run makes every call, however the ones before it end.
func (d *discards) run() {
	for len(d.calls) > 0 {
		call := d.calls[0]
		d.calls = d.calls[1:]
		task.Guard(call, func(recovered any) {
			if recovered == nil {
				d.run() // the last chance before Goexit ends the goroutine
			} else if d.panicked == nil {
				d.panicked = task.Caught[future.PanicError](recovered)
			}
		})
	}
}

// connect takes the route of the stream that follows s, or nil if no hook is
// on the way from there to the next Map.
func (s *Stream[T]) connect(d *discards, below func(T)) {
	s.route = below
	if hook := s.hook.Load(); hook != nil {
		s.route = func(v T) { d.calls = append(d.calls, func() { (*hook)(v) }) }
	}
	s.src.connect(d, s.route)
}

func (s *Stream[T]) drain(d *discards) {
	s.exhausted.Store(true)
	s.forgetMerged()
	if s.pending != nil {
		s.pending.r.drop(d)
	}
	s.src.drain(d)
}

// discard makes a stream the origin of the values that it made.
func (s *Stream[T]) discard(d *discards, v T) {
	if s.route == nil {
		d.unhooked++
		return
	}
	s.route(v)
}

// drop discards r if it is a value, keeps it if it is owed, and empties it.
func (r *pulled[T]) drop(d *discards) {
	switch {
	case !r.ok():
	case r.err == nil:
		r.from.discard(d, r.v)
	case r.owed:
		d.owed = append(d.owed, r.err)
	}
	*r = pulled[T]{}
}
