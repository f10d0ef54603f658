package future_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestAwaitWaits(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		p := future.NewPromise[int]()
		return waittest.Wait{Release: func() { p.Resolve(7) }, Call: func(ctx context.Context) error {
			v, err := p.Await(ctx)
			assert.Equal(t, err == nil, v == 7)
			assert.Equal(t, err == nil, p.Exhausted())
			return err
		}}
	})
}

func TestAPromiseSettlesOnceForEveryone(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := future.NewPromise[int]()
		testutil.Pending(t, p)
		var wg sync.WaitGroup
		got, won := make([]int, 8), make(chan int, 8)
		for i := range got {
			wg.Go(func() { got[i], _ = p.Await(ctx) })
			wg.Go(func() {
				if p.Resolve(i) {
					won <- i
				}
			})
		}
		wg.Wait()
		require.Len(t, won, 1)
		winner := <-won
		for _, v := range got {
			assert.Equal(t, winner, v)
		}
		assert.False(t, p.Reject(errFirst))
		<-p.Done()
	})
}

func TestPollTellsTheWorksErrorFromTheWaits(t *testing.T) {
	p := future.NewPromise[int]()
	_, wait, err := p.Poll()
	assert.NotNil(t, wait)
	assert.NoError(t, err)

	assert.True(t, p.Reject(context.Canceled))
	<-wait
	_, wait, err = p.Poll()
	assert.Nil(t, wait)
	assert.Same(t, context.Canceled, err)
}

func TestRecoverKeepsTheStack(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assertExploded(t, errorOf(future.Recover(explode)(ctx)))
		assert.Same(t, errSecond, errorOf(future.Recover(ignoringCancel(0, 0, errSecond))(ctx)))
	})
}

func TestTimeoutCountsFromEachCallAndKeepsALateSuccess(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		fn := future.Timeout(time.Second, untilCanceled)
		for range 2 {
			assert.Equal(t, context.DeadlineExceeded, errorOf(fn(ctx)))
		}
		assert.Equal(t, 2, elapsed())

		v, err := future.Timeout(time.Second, ignoringCancel(5, 7, nil))(ctx)
		assert.NoError(t, err)
		assert.Equal(t, 7, v)
		assert.Equal(t, context.DeadlineExceeded, errorOf(future.Timeout(0, mustNotRun(t))(ctx)))
	})
}

func TestMistakesPanicAtTheCall(t *testing.T) {
	ctx := t.Context()
	s, set := future.NewScope(ctx), future.NewSet[int](ctx)
	defer s.Close()
	defer set.Close()
	same := func(_ context.Context, v int) (int, error) { return v, nil }
	for want, mistake := range map[string]func(){
		"future.Go: fn is nil":                                     func() { future.Go[int](ctx, nil) },
		"future.Spawn: fn is nil":                                  func() { future.Spawn[int](s, nil) },
		"future.Scope.Go: fn is nil":                               func() { s.Go(nil) },
		"future.Set.Go: fn is nil":                                 func() { set.Go(nil) },
		"future.Run: body is nil":                                  func() { _ = future.Run(ctx, nil) },
		"future.NewScope: an option is nil":                        func() { future.NewScope(ctx, nil) },
		"future.OnError: fn is nil":                                func() { future.OnError(nil) },
		"future.Void: fn is nil":                                   func() { future.Void(nil) },
		"future.Recover: fn is nil":                                func() { future.Recover[int](nil) },
		"future.Timeout: fn is nil":                                func() { future.Timeout[int](1, nil) },
		"future.NewLazy: fn is nil":                                func() { future.NewLazy[int](nil) },
		"future.Flight.Do: fn is nil":                              func() { _, _ = new(future.Flight[int, int]).Do(ctx, 0, nil) },
		"future.Promise.Reject: err is nil":                        func() { future.NewPromise[int]().Reject(nil) },
		"future.Race: a function in fns is nil":                    func() { _, _ = future.Race(ctx, mustNotRun(t), nil) },
		"future.All: Fanout.Limit must not be negative, but is -1": func() { _, _ = future.Fanout[int]{Limit: -1}.All(ctx) },
		"future.Map: limit must be positive, not 0":                func() { _, _ = future.Map(ctx, nil, 0, same) },
		"future.Each: in is nil":                                   func() { _ = future.Each[int](ctx, nil, 1, nil) },
	} {
		assert.PanicsWithValue(t, want, mistake)
	}
}
