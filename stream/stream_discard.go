package stream

import (
	"errors"
	"fmt"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/task"
)

// A DiscardError reports that values were taken from a source, but were passed neither
// to the consumer nor to a hook. See [Stream.Close].
type DiscardError struct {
	Count int // the number of values; each value in a batch counts as one
}

// Error returns a message with the count.
func (e *DiscardError) Error() string {
	if e.Count == 1 {
		return "stream: 1 undelivered value reached no OnDiscard hook"
	}
	return fmt.Sprintf("stream: %d undelivered values reached no OnDiscard hook", e.Count)
}

// An origin is the stream or batch that produced a value. Every value carries its
// origin, because after a Merge the value's position does not show which hook it is for.
type origin[T any] interface {
	discard(d *discardPlan, v T)
}

// A discardPlan is the state of one call of Close, which works in three passes:
//
//  1. routeDiscards tells each stream where its discarded values go.
//  2. drain sends each value there, oldest first. That only appends to calls.
//  3. run makes those calls.
type discardPlan struct {
	calls         []func()
	unhooked      int
	reportOnClose []error            // see resultInfo
	panicked      *future.PanicError // the first panic of a hook
}

// err returns the result of Close. It is called after drain.
func (d *discardPlan) err() error {
	errs := d.reportOnClose
	if d.unhooked > 0 {
		errs = append(errs, &DiscardError{Count: d.unhooked})
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// run makes every call, even if earlier ones panic or call runtime.Goexit.
func (d *discardPlan) run() {
	for len(d.calls) > 0 {
		call := d.calls[0]
		d.calls = d.calls[1:]
		task.Guard(call, func(recovered any) {
			if recovered == nil {
				d.run() // make the remaining calls before Goexit ends the goroutine
			} else if d.panicked == nil {
				d.panicked = task.AsPanicError[future.PanicError](recovered)
			}
		})
	}
}

// routeDiscards sets where the discarded values of s go. downstream is the route of the
// stream after s, or nil if there is no hook between there and the next Map.
func (s *Stream[T]) routeDiscards(d *discardPlan, downstream func(T)) {
	s.route = downstream
	if hook := s.hook.Load(); hook != nil {
		s.route = func(v T) { d.calls = append(d.calls, func() { (*hook)(v) }) }
	}
	s.src.routeDiscards(d, s.route)
}

func (s *Stream[T]) drain(d *discardPlan) {
	s.exhausted.Store(true)
	s.releaseMerged()
	if s.pending != nil {
		s.pending.r.drop(d)
	}
	s.src.drain(d)
}

// discardLate repeats the passes of Close, for a value that recv has returned since. There
// is no caller to tell of a missing hook, or to pass a hook's panic to.
func (s *Stream[T]) discardLate() {
	chain := s.chain()
	lockChain(chain)
	defer unlockChain(chain)

	var d discardPlan
	s.routeDiscards(&d, nil)
	s.drain(&d)
	for _, call := range d.calls {
		call()
	}
}

// discard implements [origin] for the values that s produced.
func (s *Stream[T]) discard(d *discardPlan, v T) {
	if s.route == nil {
		d.unhooked++
		return
	}
	s.route(v)
}

// drop clears r. It first discards r's value, or records an error that Close must report.
func (r *result[T]) drop(d *discardPlan) {
	switch {
	case !r.ok():
	case r.err == nil:
		r.from.discard(d, r.v)
	case r.reportOnClose:
		d.reportOnClose = append(d.reportOnClose, r.err)
	}
	*r = result[T]{}
}
