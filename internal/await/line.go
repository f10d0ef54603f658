package await

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/list"
)

// A Line is a first-in, first-out queue of waiting goroutines. It wakes them one at
// a time, whereas a [Signal] wakes them all. It is guarded by the lock of the value
// that contains it. The zero value is an empty line.
//
// The goroutine that serves a waiter does the waiter's work for it, while holding
// the lock, and leaves the outcome in the waiter's ticket. So a wait either takes
// effect or is canceled, never both and never neither, as rule 2 requires.
type Line[T any] struct {
	tickets list.List[Ticket[T]]
}

// A Ticket is one waiter's place in a [Line].
type Ticket[T any] struct {
	Value T // the argument of Wait, and later its result

	err   error
	ready chan struct{}
	link  list.Link[Ticket[T]]
}

// Wait joins the line with v, unlocks mu, which the caller must hold, and blocks.
// It returns the ticket's value and the error given to Serve. If ctx ends while it
// is still in line, it returns v and [Err]. It returns with mu unlocked.
func (l *Line[T]) Wait(ctx context.Context, mu *sync.Mutex, v T) (T, error) {
	t := &Ticket[T]{Value: v, ready: make(chan struct{})}
	l.tickets.PushBack(&t.link, t)
	mu.Unlock()

	if err := Wait(ctx, t.ready); err != nil {
		mu.Lock()
		defer mu.Unlock()
		if t.link.InList() { // it has not been served
			l.tickets.Remove(&t.link)
			return v, err
		}
	}
	return t.Value, t.err
}

// Front returns the ticket that has waited longest, or nil if the line is empty.
func (l *Line[T]) Front() *Ticket[T] { return l.tickets.Front() }

// Serve removes t from the line, and makes its Wait return t.Value and err.
func (l *Line[T]) Serve(t *Ticket[T], err error) {
	l.tickets.Remove(&t.link)
	t.err = err
	close(t.ready)
}

// Dismiss serves every waiter with err.
func (l *Line[T]) Dismiss(err error) {
	for t := l.Front(); t != nil; t = l.Front() {
		l.Serve(t, err)
	}
}
