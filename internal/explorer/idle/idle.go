// Package idle waits, in real time, for goroutines to block. It stands in for
// synctest.Wait outside a bubble.
//
// It reads goroutine dumps instead of allowing a fixed time. A goroutine that has
// been woken is runnable in a dump, however long a busy machine makes it wait.
package idle

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/stack"
)

const (
	// pause is the time between two dumps. It lets the runtime poll the network.
	pause = time.Millisecond

	// idleDumps is how many dumps in a row must show that nothing can run.
	idleDumps = 2

	// maxDumps limits a wait, since a parallel test may never block.
	maxDumps = 100
)

// Wait returns once the other goroutines of the process are blocked and pending
// returns false, or else after maxDumps dumps. It ignores synctest bubbles.
func Wait(pending func() bool) {
	for dumps, idle := 0, 0; dumps < maxDumps && idle < idleDumps; dumps++ {
		time.Sleep(pause)
		if idle++; pending() || slices.ContainsFunc(stack.All(), isBusy) {
			idle = 0
		}
	}
}

// isBusy reports whether g can make progress, and is not in Wait or in a bubble.
func isBusy(g stack.Goroutine) bool {
	switch {
	case g.Bubble != 0, Parked(g), strings.Contains(g.State, "Mutex"), strings.Contains(g.Trace, "/explorer/idle.Wait("):
		return false
	case g.State == "syscall":
		// The system calls of package net do not block. Others may last as long
		// as the test, as the wait for a server's process does.
		return strings.Contains(g.Trace, "\nnet.")
	}
	return true
}

// Parked reports whether g waits for a channel, a timer, the network, a Cond or
// a WaitGroup. A mutex does not count, since most are held for only an instant.
func Parked(g stack.Goroutine) bool {
	return slices.ContainsFunc([]string{"chan ", "select", "sleep", "IO wait", "sync.Cond", "sync.WaitGroup"},
		func(state string) bool { return strings.HasPrefix(g.State, state) })
}
