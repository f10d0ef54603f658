package stream_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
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
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// oneSecondContext returns a context that times out after a second, with
// waittest.ErrCause as its cause.
func oneSecondContext(t testing.TB) context.Context {
	ctx, stop := context.WithTimeoutCause(t.Context(), time.Second, waittest.ErrCause)
	t.Cleanup(stop)
	return ctx
}

func requireTimedOut(t testing.TB, err error) {
	t.Helper()
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, waittest.ErrCause)
}

// readMethods has every call that waits, with one message for it in two pieces.
var readMethods = map[string]struct {
	read       readFunc
	head, tail string
	want       string
}{
	"Read":      {readSome(1), "", "a", "a"},
	"ReadFull":  {readFull(3), "ab", "c", "abc"},
	"ReadLine":  {readLine, "ab\r", "\n", "ab"},
	"ReadUntil": {readUntil(';'), "ab", "c;", "abc;"},
	"ReadFrame": {readFrame, "\x00\x00\x00\x02a", "b", "ab"},
	"ReadToken": {readToken(bufio.ScanWords), "ab", "c ", "abc"},
	"ReadJSON":  {readJSON, `{"a`, `":1}`, `{"a":1}`},
	"Peek": {func(ctx context.Context, r *stream.Reader) (string, error) {
		if _, err := r.Peek(ctx, 3); err != nil {
			return "", err
		}
		return readFull(3)(context.WithoutCancel(ctx), r)
	}, "ab", "c", "abc"},
	"Bind": {func(ctx context.Context, r *stream.Reader) (string, error) {
		var p [1]byte
		n, err := r.Bind(ctx).Read(p[:])
		return string(p[:n]), err
	}, "", "a", "a"},
	"Lines": {func(ctx context.Context, r *stream.Reader) (string, error) {
		lines := r.Lines()
		defer lines.Close()
		return lines.Next(ctx)
	}, "ab", "c\n", "abc"},
	"Frames": {readAsString(func(r *stream.Reader, ctx context.Context) ([]byte, error) {
		frames := r.Frames()
		defer frames.Close()
		return frames.Next(ctx)
	}), "\x00\x00", "\x00\x01a", "a"},
}

func TestReaderCancelHasNoEffect(t *testing.T) {
	for name, m := range readMethods {
		t.Run(name+"/done context", func(t *testing.T) {
			r := readerOf(t, strings.NewReader(m.head+m.tail))
			_, err := r.Peek(t.Context(), 1)
			require.NoError(t, err)
			_, err = m.read(waittest.Done(t.Context()), r)
			waittest.Canceled(t, err)
			readStep{m.read, m.want}.check(t, r)
		})
		t.Run(name+"/parked", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, _ context.Context) {
				src, peer := io.Pipe()
				r := readerOf(t, src)
				go func() { _, _ = io.WriteString(peer, m.head) }()
				got, err := m.read(oneSecondContext(t), r)
				requireTimedOut(t, err)
				require.Empty(t, got)
				require.Equal(t, m.head, string(r.Buffered()))
				_, err = io.WriteString(peer, m.tail) // the pending read takes it
				require.NoError(t, err)
				readStep{m.read, m.want}.check(t, r)
			})
		})
		t.Run(name+"/racing", func(t *testing.T) {
			src := &cancelingReader{
				src:  strings.NewReader(strings.Repeat(m.head+m.tail, 200)),
				size: func() int { runtime.Gosched(); return 2 }, cancels: func() bool { return true },
			}
			r := readerOf(t, src)
			for range 200 {
				var got string
				require.NoError(t, src.retry(t, func(ctx context.Context) (err error) { got, err = m.read(ctx, r); return err }))
				require.Equal(t, m.want, got)
			}
		})
		t.Run(name+"/explored", func(t *testing.T) {
			testutil.Resumes(t, []string{m.want, m.want}, func(t testing.TB, ctx context.Context) future.Func[string] {
				r := readerOf(t, testutil.Chunks(ctx, m.head, m.tail+m.head, m.tail))
				return func(ctx context.Context) (string, error) { return m.read(ctx, r) }
			})
		})
		t.Run(name+"/closed while parked", func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, _ context.Context) {
				src, _ := io.Pipe()
				r := readerOf(t, src)
				time.AfterFunc(time.Second, func() { assert.NoError(t, r.Close()) })
				readStep{m.read, stream.ErrClosed}.check(t, r)
			})
		})
	}
}

func TestReadLineReadAllAndDetachResume(t *testing.T) {
	detach := readAsString((*stream.Reader).Detach)
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		r := readerOf(t, testutil.Chunks(ctx, "a", "b\nbuffered\nc", "d"))
		for _, step := range []readStep{{readLine, "ab"}, {readLine, "buffered"}, {readAll, "cd"}, {detach, ""}} {
			if got, err := step.read(ctx, r); err != nil {
				require.ErrorIs(t, err, context.Canceled)
				step.check(t, r)
			} else {
				require.Equal(t, step.want, got)
			}
		}
	})
}

func TestReaderCanBeCanceledDuringAnEndlessLine(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	r := readerOf(t, readerFunc(func(p []byte) (int, error) { clear(p); return len(p), nil }), stream.MaxSize(10))
	readStep{readLine, stream.ErrTooLong}.check(t, r)
	time.AfterFunc(time.Millisecond, stop)
	_, err := r.ReadLine(ctx)
	require.Equal(t, context.Canceled, err)
}

// A blockingSource is a source whose Read and Close both wait for release.
type blockingSource struct{ release chan struct{} }

func (s blockingSource) Read([]byte) (int, error) { <-s.release; return 0, io.EOF }
func (s blockingSource) Close() error             { <-s.release; return errBroken }

func TestReaderCloseGivesUpAfterASecond(t *testing.T) {
	for name, opts := range map[string][]stream.Option{"stuck read": {stream.KeepOpen()}, "stuck close": nil} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, _ context.Context) {
				src := blockingSource{make(chan struct{})}
				defer close(src.release)
				r := stream.NewReader(src, opts...)
				if opts != nil {
					leaveReadPending(t, r)
				}
				start := time.Now()
				var closers sync.WaitGroup
				for range 3 {
					closers.Go(func() {
						assert.Equal(t, stream.ErrStuck, r.Close())
						assert.Equal(t, time.Second, time.Since(start))
					})
				}
				closers.Wait()
			})
		})
	}
}

func TestReaderCloseWaitsForThePendingRead(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		r := stream.NewReader(readerFunc(func(p []byte) (int, error) {
			time.Sleep(time.Second / 2)
			return copy(p, "late\n"), nil
		}))
		leaveReadPending(t, r)
		start := time.Now()
		require.NoError(t, r.Close())
		require.Equal(t, time.Second/2, time.Since(start))
		readStep{readLine, stream.ErrClosed}.check(t, r)
		require.Equal(t, "late\n", string(r.Buffered()))
		readStep{readLine, stream.ErrClosed}.check(t, r)
	})
}

func TestReaderCloseReportsTheSourcesError(t *testing.T) {
	src := blockingSource{make(chan struct{})}
	close(src.release)
	r := stream.NewReader(src)
	require.Equal(t, errBroken, r.Close())
	require.Equal(t, errBroken, r.Close())
	require.NoError(t, stream.NewReader(src, stream.KeepOpen()).Close())
}

func TestDetachWaitsForAReadThatItCannotWithdraw(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		src, peer := io.Pipe()
		r := stream.NewReader(src)
		leaveReadPending(t, r)
		_, err := r.Detach(oneSecondContext(t))
		requireTimedOut(t, err)

		go func() { _, _ = io.WriteString(peer, "taken"); _, _ = io.WriteString(peer, "left"); peer.Close() }()
		unread, err := r.Detach(ctx)
		require.NoError(t, err)
		require.Equal(t, "taken", string(unread))
		readStep{readLine, stream.ErrClosed}.check(t, r)
		_, err = r.Detach(ctx)
		require.Equal(t, stream.ErrClosed, err)
		require.NoError(t, r.Close())
		readStep{readAll, "left"}.check(t, readerOf(t, src))
	})
}

func TestLinesLeaveInTheReaderWhatWasNotPulled(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		src, peer := io.Pipe()
		r := readerOf(t, src)
		lines := r.Lines()
		testutil.Pending(t, lines)
		_, err := io.WriteString(peer, "a\nb\n")
		require.NoError(t, err)
		require.Equal(t, "a", testutil.Ready(t, lines))
		require.NoError(t, lines.Close())
		readStep{readLine, "b"}.check(t, r)

		lines = r.Lines()
		time.AfterFunc(time.Second, func() { assert.NoError(t, lines.Close()) })
		require.ErrorIs(t, sel.Select(ctx, sel.On(lines, func(_ string, err error) error { return err })), stream.ErrClosed)
		synctest.Wait()
	})
}

func TestLinesAndFramesEndOnlyOnAPermanentError(t *testing.T) {
	ctx, timeout := t.Context(), os.ErrDeadlineExceeded
	lines := readerOf(t, scriptedReader("12345\na", timeout, "\nb", errBroken, "\n"), stream.MaxSize(4)).Lines()
	defer lines.Close()
	var got []any
	require.NoError(t, sel.Loop(ctx, sel.On(lines, func(line string, err error) error {
		got = append(got, line, errors.Is(err, stream.ErrTooLong) || err == timeout, err == errBroken) //nolint:errorlint // they pass through as they are
		return nil
	})))
	require.Equal(t, []any{"", true, false, "", true, false, "a", false, false, "", false, true}, got)

	frames := readerOf(t, scriptedReader(framed("12345", "ab"), framed("cd"), "\x00"), stream.MaxSize(4)).Frames()
	defer frames.Close()
	_, err := frames.Next(ctx)
	require.ErrorIs(t, err, stream.ErrTooLong)
	var kept [][]byte
	for frame, end := range frames.All(ctx) {
		kept, err = append(kept, frame), end
	}
	require.Equal(t, [][]byte{[]byte("ab"), []byte("cd"), nil}, kept)
	require.Equal(t, io.ErrUnexpectedEOF, err)
	require.True(t, frames.Exhausted())
}

func TestAPollOfAnEndlessLineInMemoryComesBack(t *testing.T) {
	src := strings.NewReader(strings.Repeat("x", 1000))
	leaveReadPending(t, readerOf(t, src, stream.BufferSize(1)))
	require.Positive(t, src.Len())
}
