package inject

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
	"github.com/belay/belay/internal/stack"
)

// A wait is what a goroutine is doing. Its text completes "it is blocked".
type wait string

const (
	working     wait = "working" // running, or in a system call
	onTimer     wait = "on a timer"
	onSend      wait = "on a channel send"
	onPipeWrite wait = "on a write to a pipe"
	onLock      wait = "on a lock"
	onGroup     wait = "on a WaitGroup"
	onCond      wait = "on a sync.Cond"
	onSemaphore wait = "on a semaphore"
	onReceive   wait = "on a channel receive"
	onSelect    wait = "in a select"
	onIO        wait = "on I/O"
	onLibrary   wait = "in a library" // which may have a timer of its own
)

// A goroutine is one that has the user's code on its stack.
type goroutine struct {
	stack.Goroutine
	calls []stack.Frame // innermost first
	user  []stack.Frame // those of calls that are the user's
	at    position      // of user[0]
	owner owner         // of user[0]
	root  string        // the outermost function of the module, or ""

	fromTest bool // the outermost of the user's frames is test code
	isTest   bool // it runs a test function or its cleanups
	inCall   bool // it is the goroutine that made the chosen call, which has not returned
	inRetry  bool // the same, for the retry of that call
	ofCall   bool // inCall is set, or the chosen call started it, directly or not
	ofRetry  bool // the same, for the retry

	wait wait
	channelWait
	since time.Time // from when it has been seen in this wait
	loops loopHistory
}

// newGoroutine returns nil if none of calls, which are g's, is the user's code.
func (r *run) newGoroutine(g stack.Goroutine, calls []stack.Frame) *goroutine {
	n := &goroutine{Goroutine: g, calls: calls}
	labeled := false
	for _, f := range calls {
		if owner := r.owner(f); owner != foreignCode {
			n.user, n.fromTest = append(n.user, f), owner == testCode
			if owner == moduleCode {
				n.root = f.Function
			}
		}
		labeled = labeled || strings.HasSuffix(f.Function, protocol.LabeledFunction)
		n.isTest = n.isTest || f.Function == "testing.tRunner"
	}
	if len(n.user) == 0 {
		return nil
	}
	n.at, n.owner = positionOf(n.user[0]), r.owner(n.user[0])

	header, _, _ := strings.Cut(g.Trace, "\n")
	n.ofCall = r.choice != nil && strings.Contains(header, r.choice.Label)
	n.ofRetry = strings.Contains(header, protocol.RetryLabel)
	n.inCall, n.inRetry = n.ofCall && labeled, n.ofRetry && labeled
	n.wait = r.classify(n)
	return n
}

func (src *source) classify(g *goroutine) wait {
	// The function that the user's code called, if it is not the runtime's.
	called := ""
	for _, f := range g.calls[:slices.Index(g.calls, g.user[0])] {
		if !strings.HasPrefix(f.Function, "runtime.") {
			called = f.Function
		}
	}
	switch state, innermost := g.State, g.calls[0].Function; {
	case innermost == "time.Sleep":
		return onTimer
	case strings.HasPrefix(state, "sync.") && strings.Contains(state, "Mutex"):
		return onLock
	case state == "IO wait":
		return onIO
	case !strings.HasPrefix(state, "sync.") && !strings.HasPrefix(state, "chan ") && !strings.HasPrefix(state, "select"):
		return working
	case innermost == "io.(*pipe).write":
		if slices.ContainsFunc(g.user, src.packageMakesPipe) {
			return onPipeWrite
		}
		return onIO // whoever made the pipe must close it, as with a connection
	case innermost == "io.(*pipe).read":
		return onReceive
	case strings.HasSuffix(called, "/semaphore.(*Weighted).Acquire"):
		g.channelWait = channelWait{lines: [2]int{g.at.line, g.at.line}, hasContext: true, sharedState: true, isBuffered: true}
		return onSemaphore
	case called == "sync.(*WaitGroup).Wait", strings.HasSuffix(called, "/errgroup.(*Group).Wait"):
		return onGroup
	case called == "sync.(*Cond).Wait":
		g.channelWait = channelWait{lines: [2]int{g.at.line, g.at.line}, sharedState: true}
		return onCond
	case called != "":
		return onLibrary
	}
	switch g.channelWait = src.channelWaitAt(g.at); {
	case g.hasTimer:
		return onTimer
	case strings.HasPrefix(g.State, "chan send"):
		return onSend
	case strings.HasPrefix(g.State, "chan receive"):
		return onReceive
	}
	return onSelect
}

func (g *goroutine) inModule() bool { return g.root != "" }

// isBlocked reports whether g needs another goroutine or process to wake it.
func (g *goroutine) isBlocked() bool {
	return g.Leaked || g.wait != working && g.wait != onTimer && g.wait != onLibrary
}

// isStuck reports whether g is blocked in a way that no healthy goroutine stays
// in for long. An idle loop waits to receive; it does not wait to send or to lock.
func (g *goroutine) isStuck() bool {
	return g.wait == onSend || g.wait == onPipeWrite || g.wait == onLock
}

// cannotGiveUp reports whether g is stuck, or is sending in a select statement
// that has no case for a context.
func (g *goroutine) cannotGiveUp() bool {
	return g.isStuck() || g.wait == onSelect && g.sends && !g.hasContext
}

// isWriting reports whether g is blocked in a write to a connection or a pipe.
func (g *goroutine) isWriting() bool {
	return (g.wait == onIO || g.wait == onLibrary || g.wait == onPipeWrite) &&
		slices.ContainsFunc(g.calls[:slices.Index(g.calls, g.user[0])], func(f stack.Frame) bool { return strings.HasSuffix(f.Function, ").Write") })
}

// isUnwinding reports whether g is running deferred calls after t.FailNow or a panic.
func (g *goroutine) isUnwinding() bool {
	return slices.ContainsFunc(g.calls, func(f stack.Frame) bool { return f.Function == "panic" || f.Function == "runtime.Goexit" })
}
