package await

import (
	"context"
	"sync"
)

// A Line serves waiters one at a time, first come, first served, where a
// [Signal] would wake them all. The owner's lock guards it. The zero value is
// empty.
//
// The one who serves does the waiter's work for it, under the lock, and leaves
// the outcome in the ticket. So a waiter is either served or withdrawn, never
// both and never neither, which is rule 2.
type Line[T any] struct {
	head, tail *Ticket[T]
}

// A Ticket is one waiter's place in a [Line].
type Ticket[T any] struct {
	Value T // what the waiter brought, and then what it takes away

	err        error
	served     bool
	ready      chan struct{}
	prev, next *Ticket[T]
}

// Wait joins the line with v, releases mu, which the caller holds, and parks.
// It returns the ticket's value and the error given to Serve, or v and [Err] if
// ctx ended while it was still in line. It returns without mu.
func (l *Line[T]) Wait(ctx context.Context, mu *sync.Mutex, v T) (T, error) {
	t := &Ticket[T]{Value: v, ready: make(chan struct{}), prev: l.tail}
	if l.tail == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail = t
	mu.Unlock()

	if err := Wait(ctx, t.ready); err != nil {
		mu.Lock()
		defer mu.Unlock()
		if !t.served {
			l.remove(t)
			return v, err
		}
	}
	return t.Value, t.err
}

// Front returns the ticket that has waited longest, or nil.
func (l *Line[T]) Front() *Ticket[T] { return l.head }

// Serve takes t out of the line and wakes its waiter with t.Value and err.
func (l *Line[T]) Serve(t *Ticket[T], err error) {
	l.remove(t)
	t.served, t.err = true, err
	close(t.ready)
}

// Dismiss serves every waiter with err.
func (l *Line[T]) Dismiss(err error) {
	for l.head != nil {
		l.Serve(l.head, err)
	}
}

func (l *Line[T]) remove(t *Ticket[T]) {
	if t.prev == nil {
		l.head = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		l.tail = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
}
