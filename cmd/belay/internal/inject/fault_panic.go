package inject

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
	"github.com/belay/belay/internal/stack"
)

// crashStart matches the first line that the runtime prints when a process crashes.
var crashStart = regexp.MustCompile(`(?m)(?:^panic|^fatal error): (.*?)(?: \[recovered.*\])?$`)

// allPanics returns the panics of the run's handlers, and the one that ended it.
func (r *run) allPanics() []protocol.Panic {
	all := crashStart.FindAllStringSubmatchIndex(r.output, -1)
	if len(all) == 0 {
		return r.panics
	}
	m := all[len(all)-1]
	return append(slices.Clip(r.panics), protocol.Panic{Value: r.output[m[2]:m[3]], Stack: r.output[m[1]:]})
}

// panicked returns p's goroutine as it was when the panic began, or nil if that
// was not in the user's code.
func (r *run) panicked(p protocol.Panic) *goroutine {
	entries := stack.Parse(p.Stack)
	if len(entries) == 0 {
		return nil
	}
	calls := entries[0].Calls()
	for i, f := range slices.Backward(calls) {
		if f.Function == "panic" {
			calls = calls[i+1:] // the others are deferred calls
			break
		}
	}
	return r.newGoroutine(entries[0], calls)
}

// panicFault returns a fault if the module's code panicked, and the test did not
// bring that about by misusing it.
func (r *run) panicFault() *fault {
	for _, p := range r.allPanics() {
		g := r.panicked(p)
		if g == nil || g.owner != moduleCode || !r.isModulesPanic(g, p.Value) || r.test.baseline.panickedAt(g.at) {
			continue
		}
		f := newFault(kindPanic, g, "panic: "+firstLine(p.Value))
		f.isCertain = true
		if s := r.sites[r.plan.Site]; s != nil && p.Value == "close of closed channel" {
			f.places = append(f.places, s.position) // either close may come second
		}
		return f
	}
	return nil
}

func (r *run) panickedAt(at position) bool {
	return slices.ContainsFunc(r.allPanics(), func(p protocol.Panic) bool {
		g := r.panicked(p)
		return g != nil && g.at == at
	})
}

var (
	// brokenSynchronization matches the panics that no argument can cause.
	brokenSynchronization = regexp.MustCompile(`closed channel|^concurrent map`)

	mustFunction = regexp.MustCompile(`\.[mM]ust`)
)

func (r *run) isModulesPanic(g *goroutine, value string) bool {
	library := g.calls[:slices.Index(g.calls, g.user[0])]
	switch {
	case slices.ContainsFunc(library, isTestLibrary), strings.HasPrefix(value, "deadlock: "), value == "net/http: abort Handler":
		return false
	case slices.ContainsFunc(g.calls, func(f stack.Frame) bool { return mustFunction.MatchString(f.Function) }):
		return false // it is documented to panic on an error
	case r.usedTestsNil(g, value):
		return false
	case g.ofCall, g.ofRetry:
		// A nil pointer that a cancel left behind is the module's, unless the first
		// call may have used up one of the arguments.
		return !r.isDoubtfulRetry(g) || strings.HasPrefix(value, "runtime error: ") && r.takesOnlyValues()
	case g.fromTest:
		// The test may be using the nil or empty result of a call that failed, or
		// releasing what it did not get, or using an object that panics on purpose
		// once it has been stopped.
		return brokenSynchronization.MatchString(value)
	}
	return !r.callFailed() || brokenSynchronization.MatchString(value)
}

// takesOnlyValues reports whether the chosen call's arguments are known to hold no
// state, such as a position in a stream.
func (r *run) takesOnlyValues() bool {
	fn := r.entries[r.plan.Call].callee
	return fn != nil && !hasParam(fn, func(t types.Type) bool {
		switch t.(type) {
		case *types.Basic, *types.Slice, *types.Struct:
			return false
		}
		return true
	})
}

// isTestLibrary reports whether f belongs to package testing, or to a library of
// mocks. These panic when they are used after the end of a test, or once too often.
func isTestLibrary(f stack.Frame) bool {
	return strings.HasPrefix(f.Function, "testing.") || strings.Contains(f.Function, "mock.") || strings.Contains(f.Function, "test.")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}
