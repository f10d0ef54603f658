package trial

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/stack"
)

// goroutines returns the scenario's goroutines, in order of ID. It stops the
// world, so a trial that passes must not need it (3).
func (tr *Trial) goroutines() []stack.Goroutine {
	bubble, supervisor := int(tr.bubbleID.Load()), int(tr.supervisorID.Load())
	all := stack.All()
	slices.SortFunc(all, func(a, b stack.Goroutine) int { return cmp.Compare(a.ID, b.ID) })
	inBubble := map[int]bool{}
	for _, g := range all {
		inBubble[g.ID] = g.Bubble == bubble
	}
	// While a goroutine assists the garbage collector, a dump shows no bubble for it.
	for _, g := range all {
		if g.Bubble == 0 && !DurablyBlocked(g) && inBubble[g.Parent()] {
			inBubble[g.ID] = true
		}
	}
	return slices.DeleteFunc(all, func(g stack.Goroutine) bool {
		return bubble == 0 || !inBubble[g.ID] || g.ID == supervisor ||
			strings.Contains(g.Trace, "testing/synctest.Test(") ||
			strings.Contains(g.Trace, "testing/synctest.testingSynctestTest(")
	})
}

// OtherGoroutines returns the scenario's goroutines, except the calling one. It
// stops the world.
func (tr *Trial) OtherGoroutines() []stack.Goroutine {
	self := stack.Current().ID
	return slices.DeleteFunc(tr.goroutines(), func(g stack.Goroutine) bool { return g.ID == self })
}

// InBubble reports whether the calling goroutine is in the trial's bubble.
func (tr *Trial) InBubble() bool {
	return !tr.RealTime && int64(stack.Current().Bubble) == tr.bubbleID.Load()
}

// DurablyBlocked reports whether g is blocked, and nothing outside its bubble
// can wake it. Virtual time advances when that is true of the whole bubble.
func DurablyBlocked(g stack.Goroutine) bool {
	return g.Durable || strings.HasSuffix(g.State, "(nil chan)") || strings.HasSuffix(g.State, "(no cases)")
}

// ExternallyBlocked reports whether g waits for something that may be outside
// its bubble, such as a mutex or I/O. That keeps virtual time from advancing.
func ExternallyBlocked(g stack.Goroutine) bool { return externalWait(g) != "" }

// What an externally blocked goroutine waits for, in the words of a failure.
const (
	waitMutex     = "a mutex"
	waitIO        = "real I/O"
	waitChannel   = "a channel made outside the scenario"
	waitWaitGroup = "a WaitGroup from outside the scenario"
)

// externalWait returns what g waits for, or "" if it is not externally blocked.
func externalWait(g stack.Goroutine) string {
	switch {
	case DurablyBlocked(g):
		return ""
	case strings.Contains(g.State, "Mutex"):
		return waitMutex
	case g.State == "IO wait", g.State == "syscall":
		return waitIO
	case strings.HasPrefix(g.State, "chan "), g.State == "select":
		return waitChannel
	case strings.HasPrefix(g.State, "sync."):
		return waitWaitGroup
	}
	return ""
}
