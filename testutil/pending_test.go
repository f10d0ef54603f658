package testutil_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestPendingAndReadyWaitForOtherGoroutinesFirst(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start, feed := time.Now(), make(chan int)
		s := stream.Map(ctx, stream.FromChan(feed), 1, func(_ context.Context, n int) (int, error) { return 2 * n, nil })
		defer s.Close()
		testutil.Pending(t, s)
		go func() { feed <- 21 }()
		assert.Equal(t, 42, testutil.Ready(t, s))
		testutil.Pending(t, s)
		assert.Zero(t, time.Since(start))
	})
}

// A neverIdleSource always asks to be polled again.
type neverIdleSource struct{}

func (neverIdleSource) Poll() (int, <-chan struct{}, error) {
	again := make(chan struct{})
	close(again)
	return 0, again, nil
}

func TestPendingAndReadyCanFail(t *testing.T) {
	for want, check := range map[string]func(testing.TB, *future.Promise[int]){
		"want no result yet, but got 1": func(t testing.TB, p *future.Promise[int]) { go p.Resolve(1); testutil.Pending(t, p) },
		"there is none":                 func(t testing.TB, p *future.Promise[int]) { testutil.Ready(t, p) },
		"got the error: no":             func(t testing.TB, p *future.Promise[int]) { p.Reject(errors.New("no")); testutil.Ready(t, p) },
		"never settles":                 func(t testing.TB, _ *future.Promise[int]) { testutil.Pending(t, neverIdleSource{}) },
	} {
		assert.Contains(t, failureMessage(t, func(t testing.TB, _ context.Context) { check(t, future.NewPromise[int]()) }), want)
	}
}

func TestPendingNeedsVirtualTime(t *testing.T) {
	out := failsInChild(t, func() { testutil.Pending(t, neverIdleSource{}) })
	assert.Contains(t, out, "need virtual time")
}
