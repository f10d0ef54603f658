package stream_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestStreamSourcesEndForGoodOnEOF(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		fromChan, ch := chanStream(1, 2)
		close(ch)
		for _, s := range []*stream.Stream[int]{fromChan, streamOf(1, 2), scriptedStream(ctx, 1, 2, io.EOF, 3)} {
			assert.Equal(t, []any{1, 2, io.EOF}, remaining(ctx, s))
			_, err := s.Next(ctx)
			assert.Same(t, io.EOF, err)
			assert.NoError(t, s.Close())
		}
	})
}

func TestStreamContract(t *testing.T) {
	for name, after := range identityOperators {
		runVirtual(t, name+"/a done context takes nothing even if a value is ready", func(t testing.TB, ctx context.Context) {
			src, taken := countingStream()
			s := after(ctx, src)
			_, err := s.Next(canceledContext(ctx))
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, errCause)
			synctest.Wait()
			assert.Zero(t, taken.Load())
			assert.False(t, s.Exhausted())
			assert.NoError(t, s.Close())
		})
		runVirtual(t, name+"/a canceled Next loses nothing", func(t testing.TB, ctx context.Context) {
			src, ch := chanStream()
			s := after(ctx, src)
			requireNextTimesOut(t, ctx, s)
			ch <- 1
			close(ch)
			assert.Equal(t, []any{1, io.EOF}, remaining(ctx, s))
			assert.NoError(t, s.Close())
		})
		runVirtual(t, name+"/a cancel that races a value loses nothing", func(t testing.TB, ctx context.Context) {
			src, ch := chanStream()
			s := after(ctx, src)
			defer s.Close()
			for want := range 100 {
				time.AfterFunc(time.Second, func() { ch <- want })
				racing, stop := context.WithTimeout(ctx, time.Second)
				got, err := s.Next(racing)
				stop()
				if err != nil {
					got, err = s.Next(ctx)
				}
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
		})
		runVirtual(t, name+"/other errors pass once and in their place", func(t testing.TB, ctx context.Context) {
			wrapped := fmt.Errorf("not the end: %w", io.EOF)
			s := after(ctx, scriptedStream(ctx, 1, errFailed, context.Canceled, 2, wrapped))
			assert.Equal(t, []any{1, errFailed, context.Canceled, 2, wrapped, io.EOF}, remaining(ctx, s))
			assert.NoError(t, s.Close())
		})
		runVirtual(t, name+"/the end of the source's context ends it for good", func(t testing.TB, ctx context.Context) {
			life, stop := context.WithTimeoutCause(ctx, time.Second, errCause)
			defer stop()
			s := after(ctx, scriptedStream(life, time.Hour, 1))
			defer s.Close()
			for range 2 {
				_, err := s.Next(ctx)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.ErrorIs(t, err, errCause)
				assert.True(t, s.Exhausted())
			}
		})
		runVirtual(t, name+"/a select that it loses takes nothing", func(t testing.TB, ctx context.Context) {
			s := after(ctx, scriptedStream(ctx, time.Minute, 1, time.Minute, errFailed, 2))
			var got []any
			beats := 0
			require.NoError(t, sel.Loop(ctx,
				sel.Every(7*time.Second, func() error { beats++; return nil }),
				sel.On(s, func(v int, err error) error { got = append(got, v, err); return nil }),
			))
			assert.Equal(t, []any{1, nil, 0, errFailed, 2, nil, 0, io.EOF}, got)
			assert.Equal(t, 17, beats)
			assert.NoError(t, s.Close())
		})
		runVirtual(t, name+"/Close wakes a Next", func(t testing.TB, ctx context.Context) {
			fromChan, _ := chanStream()
			for _, src := range []*stream.Stream[int]{fromChan, scriptedStream(ctx, time.Hour)} {
				s := after(ctx, src)
				next := future.Go(ctx, s.Next)
				synctest.Wait()
				assert.NoError(t, s.Close())
				_, err := next.Await(ctx)
				assert.Same(t, stream.ErrClosed, err)
			}
		})
		runVirtual(t, name+"/Close wakes a select and retires its case", func(t testing.TB, ctx context.Context) {
			src, _ := chanStream()
			s := after(ctx, src)
			time.AfterFunc(time.Second, func() { assert.NoError(t, s.Close()) })
			var got []error
			assert.NoError(t, sel.Loop(ctx, sel.On(s, func(_ int, err error) error { got = append(got, err); return nil })))
			assert.Equal(t, []error{stream.ErrClosed}, got)
		})
		runVirtual(t, name+"/closing the source ends it", func(t testing.TB, ctx context.Context) {
			src, _ := chanStream(1)
			s := after(ctx, src)
			time.AfterFunc(time.Second, func() { assert.NoError(t, src.Close()) })
			assert.Equal(t, []any{1, stream.ErrClosed}, remaining(ctx, s))
			assert.NoError(t, s.Close())
		})
		runVirtual(t, name+"/Close waits for a pull and discards its late value", func(t testing.TB, ctx context.Context) {
			var discarded []int
			s := after(ctx, stream.New(ctx, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				assert.ErrorIs(t, context.Cause(ctx), stream.ErrClosed)
				time.Sleep(time.Second)
				return 7, nil
			}).OnDiscard(appendTo(&discarded)))
			testutil.Pending(t, s)
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{7}, discarded)
		})
		runVirtual(t, name+"/one that has ended leaves no goroutine", func(t testing.TB, ctx context.Context) {
			assert.Equal(t, []any{1, io.EOF}, remaining(ctx, after(ctx, streamOf(1))))
		})
	}
}

func TestStreamGivesErrClosedAfterClose(t *testing.T) {
	s := streamOf(1)
	require.NoError(t, s.Close())
	assert.True(t, s.Exhausted())
	_, err := s.Next(t.Context())
	assert.Same(t, stream.ErrClosed, err)
	_, wait, err := s.Poll()
	assert.Nil(t, wait)
	assert.Same(t, stream.ErrClosed, err)
}

func TestStreamHoldsOnePendingPull(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ch := make(chan int, 3)
		s := stream.FromChan(ch)
		wait := requirePending(t, s)
		requirePending(t, s)
		requireNextTimesOut(t, ctx, s)
		ch <- 1
		ch <- 2
		<-wait
		synctest.Wait()
		assert.Len(t, ch, 1)
		requireNext(t, ctx, s, 1)
		assert.NoError(t, s.Close())
		assert.Equal(t, 2, <-ch, "Close neither drains nor closes the channel")
	})
}

func TestStreamCanceledNextLeavesNoPullPending(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		q := stream.NewQueue[int](1)
		s := stream.New(ctx, q.Next)
		defer s.Close()
		requireNextTimesOut(t, ctx, s)
		require.NoError(t, q.TrySend(1))
		assert.Equal(t, 1, q.Len())
	})
}

func TestStreamPollIsReadyAtOnceIfItsSourceIs(t *testing.T) {
	src, _ := chanStream(2)
	s := stream.Batch(stream.Until(t.Context(), stream.Filter(stream.Merge(streamOf(1), src), keepAll)), 2, time.Hour)
	defer s.Close()
	got, wait, err := s.Poll()
	require.NoError(t, err)
	assert.Nil(t, wait)
	assert.Equal(t, []int{1, 2}, got)
}

func TestNewReturnsAValueTakenDespiteACancel(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	s := stream.New(t.Context(), func(context.Context) (int, error) { stop(); return 1, nil })
	defer s.Close()
	requireNext(t, ctx, s, 1)
}

func TestNewGivesNextItsOwnValuesAndThePullsDeadline(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		type key struct{}
		s := stream.New(context.WithValue(ctx, key{}, "stream"), func(ctx context.Context) (time.Duration, error) {
			assert.Equal(t, "stream", ctx.Value(key{}))
			deadline, _ := ctx.Deadline()
			return time.Until(deadline), nil
		})
		defer s.Close()
		for _, d := range []time.Duration{time.Second, time.Hour} {
			pull, stop := context.WithTimeout(context.WithValue(ctx, key{}, "pull"), d)
			defer stop()
			requireNext(t, pull, s, d)
		}
	})
}

func TestNewDoesNotTakeACauseOfEOFForTheEnd(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	s := stream.New(t.Context(), func(ctx context.Context) (int, error) {
		stop(io.EOF)
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return 1, nil
	})
	defer s.Close()
	_, err := s.Next(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	requireNext(t, t.Context(), s, 1)
}

func TestNewUnderADoneContextNeverCallsNext(t *testing.T) {
	s := scriptedStream(canceledContext(t.Context()), 1)
	_, wait, err := s.Poll()
	assert.Nil(t, wait)
	assert.ErrorIs(t, err, errCause)
	assert.True(t, s.Exhausted())
}

func TestFromSeqStartsOnTheFirstPullAndStopsOnClose(t *testing.T) {
	var steps []string
	s := stream.FromSeq(func(yield func(int) bool) {
		defer func() { steps = append(steps, "stopped") }()
		for ok := true; ok; ok = yield(1) {
			steps = append(steps, "step")
		}
	})
	assert.Empty(t, steps)
	requireNext(t, t.Context(), s, 1)
	require.NoError(t, s.Close())
	assert.Equal(t, []string{"step", "stopped"}, steps)
}

func TestStreamAllEndsAfterAnErrorAndClosesNothing(t *testing.T) {
	s := scriptedStream(t.Context(), 1, 2, errFailed, 3)
	defer s.Close()
	all := func(ctx context.Context) (got []any) {
		for v, err := range s.All(ctx) {
			got = append(got, v, err)
		}
		return got
	}
	for v, err := range s.All(t.Context()) {
		assert.NoError(t, err)
		assert.Equal(t, 1, v)
		break
	}
	ctx, stop := context.WithCancel(t.Context())
	stop()
	assert.Equal(t, []any{0, context.Canceled}, all(ctx))
	assert.Equal(t, []any{2, nil, 0, errFailed}, all(t.Context()))
	assert.Equal(t, []any{3, nil}, all(t.Context()), "and no io.EOF")
}

func TestStreamRefusesTwoPullsAtOnce(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s, ch := chanStream()
		defer s.Close()
		first := future.Go(ctx, s.Next)
		synctest.Wait()
		assert.PanicsWithValue(t, "stream.Stream: two pulls at once; a stream has one consumer, so share a Queue",
			func() { _, _ = s.Next(ctx) })
		ch <- 1
		assert.Equal(t, 1, testutil.Ready(t, first))
	})
}

func TestStreamMistakesPanicAtTheCall(t *testing.T) {
	ctx, s := t.Context(), streamOf()
	for want, call := range map[string]func(){
		"stream.NewQueue: capacity must be positive, not 0":     func() { stream.NewQueue[int](0) },
		"stream.New: next is nil":                               func() { stream.New[int](ctx, nil) },
		"stream.FromChan: ch is nil":                            func() { stream.FromChan[int](nil) },
		"stream.FromSeq: seq is nil":                            func() { stream.FromSeq[int](nil) },
		"stream.Stream.OnDiscard: fn is nil":                    func() { s.OnDiscard(nil) },
		"stream.Map: s is nil":                                  func() { stream.Map(ctx, nil, 1, timesTen) },
		"stream.Map: workers must be positive, not 0":           func() { stream.Map(ctx, s, 0, timesTen) },
		"stream.MapUnordered: fn is nil":                        func() { stream.MapUnordered[int, int](ctx, s, 1, nil) },
		"stream.Filter: keep is nil":                            func() { stream.Filter(s, nil) },
		"stream.Batch: size must be positive, not 0":            func() { stream.Batch(s, 0, 0) },
		"stream.Batch: wait must not be negative, but is -1ns":  func() { stream.Batch(s, 1, -1) },
		"stream.Merge: a stream is nil":                         func() { stream.Merge(s, nil) },
		"stream.Merge: a stream is given twice":                 func() { stream.Merge(s, s) },
		"stream.FromBlocking: recv is nil":                      func() { stream.FromBlocking[int](nil, nil) },
		"stream.NewBroadcast: capacity must be positive, not 0": func() { stream.NewBroadcast[int](0) },
		"stream.Until: s is nil":                                func() { stream.Until[int](ctx, nil) },
	} {
		assert.PanicsWithValue(t, want, call)
	}
}

func TestStreamCloseWaitsForANextThatIsInUserCode(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		s := stream.New(ctx, func(context.Context) (int, error) { time.Sleep(time.Minute); return 1, nil })
		next := startAndWait(ctx, s.Next)
		assert.NoError(t, s.Close())
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Equal(t, 1, testutil.Ready(t, next))
	})
}

// With iter.Pull beneath FromSeq, this test would end the process.
func TestFromSeqWorksAcrossLockedThreads(t *testing.T) {
	onThread := func(locked bool, fn func()) {
		var wg sync.WaitGroup
		wg.Go(func() {
			if locked {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
			}
			fn()
		})
		wg.Wait()
	}
	for name, after := range identityOperators {
		for locks := range 1 << 4 { // a bit each for two pulls, Close, and the sequence itself
			stopped := false
			s := after(t.Context(), stream.FromSeq(func(yield func(int) bool) {
				if locks&8 != 0 {
					runtime.LockOSThread()
					defer runtime.UnlockOSThread()
				}
				for i := 0; !stopped; i++ {
					stopped = !yield(i)
				}
			}).OnDiscard(func(int) {})).OnDiscard(func(int) {})
			onThread(locks&1 != 0, func() { requireNext(t, t.Context(), s, 0) })
			onThread(locks&2 != 0, func() { requireNext(t, t.Context(), s, 1) })
			onThread(locks&4 != 0, func() { assert.NoError(t, s.Close(), name) })
			assert.True(t, stopped, name)
		}
	}
}
