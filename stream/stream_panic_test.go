package stream_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func panicWithErrFailed() { panic(errFailed) }

// requirePassedPanic checks that call passes on the panic of panicWithErrFailed,
// with its stack.
func requirePassedPanic(t testing.TB, call func()) {
	t.Helper()
	defer func() {
		p, ok := recover().(*future.PanicError)
		require.True(t, ok, "want a panic with a *future.PanicError")
		assert.Same(t, errFailed, p.Value)
		assert.Contains(t, p.Error(), "panicWithErrFailed")
	}()
	call()
}

// streamsThatCall call abort from each kind of user function. Those with an input
// hold the value 1 meanwhile, whose hook is given.
var streamsThatCall = map[string]func(ctx context.Context, abort func(), hook func(int)) (s *stream.Stream[int], held []int){
	"next": func(ctx context.Context, abort func(), _ func(int)) (*stream.Stream[int], []int) {
		return stream.New(ctx, func(context.Context) (int, error) { abort(); return 0, nil }), nil
	},
	"seq": func(_ context.Context, abort func(), _ func(int)) (*stream.Stream[int], []int) {
		return stream.FromSeq(func(func(int) bool) { abort() }), nil
	},
	"keep": func(ctx context.Context, abort func(), hook func(int)) (*stream.Stream[int], []int) {
		return stream.Filter(scriptedStream(ctx, 1).OnDiscard(hook), func(int) bool { abort(); return false }), []int{1}
	},
	"fn": func(ctx context.Context, abort func(), hook func(int)) (*stream.Stream[int], []int) {
		return stream.Map(ctx, streamOf(1).OnDiscard(hook), 2, func(context.Context, int) (int, error) { abort(); return 0, nil }), []int{1}
	},
}

var pullMethods = map[string]func(context.Context, *stream.Stream[int]){
	"Next": func(ctx context.Context, s *stream.Stream[int]) { _, _ = s.Next(ctx) },
	"select": func(ctx context.Context, s *stream.Stream[int]) {
		_ = sel.Select(ctx, sel.On(s, func(int, error) error { return nil }))
	},
}

func TestStreamPassesOnAPanicOnceAndAGoexitAsAnError(t *testing.T) {
	for where, newStream := range streamsThatCall {
		for operator, after := range identityOperators {
			for how, pull := range pullMethods {
				name := where + "/" + operator + "/" + how
				runVirtual(t, name+"/panic", func(t testing.TB, ctx context.Context) {
					var discarded []int
					s, held := newStream(ctx, panicWithErrFailed, appendTo(&discarded))
					s = after(ctx, s)
					requirePassedPanic(t, func() { pull(ctx, s) })
					_, err := s.Next(ctx)
					assert.ErrorAs(t, err, new(*future.PanicError))
					assert.NoError(t, s.Close())
					assert.Equal(t, held, discarded)
				})
				runVirtual(t, name+"/Goexit", func(t testing.TB, ctx context.Context) {
					var discarded []int
					s, held := newStream(ctx, runtime.Goexit, appendTo(&discarded))
					s = after(ctx, s)
					var puller sync.WaitGroup // it may be the one to exit
					puller.Go(func() { pull(ctx, s) })
					puller.Wait()
					_, err := s.Next(ctx)
					assert.ErrorContains(t, err, "runtime.Goexit")
					assert.True(t, s.Exhausted())
					assert.NoError(t, s.Close())
					assert.Equal(t, held, discarded)
				})
			}
		}
	}
}

func TestStreamPanicCancelsAndJoinsTheWholeChainAtOnce(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		var joined atomic.Int32
		stall := func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			assert.Equal(t, time.Second, time.Since(start))
			time.Sleep(time.Second)
			joined.Add(1)
			panic("a later panic")
		}
		breaking := stream.Map(ctx, streamOf(0, 1, 2), 3, func(ctx context.Context, v int) (int, error) {
			switch v {
			case 1:
				return stall(ctx, v)
			case 2:
				time.Sleep(time.Second)
				panicWithErrFailed()
			}
			return v, nil
		})
		// The Map after it is busy, so it is not pulling when the panic comes.
		s := stream.Merge(stream.Map(ctx, breaking, 1, stall), stream.Map(ctx, streamOf(3), 1, stall))
		requirePassedPanic(t, func() { _, _ = s.Next(ctx) })
		assert.EqualValues(t, 3, joined.Load())
		assert.Equal(t, &stream.DiscardError{Count: 4}, s.Close())
	})
}

func TestClosePassesOnAPanicThatNoPullSawAfterTheHooks(t *testing.T) {
	for name, wait := range map[string]time.Duration{"before Close": time.Minute, "during Close": 0} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			var discarded []int
			s := stream.Map(ctx, streamOf(5).OnDiscard(appendTo(&discarded)), 1, func(ctx context.Context, v int) (int, error) {
				_, _ = sleepSeconds(ctx, v)
				panicWithErrFailed()
				return 0, nil
			})
			requireNextTimesOut(t, ctx, s)
			time.Sleep(wait)
			requirePassedPanic(t, func() { _ = s.Close() })
			assert.Equal(t, []int{5}, discarded)
			assert.NoError(t, s.Close())
		})
	}
}

func TestClosePassesOnAPanicOfTheSeqThatItStops(t *testing.T) {
	s := stream.FromSeq(func(yield func(int) bool) { yield(1); panicWithErrFailed() })
	requireNext(t, t.Context(), s, 1)
	requirePassedPanic(t, func() { _ = s.Close() })
}

func TestCloseRunsEveryHookHoweverTheOthersEnd(t *testing.T) {
	later := func() { panic("a later panic") }
	for name, aborts := range map[string][]func(){
		"panics":          {panicWithErrFailed, later, func() {}},
		"Goexit, a panic": {runtime.Goexit, panicWithErrFailed, runtime.Goexit},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			var discarded []int
			src, _ := chanStream(0, 1, 2)
			s := stream.Batch(src.OnDiscard(func(v int) { discarded = append(discarded, v); aborts[v]() }), 9, 0)
			requireNextTimesOut(t, ctx, s)
			var closer sync.WaitGroup
			closer.Go(func() { requirePassedPanic(t, func() { _ = s.Close() }) })
			closer.Wait()
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{0, 1, 2}, discarded)
		})
	}
}

func TestPollDoesNotBlockWhileAPanicIsJoined(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Map(ctx, streamOf(0, 1).OnDiscard(func(int) {}), 2, func(_ context.Context, v int) (int, error) {
			if v == 1 {
				panicWithErrFailed()
			}
			time.Sleep(time.Hour)
			return 0, errFailed
		})
		start := time.Now()
		requirePending(t, s)
		time.Sleep(time.Second)

		wait := requirePending(t, s)
		assert.Equal(t, time.Second, time.Since(start))
		assert.False(t, s.Exhausted())
		<-wait
		assert.Equal(t, time.Hour, time.Since(start))
		requirePassedPanic(t, func() { _, _, _ = s.Poll() })
		assert.NoError(t, s.Close())
	})
}
