package testutil

import (
	"context"
	"testing"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/explorer/trial"
	"github.com/belay/belay/internal/stack"
)

// A Scenario is a test that runs in virtual time, inside a [testing/synctest]
// bubble: the clock advances only when every goroutine is blocked, and then jumps
// to the next timer. It must make its own channels, timers and contexts. It must
// use the t that it is given, not that of the enclosing test. With [RealTime]
// there is no bubble, and it may use things that were made outside it.
//
// t.Context() is canceled after the scenario returns, just before its cleanups run.
type Scenario = func(t testing.TB, ctx context.Context)

// Run runs fn once, in virtual time. If fn fails an assertion, panics, deadlocks
// or leaks a goroutine, Run prints the relevant stacks and stops the test, as
// t.Fatal does.
//
// A goroutine has leaked if it still exists one virtual minute after fn and its
// cleanups have returned. Run cancels ctx only after that check, so a goroutine
// that exits only when ctx is canceled is a leak.
func Run(t *testing.T, fn Scenario) {
	t.Helper()
	checkScenario("testutil.Run", fn)
	trial.Test(t, fn)
}

// checkScenario panics, naming caller, if fn cannot be run from this goroutine.
func checkScenario(caller string, fn Scenario) {
	arg.NotNil(caller, "fn", fn == nil)
	if inBubble() {
		panic(caller + ": called inside a scenario or a synctest bubble, and these do not nest")
	}
}

// inBubble reports whether the calling goroutine is in a synctest bubble.
func inBubble() bool { return stack.Current().Bubble != 0 }
