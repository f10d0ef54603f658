package docs_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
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

func TestReplyTakesAnHour(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		reply := future.NewPromise[string]()
		time.AfterFunc(time.Hour, func() { reply.Resolve("pong") })

		testutil.Pending(t, reply)
		time.Sleep(time.Hour) // takes no real time
		assert.Equal(t, "pong", testutil.Ready(t, reply))
	})
}

func TestACanceledSendSendsNothing(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		q := stream.NewQueue[string](1)
		if err := q.Send(ctx, "job"); err != nil {
			require.NoError(t, q.Send(t.Context(), "job")) // t.Context() is not canceled
		}
		assert.Equal(t, 1, q.Len())
	})
}

func TestLinesSurviveACancel(t *testing.T) {
	want := [][]byte{[]byte("alpha"), []byte("beta")}
	testutil.Resumes(t, want, func(t testing.TB, ctx context.Context) future.Func[[]byte] {
		r := stream.NewReader(testutil.Chunks(ctx, "al", "pha\nbe", "ta\n"))
		t.Cleanup(func() { assert.NoError(t, r.Close()) })
		return r.ReadLine
	})
}

func TestNoDepositIsLost(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var mu sync.Mutex
		var wg sync.WaitGroup
		balance := 0
		for range 2 {
			wg.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				read := balance
				testutil.Point(ctx) // without the lock, some seed loses an update here
				balance = read + 10
			})
		}
		wg.Wait()
		assert.Equal(t, 20, balance)
	}, testutil.Schedules(10))
}

func TestHandlerStopsWhenCanceled(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cancel.Sleep(r.Context(), time.Minute) == nil {
			_, _ = io.WriteString(w, "done")
		}
	})
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener()
		server := &http.Server{Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx }}
		go func() { _ = server.Serve(l) }()
		defer server.Close()

		client := &http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		}}
		resp, err := client.Get("http://" + l.Addr().String())
		require.NoError(t, err)
		assert.NoError(t, resp.Body.Close())
	}, testutil.Grace(time.Second))
}

// placeOrder sends an order, unless ctx has ended. Once it has begun it waits for
// the answer, so that a cancel cannot hide an order that was stored.
func placeOrder(ctx context.Context, client *http.Client, url string) error {
	if err := cancel.Check(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestAnOrderIsStoredOnlyIfItSucceeds(t *testing.T) {
	var orders atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { orders.Add(1) }))
	defer server.Close()

	proxy := testutil.NewProxy(t, server.Listener.Addr().String())
	client := server.Client() // made once, and pointed at the proxy
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		before := orders.Load()
		err := placeOrder(ctx, client, "https://"+proxy.Addr())
		assert.Equal(t, err == nil, orders.Load() > before)
	}, testutil.Through(proxy))
}
