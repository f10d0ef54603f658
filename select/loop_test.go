package sel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/internal/waittest"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/testutil"
)

func TestLoopWaits(t *testing.T) {
	waittest.Check(t, func(testing.TB) waittest.Wait {
		ch := chanOf()
		c := sel.Recv(ch, func(int, bool) error { return sel.ErrBreak })
		return waittest.Wait{
			Call:    func(ctx context.Context) error { return sel.Loop(ctx, c) },
			Release: func() { ch <- 1 },
		}
	})
}

func TestLoopEndsWithAHandlersError(t *testing.T) {
	returning := func(err error) sel.Case { return sel.Default(func() error { return err }) }
	assert.Same(t, errHandler, sel.Loop(t.Context(), returning(errHandler)))
	assert.NoError(t, sel.Loop(t.Context(), returning(fmt.Errorf("enough: %w", sel.ErrBreak))))
	assert.ErrorIs(t, sel.Loop(t.Context(), returning(errors.Join(sel.ErrBreak, errHandler))), errHandler)
	assert.Same(t, sel.ErrBreak, sel.Select(t.Context(), returning(sel.ErrBreak)))
}

func TestACancelCausedByErrBreakIsStillACancel(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeoutCause(ctx, time.Second, sel.ErrBreak)
		defer stop()
		assert.ErrorIs(t, sel.Loop(ctx, idle(1, 0)...), context.DeadlineExceeded)
	})
}

func TestEachCaseRetiresAfterItsLastResult(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var events []string
		record := func(what ...any) error { events = append(events, fmt.Sprint(what...)); return nil } //nolint:unparam // For handlers to return.

		ch := chanOf(1)
		close(ch)
		set := future.NewSet[int](ctx)
		set.Close()
		last := future.NewPromise[int]()
		time.AfterFunc(time.Hour, func() { last.Resolve(7) })

		require.NoError(t, sel.Loop(ctx,
			sel.Recv(ch, func(v int, ok bool) error { return record(v, ok) }),
			sel.On(set, func(_ future.Result[int], err error) error { return record(err) }),
			sel.On(last, func(v int, _ error) error { return record(v) }),
			sel.Done(waittest.Done(ctx), func() error { return record("done") }),
			sel.After(time.Second, func() error { return record("after") }),
			sel.Every(time.Minute, nil), // does not keep the loop alive
		))
		assert.ElementsMatch(t, []string{"1 true", "0 false", "EOF", "done", "after", "7"}, events)
	})
}

type sourceFunc func() (int, <-chan struct{}, error)

func (f sourceFunc) Poll() (int, <-chan struct{}, error) { return f() }

func TestOnlyABareEOFRetiresASource(t *testing.T) {
	errs := []error{errHandler, fmt.Errorf("cause: %w", io.EOF), io.EOF}
	src := sourceFunc(func() (int, <-chan struct{}, error) {
		err := errs[0]
		errs = errs[1:]
		return 0, nil, err
	})
	require.NoError(t, sel.Loop(t.Context(), sel.On(src, func(int, error) error { return nil })))
	assert.Empty(t, errs)
}

func TestLoopEndsWhenNothingCouldHappen(t *testing.T) {
	assert.NoError(t, sel.Loop(t.Context()))
	assert.NoError(t, sel.Loop(t.Context(), sel.After(0, nil)))

	ch := chanOf(1, 2, 3)
	assert.Same(t, sel.ErrNoCases, sel.Loop(t.Context(), sel.Recv(ch, ignore).If(func() bool { return len(ch) > 1 })))
	assert.Len(t, ch, 1)
}

func TestTimersKeepTimeWhateverElseWins(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		var beats []float64
		require.NoError(t, sel.Loop(ctx,
			sel.Every(70*time.Millisecond, nil),
			sel.Every(time.Second, func() error {
				if beats = append(beats, time.Since(start).Seconds()); len(beats) == 2 {
					time.Sleep(2500 * time.Millisecond) // misses two ticks
				}
				return nil
			}),
			sel.After(6500*time.Millisecond, func() error { return sel.ErrBreak }),
		))
		assert.Equal(t, []float64{1, 2, 4.5, 5, 6}, beats)
		assert.Equal(t, 6500*time.Millisecond, time.Since(start))
	})
}

func TestATimerCanBeAsFarOffAsADurationGoes(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, time.Hour)
		defer stop()
		assert.Equal(t, context.DeadlineExceeded, sel.Loop(ctx, sel.After(1<<63-1, nil), sel.Every(1<<63-2, nil)))
	})
}

func TestLoopResumesWithNothingLost(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var wg sync.WaitGroup
		defer wg.Wait()
		var got []int
		var cases []sel.Case
		for _, values := range [][]int{{1, 2}, {3, 4}} {
			ch := make(chan int)
			wg.Go(func() {
				defer close(ch)
				for _, v := range values {
					time.Sleep(time.Second)
					ch <- v
				}
			})
			cases = append(cases, sel.Recv(ch, func(v int, ok bool) error {
				if ok {
					got = append(got, v)
				}
				return nil
			}))
		}
		if sel.Loop(ctx, cases...) != nil {
			require.NoError(t, sel.Loop(t.Context(), cases...))
		}
		assert.ElementsMatch(t, []int{1, 2, 3, 4}, got)
	}, testutil.Schedules(5))
}

func TestGoroutinesMayShareCases(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		in, out := make(chan int), make(chan int, 1000)
		cases := []sel.Case{sel.Every(time.Second, nil), sel.Recv(in, func(v int, ok bool) error {
			if ok {
				out <- v
			}
			return nil
		})}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { assert.NoError(t, sel.Loop(ctx, cases...)) })
		}
		for v := range cap(out) {
			in <- v
		}
		close(in)
		wg.Wait()
		assert.Len(t, out, cap(out))
	})
}

func TestLoopReturnsAnyErrorOfAHandler(t *testing.T) {
	for name, unusual := range errtest.Unusual() {
		err := sel.Loop(t.Context(), sel.Default(func() error { return unusual }))
		assert.True(t, await.Is(err, unusual), name)
	}
}

func TestEachChannelOfALargeLoopRunsItsOwnHandler(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		const n, rounds = 40, 3
		var cases []sel.Case
		var got, want []int
		for i := range n {
			ch := make(chan int)
			go func() {
				defer close(ch) // so the last round parks with some cases retired
				time.Sleep(time.Duration(i) * time.Second)
				for range rounds {
					time.Sleep(n * time.Second)
					ch <- i
				}
			}()
			cases = append(cases, sel.Recv(ch, func(v int, ok bool) error {
				if ok {
					assert.Equal(t, i, v)
					got = append(got, i)
				}
				return nil
			}))
			want = append(want, i)
		}
		require.NoError(t, sel.Loop(ctx, cases...))
		assert.Equal(t, slices.Repeat(want, rounds), got)
	})
}
