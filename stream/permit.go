package stream

import (
	"context"

	"github.com/belay/belay/internal/await"
	sel "github.com/belay/belay/select"
)

// A Permit is room for one value in a [Queue]. Its holder must call Send or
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
	q     *Queue[T]
	spent bool // guarded by q.mu
}

// Reserve waits for room and holds it for the caller. It returns [ErrClosed] if
// the queue is closed before then.
//
// # Cancel safety
//
// A canceled Reserve holds no room. If it got a permit it returns it, even if
// ctx ended meanwhile.
func (q *Queue[T]) Reserve(ctx context.Context) (*Permit[T], error) {
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	q.mu.Lock()
	if !q.congested() {
		defer q.mu.Unlock()
		return q.reserve()
	}
	if _, err := q.senders.Wait(ctx, &q.mu, queueSender[T]{reserves: true}); err != nil {
		return nil, err
	}
	return &Permit[T]{q: q}, nil
}

// reserve needs q.mu, and a queue that is not congested.
func (q *Queue[T]) reserve() (*Permit[T], error) {
	if q.closed {
		return nil, ErrClosed
	}
	q.permits++
	return &Permit[T]{q: q}, nil
}

// Permits returns [Queue.Reserve] as a source for package sel, to select on room
// in the queue. A case that loses reserves nothing. Once the queue is closed the
// source gives [ErrClosed] and is exhausted.
func (q *Queue[T]) Permits() sel.Source[*Permit[T]] { return &permitSource[T]{q: q} }

type permitSource[T any] struct {
	q     *Queue[T]
	ended bool // ErrClosed has been given; guarded by q.mu
}

func (s *permitSource[T]) Poll() (*Permit[T], <-chan struct{}, error) {
	q := s.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.congested() {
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

// Send adds v to the end of the queue. It cannot wait or fail, even if the queue
// has been closed since. It panics if the permit was already used or released.
func (p *Permit[T]) Send(v T) {
	q := p.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if !p.spend() {
		panic("stream.Permit.Send: the permit was already used or released")
	}
	q.put(v)
	q.offerRoom()
}

// Release gives the room back. It does nothing after Send or Release.
func (p *Permit[T]) Release() {
	q := p.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.spend() {
		q.offerRoom()
	}
}

// spend needs q.mu.
func (p *Permit[T]) spend() bool {
	if p.spent {
		return false
	}
	p.spent = true
	p.q.permits--
	return true
}
