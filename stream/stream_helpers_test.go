package stream_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

var (
	errFailed = errors.New("failed")
	errCause  = errors.New("the cause")
)

// runVirtual runs fn as a subtest in virtual time.
func runVirtual(t *testing.T, name string, fn testutil.Scenario) {
	t.Run(name, func(t *testing.T) { testutil.Run(t, fn) })
}

// streamOf is a stream that is always ready.
func streamOf(vs ...int) *stream.Stream[int] { return stream.FromSeq(slices.Values(vs)) }

// countingStream counts up from 1 without end, and reports how many values it has produced.
func countingStream() (*stream.Stream[int], *atomic.Int64) {
	taken := new(atomic.Int64)
	return stream.FromSeq(func(yield func(int) bool) {
		for more := true; more; {
			more = yield(int(taken.Add(1)))
		}
	}), taken
}

// chanStream returns a stream of vs, followed by what is sent on the channel.
func chanStream(vs ...int) (*stream.Stream[int], chan int) {
	ch := make(chan int, len(vs)+1)
	for _, v := range vs {
		ch <- v
	}
	return stream.FromChan(ch), ch
}

// scriptedStream follows its steps in order: it returns an int or an error, and sleeps
// for a duration. Then it returns io.EOF.
func scriptedStream(ctx context.Context, steps ...any) *stream.Stream[int] {
	return stream.New(ctx, func(ctx context.Context) (int, error) {
		for ; len(steps) > 0; steps = steps[1:] {
			switch step := steps[0].(type) {
			case int:
				steps = steps[1:]
				return step, nil
			case error:
				steps = steps[1:]
				return 0, step
			case time.Duration:
				if err := cancel.Sleep(ctx, step); err != nil {
					return 0, err
				}
			}
		}
		return 0, io.EOF
	})
}

func timesTen(_ context.Context, v int) (int, error) { return v * 10, nil }

// sleepSeconds takes v seconds to return v.
func sleepSeconds(ctx context.Context, v int) (int, error) {
	return v, cancel.Sleep(ctx, time.Duration(v)*time.Second)
}

// blockUntilCanceled never finishes.
func blockUntilCanceled[T any](ctx context.Context, _ T) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func keepAll[T any](T) bool { return true }

// appendTo is a hook that appends to got, with no lock.
func appendTo[T any](got *[]T) func(T) { return func(v T) { *got = append(*got, v) } }

// remaining pulls values and errors until s has ended, and lists them.
func remaining[T any](ctx context.Context, s *stream.Stream[T]) (got []any) {
	for !s.Exhausted() {
		if v, err := s.Next(ctx); err != nil {
			got = append(got, err)
		} else {
			got = append(got, v)
		}
	}
	return got
}

func requireNext[T any](t testing.TB, ctx context.Context, s *stream.Stream[T], want T) {
	t.Helper()
	got, err := s.Next(ctx)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// requireNextTimesOut cancels a Next after it has waited for a second.
func requireNextTimesOut[T any](t testing.TB, ctx context.Context, s *stream.Stream[T]) {
	t.Helper()
	ctx, stop := context.WithTimeoutCause(ctx, time.Second, errCause)
	defer stop()
	_, err := s.Next(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, errCause)
}

// requirePending polls s, which must have no result ready.
func requirePending[T any](t testing.TB, s *stream.Stream[T]) <-chan struct{} {
	t.Helper()
	_, wait, err := s.Poll()
	require.NoError(t, err)
	require.NotNil(t, wait)
	return wait
}

func canceledContext(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	stop(errCause)
	return ctx
}

// identityOperators puts each operator, or none, after a stream. None of them changes
// the values or their order.
var identityOperators = map[string]func(context.Context, *stream.Stream[int]) *stream.Stream[int]{
	"none": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] { return s },
	"Filter": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.Filter(s, keepAll)
	},
	"Until": stream.Until[int],
	"Merge": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.Merge(streamOf(), s)
	},
	"Map": func(ctx context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.Map(ctx, s, 3, func(_ context.Context, v int) (int, error) { return v, nil })
	},
	"MapUnordered": func(ctx context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.MapUnordered(ctx, s, 1, func(_ context.Context, v int) (int, error) { return v, nil })
	},
	"Batch": func(ctx context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		batches := stream.Batch(s, 1, time.Hour)
		return stream.Map(ctx, batches, 1, func(_ context.Context, vs []int) (int, error) { return vs[0], nil })
	},
}
