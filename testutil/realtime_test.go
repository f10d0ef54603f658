package testutil_test

import (
	"context"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/testutil"
)

// sleepUntilCanceled returns a scenario that sleeps for an hour in the two runs that
// cancel, and not at all in the others. So a cancel while parked cannot be late.
func sleepUntilCanceled(sleep func(context.Context, time.Duration) error, then testutil.Scenario) testutil.Scenario {
	runs := 0
	return func(t testing.TB, ctx context.Context) {
		d := time.Duration(0)
		if runs++; runs == 3 || runs == 5 {
			d = time.Hour
		}
		_ = sleep(ctx, d)
		then(t, ctx)
	}
}

// sleepAfterPoint has its await point on another line than its wait.
func sleepAfterPoint(ctx context.Context, d time.Duration) error {
	canceled := make(chan struct{})
	defer context.AfterFunc(ctx, func() { close(canceled) })()
	testutil.Point(ctx)
	select {
	case <-time.After(d):
	case <-canceled:
	}
	return context.Cause(ctx)
}

func TestRealTimeCancelsBeforeAndWhileParked(t *testing.T) {
	for name, sleep := range map[string]func(context.Context, time.Duration) error{"Belay": cancel.Sleep, "plain Go": sleepInPlainGo, "Point": sleepAfterPoint} {
		t.Run(name, func(t *testing.T) {
			report := testutil.Survey(t, sleepUntilCanceled(sleep, failIfCanceled), testutil.RealTime())
			require.Len(t, report.Sites, 1)
			assert.Equal(t, []string{report.Sites[0] + "#1,before", report.Sites[0] + "#1,parked"}, failedPoints(report))
			assert.Zero(t, report.Skipped)
		})
	}
}

func TestRealTimeNamesEachKindOfFailure(t *testing.T) {
	for kind, fail := range map[string]func(testing.TB){
		"assertion": func(t testing.TB) { testutil.NewLedger[int](t).Open(1) },
		"panic":     func(testing.TB) { panic("no") },
		"leak":      func(testing.TB) { go blockForever() },
		"deadlock":  func(testing.TB) { blockForever() },
		"slow":      func(t testing.TB) { assert.Eventually(t, t.Failed, time.Minute, time.Millisecond) },
	} {
		t.Run(kind, func(t *testing.T) {
			opts, patience := []testutil.Option{testutil.RealTime(), testutil.MaxRuns(3)}, "BELAY_PATIENCE=1m"
			switch kind {
			case "slow":
				opts = append(opts, testutil.Grace(time.Millisecond))
			case "deadlock":
				patience = "BELAY_PATIENCE=240ms"
			}
			passesInChild(t, func() { // Main must not report the goroutines again
				cleanups := 0
				report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
					t.Cleanup(func() { cleanups++ })
					if ctx.Err() != nil {
						fail(t)
					}
				}, opts...)
				require.Equal(t, []string{kind}, failureKinds(report))
				assert.Contains(t, report.Failures[0].Message, "_test.go:")
				assert.Equal(t, 3, cleanups)
			}, patience)
		})
	}
}

func TestALibraryFunctionThatTheScenarioStartsCanLeak(t *testing.T) {
	passesInChild(t, func() {
		report := testutil.Survey(t, func(testing.TB, context.Context) { go time.Sleep(time.Hour) }, testutil.RealTime())
		assert.Equal(t, []string{"leak"}, failureKinds(report))
	})
}

func TestAGoroutineThatTheCancelOfATurnStartsCanLeak(t *testing.T) {
	passesInChild(t, func() {
		p := testutil.NewProxy(t, serveTCP(t, echo))
		report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
			defer context.AfterFunc(ctx, blockForever)()
			roundTrip(t, dial(t, p))
		}, testutil.Through(p), testutil.MaxRuns(3))
		assert.Equal(t, []string{"leak"}, failureKinds(report))
	})
}

func TestARunThatSpoilsSharedStateIsNamed(t *testing.T) {
	site := siteBelow(5)
	out := failsInChild(t, func() {
		spoiled := false
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			require.False(t, spoiled)
			spoiled = ctx.Err() != nil
		}, testutil.RealTime())
	})
	assert.Contains(t, out, "failed with no cancel")
	assert.Contains(t, out, "the last to cancel was "+site+"#1,before")
}

func TestACancelThatNeverCameIsSkippedAndLogged(t *testing.T) {
	for hint, opts := range map[string][]testutil.Option{"use RealTime": nil, "Through can hold": {testutil.RealTime()}} {
		t.Run(hint[:3], func(t *testing.T) {
			site := siteBelow(3)
			out := passesInChild(t, func() {
				report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
					_ = ctx.Done()
					_ = ctx.Err()
					_ = cancel.Check(ctx)
				}, opts...)
				assert.Equal(t, 1, report.Skipped)
			})
			assert.Regexp(t, "the cancel never came at "+site+" in 1 run.*"+hint, out)
		})
	}
}

func TestAReplayWhoseCancelNeverCameSaysSo(t *testing.T) {
	site := siteBelow(2)
	out := passesInChild(t, func() {
		report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) { _ = ctx.Done() })
		assert.Equal(t, 1, report.Skipped)
	}, "BELAY_POINT="+site+"#1,parked")
	assert.Contains(t, out, "the cancel never came at "+site)
}

func TestAPointThatIsNeverCanceledIsSkippedAndNotCovered(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("BELAY_COVERDIR", dir)
	for _, opts := range [][]testutil.Option{nil, {testutil.RealTime()}} {
		runs := 0
		missed, tried := siteBelow(3), siteBelow(5)
		report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			if runs++; runs <= 1+len(opts) {
				testutil.Point(ctx)
			}
			testutil.Point(ctx)
		}, opts...)
		assert.Equal(t, 1, report.Skipped)

		files, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		require.Len(t, files, 1)
		records, err := os.ReadFile(files[0])
		require.NoError(t, err)
		assert.Contains(t, string(records), tried+"\n")
		assert.NotContains(t, string(records), missed+"\n")
		require.NoError(t, os.Remove(files[0]))
	}
}

func TestADialInABubblePointsToRealTime(t *testing.T) {
	out := passesInChild(t, func() {
		addr := serveTCP(t, echo)
		testutil.Survey(t, func(_ testing.TB, ctx context.Context) {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr); err == nil {
				_ = conn.Close()
			}
		}, testutil.MaxRuns(1))
	})
	assert.Contains(t, out, "calls net in virtual time")
	assert.Contains(t, out, "pass testutil.RealTime()")
}

func TestAClientOfAnOutsideServerPointsToRealTime(t *testing.T) {
	out := failsInChild(t, func() {
		s := newStore(t, (*httptest.Server).Start)
		testutil.Explore(t, s.failIfAFailedPutIsStored)
	}, "BELAY_PATIENCE=240ms")
	assert.Contains(t, out, "calls net/http in virtual time")
}

func TestAFatalErrorFromOutsideTheBubblePointsToRealTime(t *testing.T) {
	out := failsInChild(t, func() {
		jobs := make(chan chan int)
		go func() { close(<-jobs) }()
		testutil.Run(t, func(testing.TB, context.Context) {
			jobs <- make(chan int)
			<-jobs
		})
	})
	assert.Contains(t, out, "fatal error: close of synctest channel from outside bubble")
	assert.Contains(t, out, "ThenExploreWithRealTime")
}

func TestSchedulesNeedVirtualTime(t *testing.T) {
	assert.PanicsWithValue(t, "testutil.Explore: Schedules needs virtual time, so it cannot be used with RealTime or Through", func() {
		testutil.Explore(t, func(testing.TB, context.Context) {}, testutil.Schedules(1), testutil.RealTime())
	})
}
