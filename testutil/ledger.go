package testutil

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/trial"
)

// A Ledger tracks values that must be closed, such as connections. It fails the
// test if a value is still open at the end of the test, or is closed more often
// than it was opened. It is safe for concurrent use. Use [NewLedger] to make one.
//
// In a [Scenario], open values are checked at the same time as leaks, one virtual
// minute after the cleanups, or under [RealTime] once the goroutines have exited.
// So a goroutine may close a value shortly after the scenario has returned.
//
// Values are identified by ==. If T is an interface type, a value that cannot be
// compared fails the test.
type Ledger[T comparable] struct {
	t testing.TB

	mu     sync.Mutex              // guards the maps
	open   map[T][]*callsite.Frame // the calls of Open that no Close has matched yet
	closed map[T]*callsite.Frame   // the last call of Close that matched one
}

// NewLedger returns an empty ledger that reports to t.
func NewLedger[T comparable](t testing.TB) *Ledger[T] {
	t.Helper()
	l := &Ledger[T]{t: t, open: map[T][]*callsite.Frame{}, closed: map[T]*callsite.Frame{}}
	trial.CheckAtEnd(t, l.checkAllClosed)
	return l
}

// Open records v as open, and returns it. A value may be opened several times,
// and must then be closed the same number of times.
func (l *Ledger[T]) Open(v T) T {
	if !reflect.ValueOf(v).Comparable() {
		l.t.Helper()
		l.t.Errorf(notComparableFormat, v)
		return v
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[v] = append(l.open[v], callsite.UserCaller())
	return v
}

// Close records v as closed. It can be passed as a discard hook, such as that of
// Task.OnDiscard in package future.
func (l *Ledger[T]) Close(v T) {
	l.t.Helper()
	if !reflect.ValueOf(v).Comparable() {
		l.t.Errorf(notComparableFormat, v)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last, seen := l.closed[v]; {
	case len(l.open[v]) > 0:
		l.open[v], l.closed[v] = l.open[v][1:], callsite.UserCaller()
	case seen:
		l.t.Errorf("%s was closed twice%s", formatValue(v), userPosition(", first at ", last))
	default:
		l.t.Errorf("%s was closed, but never opened", formatValue(v))
	}
}

// notComparableFormat is the message for a value that would panic as a map key.
const notComparableFormat = "a Ledger cannot track a value of type %T, which cannot be compared; track a pointer or an ID instead"

func (l *Ledger[T]) checkAllClosed() {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines []string
	for v, opens := range l.open {
		for _, at := range opens {
			lines = append(lines, fmt.Sprintf("%s was opened%s and never closed", formatValue(v), userPosition(" at ", at)))
		}
	}
	slices.Sort(lines)
	const maxShown = 10
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], fmt.Sprintf("and %d more", len(lines)-maxShown))
	}
	if len(lines) > 0 {
		l.t.Error(strings.Join(lines, "\n"))
	}
}

// userPosition returns prefix and f's position, or "" if f is not the user's code.
func userPosition(prefix string, f *callsite.Frame) string {
	if f.Owner != callsite.User {
		return ""
	}
	return prefix + f.String()
}
