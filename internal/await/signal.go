package await

import (
	"runtime"
	"sync/atomic"
)

// closed belongs to no synctest bubble. That is safe, since nothing blocks on it.
var closed = func() chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// Closed returns a closed channel.
func Closed() <-chan struct{} { return closed }

// A Signal wakes everyone who waits for some state to change. The lock that
// guards that state guards the Signal too. It makes a channel only when
// somebody is about to wait. The zero value is ready to use.
type Signal struct{ ch chan struct{} }

// Chan returns a channel that the next Notify closes.
func (s *Signal) Chan() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Notify wakes all who hold a channel from Chan.
func (s *Signal) Notify() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// A Latch is an event that happens once. It needs no lock, and makes a channel
// only if somebody asks for one before it is set. The zero value is not set.
type Latch struct {
	state atomic.Uint32
	ch    chan struct{} // fixed once state has been handedOut
}

const (
	unset = iota
	chanCreated
	set

	// changing lasts while ch is stored or closed, so that nobody sees IsSet and
	// that channel disagree.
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

// IsSet tells whether Set has been called.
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
