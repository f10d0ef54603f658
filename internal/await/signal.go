package await

import (
	"runtime"
	"sync/atomic"
)

// closed is a closed channel that belongs to no synctest bubble. Bubbles can use
// it safely, since nothing blocks on it.
var closed = func() chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// Closed returns a closed channel.
func Closed() <-chan struct{} { return closed }

// A Signal wakes every goroutine that is waiting for some state to change. It is
// guarded by the lock that guards that state. It creates a channel only when a
// goroutine is about to wait. The zero value is ready to use.
type Signal struct{ ch chan struct{} }

// Chan returns a channel that the next Notify closes.
func (s *Signal) Chan() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Notify closes the channel that Chan has returned, if there is one.
func (s *Signal) Notify() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// A Latch is an event that happens once. It is safe for concurrent use. It creates
// a channel only if Chan is called before Set. The zero value is not set.
type Latch struct {
	state atomic.Uint32
	ch    chan struct{} // does not change once state has been chanCreated
}

const (
	unset = iota
	chanCreated
	set

	// changing is the state while ch is being stored or closed. Other goroutines wait
	// for it to pass, so IsSet and the channel always agree.
	changing
)

func (l *Latch) load() uint32 {
	for {
		if state := l.state.Load(); state != changing {
			return state
		}
		runtime.Gosched()
	}
}

// Set sets the latch. A second call does nothing.
func (l *Latch) Set() {
	if l.load() == unset && l.state.CompareAndSwap(unset, set) {
		return
	}
	if l.load() == chanCreated && l.state.CompareAndSwap(chanCreated, changing) {
		close(l.ch)
		l.state.Store(set)
	}
}

// IsSet reports whether Set has been called.
func (l *Latch) IsSet() bool { return l.load() == set }

// Chan returns a channel that is closed once the latch is set.
func (l *Latch) Chan() <-chan struct{} {
	if l.load() == unset {
		if ch := make(chan struct{}); l.state.CompareAndSwap(unset, changing) {
			l.ch = ch
			l.state.Store(chanCreated)
			return ch
		}
	}
	if l.IsSet() {
		return closed
	}
	return l.ch
}
