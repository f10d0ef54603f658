package testutil

import (
	"context"
	"testing"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer"
)

// Explore runs fn many times, and cancels its ctx at a different await point
// each time. An await point is a place where code can notice a cancellation; the
// package documentation lists the kinds.
//
// The first run does not cancel, and records the await points that fn passes.
// For each of them, Explore then makes one run that cancels ctx just before the
// point, and one that cancels it once the goroutine is parked (blocked) there. If
// a Belay call parks, but finishes before virtual time advances, Explore makes a
// third run that cancels ctx at the moment when the call parks.
//
// Each run is in virtual time, as in [Run], unless [RealTime] or [Through] is
// given. Explore never cancels t.Context() before fn returns, so fn can use it to
// retry a call or to check the outcome.
//
// A run fails if it fails an assertion, panics, leaks a goroutine or deadlocks.
// Explore then marks the test as failed, and continues. It reports runs that fail
// in the same way together, with a command that repeats one of them. It also
// marks the test as failed if fn passes no await point, or passes await points
// only in its first run.
//
// fn must assert only what is true wherever the cancel comes. To find out whether
// ctx was canceled, use [context.Cause], because a call of ctx.Err is itself an
// await point.
//
//	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
//		q := stream.NewQueue[string](1)
//		if err := q.Send(ctx, "job"); err != nil {
//			require.NoError(t, q.Send(t.Context(), "job"))
//		}
//		assert.Equal(t, 1, q.Len())
//	})
func Explore(t *testing.T, fn Scenario, opts ...Option) Report {
	t.Helper()
	checkScenario("testutil.Explore", fn)
	return newReport(explorer.Explore(t, fn, newConfig("testutil.Explore", opts)))
}

// Survey is like [Explore], but a run that fails is only listed in the report,
// and does not fail the test. Use it to show that a scenario catches a bug.
//
// The test still fails if there is a data race, if fn passes no await point, or
// if it passes await points only in its first run.
func Survey(t *testing.T, fn Scenario, opts ...Option) Report {
	t.Helper()
	checkScenario("testutil.Survey", fn)
	return newReport(explorer.Survey(t, fn, newConfig("testutil.Survey", opts)))
}

// Point adds an await point to your code. [Explore] cancels ctx here, and under
// [Schedules] other goroutines may run first. Outside an exploration, Point does
// nothing.
func Point(ctx context.Context) { await.Point(ctx) }

// A Report says what [Explore] or [Survey] did.
type Report struct {
	// Runs is the number of runs, including those that did not cancel.
	Runs int

	// Sites holds the file:line of each await point that was seen. The files are
	// relative to the test's directory.
	Sites []string

	// Skipped is the number of points that were not tried. Each pass through a
	// site counts as one point, and so does each request or reply under [Through].
	//
	// A point was not tried if the exploration stopped first, because [MaxRuns] was
	// reached, a run hung, or too many runs leaked or deadlocked. Nor was it tried
	// if the cancel never came in one of its runs, which is logged by site: the run
	// did not come back to the point, or did not stay parked there. A call of Err,
	// or a Belay call that had no need to wait, needs no cancel while parked.
	Skipped int

	// Failures has an element for each run that failed.
	Failures []Failure
}

// A Failure is one run that failed.
type Failure struct {
	// Point identifies the run, in the form that BELAY_POINT takes. For example,
	// "feed.go:42#3,parked,seed=7" canceled while parked on the third pass through
	// that line, in the schedule with seed 7. A run that did not cancel has the
	// line that called Explore, as in "feed_test.go:10,untouched". [Through]
	// adds points such as "proxy1#2,request" and "proxy1#2,reply".
	Point string

	// Kind is "assertion", "panic", "leak", "deadlock" or "slow".
	Kind string

	// Message is the run's log, followed by what went wrong.
	Message string
}

func newReport(r explorer.Report) Report {
	report := Report{Runs: r.Runs, Sites: r.Sites, Skipped: r.Skipped}
	for _, f := range r.Failures {
		report.Failures = append(report.Failures, Failure(f))
	}
	return report
}
