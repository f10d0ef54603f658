package stream

import (
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Broadcast gives each subscriber every value that was sent since it subscribed, in
// the same order for all. The sender never waits: a subscriber that falls too far behind
// misses values, and is told how many.
//
// Subscribers share the values, and no hook sees one that is overwritten or never
// pulled. So a Broadcast is for values that need no cleanup, and that nobody changes
// once they are sent.
//
// A Broadcast starts no goroutine. It is safe for concurrent use. The zero value is not
// usable.
type Broadcast[T any] struct {
	mu      sync.Mutex // guards the fields below
	ring    []T        // value number n, counting from 0, is at n % len(ring)
	sent    uint64     // the number of the next value
	closed  bool
	changed await.Signal // shared by all subscribers, so that Send need not know of them
}

// A LagError reports that a subscriber of a [Broadcast] fell more than its capacity
// behind. It does not end the subscriber's stream.
type LagError struct {
	Missed int // the number of values that were overwritten before they were pulled
}

// Error returns a message with the count.
func (e *LagError) Error() string {
	if e.Missed == 1 {
		return "stream: subscriber fell behind and missed 1 value"
	}
	return fmt.Sprintf("stream: subscriber fell behind and missed %d values", e.Missed)
}

// NewBroadcast returns a Broadcast that keeps the last capacity values. It allocates
// room for them at once, and needs no more however many subscribers there are.
// NewBroadcast panics if capacity is less than 1.
func NewBroadcast[T any](capacity int) *Broadcast[T] {
	arg.Positive("stream.NewBroadcast", "capacity", capacity)
	return &Broadcast[T]{ring: make([]T, capacity)}
}

// Send makes v available to the current subscribers, of which there may be none. It
// never waits and does not allocate. After Close it returns [ErrClosed].
func (b *Broadcast[T]) Send(v T) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return ErrClosed
	}
	*b.slot(b.sent) = v
	b.sent++
	b.changed.Notify()
	return nil
}

// slot returns the place of value number n. b.mu must be held.
func (b *Broadcast[T]) slot(n uint64) *T { return &b.ring[n%uint64(len(b.ring))] }

// Subscribe returns a stream of the values that are sent from now on. If the stream falls
// more than b's capacity behind, it returns a [*LagError] once, and continues with the
// oldest value that b still has. Closing the stream closes neither b nor any other
// subscriber.
//
// # Cancel safety
//
// The stream takes a value only in the call of Next or Poll that returns it. So a
// canceled Next, or a select that another case wins, takes nothing and leaves no pull
// pending.
func (b *Broadcast[T]) Subscribe() *Stream[T] {
	b.mu.Lock()
	sub := &subscriber[T]{b: b, next: b.sent, reportsLag: true}
	b.mu.Unlock()
	return sub.stream()
}

// Close ends b. Each subscriber gets the values that it has not yet pulled, and then
// io.EOF. A later subscriber gets only io.EOF. Close never waits, and a second call does
// nothing.
func (b *Broadcast[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Notify()
}

// A subscriber is a position in a Broadcast, which does not refer to it in turn.
type subscriber[T any] struct {
	b          *Broadcast[T]
	reportsLag bool

	// Guarded by b.mu.
	next uint64          // the number of the value to deliver next
	wait <-chan struct{} // what the last poll returned
}

func (s *subscriber[T]) stream() *Stream[T] {
	return fromPollSource(pollSource[T]{poll: s.poll, wake: s.wake, ends: func(error) bool { return false }})
}

func (s *subscriber[T]) poll() (v T, wait <-chan struct{}, err error) {
	b := s.b
	b.mu.Lock()
	defer b.mu.Unlock()
	s.wait = nil
	if behind, kept := b.sent-s.next, uint64(len(b.ring)); behind > kept {
		s.next = b.sent - kept
		if s.reportsLag {
			return v, nil, &LagError{Missed: int(min(behind-kept, math.MaxInt))}
		}
	}
	switch {
	case s.next < b.sent:
		v = *b.slot(s.next)
		s.next++
	case b.closed:
		err = io.EOF
	default:
		s.wait = b.changed.Chan()
	}
	return v, s.wait, err
}

// wake closes the channel that s may be waiting on. The other subscribers that wait on
// it poll again, and find nothing.
func (s *subscriber[T]) wake() {
	s.b.mu.Lock()
	defer s.b.mu.Unlock()
	if s.wait != nil {
		s.b.changed.Notify()
	}
}
