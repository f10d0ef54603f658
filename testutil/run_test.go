package testutil_test

import (
	"context"
	"io"
	"os"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestRunIsInVirtualTime(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		require.NoError(t, sleepInPlainGo(ctx, 1000*time.Hour))
		synctest.Wait()
		assert.Equal(t, 1000*time.Hour, time.Since(start))
	})
}

func TestRunEndsTheTestContextThenCleansUpThenCancels(t *testing.T) {
	var events []string
	canceled := false
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		context.AfterFunc(ctx, func() { canceled = true })
		t.Cleanup(func() { events = append(events, "first") })
		t.Cleanup(func() {
			assert.Error(t, t.Context().Err())
			assert.NoError(t, ctx.Err())
			t.Cleanup(func() { events = append(events, "nested") })
			events = append(events, "second")
		})
		assert.NoError(t, t.Context().Err())
	})
	assert.Equal(t, []string{"second", "nested", "first"}, events)
	assert.True(t, canceled)
}

func TestRunGivesGoroutinesAVirtualMinute(t *testing.T) {
	ended := false
	testutil.Run(t, func(testing.TB, context.Context) {
		go func() {
			time.Sleep(59 * time.Second)
			ended = true
		}()
	})
	assert.True(t, ended)
}

func TestRunReportsAGoroutineThatOnlyTheCancelWouldEnd(t *testing.T) {
	site := siteBelow(4)
	out := failsInChild(t, func() {
		testutil.Run(t, func(_ testing.TB, ctx context.Context) {
			for range 3 {
				go func() { <-ctx.Done() }()
			}
		})
	})
	assert.Contains(t, out, "leak: ")
	assert.Contains(t, out, "3 goroutines [chan receive]:")
	assert.Contains(t, out, site)
	assert.NotContains(t, out, "trial.go")
}

func TestRunReportsADeadlockAndStillCleansUp(t *testing.T) {
	site := siteBelow(4)
	out := failsInChild(t, func() {
		testutil.Run(t, func(t testing.TB, _ context.Context) {
			t.Cleanup(func() { t.Log("cleaned up") })
			<-make(chan int)
		})
	})
	assert.Contains(t, out, "deadlock: ")
	assert.Contains(t, out, site)
	assert.Contains(t, out, "cleaned up")
}

func TestRunReportsAPanic(t *testing.T) {
	site := siteBelow(2)
	out := failsInChild(t, func() {
		testutil.Run(t, func(testing.TB, context.Context) { panic("boom") })
	})
	assert.Contains(t, out, "panic: boom")
	assert.Contains(t, out, site)
}

func TestRunFailsOnGoexit(t *testing.T) {
	out := failsInChild(t, func() {
		testutil.Run(t, func(testing.TB, context.Context) { runtime.Goexit() })
	})
	assert.Contains(t, out, "runtime.Goexit")
}

func TestRunReportsTheCallerOfAHelper(t *testing.T) {
	helper := func(t testing.TB) {
		t.Helper()
		t.Fatal("no good")
	}
	site := siteBelow(2)
	out := failsInChild(t, func() {
		testutil.Run(t, func(t testing.TB, _ context.Context) { helper(t) })
		t.Log("went on")
	})
	assert.Contains(t, out, site+": no good")
	assert.NotContains(t, out, "went on")
}

func TestASkipInAScenarioSkipsTheTest(t *testing.T) {
	skip := func(t testing.TB, _ context.Context) { t.Skip("not today") }
	var run, explore *testing.T
	t.Run("Run", func(t *testing.T) { run = t; testutil.Run(t, skip) })
	t.Run("Explore", func(t *testing.T) { explore = t; testutil.Explore(t, skip) })
	assert.True(t, run.Skipped())
	assert.True(t, explore.Skipped())
}

func TestAHungBubbleNamesItsCause(t *testing.T) {
	outside := make(chan int)
	for name, c := range map[string]struct {
		want     string
		scenario testutil.Scenario
	}{
		"mutex": {"waits for a mutex", func(testing.TB, context.Context) {
			var mu sync.Mutex
			mu.Lock()
			time.AfterFunc(time.Second, mu.Unlock)
			mu.Lock()
		}},
		"io": {"waits for real I/O", func(t testing.TB, _ context.Context) {
			r, w, err := os.Pipe()
			require.NoError(t, err)
			defer w.Close()
			_, _ = io.ReadAll(r)
		}},
		"channel": {"a channel made outside", func(testing.TB, context.Context) { <-outside }},
		"ticker": {"a ticker", func(testing.TB, context.Context) {
			go func() {
				for range time.Tick(time.Second) {
					runtime.Gosched()
				}
			}()
			select {}
		}},
		"timers": {"a ticker", func(testing.TB, context.Context) {
			var again func()
			again = func() { time.AfterFunc(time.Second, again) }
			again()
			select {}
		}},
		"spin": {"spins", func(testing.TB, context.Context) {
			for {
				runtime.Gosched()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			patience := "BELAY_PATIENCE=240ms"
			if name == "spin" {
				patience = "BELAY_PATIENCE=36ms"
			}
			out := failsInChild(t, func() { testutil.Run(t, c.scenario) }, patience)
			assert.Contains(t, out, c.want)
			if name == "io" || name == "channel" {
				assert.Contains(t, out, "RealTime")
			}
			assert.Regexp(t, `run_test.go:\d+: testutil_test`, out)
		})
	}
}

func TestBadArgumentsPanicWithTheirName(t *testing.T) {
	assert.PanicsWithValue(t, "testutil.Run: fn is nil", func() { testutil.Run(t, nil) })
	assert.PanicsWithValue(t, "testutil.Explore: fn is nil", func() { testutil.Explore(t, nil) })
	assert.PanicsWithValue(t, "testutil.Resumes: open is nil", func() { testutil.Resumes[int](t, nil, nil) })
	assert.PanicsWithValue(t, "testutil.MaxRuns: n must be positive, not 0", func() { testutil.MaxRuns(0) })
	assert.PanicsWithValue(t, "testutil.Schedules: n must be positive, not 0", func() { testutil.Schedules(0) })
	assert.Panics(t, func() { testutil.Grace(-1) })
	testutil.Run(t, func(inner testing.TB, _ context.Context) {
		assert.Panics(inner, func() { testutil.Run(t, func(testing.TB, context.Context) {}) })
	})
}
