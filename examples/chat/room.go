package main

import (
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/stream"
)

var errSlow = errors.New("too slow")

// A member is the room's view of a client. Closing its inbox asks it to deliver the
// remaining lines and hang up. Canceling its token disconnects it at once.
type member struct {
	inbox *stream.Queue[string]
	token *cancel.Token
}

// send queues a line for m, or disconnects m if its inbox is full. It never waits, so a
// client that has stopped reading does not delay the others.
func (m *member) send(line string) {
	if errors.Is(m.inbox.TrySend(line), stream.ErrFull) {
		m.token.Cancel(errSlow)
	}
}

// A room gives every member the same lines in the same order.
type room struct {
	mu      sync.Mutex
	members map[*member]bool
	closed  bool
	notice  string // why it is closed
}

func (r *room) join(m *member, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		m.send(r.notice)
		m.inbox.Close()
		return
	}
	if r.members == nil {
		r.members = make(map[*member]bool)
	}
	r.members[m] = true
	m.send(fmt.Sprintf("* welcome, %s (%d here)", name, len(r.members)))
}

// leave removes m from the room. It may be called more than once.
func (r *room) leave(m *member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, m)
	m.inbox.Close()
}

func (r *room) broadcast(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members {
		m.send(line)
	}
}

// close sends notice as the last line to every member, including any that joins later.
func (r *room) close(notice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members {
		m.send(notice)
		m.inbox.Close()
	}
	r.members, r.closed, r.notice = nil, true, notice
}
