package testutil

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/leaks"
)

// Main runs the package's tests, and then exits the process. If the tests pass
// but a goroutine remains, Main prints its stack and exits with a failure. Call
// it from TestMain.
//
// Main ignores the leaks that [Run], [Explore], [Survey] or [NoLeaks] has already
// reported. It passes opts to goleak.
func Main(m *testing.M, opts ...goleak.Option) {
	arg.NotNil("testutil.Main", "m", m == nil)
	status := exitStatus(m.Run())
	var reported []goleak.Option
	if status == 0 {
		for _, function := range leaks.ReportedFunctions() {
			reported = append(reported, goleak.IgnoreAnyFunction(function))
		}
	}
	goleak.VerifyTestMain(status, append(reported, opts...)...)
}

// An exitStatus is a [goleak.TestingM] for tests that have already run.
type exitStatus int

func (s exitStatus) Run() int { return int(s) }

// NoLeaks fails the test if a goroutine that the test started, directly or not,
// still exists a few seconds after the test and its cleanups have returned. Call
// it at the start of the test, on the test's own goroutine. It is for tests that
// use real I/O; for other tests, prefer [Run].
//
// NoLeaks works in parallel tests, because it recognizes the test's goroutines by
// a profiler label, which each go statement copies. So it misses a goroutine that
// a timer starts, as in [time.AfterFunc], and one that replaces its labels. [Main]
// catches those.
func NoLeaks(t testing.TB) {
	t.Helper()
	if inBubble() {
		return // the bubble has its own check
	}
	dir, tracker := callsite.TestDir(), leaks.Track()
	t.Cleanup(func() {
		t.Helper()
		if stacks := tracker.Wait(dir); stacks != "" {
			t.Errorf("leak: still there after the test ended:\n%s", stacks)
		}
	})
}
