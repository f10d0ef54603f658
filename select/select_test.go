package sel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/testutil"
)

var errHandler = errors.New("handler failed")

func ignore(int, bool) error { return nil }

func chanOf(values ...int) chan int {
	ch := make(chan int, max(len(values), 1))
	for _, v := range values {
		ch <- v
	}
	return ch
}

// idle returns cases that are never ready. How many there are of each kind
// decides how a select parks.
func idle(channels, sources int) (cases []sel.Case) {
	for range channels {
		cases = append(cases, sel.Recv(make(chan int), ignore))
	}
	for range sources {
		cases = append(cases, sel.On(future.NewPromise[int](), func(int, error) error { return errHandler }))
	}
	return cases
}

func TestEveryKindOfCaseWaitsInEveryKindOfPark(t *testing.T) {
	kinds := map[string]func() (c sel.Case, release func()){
		"Recv": func() (sel.Case, func()) {
			ch := chanOf()
			return sel.Recv(ch, ignore), func() { ch <- 1 }
		},
		"Send": func() (sel.Case, func()) {
			ch := chanOf(0)
			return sel.Send(ch, 1, nil), func() { <-ch }
		},
		"On": func() (sel.Case, func()) {
			src := new(counter)
			return sel.On(src, func(_ int, err error) error { return err }), src.add
		},
		"Done": func() (sel.Case, func()) {
			ctx, stop := context.WithCancel(context.Background())
			return sel.Done(ctx, nil), stop
		},
	}
	for name, kind := range kinds {
		for _, others := range [][2]int{{0, 0}, {1, 0}, {0, 1}, {0, 5}, {0, 20}, {3, 3}, {5, 0}} {
			t.Run(fmt.Sprintf("%s with %d channels and %d sources", name, others[0], others[1]), func(t *testing.T) {
				waittest.Check(t, func(testing.TB) waittest.Wait {
					c, release := kind()
					cases := append(idle(others[0], others[1]), c)
					return waittest.Wait{
						Call:    func(ctx context.Context) error { return sel.Select(ctx, cases...) },
						Release: release,
					}
				})
			})
		}
	}
}

func TestOneCaseTakesEffectAndItsErrorIsTheResult(t *testing.T) {
	a, b, room, src := chanOf(1), chanOf(2), chanOf(), new(counter)
	src.add()
	fail := func(int, bool) error { return errHandler }
	err := sel.Select(t.Context(),
		sel.Recv(a, fail),
		sel.Recv(b, fail),
		sel.Send(room, 3, func() error { return errHandler }),
		sel.On(src, func(int, error) error { return errHandler }),
	)
	assert.Same(t, errHandler, err)
	assert.Equal(t, 3, len(a)+len(b)+(1-len(room))+src.n, "three of the four are still ready")
}

func TestReadyCasesAreChosenUniformlyWhereverTheyStand(t *testing.T) {
	const rounds = 30_000
	var wins [3]int
	always := func(i int) sel.Case { return sel.After(0, func() error { wins[i]++; return nil }) }
	cases := slices.Concat(idle(8, 0), []sel.Case{always(0), always(1)}, idle(0, 1), []sel.Case{always(2)})
	for range rounds {
		require.NoError(t, sel.Select(t.Context(), cases...))
	}
	for _, n := range wins {
		assert.InDelta(t, rounds/3, n, 600) // over 7 standard deviations
	}
}

func TestTheHighestReadyCaseWinsAndDefaultComesLast(t *testing.T) {
	var got []int
	note := func(v int, _ bool) error { got = append(got, v); return nil } //nolint:unparam // Recv fixes the signature.
	cases := []sel.Case{
		sel.Default(func() error { return note(0, false) }).Priority(9),
		sel.Recv(chanOf(1), note).Priority(-1),
		sel.Recv(chanOf(3, 3), note).Priority(1),
		sel.Recv(chanOf(2), note),
		sel.Recv(chanOf(), note).Priority(2),
	}
	for range 5 {
		require.NoError(t, sel.Select(t.Context(), cases...))
	}
	assert.Equal(t, []int{3, 3, 2, 1, 0}, got)
}

func TestTheCallsOwnContextBeatsEveryCase(t *testing.T) {
	done, ch := waittest.Done(t.Context()), chanOf(1)
	waittest.Canceled(t, sel.Select(done, sel.Recv(ch, ignore).Priority(9), sel.Default(nil), sel.Done(done, nil)))
	waittest.Canceled(t, sel.Select(done))
	assert.Len(t, ch, 1)

	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 100 {
			ctx, stop := context.WithCancelCause(ctx)
			time.AfterFunc(time.Second, func() { stop(waittest.ErrCause) })
			waittest.Canceled(t, sel.Select(ctx, sel.Done(ctx, nil)))
		}
	})
}

func TestCasesThatAreOffTakeNothing(t *testing.T) {
	yes, no := func() bool { return true }, func() bool { return false }
	ch := chanOf(1)
	c := sel.Recv(ch, ignore)
	assert.Same(t, sel.ErrNoCases, sel.Select(t.Context()))
	assert.Same(t, sel.ErrNoCases, sel.Select(t.Context(), c.If(no), c.If(yes).If(no), c.If(no).If(yes)))

	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ch := chanOf(1)
		for channels := range 3 {
			cases := append(idle(channels, 0), sel.Recv(ch, ignore).If(no), sel.After(0, nil).If(no), sel.After(time.Hour, nil))
			start := time.Now()
			require.NoError(t, sel.Select(ctx, cases...))
			assert.Equal(t, time.Hour, time.Since(start))
		}
		assert.Len(t, ch, 1)
	})

	require.NoError(t, sel.Select(t.Context(), c), "If returns a copy")
	assert.Empty(t, ch)
}

func TestNilInterfacesPassThroughEveryPark(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for channels := range 2 {
			ch := make(chan error)
			go func() {
				time.Sleep(time.Second)
				v := <-ch
				time.Sleep(time.Second)
				ch <- v
			}()
			require.NoError(t, sel.Select(ctx, append(idle(channels, 0), sel.Send(ch, error(nil), nil))...))
			require.NoError(t, sel.Select(ctx, append(idle(channels, 0), sel.Recv(ch, func(v error, ok bool) error {
				assert.True(t, ok)
				return v
			}))...))
		}
	})
}

func TestOtherWaitsAreWithdrawnBeforeTheHandlerRuns(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		winner, loser := make(chan int), make(chan int)
		time.AfterFunc(time.Second, func() { winner <- 1 })
		require.NoError(t, sel.Select(ctx,
			sel.Recv(loser, ignore),
			sel.Recv(winner, func(int, bool) error {
				select {
				case loser <- 1:
					return errors.New("somebody still receives")
				default:
					return nil
				}
			}),
		))
	})
}

func TestAParkedSelectHasNoGoroutine(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		before := runtime.NumGoroutine()
		ch := make(chan int)
		go func() {
			synctest.Wait()
			ch <- runtime.NumGoroutine()
		}()
		require.NoError(t, sel.Select(ctx, append(idle(100, 100), sel.Recv(ch, func(during int, _ bool) error {
			assert.LessOrEqual(t, during, before+1)
			return nil
		}))...))
	})
}

func TestAReadySelectWithReusedCasesAllocatesNothing(t *testing.T) {
	ctx, ch := t.Context(), chanOf()
	for _, n := range []int{1, 6, 100} {
		cases := append(idle(n, n), sel.Recv(ch, ignore).Priority(1), sel.After(time.Hour, nil))
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			ch <- 1
			_ = sel.Select(ctx, cases...)
		}), "%d cases", len(cases))
	}
}

func TestTooManyCasesPointToASet(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		most := append(idle(65_533, 0), sel.After(time.Second, nil))
		assert.NoError(t, sel.Select(ctx, most...))
		most = append(most, sel.Default(nil))
		assert.ErrorContains(t, sel.Select(ctx, most...), "future.Set")
		assert.ErrorContains(t, sel.Loop(ctx, most...), "future.Set")
	})
}

func TestMistakesPanicAtTheCall(t *testing.T) {
	var none context.Context
	for want, mistake := range map[string]func(){
		"sel.On: src is nil":                    func() { sel.On(nil, func(int, error) error { return nil }) },
		"sel.On: fn is nil":                     func() { sel.On(new(counter), nil) },
		"sel.Recv: fn is nil":                   func() { sel.Recv(chanOf(), nil) },
		"sel.Done: ctx is nil":                  func() { sel.Done(none, nil) },
		"sel.Every: d must be positive, not 0s": func() { sel.Every(0, nil) },
		"sel.Case.If: cond is nil":              func() { sel.Default(nil).If(nil) },
		"sel.Select: a case is the zero Case":   func() { _ = sel.Select(t.Context(), sel.Case{}) },
	} {
		assert.PanicsWithValue(t, want, mistake)
	}
	assert.NotPanics(t, func() { sel.Recv(make(chan struct{}), nil) })
}

func TestACancelBeatsASourceThatWokeTheParkWithIt(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	woken := make(chan struct{})
	src := sourceFunc(func() (int, <-chan struct{}, error) {
		if ctx.Err() != nil {
			return 1, nil, nil
		}
		stop(waittest.ErrCause)
		close(woken)
		return 0, woken, nil
	})
	waittest.Canceled(t, sel.Select(ctx, sel.On(src, func(int, error) error { return errHandler })))
}

func TestAHandlersPanicReachesTheCaller(t *testing.T) {
	c := sel.Default(func() error { panic("handler") })
	assert.PanicsWithValue(t, "handler", func() { _ = sel.Select(t.Context(), c) })
	assert.PanicsWithValue(t, "handler", func() { _ = sel.Loop(t.Context(), c) })
}

func TestNoChannelOfALargeSelectReachesALaterBubble(t *testing.T) {
	for range 10 {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			cases := idle(0, 20)
			for range 20 { // a timer that is not due is not polled, and would keep a stale channel
				cases = append(cases, sel.After(time.Second, nil))
			}
			assert.NoError(t, sel.Select(ctx, cases...))
		})
	}
}

func TestTheChannelThatWakesAParkRunsItsOwnHandlerAndRetires(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for n := 1; n <= 6; n++ {
			var cases []sel.Case
			var got, want []int
			for i := range n {
				ch := make(chan int)
				time.AfterFunc(time.Duration(i+1)*time.Second, func() { close(ch) })
				cases = append(cases, sel.Recv(ch, func(int, bool) error { got = append(got, i); return nil }))
				want = append(want, i)
			}
			require.NoError(t, sel.Loop(ctx, cases...))
			assert.Equal(t, want, got)
		}
	})
}

func TestTheExplorerCancelsTheContextOfADoneCase(t *testing.T) {
	canceledRuns := func(callUsesIt bool) (n int) {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			call := t.Context()
			if callUsesIt {
				call = ctx
			}
			done := sel.Done(ctx, func() error { return errHandler })
			if sel.Select(call, done, done, sel.After(time.Second, nil)) != nil {
				n++
			}
		})
		return n
	}
	assert.Positive(t, canceledRuns(true))
	assert.Equal(t, canceledRuns(true), canceledRuns(false))
}
