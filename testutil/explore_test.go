package testutil_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func TestExploreCancelsBeforeAndDuringEachWait(t *testing.T) {
	t.Parallel()
	site := siteBelow(3)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		for cancel.Sleep(ctx, time.Second) == nil && time.Since(start) < 2*time.Second {
			continue
		}
		assert.NoError(t, t.Context().Err())
		t.Log(time.Since(start))
		failIfCanceled(t, ctx)
	})
	assert.Equal(t, 5, report.Runs)
	assert.Equal(t, []string{site}, report.Sites)
	assert.Zero(t, report.Skipped)
	require.Equal(t, []string{site + "#1,before", site + "#1,parked", site + "#2,before", site + "#2,parked"}, failedPoints(report))
	for i, elapsed := range []string{" 0s", " 1ns", " 1s", " 1.000000001s"} {
		assert.True(t, strings.HasSuffix(report.Failures[i].Message, elapsed), report.Failures[i].Message)
	}
}

func TestExploreCancelsAWaitThatTakesNoVirtualTime(t *testing.T) {
	site := siteBelow(4)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		p := future.NewPromise[int]()
		go func() { synctest.Wait(); p.Resolve(1) }()
		_, err := p.Await(ctx)
		require.NoError(t, err)
	})
	assert.Equal(t, []string{site + "#1,before", site + "#1,parking"}, failedPoints(report))
}

func TestExploreDoesNotAttributeALaterWaitToAPoint(t *testing.T) {
	check, sleep := siteBelow(2), siteBelow(3)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		_ = cancel.Check(ctx)
		_ = cancel.Sleep(ctx, time.Second)
		failIfCanceled(t, ctx)
	})
	assert.Equal(t, []string{check + "#1,before", sleep + "#1,before", sleep + "#1,parked"}, failedPoints(report))
}

func TestExploreSeesOtherGoroutinesAndDerivedContexts(t *testing.T) {
	t.Parallel()
	want := []string{siteBelow(4), siteBelow(7)}
	report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, time.Hour)
		defer stop()
		_ = future.Run(ctx, func(_ context.Context, s *future.Scope) error {
			s.Go(func(ctx context.Context) error {
				var mu cancel.Mutex
				return mu.Lock(cancel.NewToken(ctx))
			})
			return nil
		})
	})
	assert.Equal(t, want, report.Sites)
}

func TestExploreCountsDoneAndErrOnlyInTheUsersCode(t *testing.T) {
	want := []string{siteBelow(2), siteBelow(3), siteBelow(5)}
	report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
		_ = ctx.Done()
		_ = ctx.Err()
		var mu cancel.Mutex // calls Done through x/sync
		_ = mu.Lock(ctx)
		_, stop := context.WithCancel(ctx)
		stop()
		_ = context.Cause(ctx)
		_ = fmt.Sprint(ctx)
	})
	assert.Equal(t, want, report.Sites)
	assert.Equal(t, 7, report.Runs)
}

func TestAWaitWithNoUserFrameIsNamedForTheExploration(t *testing.T) {
	site := siteBelow(1)
	report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
		task := future.Go(ctx, future.Void(cancel.Check))
		<-task.Done()
	})
	assert.Equal(t, []string{site}, report.Sites)
}

func TestSurveyNamesEachKindOfFailure(t *testing.T) {
	for kind, fail := range map[string]func(testing.TB){
		"assertion": func(t testing.TB) { require.Fail(t, "no") },
		"panic":     func(testing.TB) { panic("no") },
		"leak":      func(testing.TB) { go blockForever() },
		"deadlock":  func(testing.TB) { blockForever() },
		"slow":      func(testing.TB) { time.Sleep(time.Second + 1) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
				if sleepInPlainGo(ctx, time.Hour) != nil {
					time.Sleep(time.Nanosecond)
					fail(t)
				}
			}, testutil.Grace(time.Second))
			require.Equal(t, []string{kind, kind}, failureKinds(report))
			assert.Contains(t, report.Failures[0].Message, "_test.go:")
			assert.NotRegexp(t, `/internal/|asm_`, report.Failures[0].Message)
		})
	}
}

func TestGraceAllowsExactlyItsDuration(t *testing.T) {
	report := testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
		_ = sleepInPlainGo(ctx, time.Hour)
		time.Sleep(time.Second)
	}, testutil.Grace(time.Second))
	assert.Equal(t, 3, report.Runs)
}

func TestAFailureWithNoCancelEndsTheExploration(t *testing.T) {
	site := siteBelow(1)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		testutil.Point(ctx)
		t.Fail()
	})
	assert.Equal(t, 1, report.Runs)
	assert.Equal(t, []string{site + ",untouched"}, failedPoints(report))
}

func TestMaxRunsIsSpreadOverTheSites(t *testing.T) {
	loop, after := siteBelow(3), siteBelow(5)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		for range 1000 {
			testutil.Point(ctx)
		}
		testutil.Point(ctx)
		failIfCanceled(t, ctx)
	}, testutil.MaxRuns(9))
	assert.Equal(t, 9, report.Runs)
	assert.Equal(t, 1001-4, report.Skipped)
	assert.Equal(t, []string{loop + "#1,before", after + "#1,before", loop + "#1000,before", loop + "#513,before"}, failedPoints(report))
}

func TestEveryPassOfALoopIsCanceledOnce(t *testing.T) {
	for n := 1; n <= 18; n++ {
		var got, want []int
		for i := range n {
			want = append(want, i)
		}
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			for i := range n {
				if cancel.Check(ctx) != nil {
					got = append(got, i)
					return
				}
			}
		})
		assert.ElementsMatch(t, want, got)
	}
}

func TestSkippedPointsAreLogged(t *testing.T) {
	out := passesInChild(t, func() {
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			for range 5 {
				testutil.Point(ctx)
			}
		}, testutil.MaxRuns(3))
	})
	assert.Contains(t, out, "skipped 4 await points, after 3 runs: MaxRuns is 3")
}

func TestAScenarioWithNoAwaitPointFails(t *testing.T) {
	out := failsInChild(t, func() {
		testutil.Survey(t, func(t testing.TB, _ context.Context) { _ = cancel.Check(t.Context()) })
	})
	assert.Contains(t, out, "passed no await point")
}

func TestAScenarioThatOnlyWaitsInItsFirstRunFails(t *testing.T) {
	site := siteBelow(4)
	out := failsInChild(t, func() {
		var cache sync.Once
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			cache.Do(func() { testutil.Point(ctx) })
		})
	})
	assert.Contains(t, out, "nothing was canceled: no later run came back to "+site)
}

func TestASiteThatOnlyTheFirstRunPassesIsLogged(t *testing.T) {
	site := siteBelow(4)
	out := passesInChild(t, func() {
		var cache sync.Once
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			cache.Do(func() { testutil.Point(ctx) })
			testutil.Point(ctx)
		})
	})
	assert.Contains(t, out, "never canceled at "+site+": ")
}

func TestSetenvAndChdirLastForOneRun(t *testing.T) {
	const set, unset = "TESTUTIL_SET", "TESTUTIL_UNSET"
	t.Setenv(set, "before")
	state := func() []any {
		dir, err := os.Getwd()
		_, found := os.LookupEnv(unset)
		return []any{dir, err, found, os.Getenv(set), os.Getenv("PWD")}
	}
	want := state()
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		assert.Equal(t, want, state())
		t.Setenv(set, "during")
		t.Setenv(unset, "during")
		t.Chdir("..")
		testutil.Point(ctx)
		assert.Equal(t, "during", os.Getenv(set))
		assert.FileExists(t, "go.mod")
	})
	assert.Equal(t, want, state())
}

func TestRunsThatFailInTheSameWayAreReportedOnce(t *testing.T) {
	site := siteBelow(4)
	out := failsInChild(t, func() {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			for i := range 20 {
				require.NoError(t, cancel.Sleep(ctx, time.Second), "pass %d", i)
			}
		})
	})
	assert.Equal(t, 1, strings.Count(out, "replay: "), out)
	assert.Contains(t, out, "canceled before "+site+", in cancel.Sleep")
	assert.Contains(t, out, "39 other runs failed alike")
}

func TestAHungRunIsStoppedAndEndsTheExploration(t *testing.T) {
	out := passesInChild(t, func() {
		report := testutil.Survey(t, func(_ testing.TB, ctx context.Context) {
			for sleepInPlainGo(ctx, time.Second) != nil {
				continue
			}
		})
		assert.Equal(t, []string{"slow"}, failureKinds(report))
		assert.Equal(t, 1, report.Skipped)
	}, "BELAY_PATIENCE=240ms")
	assert.Contains(t, out, "a run hung")
}

func TestTraceNamesTheRunThatCrashed(t *testing.T) {
	site := siteBelow(3)
	out := failsInChild(t, func() {
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			if ctx.Err() != nil {
				go panic("elsewhere")
			}
		})
	}, "BELAY_TRACE=1")
	assert.Contains(t, out, site+"#1,before'\npanic: elsewhere")
}

func TestAPointThatIsNeverReachedFails(t *testing.T) {
	for name, c := range map[string]struct{ point, want string }{
		"unknown":   {"other.go:1#1,before", "never reached other.go:1#1,before"},
		"malformed": {"other.go", "is not a point"},
	} {
		t.Run(name, func(t *testing.T) {
			out := failsInChild(t, func() {
				testutil.Explore(t, func(_ testing.TB, ctx context.Context) { testutil.Point(ctx) })
			}, "BELAY_POINT="+c.point)
			assert.Contains(t, out, c.want)
		})
	}
}

func TestTheReplayCommandCanBePasted(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	out := failsInChild(t, func() {
		for _, name := range []string{`it's (a|b) [$x]* "é"/\d`, `it's`} {
			t.Run(name, func(t *testing.T) {
				testutil.Explore(t, func(t testing.TB, ctx context.Context) {
					fmt.Println("a run")
					assert.NoError(t, cancel.Sleep(ctx, time.Second))
				})
			})
		}
	})
	command := regexp.MustCompile(`replay: (.*)`).FindStringSubmatch(out)
	require.NotNil(t, command, out)

	paste := exec.Command("sh", "-c", command[1])
	paste.Dir, paste.Env = "..", append(os.Environ(), childVariable+"=1")
	replay, err := paste.CombinedOutput()
	assert.Error(t, err)
	assert.Equal(t, 1, strings.Count(string(replay), "a run\n"), string(replay))
	assert.Contains(t, string(replay), "canceled before explore_test.go")
}

func TestExploreDrivesAnHTTPServer(t *testing.T) {
	t.Parallel()
	handler := siteBelow(6)
	outcomes := map[bool]int{}
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener()
		server := &http.Server{BaseContext: func(net.Listener) context.Context { return ctx }}
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cancel.Sleep(r.Context(), time.Second) == nil {
				_, _ = io.WriteString(w, "hello")
			}
		})
		go func() { _ = server.Serve(l) }()
		defer server.Close()
		client := &http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		}}

		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+l.Addr().String(), nil)
		require.NoError(t, err)
		resp, err := client.Do(req)
		if outcomes[err == nil]++; err != nil {
			require.ErrorIs(t, err, context.Canceled)
			return
		}
		defer resp.Body.Close()
		if body, _ := io.ReadAll(resp.Body); context.Cause(ctx) == nil {
			assert.Equal(t, "hello", string(body))
		}
	})
	assert.Contains(t, report.Sites, handler)
	assert.Positive(t, outcomes[true])
	assert.Positive(t, outcomes[false])
	for _, site := range report.Sites {
		assert.Regexp(t, `^explore_test.go:\d+$`, site)
	}
}
