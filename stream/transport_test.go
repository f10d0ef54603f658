package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// retryWithTimeouts calls fn under random short timeouts until one is long enough.
func retryWithTimeouts(t testing.TB, random *rand.Rand, fn func(context.Context) error) error {
	for {
		ctx, stop := context.WithTimeout(t.Context(), time.Duration(random.IntN(200))*time.Microsecond)
		err := fn(ctx)
		stop()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

// requireReadTimesOut requires that read is still waiting after a moment.
func requireReadTimesOut(t testing.TB, read readFunc, r *stream.Reader) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer stop()
	_, err := read(ctx, r)
	require.Equal(t, context.DeadlineExceeded, err)
}

func sendString(t testing.TB, w io.Writer, data string) {
	t.Helper()
	_, err := io.WriteString(w, data)
	assert.NoError(t, err)
}

func TestConcurrentWritersAndAReaderLoseNothingUnderTimeouts(t *testing.T) {
	const writers, each = 4, 150
	message := func(writer, i int) string {
		return fmt.Sprintf("%d %d %s", writer, i, strings.Repeat(string(rune('a'+writer)), i*i%9001))
	}
	for name, open := range transports {
		t.Run(name, func(t *testing.T) {
			src, dst := open(t)
			r, w := readerOf(t, src), writerOf(t, dst, stream.BufferSize(1000))
			var senders, closer sync.WaitGroup
			defer closer.Wait()
			defer r.Close()
			for writer := range writers {
				senders.Go(func() {
					random := rand.New(rand.NewPCG(1, uint64(writer)))
					for i := range each {
						assert.NoError(t, retryWithTimeouts(t, random, func(ctx context.Context) error { return w.WriteLine(ctx, []byte(message(writer, i))) }))
					}
				})
			}
			closer.Go(func() { senders.Wait(); assert.NoError(t, w.Shutdown(t.Context())) })

			random := rand.New(rand.NewPCG(2, 0))
			var next [writers]int
			for range writers * each {
				var line string
				require.NoError(t, retryWithTimeouts(t, random, func(ctx context.Context) (err error) { line, err = readLine(ctx, r); return err }))
				writer := int(line[0] - '0')
				require.Equal(t, message(writer, next[writer]), line)
				next[writer]++
			}
			readStep{readLine, io.EOF}.check(t, r)
		})
	}
}

func TestReaderCloseEndsAPendingReadOnEveryTransport(t *testing.T) {
	for name, open := range transports {
		t.Run(name, func(t *testing.T) {
			if name == "blocking os.Pipe" {
				skipUnlessFilesAreInterruptible(t)
			}
			src, _ := open(t)
			r := stream.NewReader(src)
			requireReadTimesOut(t, readLine, r)
			require.NoError(t, r.Close())
			require.NoError(t, stream.NewReader(src).Close(), "already closed")
		})
	}
}

func TestReaderWithdrawsAPendingReadAndLeavesTheSourceUsable(t *testing.T) {
	ends := map[string]func(*stream.Reader) ([]byte, error){
		"Detach": func(r *stream.Reader) ([]byte, error) { return r.Detach(t.Context()) },
		"Close":  func(r *stream.Reader) ([]byte, error) { err := r.Close(); return r.Buffered(), err },
	}
	for _, kind := range []string{"tcp", "unix", "os.Pipe", "blocking os.Pipe"} {
		for name, end := range ends {
			t.Run(kind+"/"+name, func(t *testing.T) {
				if strings.Contains(kind, "Pipe") {
					skipUnlessFilesAreInterruptible(t)
				}
				src, peer := transports[kind](t)
				for i := range 50 {
					r := stream.NewReader(src, stream.KeepOpen())
					sendString(t, peer, "half")
					readStep{readPeek(4), "half"}.check(t, r)
					if leaveReadPending(t, r); i == 0 { // the others race with the read's start
						requireReadTimesOut(t, readLine, r)
					}
					unread, err := end(r)
					require.NoError(t, err)
					require.Equal(t, "half", string(unread))

					sendString(t, peer, "next")
					next := make([]byte, 4)
					_, err = io.ReadFull(src, next)
					require.NoError(t, err)
					require.Equal(t, "next", string(next))
				}
			})
		}
	}
}

func TestReaderKeepsTheUsersDeadline(t *testing.T) {
	for name, wrap := range map[string]func(net.Conn) net.Conn{"exact": func(c net.Conn) net.Conn { return c }, "hidden": hideConnType} {
		t.Run(name, func(t *testing.T) {
			near, far := socketPair(t, "tcp")
			r := readerOf(t, wrap(near))
			sendString(t, far, "ha")
			readStep{readPeek(2), "ha"}.check(t, r)
			requireReadTimesOut(t, readLine, r)
			require.NoError(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
			readStep{readLine, os.ErrDeadlineExceeded}.check(t, r)
			require.NoError(t, near.SetReadDeadline(time.Time{}))
			sendString(t, far, "lf\n")
			readStep{readLine, "half"}.check(t, r)
		})
	}
}

func TestReaderNeverTakesAResetForTheEnd(t *testing.T) {
	for _, parked := range []bool{false, true} {
		near, far := socketPair(t, "tcp")
		r := readerOf(t, near)
		sendString(t, far, "half")
		readStep{readPeek(4), "half"}.check(t, r)
		if parked {
			leaveReadPending(t, r)
		}
		require.NoError(t, far.(*net.TCPConn).SetLinger(0))
		require.NoError(t, far.Close())
		for range 3 {
			_, err := r.ReadLine(t.Context())
			var opErr *net.OpError
			require.ErrorAs(t, err, &opErr)
			require.Equal(t, "read tcp", opErr.Op+" "+opErr.Net)
		}
	}
}

// A upperCaseConn has every method of a *net.TCPConn, and a Read of its own.
type upperCaseConn struct{ *net.TCPConn }

func (s upperCaseConn) Read(p []byte) (int, error) {
	n, err := s.TCPConn.Read(p)
	return copy(p, strings.ToUpper(string(p[:n]))), err
}

func TestReaderDoesNotBypassAWrapper(t *testing.T) {
	near, far := socketPair(t, "tcp")
	sendString(t, far, "quiet\n")
	readStep{readLine, "QUIET"}.check(t, readerOf(t, upperCaseConn{near.(*net.TCPConn)}))
}

func TestReaderDoesNotTruncateADatagram(t *testing.T) {
	near, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	far, err := net.Dial("udp", near.LocalAddr().String())
	require.NoError(t, err)
	defer far.Close()
	line := strings.Repeat("x", 8000)
	sendString(t, far, line+"\n")
	readStep{readLine, line}.check(t, readerOf(t, near))
}

func TestCancelInMidHandshakeLeavesTLSUsable(t *testing.T) {
	near, far := socketPair(t, "tcp")
	client, server := wrapInTLS(t, near, far)
	r, w := readerOf(t, client), writerOf(t, client)
	requireReadTimesOut(t, readLine, r) // the server has not answered the hello
	require.NoError(t, w.WriteLine(t.Context(), []byte("ping")))
	requireReadTimesOut(t, func(ctx context.Context, _ *stream.Reader) (string, error) { return "", w.Flush(ctx) }, nil)

	readStep{readLine, "ping"}.check(t, readerOf(t, server))
	sendString(t, server, "pong\n")
	readStep{readLine, "pong"}.check(t, r)
}

func TestReaderResumesOnHTTPBodies(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP/2=", http2), func(t *testing.T) {
			upload, sendUpload := io.Pipe()
			finishResponse := make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				r := stream.NewReader(req.Body)
				defer r.Close()
				brief, stop := context.WithTimeout(req.Context(), 5*time.Millisecond)
				defer stop()
				_, err := r.ReadLine(brief)
				assert.Equal(t, context.DeadlineExceeded, err)
				sendString(t, sendUpload, "load\n")
				sendUpload.Close()
				body, err := r.ReadAll(req.Context())
				assert.NoError(t, err)

				sendString(t, w, "got ")
				w.(http.Flusher).Flush()
				select {
				case <-finishResponse:
				case <-req.Context().Done():
				}
				_, _ = w.Write(body)
				w.(http.Flusher).Flush()
				<-req.Context().Done() // so that the client's Close has a read to end
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close()

			resp, err := server.Client().Post(server.URL, "text/plain", io.MultiReader(strings.NewReader("up"), upload))
			require.NoError(t, err)
			defer resp.Body.Close()
			r := stream.NewReader(resp.Body)
			requireReadTimesOut(t, readLine, r)
			close(finishResponse)
			readStep{readLine, "got upload"}.check(t, r)
			requireReadTimesOut(t, readLine, r)
			require.NoError(t, r.Close())
		})
	}
}

func TestReaderFollowsAGrowingFile(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	file, err := os.Open(log.Name())
	require.NoError(t, err)
	r := readerOf(t, file, stream.RequireNewline())
	readStep{readLine, io.EOF}.check(t, r)
	sendString(t, log, "ha")
	readStep{readLine, io.ErrUnexpectedEOF}.check(t, r)
	sendString(t, log, "lf\n")
	readStep{readLine, "half"}.check(t, r)
}

// writeUntilStalled writes numbered lines until nothing moves, and returns what w
// accepted. One timeout might only be a busy machine.
func writeUntilStalled(t testing.TB, w *stream.Writer) (accepted []byte) {
	for timeouts := 0; timeouts < 10; {
		require.Less(t, len(accepted), 64<<20, "the Writer never made a write wait")
		line := fmt.Appendf(nil, "%9999d\n", len(accepted))
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Millisecond)
		err := w.Write(ctx, line)
		stop()
		if timeouts++; err == nil {
			accepted, timeouts = append(accepted, line...), 0
		} else {
			require.Equal(t, context.DeadlineExceeded, err)
		}
	}
	return accepted
}

func TestWriterHandsBackWhatAStalledPeerDidNotTake(t *testing.T) {
	for _, c := range []struct {
		kind     string
		keepOpen bool
	}{{"tcp", false}, {"tcp", true}, {"unix", true}, {"os.Pipe", true}, {"net.Pipe", false}, {"io.Pipe", false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			var opts []stream.Option
			if c.keepOpen {
				skipUnlessFilesAreInterruptible(t)
				opts = append(opts, stream.KeepOpen())
			}
			peer, dst := transports[c.kind](t)
			w := stream.NewWriter(dst, opts...)
			accepted := writeUntilStalled(t, w)
			var unsent *stream.UnsentError
			err := w.Close()
			require.ErrorAs(t, err, &unsent)
			require.Same(t, unsent, err, "closing was no failure")
			require.Less(t, len(unsent.Data), 64<<10+10_000)

			rest := unsent.Data
			if c.keepOpen { // the destination is still good for the rest
				rest = nil
				go func() { sendString(t, dst, string(unsent.Data)); dst.Close() }()
			}
			got, err := io.ReadAll(peer)
			require.NoError(t, err)
			require.True(t, string(accepted) == string(got)+string(rest), "bytes were lost or repeated") //nolint:testifylint // a diff would be megabytes
		})
	}
}

func TestWriterCloseEndsAStalledTLSWrite(t *testing.T) {
	near, far := socketPair(t, "tcp")
	client, server := wrapInTLS(t, near, far)
	w := stream.NewWriter(client)
	require.NoError(t, w.WriteLine(t.Context(), []byte("hello")))
	readStep{readLine, "hello"}.check(t, readerOf(t, server, stream.KeepOpen()))
	writeUntilStalled(t, w)
	err := w.Close()
	require.ErrorAs(t, err, new(*stream.UnsentError))
	require.NotErrorIs(t, err, stream.ErrStuck)
}

func TestWriterReportsAVanishedPeer(t *testing.T) {
	near, far := socketPair(t, "tcp")
	require.NoError(t, far.Close())
	w := stream.NewWriter(near)
	var err error
	for err == nil {
		err = w.WriteLine(t.Context(), []byte("anyone?"))
	}
	require.ErrorAs(t, err, new(*net.OpError))
	require.ErrorIs(t, w.Shutdown(t.Context()), err)
}

// This one fails only under the race detector.
func TestAMessageOrdersMemoryAsItDoesOnABareConnection(t *testing.T) {
	near, far := socketPair(t, "tcp")
	r, w := readerOf(t, near), writerOf(t, far)
	var handled int
	var server sync.WaitGroup
	defer server.Wait()
	server.Go(func() {
		handled++
		assert.NoError(t, w.WriteLine(t.Context(), []byte("done")))
	})
	readStep{readLine, "done"}.check(t, r)
	require.Equal(t, 1, handled)
}
