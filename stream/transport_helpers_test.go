package stream_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// socketPair returns the two ends of a loopback connection, "tcp" or "unix".
func socketPair(t testing.TB, network string) (near, far net.Conn) {
	t.Helper()
	address := "127.0.0.1:0"
	if network == "unix" {
		dir, err := os.MkdirTemp("", "belay") //nolint:usetesting // t.TempDir is too long for a socket's name
		require.NoError(t, err)
		defer func() { require.NoError(t, os.RemoveAll(dir)) }()
		address = filepath.Join(dir, "s")
	}
	l, err := net.Listen(network, address)
	require.NoError(t, err)
	defer func() { require.NoError(t, l.Close()) }()
	near, err = net.Dial(network, l.Addr().String())
	require.NoError(t, err)
	far, err = l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// hideConnType hides what kind of connection c is.
func hideConnType(c net.Conn) net.Conn { return struct{ net.Conn }{c} }

// wrapInTLS puts TLS on both ends. The handshake is left to the first use.
func wrapInTLS(t testing.TB, near, far net.Conn) (client, server net.Conn) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	return tls.Client(near, &tls.Config{RootCAs: roots, ServerName: "localhost"}),
		tls.Server(far, &tls.Config{
			Certificates:           []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
			SessionTicketsDisabled: true, // a peer that never reads them would reset on Close
		})
}

// transports are the transports on which a Reader and a Writer must behave alike.
var transports = map[string]func(testing.TB) (io.ReadCloser, io.WriteCloser){
	"tcp":  func(t testing.TB) (io.ReadCloser, io.WriteCloser) { return socketPair(t, "tcp") },
	"unix": func(t testing.TB) (io.ReadCloser, io.WriteCloser) { return socketPair(t, "unix") },
	"tls": func(t testing.TB) (io.ReadCloser, io.WriteCloser) {
		near, far := socketPair(t, "tcp")
		return wrapInTLS(t, near, far)
	},
	"hidden tls": func(t testing.TB) (io.ReadCloser, io.WriteCloser) {
		near, far := socketPair(t, "tcp")
		near, far = wrapInTLS(t, near, far)
		return hideConnType(near), hideConnType(far)
	},
	"net.Pipe": func(testing.TB) (io.ReadCloser, io.WriteCloser) { return net.Pipe() },
	"io.Pipe":  func(testing.TB) (io.ReadCloser, io.WriteCloser) { return io.Pipe() },
	"os.Pipe":  func(t testing.TB) (io.ReadCloser, io.WriteCloser) { return osPipe(t, false) },
	"blocking os.Pipe": func(t testing.TB) (io.ReadCloser, io.WriteCloser) {
		return osPipe(t, true)
	},
}

// osPipe returns a pipe whose read end may be blocking, as standard input is.
func osPipe(t testing.TB, blocking bool) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	if blocking {
		r.Fd()
	}
	t.Cleanup(func() { _, _ = w.Close(), r.Close() })
	return r, w
}

// readerOf returns a Reader that must close cleanly at the end of the test.
func readerOf(t testing.TB, src io.Reader, opts ...stream.Option) *stream.Reader {
	r := stream.NewReader(src, opts...)
	t.Cleanup(func() { require.NotErrorIs(t, r.Close(), stream.ErrStuck) })
	return r
}

// writerOf is readerOf for a Writer.
func writerOf(t testing.TB, dst io.Writer, opts ...stream.Option) *stream.Writer {
	w := stream.NewWriter(dst, opts...)
	t.Cleanup(func() { require.NotErrorIs(t, w.Close(), stream.ErrStuck) })
	return w
}

// leaveReadPending polls for a line that is not there, which leaves a read pending.
func leaveReadPending(t testing.TB, r *stream.Reader) {
	t.Helper()
	lines := r.Lines()
	_, wait, err := lines.Poll()
	require.NoError(t, err)
	require.NotNil(t, wait)
	require.NoError(t, lines.Close())
}

// A cancelingReader delivers src in pieces, and may cancel the call in progress
// before each one.
type cancelingReader struct {
	src     io.Reader
	size    func() int
	cancels func() bool

	mu   sync.Mutex
	stop context.CancelFunc
}

func (c *cancelingReader) Read(p []byte) (int, error) {
	if c.cancels() {
		c.mu.Lock()
		c.stop()
		c.mu.Unlock()
	}
	return c.src.Read(p[:min(len(p), c.size())])
}

// retry calls fn until it is not canceled.
func (c *cancelingReader) retry(t testing.TB, fn func(context.Context) error) error {
	for {
		ctx, stop := context.WithCancel(t.Context())
		c.mu.Lock()
		c.stop = stop
		c.mu.Unlock()
		err := fn(ctx)
		stop()
		if !errors.Is(err, context.Canceled) {
			return err
		}
	}
}
