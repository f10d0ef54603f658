package stream_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// A peer has a receive that takes no context.
type peer struct {
	values      chan int
	interrupted chan struct{}
	calls       atomic.Int64
}

func newPeer() *peer { return &peer{values: make(chan int, 1), interrupted: make(chan struct{})} }

func (p *peer) recv() (int, error) {
	p.calls.Add(1)
	select {
	case v := <-p.values:
		return v, nil
	case <-p.interrupted:
		return 0, errFailed
	}
}

// interrupt panics if it is called twice.
func (p *peer) interrupt() { close(p.interrupted) }

// slowRecv returns a recv that cannot be interrupted, and returns v after d.
func slowRecv(v int, d time.Duration) func() (int, error) {
	return func() (int, error) {
		time.Sleep(d)
		return v, nil
	}
}

func TestFromBlockingIsAWait(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		p := newPeer()
		return nextWait(t, stream.FromBlocking(p.recv, p.interrupt), func() { p.values <- 1 })
	})
}

func TestFromBlockingCallsRecvOnlyWhenPulledAndOneAtATime(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPeer()
		s := stream.FromBlocking(p.recv, p.interrupt)
		synctest.Wait()
		assert.Zero(t, p.calls.Load())
		requireNextTimesOut(t, ctx, s)
		requireNextTimesOut(t, ctx, s)
		testutil.Pending(t, s)
		p.values <- 1
		requireNext(t, ctx, s, 1)
		synctest.Wait()
		assert.EqualValues(t, 1, p.calls.Load())

		require.NoError(t, s.Close())
		require.NoError(t, s.Close())
		assert.Panics(t, p.interrupt, "Close has called it, although no recv was pending")
	})
}

func TestFromBlockingEndsOnAnyError(t *testing.T) {
	for _, want := range []error{io.EOF, errFailed, context.Canceled} {
		runVirtual(t, want.Error(), func(t testing.TB, ctx context.Context) {
			calls := 0
			s := stream.FromBlocking(func() (int, error) { calls++; return 1, want }, nil)
			assert.Equal(t, []any{want}, remaining(ctx, s))
			v, err := s.Next(ctx)
			assert.Equal(t, []any{0, want, 1}, []any{v, err, calls})
			assert.NoError(t, s.Close())
		})
	}
	runVirtual(t, "Goexit", func(t testing.TB, ctx context.Context) {
		s := stream.FromBlocking(func() (int, error) { runtime.Goexit(); return 0, nil }, runtime.Goexit)
		_, err := s.Next(ctx)
		assert.ErrorContains(t, err, "Goexit")
		assert.NoError(t, s.Close())
	})
}

func TestCloseInterruptsRecvAndWakesTheConsumer(t *testing.T) {
	for name, operator := range identityOperators {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			p := newPeer()
			s := operator(ctx, stream.FromBlocking(p.recv, p.interrupt))
			testutil.Pending(t, s)
			wait := requirePending(t, s)
			require.NoError(t, s.Close())
			<-wait
			assert.Equal(t, stream.ErrClosed, second(s.Next(ctx)))
		})
	}
}

func second[T any](_ T, err error) error { return err }

func TestCloseWaitsForRecvAndDiscardsItsValue(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		var discarded []int
		s := stream.FromBlocking(slowRecv(1, time.Second/2), nil).OnDiscard(appendTo(&discarded))
		requirePending(t, s)
		require.NoError(t, s.Close())
		assert.Equal(t, []int{1}, discarded)

		s = stream.FromBlocking(slowRecv(1, time.Second/2), nil)
		requirePending(t, s)
		assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close())
	})
}

func TestCloseGivesUpAfterOneSecondForTheWholeChain(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		discarded := make(chan int, 2)
		s := stream.Merge(
			stream.FromBlocking(slowRecv(1, time.Minute), nil),
			stream.FromBlocking(slowRecv(2, time.Hour), func() {}),
		).OnDiscard(func(v int) { discarded <- v })
		testutil.Pending(t, s)
		began := time.Now()
		assert.Equal(t, stream.ErrStuck, s.Close())
		assert.Equal(t, stream.ErrStuck, s.Close())
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, []int{1, 2}, []int{<-discarded, <-discarded})
	})
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		s := stream.FromBlocking(newPeer().recv, func() { time.Sleep(time.Minute) })
		assert.Equal(t, stream.ErrStuck, s.Abandon(), "interrupt is stuck")
		time.Sleep(time.Minute)
	})
}

func TestAbandonDoesNotWaitAndTheLateValueReachesItsHook(t *testing.T) {
	for name, operator := range identityOperators {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			discarded, interrupts := make(chan int, 2), 0
			source := stream.FromBlocking(slowRecv(1, time.Hour), func() { interrupts++ })
			s := operator(ctx, source.OnDiscard(func(v int) { discarded <- v }))
			requireNextTimesOut(t, ctx, s)
			began := time.Now()
			require.NoError(t, s.Abandon())
			require.NoError(t, s.Close())
			require.NoError(t, source.Close())
			assert.Zero(t, time.Since(began))
			assert.Equal(t, 1, interrupts)
			assert.Equal(t, 1, <-discarded)
			require.NoError(t, s.Close())
			assert.Empty(t, discarded)
		})
	}
}

func TestALateValueGoesToAHookAfterABatch(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, discarded := newPeer(), make(chan []int, 2)
		s := stream.Batch(stream.FromBlocking(p.recv, nil), 3, 0).OnDiscard(func(vs []int) { discarded <- vs })
		p.values <- 1
		requireNextTimesOut(t, ctx, s)
		require.NoError(t, s.Abandon())
		p.values <- 2
		assert.Equal(t, [][]int{{1}, {2}}, [][]int{<-discarded, <-discarded})
	})
}

func TestAbandonEndsTheWaitOfACloseInProgress(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		s := stream.FromBlocking(slowRecv(1, time.Hour), nil)
		requirePending(t, s)
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, s.Abandon()) })
		assert.NoError(t, s.Close())
		time.Sleep(2 * time.Hour)
		assert.NoError(t, s.Close(), "a late value without a hook does not change the result")
	})
}

func TestValuesThatRaceAbandonAreDiscardedOnceAndOneAtATime(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		for range 300 {
			var discarded []int // has no lock, so the race detector sees hooks that overlap
			a, b := newPeer(), newPeer()
			s := stream.Merge(stream.FromBlocking(a.recv, nil), stream.FromBlocking(b.recv, nil)).OnDiscard(appendTo(&discarded))
			testutil.Pending(t, s)
			var wg sync.WaitGroup
			wg.Go(func() { a.values <- 1 })
			wg.Go(func() { assert.NoError(t, s.Abandon()) })
			b.values <- 2
			wg.Wait()
			synctest.Wait()
			require.ElementsMatch(t, []int{1, 2}, discarded)
		}
	})
}

func panicInRecv() (int, error) {
	time.Sleep(time.Millisecond)
	panic("not hidden")
}

func TestAPanicInRecvOrInterruptReachesTheConsumer(t *testing.T) {
	for name, call := range map[string]func(context.Context){
		"Next": func(ctx context.Context) { _, _ = stream.FromBlocking(panicInRecv, nil).Next(ctx) },
		"Close": func(context.Context) {
			s := stream.FromBlocking(panicInRecv, nil)
			_, _, _ = s.Poll()
			_ = s.Close()
		},
		"interrupt": func(context.Context) {
			_ = stream.FromBlocking(newPeer().recv, func() { _, _ = panicInRecv() }).Abandon()
		},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			defer func() {
				p, ok := recover().(*future.PanicError)
				require.True(t, ok)
				assert.Contains(t, string(p.Stack), "panicInRecv")
			}()
			call(ctx)
		})
	}
}

// Each case runs in a child process.
func TestAPanicAfterAbandonCrashes(t *testing.T) {
	p := newPeer()
	cases := map[string]*stream.Stream[int]{
		"recv": stream.FromBlocking(func() (int, error) { <-p.values; return panicInRecv() }, nil),
		"hook": stream.FromBlocking(p.recv, nil).OnDiscard(func(int) { _, _ = panicInRecv() }),
	}
	if s := cases[os.Getenv("BELAY_TEST_CRASH")]; s != nil {
		requirePending(t, s)
		require.NoError(t, s.Abandon())
		p.values <- 1
		time.Sleep(time.Minute)
		return
	}
	for name := range cases {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "BELAY_TEST_CRASH="+name)
		out, err := cmd.CombinedOutput()
		assert.Error(t, err, name)
		assert.Contains(t, string(out), "panic: not hidden", name)
		assert.Contains(t, string(out), "panicInRecv", name)
	}
}
