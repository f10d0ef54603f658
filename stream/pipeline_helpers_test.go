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
	errPipe      = errors.New("the pipe burst")
	errPipeCause = errors.New("called off")
)

// pipeCase runs fn as a subtest in virtual time.
func pipeCase(t *testing.T, name string, fn testutil.Scenario) {
	t.Run(name, func(t *testing.T) { testutil.Run(t, fn) })
}

// pipeOf is a stream that is always ready.
func pipeOf(vs ...int) *stream.Stream[int] { return stream.FromSeq(slices.Values(vs)) }

// pipeCount counts up from 1 without end, and tells how far it got.
func pipeCount() (*stream.Stream[int], *atomic.Int64) {
	taken := new(atomic.Int64)
	return stream.FromSeq(func(yield func(int) bool) {
		for more := true; more; {
			more = yield(int(taken.Add(1)))
		}
	}), taken
}

// pipeOpen gives vs and then waits for what is sent on the channel.
func pipeOpen(vs ...int) (*stream.Stream[int], chan int) {
	ch := make(chan int, len(vs)+1)
	for _, v := range vs {
		ch <- v
	}
	return stream.FromChan(ch), ch
}

// pipeScript plays its steps in order: it returns an int or an error, and waits
// out a duration. Then it gives io.EOF.
func pipeScript(ctx context.Context, steps ...any) *stream.Stream[int] {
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

func pipeTimesTen(_ context.Context, v int) (int, error) { return v * 10, nil }

// pipeSleep takes v seconds to return v.
func pipeSleep(ctx context.Context, v int) (int, error) {
	return v, cancel.Sleep(ctx, time.Duration(v)*time.Second)
}

// pipeStall never finishes.
func pipeStall[T any](ctx context.Context, _ T) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func pipeKeepAll[T any](T) bool { return true }

// pipeInto is a hook that appends to got, with no lock.
func pipeInto[T any](got *[]T) func(T) { return func(v T) { *got = append(*got, v) } }

// pipeRest pulls values and errors until s has ended, and lists them.
func pipeRest[T any](ctx context.Context, s *stream.Stream[T]) (got []any) {
	for !s.Exhausted() {
		if v, err := s.Next(ctx); err != nil {
			got = append(got, err)
		} else {
			got = append(got, v)
		}
	}
	return got
}

func pipeNext[T any](t testing.TB, ctx context.Context, s *stream.Stream[T], want T) {
	t.Helper()
	got, err := s.Next(ctx)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// pipeGiveUp cancels a Next after it has waited for a second.
func pipeGiveUp[T any](t testing.TB, ctx context.Context, s *stream.Stream[T]) {
	t.Helper()
	ctx, stop := context.WithTimeoutCause(ctx, time.Second, errPipeCause)
	defer stop()
	_, err := s.Next(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, errPipeCause)
}

// pipeWait polls s, which must have nothing to give.
func pipeWait[T any](t testing.TB, s *stream.Stream[T]) <-chan struct{} {
	t.Helper()
	_, wait, err := s.Poll()
	require.NoError(t, err)
	require.NotNil(t, wait)
	return wait
}

func pipeCanceled(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	stop(errPipeCause)
	return ctx
}

// pipeOperators puts each operator, or none, after a stream. None of them changes
// the values or their order.
var pipeOperators = map[string]func(context.Context, *stream.Stream[int]) *stream.Stream[int]{
	"none": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] { return s },
	"Filter": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.Filter(s, pipeKeepAll)
	},
	"Until": stream.Until[int],
	"Merge": func(_ context.Context, s *stream.Stream[int]) *stream.Stream[int] {
		return stream.Merge(pipeOf(), s)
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
