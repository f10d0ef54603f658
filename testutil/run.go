package testutil

import (
	"context"
	"testing"

	"github.com/belay/belay/internal/arg"
)

// A Scenario is a test that runs in virtual time, inside a [testing/synctest]
// bubble. It must make its own channels, timers and contexts, and it must use
// the t that it is given, not that of the enclosing test.
//
// t.Context() ends when the scenario has returned, just before its cleanups.
type Scenario = func(t testing.TB, ctx context.Context)

// Run runs fn once, in virtual time. It stops the test if fn fails an assertion,
// panics, deadlocks or leaks, and prints the stacks that matter.
//
// A leak is a goroutine that is still there a virtual minute after fn and its
// cleanups have returned. Run cancels ctx only after that check.
func Run(t *testing.T, fn Scenario) {
	t.Helper()
	arg.NotNil("testutil.Run", "fn", fn == nil)
	requireRealTime("Run")
	tr := &trial{dir: testDirectory(), scenario: fn}
	tr.live = t.Output()
	tr.run(t)
	switch {
	case tr.fault != nil && tr.fault.message != "":
		t.Fatal(tr.fault.message)
	case tr.fault != nil:
		t.FailNow()
	case tr.Skipped():
		t.SkipNow()
	}
}

func requireRealTime(call string) {
	if self().bubble != 0 {
		panic("testutil." + call + ": called inside a scenario or a synctest bubble, and these do not nest")
	}
}
