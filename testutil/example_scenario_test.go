package testutil_test

// These examples need a *testing.T, which go test does not give to an example. So
// they use assertions instead of printing, and TestExamples runs them.

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

var currentTest *testing.T

func TestExamples(t *testing.T) {
	for name, example := range map[string]func(){
		"NoLeaks":  ExampleNoLeaks,
		"Run":      ExampleRun,
		"Explore":  ExampleExplore,
		"Survey":   ExampleSurvey,
		"Resumes":  ExampleResumes,
		"RealTime": ExampleRealTime,
		"Through":  ExampleThrough,
		"Ledger":   ExampleLedger,
		"Pending":  ExamplePending,
		"Ready":    ExampleReady,
	} {
		t.Run(name, func(t *testing.T) {
			currentTest = t
			example()
		})
	}
}

func ExampleMain() {
	var m *testing.M // the parameter of TestMain

	testutil.Main(m)
}

func ExampleNoLeaks() {
	t := currentTest // the test's parameter

	testutil.NoLeaks(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close() // without this, the test fails

	resp, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	assert.NoError(t, resp.Body.Close())
}

func ExampleRun() {
	t := currentTest // the test's parameter

	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		require.NoError(t, cancel.Sleep(ctx, time.Hour)) // takes no real time
		assert.Equal(t, time.Hour, time.Since(start))
	})
}

func ExampleExplore() {
	t := currentTest // the test's parameter

	// Wherever the cancel comes, the job is sent exactly once.
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		q := stream.NewQueue[string](1)
		if err := q.Send(ctx, "job"); err != nil {
			require.NoError(t, q.Send(t.Context(), "job")) // t.Context() is not canceled
		}
		assert.Equal(t, 1, q.Len())
	})
}

func ExampleSurvey() {
	t := currentTest // the test's parameter

	report := testutil.Survey(t, func(_ testing.TB, ctx context.Context) {
		result := make(chan int) // the bug: after a cancel, nobody receives
		go func() {
			time.Sleep(time.Second)
			result <- 1
		}()
		select {
		case <-result:
		case <-ctx.Done():
		}
	})
	require.NotEmpty(t, report.Failures)
	assert.Equal(t, "leak", report.Failures[0].Kind)
}

func ExampleResumes() {
	t := currentTest // the test's parameter

	// A cancel in the middle of a line loses none of it.
	want := [][]byte{[]byte("alpha"), []byte("beta")}
	testutil.Resumes(t, want, func(t testing.TB, ctx context.Context) future.Func[[]byte] {
		r := stream.NewReader(testutil.Chunks(ctx, "al", "pha\nbe", "ta\n"))
		t.Cleanup(func() { assert.NoError(t, r.Close()) })
		return r.ReadLine
	})
}

func ExampleLedger() {
	t := currentTest // the test's parameter

	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		conns := testutil.NewLedger[string](t)
		task := future.Go(ctx, func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return conns.Open("db"), nil
		}).OnDiscard(conns.Close) // without this, a canceled Await leaves "db" open
		defer task.Stop()

		if conn, err := task.Await(ctx); err == nil {
			conns.Close(conn)
		}
	})
}

func ExamplePending() {
	t := currentTest // the test's parameter

	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		q := stream.NewQueue[string](1)
		testutil.Pending(t, q) // a call of Next would wait
		require.NoError(t, q.Send(ctx, "job"))
		assert.Equal(t, "job", testutil.Ready(t, q))
	})
}

func ExampleReady() {
	t := currentTest // the test's parameter

	testutil.Run(t, func(t testing.TB, _ context.Context) {
		reply := future.NewPromise[string]()
		go reply.Resolve("pong")
		assert.Equal(t, "pong", testutil.Ready(t, reply)) // lets that goroutine run first
	})
}

func ExampleRealTime() {
	t := currentTest // the test's parameter

	var mu cancel.Mutex // made outside the scenario, and shared by all its runs
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		if mu.Lock(ctx) == nil {
			mu.Unlock()
		}
		require.NoError(t, mu.Lock(t.Context()), "a canceled Lock must not keep the mutex")
		mu.Unlock()
	}, testutil.RealTime())
}

func ExampleThrough() {
	t := currentTest // the test's parameter

	var charges atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { charges.Add(1) }))
	defer server.Close()
	proxy := testutil.NewProxy(t, server.Listener.Addr().String())

	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		before := charges.Load()
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+proxy.Addr(), nil)
		require.NoError(t, err)
		resp, err := server.Client().Do(req)
		if err != nil {
			assert.Equal(t, before, charges.Load(), "an error means no charge") // not so
			return
		}
		assert.NoError(t, resp.Body.Close())
	}, testutil.Through(proxy))

	require.NotEmpty(t, report.Failures)
	assert.Equal(t, "proxy1#1,reply", report.Failures[len(report.Failures)-1].Point)
}
