package testutil

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Ledger fails the test if something that was opened is not closed by the end,
// or is closed twice. Goroutines may share it. Make one with [NewLedger].
//
// In a [Scenario] the end is the leak check, so a goroutine that closes a value
// a little after the scenario has returned is in time.
type Ledger[T comparable] struct {
	t testing.TB

	mu     sync.Mutex
	open   map[T][]*frame // where each open that is outstanding was
	closed map[T]*frame   // where the last close was
}

// NewLedger returns an empty ledger that reports to t.
func NewLedger[T comparable](t testing.TB) *Ledger[T] {
	t.Helper()
	l := &Ledger[T]{t: t, open: map[T][]*frame{}, closed: map[T]*frame{}}
	if tr, ok := t.Context().Value(recorderKey{}).(*trial); ok {
		tr.push(&tr.checks, l.audit)
	} else {
		t.Cleanup(l.audit)
	}
	return l
}

// Open records v as open, and returns it. A value may be opened several times,
// and must then be closed as often.
func (l *Ledger[T]) Open(v T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[v] = append(l.open[v], userCaller())
	return v
}

// Close records v as closed. It has the shape of a discard hook.
func (l *Ledger[T]) Close(v T) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last, seen := l.closed[v]; {
	case len(l.open[v]) > 0:
		l.open[v], l.closed[v] = l.open[v][1:], userCaller()
	case seen:
		l.t.Errorf("%s was closed twice%s", show(v), where(", first at ", last))
	default:
		l.t.Errorf("%s was closed, but never opened", show(v))
	}
}

func (l *Ledger[T]) audit() {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines []string
	for v, opens := range l.open {
		for _, at := range opens {
			lines = append(lines, fmt.Sprintf("%s was opened%s and never closed", show(v), where(" at ", at)))
		}
	}
	slices.Sort(lines)
	const most = 10
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	if len(lines) > 0 {
		l.t.Error(strings.Join(lines, "\n"))
	}
}

// where names f if it is the user's.
func where(prefix string, f *frame) string {
	if f.owner != user {
		return ""
	}
	return prefix + f.String()
}
