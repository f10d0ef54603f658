package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// pipeWithOwnDeadline returns a Reader that owns the deadline of a net.Pipe.
func pipeWithOwnDeadline(t testing.TB) (_ *stream.Reader, peer net.Conn) {
	conn, peer := net.Pipe()
	r := readerOf(t, conn)
	stream.ForceOwnDeadline(r, conn)
	return r, peer
}

// onEachSocket runs test on the two ends of a TCP and of a Unix connection.
func onEachSocket(t *testing.T, test func(t *testing.T, near, far net.Conn)) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			if network == "unix" && runtime.GOOS == "windows" {
				t.Skip("this system reads a Unix socket like any other source")
			}
			near, far := socketPair(t, network)
			test(t, near, far)
		})
	}
}

// whenWaiting calls fn on another goroutine, once r is waiting for input.
func whenWaiting(r *stream.Reader, fn func()) (wait func()) {
	var wg sync.WaitGroup
	wg.Go(func() {
		for !stream.ReadIsPending(r) {
			runtime.Gosched()
		}
		fn()
	})
	return wg.Wait
}

func TestOwnDeadlineFollowsTheRulesOfAWait(t *testing.T) {
	for _, name := range []string{"Read", "ReadLine", "ReadFrame", "Lines"} {
		m := readMethods[name]
		t.Run(name, func(t *testing.T) {
			waittest.Check(t, func(t testing.TB) waittest.Wait {
				r, peer := pipeWithOwnDeadline(t)
				released := make(chan struct{})
				go func() {
					_, _ = io.WriteString(peer, m.head)
					select {
					case <-released:
						_, _ = io.WriteString(peer, m.tail)
					case <-t.Context().Done():
					}
				}()
				return waittest.Wait{
					Call: func(ctx context.Context) error {
						got, err := m.read(ctx, r)
						if err == nil {
							assert.Equal(t, m.want, got)
						}
						return err
					},
					Release: func() { close(released) },
				}
			})
		})
	}
}

func TestOwnDeadlineIsExploredOnASocket(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		near, far := socketPair(t, "tcp")
		r := readerOf(t, near, stream.OwnDeadline())
		sendString(t, far, "ha")
		rest := time.AfterFunc(20*time.Millisecond, func() { _, _ = io.WriteString(far, "lf\n") })
		defer rest.Stop()
		if line, err := readLine(ctx, r); err != nil {
			require.ErrorIs(t, err, context.Canceled)
			readStep{readLine, "half"}.check(t, r)
		} else {
			require.Equal(t, "half", line)
		}
	}, testutil.RealTime())
	require.Len(t, report.Sites, 1)
}

func TestOwnDeadlineLeavesNoReadPending(t *testing.T) {
	onEachSocket(t, func(t *testing.T, near, far net.Conn) {
		r := readerOf(t, near, stream.OwnDeadline())
		sendString(t, far, "ha")
		readStep{readPeek(2), "ha"}.check(t, r)
		ctx, stop := context.WithCancelCause(t.Context())
		defer whenWaiting(r, func() { stop(waittest.ErrCause) })()
		_, err := r.ReadLine(ctx)
		waittest.Canceled(t, err)
		require.False(t, stream.ReadIsPending(r))
		sendString(t, far, "lf\n")
		readStep{readLine, "half"}.check(t, r)
	})
}

// Each line is sent in two pieces while its read is being canceled. A read that was
// canceled is repeated under a live context, which a late deadline would fail.
func TestOwnDeadlineCancelRacingCompletion(t *testing.T) {
	onEachSocket(t, func(t *testing.T, near, far net.Conn) {
		r := readerOf(t, near, stream.OwnDeadline())
		random := rand.New(rand.NewPCG(17, 0))
		for round := range 2000 {
			want := fmt.Sprint(round, strings.Repeat("x", random.IntN(3)*random.IntN(3000)))
			cut := random.IntN(len(want))
			ctx, stop := context.WithCancelCause(t.Context())
			events := []func(){
				func() { sendString(t, far, want[:cut]); runtime.Gosched(); sendString(t, far, want[cut:]+"\n") },
				func() { stop(waittest.ErrCause) },
			}
			var wg sync.WaitGroup
			for _, i := range random.Perm(len(events)) {
				wg.Go(events[i])
			}
			got, err := readLine(ctx, r)
			if err != nil {
				waittest.Canceled(t, err)
				got, err = readLine(t.Context(), r)
			}
			wg.Wait()
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

// A countingContext never ends, and counts the calls of [context.AfterFunc] on it.
type countingContext struct {
	context.Context
	done                chan struct{}
	registered, stopped int
}

func (c *countingContext) Done() <-chan struct{} { return c.done }

func (c *countingContext) AfterFunc(func()) (stop func() bool) {
	c.registered++
	return func() bool { c.stopped++; return true }
}

func TestOwnDeadlineKeepsItsCallbackOnlyForALastingContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		r, peer := pipeWithOwnDeadline(t)
		ctx := &countingContext{Context: context.Background(), done: make(chan struct{})}
		for i := range 20 {
			go sendString(t, peer, "line\n")
			_, err := r.ReadLine(ctx)
			require.NoError(t, err)
			require.Equal(t, min(i+1, 2), ctx.registered)
			require.Equal(t, 1, ctx.stopped)
		}
		require.NoError(t, r.Close())
		require.Equal(t, 2, ctx.stopped)
	})
}

func TestOwnDeadlineIgnoresTheEndOfAnEarlierContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		r, peer := pipeWithOwnDeadline(t)
		for round := range 100 {
			earlier, stop := context.WithCancel(ctx)
			for range 1 + round%3 {
				go sendString(t, peer, "early\n")
				_, err := r.ReadLine(earlier)
				require.NoError(t, err)
			}
			time.AfterFunc(time.Second, func() { sendString(t, peer, "late\n") })
			if stop(); round%2 == 0 {
				synctest.Wait() // otherwise the callback races with the next read
			}
			readStep{readLine, "late"}.check(t, r)
		}
	})
}

func TestOwnDeadlineIsHandedBack(t *testing.T) {
	ends := map[string]func(*stream.Reader) ([]byte, error){
		"Detach": func(r *stream.Reader) ([]byte, error) { return r.Detach(t.Context()) },
		"Close":  func(r *stream.Reader) ([]byte, error) { err := r.Close(); return r.Buffered(), err },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			onEachSocket(t, func(t *testing.T, near, far net.Conn) {
				for _, canceled := range []bool{false, true} {
					ctx, stop := context.WithCancel(t.Context())
					r := stream.NewReader(near, stream.OwnDeadline(), stream.KeepOpen())
					for range 3 { // so that the callback stays registered
						wait := whenWaiting(r, func() { sendString(t, far, "line\n") })
						_, err := r.ReadLine(ctx)
						wait()
						require.NoError(t, err)
					}
					if canceled {
						requireReadTimesOut(t, readLine, r)
					}
					sendString(t, far, "half")
					_, err := r.Peek(ctx, 4)
					require.NoError(t, err)
					unread, err := end(r)
					require.NoError(t, err)
					require.Equal(t, "half", string(unread))

					closed := weak.Make(r)
					require.Eventually(t, func() bool { runtime.GC(); return closed.Value() == nil },
						10*time.Second, time.Millisecond, "the context keeps the Reader alive")
					stop()
					sendString(t, far, "next")
					next := make([]byte, 4)
					_, err = io.ReadFull(near, next)
					require.NoError(t, err)
					require.Equal(t, "next", string(next))
				}
			})
		})
	}
}

func TestOwnDeadlineCloseEndsAWaitingRead(t *testing.T) {
	onEachSocket(t, func(t *testing.T, near, far net.Conn) {
		for _, opts := range [][]stream.Option{{stream.KeepOpen()}, nil} {
			sendString(t, far, "ready\n")
			r := stream.NewReader(near, append(opts, stream.OwnDeadline())...)
			readStep{readLine, "ready"}.check(t, r)
			wait := whenWaiting(r, func() { assert.NoError(t, r.Close()) })
			readStep{readLine, stream.ErrClosed}.check(t, r)
			wait()
		}
	})
}

func TestOwnDeadlineClearsAnEarlierDeadline(t *testing.T) {
	onEachSocket(t, func(t *testing.T, near, far net.Conn) {
		require.NoError(t, near.SetReadDeadline(time.Unix(1, 0)))
		r := readerOf(t, near, stream.OwnDeadline())
		sendString(t, far, "line\n")
		readStep{readLine, "line"}.check(t, r)

		require.NoError(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
		readStep{readLine, os.ErrDeadlineExceeded}.check(t, r) // the mistake shows, and nothing spins
	})
}

func TestOwnDeadlineCollectsAReadThatAPollLeft(t *testing.T) {
	onEachSocket(t, func(t *testing.T, near, far net.Conn) {
		r := readerOf(t, near, stream.OwnDeadline())
		leaveReadPending(t, r)
		requireReadTimesOut(t, readLine, r)
		sendString(t, far, "line\n")
		require.NoError(t, far.Close())
		readStep{readLine, "line"}.check(t, r)
		readStep{readLine, io.EOF}.check(t, r)
	})
}

func TestOwnDeadlineChangesNothingOnOtherSources(t *testing.T) {
	for name, open := range transports {
		if name == "tcp" || name == "unix" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if name == "blocking os.Pipe" {
				skipUnlessFilesAreInterruptible(t)
			}
			src, _ := open(t)
			r := readerOf(t, src, stream.OwnDeadline())
			ctx, stop := context.WithCancel(t.Context())
			defer whenWaiting(r, stop)()
			_, err := r.ReadLine(ctx)
			require.Equal(t, context.Canceled, err)
			require.True(t, stream.ReadIsPending(r))
		})
	}
	t.Run("deadline", func(t *testing.T) {
		near, _ := socketPair(t, "tcp")
		require.NoError(t, near.SetReadDeadline(time.Unix(1, 0)))
		readStep{readLine, os.ErrDeadlineExceeded}.check(t, readerOf(t, hideConnType(near), stream.OwnDeadline()))
	})
}

func TestOwnDeadlineRoundTripDoesNotAllocate(t *testing.T) {
	near, far := socketPair(t, "tcp")
	var server sync.WaitGroup
	defer server.Wait()
	defer near.Close()
	server.Go(func() { _, _ = io.Copy(hideConnType(far), hideConnType(far)) })
	r, request := readerOf(t, near, stream.OwnDeadline()), []byte("ping\n")
	var err error
	require.Zero(t, testing.AllocsPerRun(500, func() {
		_, writeErr := near.Write(request)
		_, readErr := r.ReadLine(t.Context())
		err = errors.Join(err, writeErr, readErr)
	}))
	require.NoError(t, err)
}
