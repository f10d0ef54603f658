package stream_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/stream"
)

// errorsUntilExhausted counts the failures of next until its source is exhausted.
// It gives up after 1000.
func errorsUntilExhausted[T any](t testing.TB, next func(context.Context) (T, error), exhausted func() bool) (n int) {
	for ; !exhausted() && n < 1000; n++ {
		_, err := next(t.Context())
		assert.Error(t, err)
	}
	return n
}

func linesErrors(t testing.TB, src io.Reader) int {
	lines := readerOf(t, src, stream.KeepOpen()).Lines()
	defer lines.Close()
	return errorsUntilExhausted(t, lines.Next, lines.Exhausted)
}

func TestLinesAndFramesEndOnAnErrorThatCannotBeLifted(t *testing.T) {
	for _, err := range []error{context.DeadlineExceeded, syscall.ETIMEDOUT, &net.DNSError{IsTimeout: true}, stream.ErrTooLong} {
		assert.Equal(t, 1, linesErrors(t, iotest.ErrReader(err)), "%v", err)
		frames := readerOf(t, iotest.ErrReader(err)).Frames()
		assert.Equal(t, 1, errorsUntilExhausted(t, frames.Next, frames.Exhausted), "%v", err)
		assert.NoError(t, frames.Close())
	}
}

func TestLinesEndWhenADeadlineHasBrokenATLSHandshake(t *testing.T) {
	near, far := socketPair(t, "tcp")
	client, _ := wrapInTLS(t, near, far)
	require.NoError(t, client.SetReadDeadline(time.Unix(1, 0)))
	assert.Equal(t, 2, linesErrors(t, client))
	wrapping := readerFunc(func(p []byte) (int, error) {
		n, err := client.Read(p)
		return n, fmt.Errorf("wrapped anew: %w", err)
	})
	assert.Equal(t, 2, linesErrors(t, wrapping))
}

func TestLinesEndWhenADeadlineHasBrokenARequestBody(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		upload, sendUpload := io.Pipe()
		count := make(chan int, 1)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			defer sendUpload.Close()
			assert.NoError(t, http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0)))
			count <- linesErrors(t, req.Body)
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		if resp, err := server.Client().Post(server.URL, "text/plain", io.MultiReader(strings.NewReader("up"), upload)); err == nil {
			resp.Body.Close()
		}
		assert.LessOrEqual(t, <-count, 2, "HTTP/2: %v", http2)
		server.Close()
	}
}

func TestLinesContinueOnceADeadlineIsLifted(t *testing.T) {
	for _, kind := range []string{"tcp", "tls", "net.Pipe", "os.Pipe"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "os.Pipe" {
				skipUnlessFilesAreInterruptible(t)
			}
			src, peer := transports[kind](t)
			setDeadline := src.(interface{ SetReadDeadline(time.Time) error }).SetReadDeadline
			lines := readerOf(t, src).Lines()
			defer lines.Close()
			for range 2 { // the first line completes a TLS handshake
				go sendString(t, peer, "line\n")
				requireNext(t, t.Context(), lines, "line")
				require.NoError(t, setDeadline(time.Unix(1, 0)))
				require.Equal(t, 1000, errorsUntilExhausted(t, lines.Next, lines.Exhausted))
				require.NoError(t, setDeadline(time.Time{}))
			}
		})
	}
}

func TestListenerIsExhaustedByAnErrorThatNeverPasses(t *testing.T) {
	stored := &net.OpError{Op: "accept", Err: os.ErrDeadlineExceeded}
	for err, want := range map[error]int{
		context.DeadlineExceeded: 100, errBroken: 100, stored: 101,
		os.ErrDeadlineExceeded: 1000, os.NewSyscallError("accept", syscall.EMFILE): 1000,
	} {
		l := stream.NewListener(listenerFunc(func() (net.Conn, error) { return nil, err }))
		assert.Equal(t, want, errorsUntilExhausted(t, l.Accept, l.Exhausted), "%v", err)
		assert.NoError(t, l.Close())
	}
}

// alwaysFailing is a reader, a writer and a listener whose every method returns err.
type alwaysFailing struct{ err error }

func (f alwaysFailing) Read([]byte) (int, error)  { return 0, f.err }
func (f alwaysFailing) Write([]byte) (int, error) { return 0, f.err }
func (f alwaysFailing) Accept() (net.Conn, error) { return nil, f.err }
func (f alwaysFailing) Close() error              { return f.err }
func (alwaysFailing) Addr() net.Addr              { return nil }

func TestIOReturnsAnyErrorWithoutPanicking(t *testing.T) {
	for name, want := range errtest.Unusual() {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			r, w, l := stream.NewReader(alwaysFailing{want}), stream.NewWriter(alwaysFailing{want}), stream.NewListener(alwaysFailing{want})
			lines := r.Lines()
			assert.NoError(t, w.Write(ctx, []byte("a")))
			for range 2 {
				_, errLine := r.ReadLine(ctx)
				_, errLines := lines.Next(ctx)
				_, errAccept := l.Accept(ctx)
				_, errSplit := readerOf(t, strings.NewReader("a")).ReadToken(ctx, func([]byte, bool) (int, []byte, error) { return 0, nil, want })
				assertAllMatch(t, want, errLine, errLines, errAccept, errSplit, w.Flush(ctx))
			}
			assert.NoError(t, lines.Close())
			assertAllMatch(t, want, r.Close(), l.Close(), w.Shutdown(ctx))
		})
	}
}

func TestPipelinesTakeAnyErrorOrCauseWithoutPanicking(t *testing.T) {
	for name, want := range errtest.Unusual() {
		for operator, after := range identityOperators {
			runVirtual(t, name+"/"+operator, func(t testing.TB, ctx context.Context) {
				timed := func() context.Context {
					ctx, stop := context.WithTimeoutCause(ctx, time.Second, want)
					t.Cleanup(stop)
					return ctx
				}
				firstError := func(ctx context.Context, s *stream.Stream[int]) error {
					s = after(t.Context(), s)
					defer s.Close()
					_, err := s.Next(ctx)
					return err
				}
				returnCause := func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, context.Cause(ctx) }
				assertAllMatch(t, want,
					firstError(ctx, scriptedStream(ctx, want)),
					firstError(ctx, stream.New(timed(), returnCause)),
					firstError(timed(), stream.New(ctx, returnCause)),
					firstError(ctx, stream.Map(timed(), streamOf(1), 1, blockUntilCanceled)),
					firstError(ctx, stream.Map(ctx, streamOf(1, 60), 2, sleepAndFailAt(map[int]error{1: want}))),
				)
				intake := timed()
				assert.Same(t, io.EOF, firstError(ctx, stream.Until(intake, stream.New(intake, returnCause))))
			})
		}
	}
}

// assertAllMatch is assert.ErrorIs for errors that errors.Is cannot handle.
func assertAllMatch(t testing.TB, want error, errs ...error) {
	t.Helper()
	for i, err := range errs {
		assert.True(t, await.Is(err, want), "error %d is %v", i, err)
	}
}
