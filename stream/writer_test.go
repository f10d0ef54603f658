package stream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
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

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// A writeLog records each write, after a pause.
type writeLog struct {
	pause  time.Duration
	writes []string
}

func (l *writeLog) Write(p []byte) (int, error) {
	time.Sleep(l.pause)
	l.writes = append(l.writes, string(p))
	return len(p), nil
}

func (l *writeLog) String() string { return strings.Join(l.writes, "") }

// writeMethods has every way to write a message, and what "1" becomes.
var writeMethods = map[string]struct {
	write func(*stream.Writer, context.Context, []byte) error
	wire  string
}{
	"Write":      {(*stream.Writer).Write, "1"},
	"WriteLine":  {(*stream.Writer).WriteLine, "1\n"},
	"WriteFrame": {(*stream.Writer).WriteFrame, "\x00\x00\x00\x011"},
	"WriteJSON": {func(w *stream.Writer, ctx context.Context, p []byte) error {
		return w.WriteJSON(ctx, json.RawMessage(p))
	}, "1\n"},
	"Bind": {func(w *stream.Writer, ctx context.Context, p []byte) error {
		_, err := w.Bind(ctx).Write(p)
		return err
	}, "1"},
}

func TestWriterCancelSendsNothing(t *testing.T) {
	for name, m := range writeMethods {
		t.Run(name+"/done context and parked", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				dst := &writeLog{pause: time.Minute}
				w := stream.NewWriter(dst, stream.BufferSize(1))
				waittest.Canceled(t, m.write(w, waittest.Done(ctx), []byte("7")))
				require.NoError(t, m.write(w, ctx, []byte("1")))
				requireTimedOut(t, m.write(w, oneSecondContext(t), []byte("8")))
				requireTimedOut(t, w.Flush(oneSecondContext(t)))
				require.NoError(t, m.write(w, ctx, []byte("1")))
				require.NoError(t, w.Flush(ctx))
				require.Equal(t, m.wire+m.wire, dst.String())
				waittest.Canceled(t, w.Flush(waittest.Done(ctx)))
				require.NoError(t, w.Close())
			})
		})
		t.Run(name+"/racing", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				dst, accepted := &writeLog{pause: time.Second}, 0
				w := stream.NewWriter(dst, stream.BufferSize(1))
				for range 200 { // room and the timeout come at the same instant
					if m.write(w, oneSecondContext(t), []byte("1")) == nil {
						accepted++
					}
				}
				require.NoError(t, w.Shutdown(ctx))
				require.Equal(t, strings.Repeat(m.wire, accepted), dst.String())
			})
		})
		t.Run(name+"/explored", func(t *testing.T) {
			testutil.Explore(t, func(t testing.TB, ctx context.Context) {
				dst := &writeLog{pause: time.Millisecond}
				w := stream.NewWriter(dst, stream.BufferSize(1))
				for range 3 {
					if m.write(w, ctx, []byte("1")) != nil {
						require.NoError(t, m.write(w, t.Context(), []byte("1")))
					}
				}
				if w.Flush(ctx) != nil {
					require.NoError(t, w.Flush(t.Context()))
				}
				require.Equal(t, strings.Repeat(m.wire, 3), dst.String())
				require.NoError(t, w.Close())
			})
		})
	}
}

func TestWriterRefusesABadMessageAndCarriesOn(t *testing.T) {
	ctx, dst := t.Context(), new(writeLog)
	w := stream.NewWriter(dst, stream.MaxSize(3))
	for name, m := range writeMethods {
		if name != "Bind" {
			require.ErrorIs(t, m.write(w, ctx, []byte("1234")), stream.ErrTooLong, name)
		}
	}
	require.ErrorContains(t, w.WriteLine(ctx, []byte("a\nb")), "LF")
	require.ErrorAs(t, w.WriteJSON(ctx, make(chan int)), new(*json.UnsupportedTypeError))
	require.NoError(t, w.Write(ctx, nil))
	require.NoError(t, w.WriteLine(ctx, []byte("123")))
	n, err := io.WriteString(w.Bind(ctx), "longer than one")
	require.NoError(t, err)
	require.Equal(t, 15, n)
	require.NoError(t, w.Shutdown(ctx))
	require.Equal(t, "123\nlonger than one", dst.String())
}

func TestWriterCoalescesCopiesAndServesWaitersInOrder(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		dst := &writeLog{pause: time.Second}
		w := stream.NewWriter(dst, stream.BufferSize(4))
		p := make([]byte, 1)
		for _, p[0] = range []byte("abcd") {
			require.NoError(t, w.Write(ctx, p))
			synctest.Wait()
		}
		var waiters sync.WaitGroup
		for _, message := range []string{"e", "fffff", "g"} {
			waiters.Go(func() { assert.NoError(t, w.Write(ctx, []byte(message))) })
			synctest.Wait()
		}
		waiters.Wait()
		require.NoError(t, w.Shutdown(ctx))
		require.Equal(t, []string{"a", "bcde", "fffff", "g"}, dst.writes)
	})
}

func TestFlushDoesNotWaitForLaterMessages(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		w := stream.NewWriter(&writeLog{pause: time.Second})
		start := time.Now()
		require.NoError(t, w.Write(ctx, []byte("a")))
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, w.Write(ctx, []byte("b"))) })
		require.NoError(t, w.Flush(ctx))
		require.Equal(t, time.Second, time.Since(start))
		require.NoError(t, w.Shutdown(ctx))
	})
}

func TestWriterKeepsTheDestinationsFirstErrorAndTheUnsentBytes(t *testing.T) {
	for name, c := range map[string]struct {
		write        func() (int, error)
		want, unsent string
	}{
		"error":       {func() (int, error) { return 1, errBroken }, "broken", "bc"},
		"short write": {func() (int, error) { return 2, nil }, "short write", "c"},
		"negative":    {func() (int, error) { return -1, nil }, "impossible count", "abc"},
		"too many":    {func() (int, error) { return 4, nil }, "impossible count", "abc"},
		"Goexit":      {func() (int, error) { runtime.Goexit(); return 0, nil }, "Goexit", "abc"},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				w := stream.NewWriter(writerFunc(func([]byte) (int, error) { time.Sleep(time.Second); return c.write() }), stream.BufferSize(1))
				require.NoError(t, w.Write(ctx, []byte("abc")))
				require.ErrorContains(t, w.Write(ctx, []byte("waiting")), c.want)
				require.ErrorContains(t, w.Write(ctx, []byte("later")), c.want)
				require.ErrorContains(t, w.Flush(ctx), c.want)
				err := w.Shutdown(ctx)
				require.ErrorContains(t, err, c.want)
				require.Equal(t, c.unsent, unsentData(t, err))
			})
		})
	}
}

func unsentData(t testing.TB, err error) string {
	t.Helper()
	var unsent *stream.UnsentError
	require.ErrorAs(t, err, &unsent)
	require.ErrorContains(t, err, fmt.Sprint(len(unsent.Data), " bytes unsent"))
	return string(unsent.Data)
}

func TestWriterCloseWakesEveryoneAndReturnsTheUnsentBytes(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		peer, dst := io.Pipe()
		w := stream.NewWriter(dst, stream.BufferSize(5))
		require.NoError(t, w.WriteLine(ctx, []byte("abc")))
		_, err := peer.Read(make([]byte, 1))
		require.NoError(t, err)
		require.NoError(t, w.WriteLine(ctx, []byte("def")))
		var parked sync.WaitGroup
		parked.Go(func() { assert.Equal(t, stream.ErrClosed, w.Write(ctx, []byte("refused"))) })
		parked.Go(func() { assert.Equal(t, stream.ErrClosed, w.Flush(ctx)) })
		synctest.Wait()

		err = w.Close()
		parked.Wait()
		require.Equal(t, "bc\ndef\n", unsentData(t, err))
		require.Equal(t, err, w.Close())
		require.Equal(t, err, w.Shutdown(ctx))
		require.Equal(t, stream.ErrClosed, w.Write(ctx, nil))
	})
}

func TestWriterCloseGivesUpAfterASecond(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		dst := &writeLog{pause: 2 * time.Second}
		w := stream.NewWriter(dst)
		require.NoError(t, w.Write(ctx, []byte("stuck ")))
		synctest.Wait()
		require.NoError(t, w.Write(ctx, []byte("never")))
		err := w.Close()
		require.ErrorIs(t, err, stream.ErrStuck)
		time.Sleep(time.Minute)
		require.Equal(t, "stuck never", unsentData(t, err))
	})
}

func TestShutdownRefusesNewMessagesAndSendsTheRest(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		dst := &writeLog{pause: time.Second}
		w := stream.NewWriter(dst)
		require.NoError(t, w.Write(ctx, []byte("early")))
		time.AfterFunc(time.Millisecond, func() { assert.Equal(t, stream.ErrClosed, w.Write(ctx, []byte("late"))) })
		require.NoError(t, w.Shutdown(ctx))
		require.Equal(t, "early", dst.String())
	})
}

func TestShutdownAlwaysClosesAndAccountsForEveryByte(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		peer, dst := io.Pipe()
		w := stream.NewWriter(dst)
		require.NoError(t, w.Write(t.Context(), []byte("abc")))
		received := make(chan []byte)
		go func() {
			got, _ := io.ReadAll(readerFunc(func(p []byte) (int, error) { time.Sleep(time.Millisecond); return peer.Read(p[:1]) }))
			received <- got
		}()
		unsent := ""
		if err := w.Shutdown(ctx); err != nil {
			require.ErrorIs(t, err, context.Canceled)
			unsent = unsentData(t, err)
		}
		require.Equal(t, "abc", string(<-received)+unsent)
	})
	waittest.Canceled(t, stream.NewWriter(io.Discard).Shutdown(waittest.Done(t.Context())))
}

func TestCopyResumes(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		dst := &writeLog{pause: time.Hour}
		r, w := readerOf(t, testutil.Chunks(ctx, "one ", "two ", "three")), writerOf(t, dst, stream.BufferSize(3), stream.MaxSize(2))
		n, err := stream.Copy(ctx, w, r)
		if err != nil {
			require.ErrorIs(t, err, context.Canceled)
			more, err := stream.Copy(t.Context(), w, r)
			require.NoError(t, err)
			n += more
		}
		require.EqualValues(t, 13, n)
		require.Equal(t, "one two three", dst.String())
	})
}

func TestCopyKeepsTheEndOfItsSourceUntilItHasFlushed(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		dst := &writeLog{pause: time.Minute}
		r, w := readerOf(t, scriptedReader("typed", io.EOF, "later")), writerOf(t, dst)
		_, err := stream.Copy(waittest.Done(ctx), w, r)
		waittest.Canceled(t, err)
		n, err := stream.Copy(oneSecondContext(t), w, r)
		requireTimedOut(t, err)
		require.EqualValues(t, 5, n)
		_, err = stream.Copy(ctx, w, r)
		require.NoError(t, err)
		require.Equal(t, "typed", dst.String())
		readStep{readAll, "later"}.check(t, r)
	})
}

func TestCopyReportsEitherSidesErrorAndLosesNothing(t *testing.T) {
	w := stream.NewWriter(io.Discard)
	n, err := stream.Copy(t.Context(), w, readerOf(t, scriptedReader("abc", errBroken)))
	require.Equal(t, errBroken, err)
	require.EqualValues(t, 3, n)
	require.NoError(t, w.Shutdown(t.Context()))

	r := readerOf(t, strings.NewReader("kept"))
	n, err = stream.Copy(t.Context(), w, r)
	require.Equal(t, stream.ErrClosed, err)
	require.Zero(t, n)
	readStep{readAll, "kept"}.check(t, r)
}

func TestAScopeDoesNotTakeUnsentBytesForAMereCancel(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		_, dst := io.Pipe()
		w := stream.NewWriter(dst)
		require.NoError(t, w.Write(ctx, []byte("abc")))
		s := future.NewScope(ctx)
		s.Go(w.Shutdown)
		require.Equal(t, "abc", unsentData(t, s.Close()))
	})
}

// A slowCloser takes a minute to close, as an upload that commits on Close may.
type slowCloser struct{ io.Writer }

func (slowCloser) Close() error { time.Sleep(time.Minute); return errBroken }

func TestShutdownWaitsForASlowCloseWhileEveryCallerHasTime(t *testing.T) {
	shutdownWithin := func(limit time.Duration) func(context.Context, *stream.Writer) error {
		return func(ctx context.Context, w *stream.Writer) error {
			ctx, stop := context.WithTimeout(ctx, limit)
			defer stop()
			return w.Shutdown(ctx)
		}
	}
	for name, c := range map[string]struct {
		limit  time.Duration
		second func(context.Context, *stream.Writer) error // called after five seconds
		took   time.Duration
		want   []error
	}{
		"time left":                {time.Hour, nil, time.Minute, []error{errBroken}},
		"context ends":             {9 * time.Second, nil, 9 * time.Second, []error{stream.ErrStuck, context.DeadlineExceeded}},
		"context ends early":       {time.Millisecond, nil, time.Second, []error{stream.ErrStuck, context.DeadlineExceeded}},
		"second, patient Shutdown": {time.Hour, shutdownWithin(time.Hour), time.Minute, []error{errBroken}},
		"second, short Shutdown":   {time.Hour, shutdownWithin(time.Second), 6 * time.Second, []error{stream.ErrStuck}},
		"Close": {time.Hour, func(_ context.Context, w *stream.Writer) error { return w.Close() },
			5 * time.Second, []error{stream.ErrStuck}},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			defer time.Sleep(time.Hour) // for a Close that was left running
			w, start := stream.NewWriter(slowCloser{io.Discard}), time.Now()
			require.NoError(t, w.Write(ctx, []byte("a")))
			if c.second != nil {
				time.AfterFunc(5*time.Second, func() {
					assert.ErrorIs(t, c.second(ctx, w), c.want[0])
					assert.Equal(t, c.took, time.Since(start))
				})
			}
			err := shutdownWithin(c.limit)(ctx, w)
			assert.Equal(t, c.took, time.Since(start))
			for _, want := range c.want {
				assert.ErrorIs(t, err, want)
			}
		})
	}
}
