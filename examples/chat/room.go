package main

import (
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/stream"
)

var errSlow = errors.New("too slow")

// A member is a client as the room sees it. Closing its inbox asks it to deliver
// what is there and hang up. Canceling its token cuts it off.
type member struct {
	inbox *stream.Queue[string]
	token *cancel.Token
}

// tell never waits, so a client that has stopped reading holds up nobody else.
func (m *member) tell(line string) {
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
		m.tell(r.notice)
		m.inbox.Close()
		return
	}
	if r.members == nil {
		r.members = make(map[*member]bool)
	}
	r.members[m] = true
	m.tell(fmt.Sprintf("* welcome, %s (%d here)", name, len(r.members)))
}

// leave may be called twice.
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
		m.tell(line)
	}
}

// close makes notice the last line of every member, and of any who still joins.
func (r *room) close(notice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members {
		m.tell(notice)
		m.inbox.Close()
	}
	r.members, r.closed, r.notice = nil, true, notice
}
