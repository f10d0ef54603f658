// Package leaks finds the goroutines that a test leaves behind in real time. It
// also remembers which leaks have been reported, so that the check at the end of
// a package's tests does not report them again.
//
// In a synctest bubble, where the explorer runs by default, package trial finds the
// leaks by itself: see its checkLeaks.
package leaks

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/plural"
	"github.com/belay/belay/internal/stack"
)

// labelKey is the key of the profiler label that a [Tracker] sets.
const labelKey = "belay.test"

var lastTrackerID atomic.Int64

// A Tracker follows the goroutines that one goroutine starts, directly or not.
// It sets a profiler label, which each go statement copies to the new goroutine.
type Tracker struct{ id string }

// NewTracker returns a Tracker that follows no goroutine yet.
func NewTracker() Tracker { return Tracker{strconv.FormatInt(lastTrackerID.Add(1), 10)} }

// Join makes tr follow the calling goroutine, whose labels it replaces.
func (tr Tracker) Join() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(labelKey, tr.id)))
}

// Track returns a new Tracker that the calling goroutine has joined.
func Track() Tracker {
	tr := NewTracker()
	tr.Join()
	return tr
}

// Untrack removes the calling goroutine's labels, so that no Tracker follows it
// or the goroutines that it starts later.
func Untrack() { pprof.SetGoroutineLabels(context.Background()) }

// Wait calls [Untrack], and waits a few seconds for the tracked goroutines to
// exit. It returns the stacks of those that remain, or "" if none does, and
// remembers them as reported.
func (tr Tracker) Wait(dir callsite.Dir) (stacks string) {
	Untrack()
	return waitForExit(dir, tr.groups)
}

// WaitForOwn is like Wait, for a caller that tr does not follow. It ignores a
// goroutine that a library started and that runs only library code. A client that
// outlives the tracked code may keep those, as net/http does for idle connections.
func (tr Tracker) WaitForOwn(dir callsite.Dir) (stacks string) {
	return waitForExit(dir, func() []group {
		startedByUser := sync.OnceValue(entryFunctionsStartedByUser)
		return slices.DeleteFunc(tr.groups(), func(g group) bool {
			return g.hasStarted() && !slices.ContainsFunc(callsite.NewStack(g.calls), isOwn) && !startedByUser()[entryFunction(g.calls)]
		})
	})
}

func isOwn(f *callsite.Frame) bool { return f.Owner == callsite.User || f.Owner == callsite.Belay }

// entryFunctionsStartedByUser returns the entry functions of the goroutines that
// the user's go statements started. The profile does not show those statements.
func entryFunctionsStartedByUser() map[string]bool {
	functions := map[string]bool{}
	for _, g := range stack.All() {
		if creator, ok := g.Creator(); ok && callsite.NewStack([]stack.Frame{creator})[0].Owner == callsite.User {
			functions[entryFunction(g.Calls())] = true
		}
	}
	return functions
}

// Stacks returns the stacks of the tracked goroutines.
func (tr Tracker) Stacks(dir callsite.Dir) string { return format(dir, tr.groups()) }

// waitForExit waits a few seconds for find to return nothing. It returns the
// stacks of what remains, and remembers those goroutines as reported.
func waitForExit(dir callsite.Dir, find func() []group) (stacks string) {
	var remaining []group
	retry(func() bool {
		remaining = find()
		return len(remaining) == 0
	})
	remaining = slices.DeleteFunc(remaining, func(g group) bool { return !g.hasStarted() })
	for _, g := range remaining {
		markFunctionReported(entryFunction(g.calls), g.size)
	}
	return format(dir, remaining)
}

func format(dir callsite.Dir, groups []group) string {
	var b strings.Builder
	for _, g := range groups {
		fmt.Fprintf(&b, "%s:\n%s", plural.Count(g.size, "goroutine"), dir.FormatStack(callsite.NewStack(g.calls)))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// A group is a number of goroutines that have the same stack.
type group struct {
	size  int
	calls []stack.Frame
}

// hasStarted reports whether the goroutines have begun to run. Until they have,
// the profile may show no calls for them.
func (g group) hasStarted() bool { return len(g.calls) > 0 }

// groups returns the tracked goroutines. It reads the goroutine profile, because
// whether a dump shows labels depends on GODEBUG. An entry looks like this:
//
//	2 @ 0x47d32e 0x41a3c5
//	# labels: {"belay.test":"1"}
//	#	0x5f1a18	main.work+0x18	/src/main.go:12
func (tr Tracker) groups() (found []group) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	_, entries, _ := strings.Cut(profile.String(), "\n")
	label := fmt.Sprintf("%q:%q", labelKey, tr.id)
	for entry := range strings.SplitSeq(entries, "\n\n") {
		// The first signal.Notify starts a goroutine that serves the whole process.
		if !strings.Contains(entry, label) || strings.Contains(entry, "\tos/signal.loop+") {
			continue
		}
		var g group
		size, _, _ := strings.Cut(entry, " ")
		g.size, _ = strconv.Atoi(size)
		for line := range strings.SplitSeq(entry, "\n") {
			if fields := strings.FieldsFunc(line, func(r rune) bool { return r == '\t' }); len(fields) == 4 {
				function, _, _ := strings.Cut(fields[2], "+0x")
				colon := strings.LastIndexByte(fields[3], ':')
				number, _ := strconv.Atoi(fields[3][colon+1:])
				g.calls = append(g.calls, stack.Frame{Function: function, File: fields[3][:max(colon, 0)], Line: number})
			}
		}
		found = append(found, g)
	}
	return found
}

// retry calls done, with doubling pauses, until it returns true or about three
// seconds have passed. That is how long a goroutine may take to exit.
func retry(done func() bool) {
	const longestPause = 2 * time.Second
	for pause := 100 * time.Microsecond; !done() && pause <= longestPause; pause *= 2 {
		time.Sleep(pause)
	}
}
