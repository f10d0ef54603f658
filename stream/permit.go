package stream

import (
	"context"

	"github.com/belay/belay/internal/await"
	sel "github.com/belay/belay/select"
)

// A Permit is reserved room for one value in a [Queue]. Its holder must call Send or
// Release, or the room stays taken and the queue never reaches io.EOF:
//
//	p, err := q.Reserve(ctx)
//	if err != nil {
//		return err
//	}
//	defer p.Release()
//
// The zero value is not usable, and a Permit must not be copied. It may be passed
// to another goroutine.
type Permit[T any] struct {
	q    *Queue[T]
	used bool // guarded by q.mu
}

// Reserve waits for room and reserves it for the caller. It returns [ErrClosed] if
// the queue is closed before then.
//
// # Cancel safety
//
// A canceled Reserve reserves nothing. If it got a permit, it returns it, even if
// ctx ended meanwhile.
func (q *Queue[T]) Reserve(ctx context.Context) (*Permit[T], error) {
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	q.mu.Lock()
	if !q.senderMustWait() {
		defer q.mu.Unlock()
		return q.reserve()
	}
	if _, err := q.senders.Wait(ctx, &q.mu, queueSender[T]{reserves: true}); err != nil {
		return nil, err
	}
	return &Permit[T]{q: q}, nil
}

// reserve must be called with q.mu held and senderMustWait false.
func (q *Queue[T]) reserve() (*Permit[T], error) {
	if q.closed {
		return nil, ErrClosed
	}
	q.permits++
	return &Permit[T]{q: q}, nil
}

// Permits returns a source for package sel that does what [Queue.Reserve] does, so
// that a select can wait for room in the queue. If another case is chosen, nothing is
// reserved. Once the queue is closed, the source returns [ErrClosed] and is exhausted.
func (q *Queue[T]) Permits() sel.Source[*Permit[T]] { return &permitSource[T]{q: q} }

type permitSource[T any] struct {
	q     *Queue[T]
	ended bool // ErrClosed has been returned; guarded by q.mu
}

func (s *permitSource[T]) Poll() (*Permit[T], <-chan struct{}, error) {
	q := s.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.senderMustWait() {
		return nil, q.sendable.Chan(), nil
	}
	s.ended = q.closed
	p, err := q.reserve()
	return p, nil, err
}

func (s *permitSource[T]) Exhausted() bool {
	s.q.mu.Lock()
	defer s.q.mu.Unlock()
	return s.ended
}

// Send adds v to the end of the queue. It never waits or fails, even if the queue was
// closed after the reservation. It panics if the permit was already used or released.
func (p *Permit[T]) Send(v T) {
	q := p.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if !p.markUsed() {
		panic("stream.Permit.Send: the permit was already used or released")
	}
	q.put(v)
	q.admitSenders()
}

// Release frees the reserved room. It does nothing after Send or Release.
func (p *Permit[T]) Release() {
	q := p.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.markUsed() {
		q.admitSenders()
	}
}

// markUsed ends the reservation, and reports false if it had already ended. q.mu must
// be held.
func (p *Permit[T]) markUsed() bool {
	if p.used {
		return false
	}
	p.used = true
	p.q.permits--
	return true
}
