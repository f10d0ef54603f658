package testutil_test

import (
	"bufio"
	"context"
	"errors"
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
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// Each scenario has one kind of bug that the auditor has a rule for, unless it is
// called with repaired set.
func TestSurveyCatchesEachKindOfBugAndPassesItsRepair(t *testing.T) {
	for _, c := range []struct {
		name, kind string
		always     bool // the scenario fails even if it is not canceled
		scenario   func(t testing.TB, ctx context.Context, repaired bool)
	}{
		{"abandonedread", "assertion", false, abandonedRead},
		{"abandonedsend", "leak", false, abandonedSend},
		{"blockingop", "slow", false, blockingOp},
		{"closedsend", "panic", false, closedSend},
		{"deadcleanup", "assertion", false, deadCleanup},
		{"droppeditem", "assertion", false, droppedItem},
		{"earlycancel", "assertion", true, earlyCancel},
		{"groupctx", "assertion", true, groupCtx},
		{"latewrite", "assertion", false, lateWrite},
		{"lostctx", "slow", false, lostCtx},
		{"orphanresource", "assertion", false, orphanResource},
		{"requestctx", "assertion", true, requestCtx},
		{"sharedctx", "assertion", false, sharedCtx},
		{"silentcancel", "assertion", false, silentCancel},
		{"spinloop", "slow", false, spinLoop},
		{"unreleased", "deadlock", false, unreleased},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			grace := testutil.Grace(time.Minute)
			bad := testutil.Survey(t, func(t testing.TB, ctx context.Context) { c.scenario(t, ctx, false) }, grace)
			require.NotEmpty(t, bad.Failures)
			assert.Equal(t, c.always, bad.Runs == 1, bad.Failures[0])
			for _, f := range bad.Failures {
				assert.Equal(t, c.kind, f.Kind, f.Message)
			}

			good := testutil.Survey(t, func(t testing.TB, ctx context.Context) { c.scenario(t, ctx, true) }, grace)
			assert.Empty(t, good.Failures)
			assert.Greater(t, good.Runs, 1)
		})
	}
}

func abandonedRead(t testing.TB, ctx context.Context, repaired bool) {
	src := testutil.Chunks(ctx, "first\n", "second\n")
	readLine := func(ctx context.Context) ([]byte, error) {
		got := make(chan []byte, 1)
		go func() {
			text, _, _ := bufio.NewReader(src).ReadLine()
			got <- text
		}()
		select {
		case text := <-got:
			return text, nil
		case <-ctx.Done():
			time.Sleep(time.Microsecond)
			return nil, ctx.Err()
		}
	}
	if repaired {
		r := stream.NewReader(src)
		defer r.Close()
		readLine = r.ReadLine
	}
	text, err := readLine(ctx)
	if err != nil {
		text, _ = readLine(t.Context())
	}
	assert.Equal(t, "first", string(text))
}

func abandonedSend(_ testing.TB, ctx context.Context, repaired bool) {
	result := make(chan int)
	if repaired {
		result = make(chan int, 1)
	}
	go func() {
		time.Sleep(time.Second)
		result <- 1
	}()
	select {
	case <-result:
	case <-ctx.Done():
	}
}

func blockingOp(_ testing.TB, ctx context.Context, repaired bool) {
	for attempt := 0; attempt < 3 && ctx.Err() == nil; attempt++ {
		if repaired {
			_ = cancel.Sleep(ctx, time.Hour)
		} else {
			time.Sleep(time.Hour)
		}
	}
}

// closedSend runs its sender in a scope, which passes the panic on to the
// scenario. On a plain goroutine, the panic would end the process.
func closedSend(t testing.TB, ctx context.Context, repaired bool) {
	results := make(chan int, 1)
	var mu sync.Mutex // without it, the race detector would report the bug first
	_ = future.Run(t.Context(), func(_ context.Context, s *future.Scope) error {
		s.Go(func(context.Context) error {
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			results <- 1
			return nil
		})
		select {
		case <-results:
		case <-ctx.Done():
		}
		mu.Lock()
		defer mu.Unlock()
		if !repaired {
			close(results)
		}
		return nil
	})
}

func deadCleanup(t testing.TB, ctx context.Context, repaired bool) {
	leases := testutil.NewLedger[string](t)
	release := func(ctx context.Context, lease string) {
		if cancel.Sleep(ctx, time.Second) == nil {
			leases.Close(lease)
		}
	}
	lease, cleanup := leases.Open("leader"), ctx
	if repaired {
		var stop context.CancelFunc
		cleanup, stop = cancel.Shield(ctx, 5*time.Second)
		defer stop()
	}
	defer release(cleanup, lease)
	_ = cancel.Sleep(ctx, time.Second)
}

func droppedItem(t testing.TB, ctx context.Context, repaired bool) {
	in, out := make(chan int, 3), []int{}
	for n := range cap(in) {
		in <- n
	}
	close(in)
	forward := func(ctx context.Context) {
		var batch []int
		if repaired {
			defer func() { out = append(out, batch...) }()
		}
		for n := range in {
			batch = append(batch, n)
			if cancel.Sleep(ctx, time.Second) != nil {
				return
			}
		}
		out, batch = append(out, batch...), nil
	}
	forward(ctx)
	forward(t.Context())
	assert.Equal(t, []int{0, 1, 2}, out)
}

// A client sends requests to one in-memory server.
type client struct {
	http.Client
	url string
}

func serve(t testing.TB, h http.HandlerFunc) *client {
	l, dial := testutil.NewListener()
	server := &http.Server{Handler: h}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	return &client{http.Client{Transport: transport}, "http://" + l.Addr().String()}
}

func (c *client) get(ctx context.Context) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return nil, err
	}
	return c.Do(req)
}

func earlyCancel(t testing.TB, ctx context.Context, repaired bool) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Second)
		_, _ = io.WriteString(w, "body")
	})
	limited, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	resp, err := client.get(limited)
	if !repaired {
		stop()
	}
	if err == nil {
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
	}
	if context.Cause(ctx) == nil {
		assert.NoError(t, err)
	}
}

func groupCtx(t testing.TB, ctx context.Context, repaired bool) {
	group, work := errgroup.WithContext(ctx)
	group.Go(func() error { return cancel.Sleep(work, time.Second) })
	err := group.Wait()
	commit := work
	if repaired {
		commit = ctx
	}
	if err = errors.Join(err, cancel.Sleep(commit, time.Second)); context.Cause(ctx) == nil {
		assert.NoError(t, err)
	}
}

// A watchedWriter fails the test if it is written to after its handler returned.
type watchedWriter struct {
	http.ResponseWriter
	t        testing.TB
	returned atomic.Bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	assert.False(w.t, w.returned.Load(), "written after the handler returned")
	return w.ResponseWriter.Write(p)
}

func lateWrite(t testing.TB, ctx context.Context, repaired bool) {
	w := &watchedWriter{ResponseWriter: httptest.NewRecorder(), t: t}
	defer w.returned.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		time.Sleep(time.Second)
		_, _ = w.Write([]byte("report"))
	}()
	select {
	case <-done:
	case <-ctx.Done():
		if repaired {
			<-done
		}
	}
}

func lostCtx(_ testing.TB, ctx context.Context, repaired bool) {
	if cancel.Check(ctx) != nil {
		return
	}
	if !repaired {
		ctx = context.Background()
	}
	_ = cancel.Sleep(ctx, time.Hour)
}

func orphanResource(t testing.TB, ctx context.Context, repaired bool) {
	conns := testutil.NewLedger[string](t)
	dialed := make(chan string, 1)
	go func() {
		time.Sleep(time.Second)
		dialed <- conns.Open("conn")
	}()
	select {
	case conn := <-dialed:
		conns.Close(conn)
	case <-ctx.Done():
		if repaired {
			go func() { conns.Close(<-dialed) }()
		}
	}
}

func requestCtx(t testing.TB, ctx context.Context, repaired bool) {
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		background := r.Context()
		if repaired {
			background = context.WithoutCancel(background)
		}
		go func() { assert.NoError(t, cancel.Sleep(background, time.Second), "the receipt was not sent") }()
	})
	if resp, err := client.get(ctx); err == nil {
		assert.NoError(t, resp.Body.Close())
	}
}

func sharedCtx(t testing.TB, ctx context.Context, repaired bool) {
	var group singleflight.Group
	load := func(ctx context.Context) error {
		if repaired {
			ctx = context.WithoutCancel(ctx)
		}
		_, err, _ := group.Do("key", func() (any, error) {
			time.Sleep(time.Second)
			return nil, cancel.Sleep(ctx, time.Second)
		})
		return err
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { _ = load(ctx) })
	time.Sleep(time.Millisecond)
	assert.NoError(t, load(t.Context()), "the second caller never canceled")
}

func silentCancel(t testing.TB, ctx context.Context, repaired bool) {
	listAll := func() (pages []int, err error) {
		for page := range 3 {
			if err = ctx.Err(); err != nil {
				break
			}
			pages = append(pages, page)
		}
		if repaired {
			return pages, err
		}
		return pages, nil
	}
	if pages, err := listAll(); err == nil {
		assert.Len(t, pages, 3)
	}
}

func spinLoop(_ testing.TB, ctx context.Context, repaired bool) {
	for range 3 {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			if repaired {
				return
			}
		}
		time.Sleep(40 * time.Second) // the work
	}
}

func unreleased(t testing.TB, ctx context.Context, repaired bool) {
	var mu cancel.Mutex
	update := func(ctx context.Context) error {
		if err := mu.Lock(ctx); err != nil {
			return err
		}
		if err := cancel.Sleep(ctx, time.Second); err != nil {
			if repaired {
				mu.Unlock()
			}
			return err
		}
		mu.Unlock()
		return nil
	}
	_ = update(ctx)
	assert.NoError(t, update(t.Context()))
}
