package stream_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// A discardLog records the calls of hooks, as "name value".
type discardLog []string

func logDiscards[T any](log *discardLog, name string, s *stream.Stream[T]) *stream.Stream[T] {
	return s.OnDiscard(func(v T) { *log = append(*log, fmt.Sprint(name, " ", v)) })
}

// fillAndClose fills s with whatever it will take, and closes it.
func fillAndClose[T any](t testing.TB, ctx context.Context, s *stream.Stream[T]) error {
	requireNextTimesOut(t, ctx, s)
	return s.Close()
}

func TestCloseChoosesOneHookForEachValue(t *testing.T) {
	open := func(vs ...int) *stream.Stream[int] { s, _ := chanStream(vs...); return s }
	filter := func(s *stream.Stream[int]) *stream.Stream[int] { return stream.Filter(s, keepAll) }
	type ctxT = context.Context
	for name, c := range map[string]struct {
		run      func(testing.TB, ctxT, *discardLog) error
		want     discardLog
		unhooked int
	}{
		"the maker's hook comes first": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "filter", filter(logDiscards(log, "source", open(1, 2))))
				return fillAndClose(t, ctx, logDiscards(log, "batch", stream.Batch(s, 9, 0)))
			},
			want: discardLog{"source 1", "source 2"},
		},
		"then the first on the way down, even if the value is past it": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "second", filter(logDiscards(log, "first", filter(open(1, 2)))))
				return fillAndClose(t, ctx, logDiscards(log, "batch", stream.Batch(s, 9, 0)))
			},
			want: discardLog{"first 1", "first 2"},
		},
		"a partial batch goes as a batch": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				return fillAndClose(t, ctx, logDiscards(log, "until", stream.Until(ctx, stream.Batch(open(1, 2), 9, 0))))
			},
			want: discardLog{"until [1 2]"},
		},
		"values before a Batch join its batches, which keep to their size": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "batch", stream.Batch(stream.Map(ctx, streamOf(1, 2, 3, 4, 5, 6, 7, 8), 3, timesTen), 2, 0))
				requireNext(t, ctx, s, []int{10, 20})
				synctest.Wait()
				return s.Close()
			},
			want: discardLog{"batch [30 40]", "batch [50 60]", "batch [70 80]"},
		},
		"batches nest": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				return fillAndClose(t, ctx, logDiscards(log, "outer", stream.Batch(stream.Batch(open(1, 2, 3), 2, 0), 9, 0)))
			},
			want: discardLog{"outer [[1 2] [3]]"},
		},
		"a finished batch is taken apart for its values' maker": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "batch", stream.Batch(logDiscards(log, "source", open(1, 2, 3)), 2, 0))
				return fillAndClose(t, ctx, stream.Map(ctx, s, 2, blockUntilCanceled))
			},
			want: discardLog{"source 1", "source 2", "source 3"},
		},
		"a batch comes back whole, whatever a failed call did to it": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "batch", stream.Batch(open(1, 2), 2, 0))
				return fillAndClose(t, ctx, stream.Map(ctx, s, 1, func(ctx ctxT, vs []int) (int, error) {
					clear(vs)
					return blockUntilCanceled(ctx, vs)
				}))
			},
			want: discardLog{"batch [1 2]"},
		},
		"a Map's results are its own, and its unfinished inputs the source's": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := stream.Map(ctx, logDiscards(log, "source", open(60, 0)), 2, sleepSeconds)
				return fillAndClose(t, ctx, logDiscards(log, "map", s))
			},
			want: discardLog{"source 60", "map 0"},
		},
		"a result never goes back to the source's hook": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				return fillAndClose(t, ctx, stream.Map(ctx, logDiscards(log, "source", open(60, 0)), 2, sleepSeconds))
			},
			want: discardLog{"source 60"}, unhooked: 1,
		},
		"an input never goes past its Map": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				return fillAndClose(t, ctx, logDiscards(log, "filter", filter(stream.Map(ctx, open(60, 61, 0), 3, sleepSeconds))))
			},
			want: discardLog{"filter 0"}, unhooked: 2,
		},
		"after a Merge each value still finds its own way": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := stream.Merge(logDiscards(log, "a", open(1, 4)), logDiscards(log, "b", filter(open(2))), open(3, 5))
				return fillAndClose(t, ctx, logDiscards(log, "batch", stream.Batch(s, 9, 0)))
			},
			want: discardLog{"a 1", "b 2", "a 4", "batch [3 5]"},
		},
		"a pull that Merge left pending": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				s := logDiscards(log, "merge", stream.Merge(scriptedStream(ctx, 2*time.Second, 1, 2)))
				requireNextTimesOut(t, ctx, s)
				time.Sleep(time.Minute)
				return s.Close()
			},
			want: discardLog{"merge 1"},
		},
		"the last hook set counts, however late": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				src := logDiscards(log, "early", open(1))
				s := stream.Batch(src, 9, 0)
				requireNextTimesOut(t, ctx, s)
				logDiscards(log, "late", src)
				return s.Close()
			},
			want: discardLog{"late 1"},
		},
		"closing the source first loses nothing that is past it": {
			run: func(t testing.TB, ctx ctxT, log *discardLog) error {
				src := logDiscards(log, "source", open(1))
				s := stream.Batch(src, 9, 0)
				requireNextTimesOut(t, ctx, s)
				assert.NoError(t, src.Close())
				return s.Close()
			},
			want: discardLog{"source 1"},
		},
		"a batch with no hook counts for its values": {
			run: func(t testing.TB, ctx ctxT, _ *discardLog) error {
				return fillAndClose(t, ctx, stream.Batch(stream.Batch(open(1, 2, 3), 2, 0), 9, 0))
			},
			unhooked: 3,
		},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			var log discardLog
			if err := c.run(t, ctx, &log); c.unhooked == 0 {
				assert.NoError(t, err)
			} else {
				assert.Equal(t, &stream.DiscardError{Count: c.unhooked}, err)
			}
			assert.Equal(t, c.want, log)
		})
	}
}

func TestCloseFromManyGoroutinesRunsHooksOneAtATimeAndWaitsForThem(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		var got []int
		src, _ := chanStream(60, 61, 62, 0)
		src.OnDiscard(func(v int) { time.Sleep(time.Second); got = append(got, v) })
		s := stream.Map(ctx, src, 4, sleepSeconds)
		requireNextTimesOut(t, ctx, s)
		assert.Empty(t, got)
		var closers sync.WaitGroup
		for range 4 {
			closers.Go(func() {
				assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close())
				assert.Equal(t, []int{60, 61, 62}, got)
			})
			closers.Go(func() { assert.NoError(t, src.Close()) })
		}
		closers.Wait()
		assert.Equal(t, 4*time.Second, time.Since(start))
	})
}

func TestCloseKeepsAPartialBatchFromAWaitingNext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		src, _ := chanStream(1)
		s := stream.Batch(src, 9, time.Hour)
		time.AfterFunc(time.Second, func() { assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close()) })
		assert.Equal(t, []any{stream.ErrClosed}, remaining(ctx, s))
	})
}

func TestDiscardErrorGivesTheCount(t *testing.T) {
	assert.EqualError(t, &stream.DiscardError{Count: 1}, "stream: 1 undelivered value reached no OnDiscard hook")
	assert.EqualError(t, &stream.DiscardError{Count: 2}, "stream: 2 undelivered values reached no OnDiscard hook")
}
