package stream

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream/internal/sysio"
)

// Each attempt finds the bytes of the earlier ones replaced by line endings, which
// would end either message if they were scanned again.
func TestParsersNeverScanAByteTwice(t *testing.T) {
	for _, parse := range []func(*Reader, []byte) ([]byte, error){(*Reader).parseLine, (*Reader).parseJSON} {
		r := NewReader(strings.NewReader(""))
		r.buf.Append([]byte(`"`))
		for range 100 {
			r.buf.Append([]byte("piece"))
			data := r.buf.Bytes()
			_, err := parse(r, data)
			require.Equal(t, errNeedMore, err)
			copy(data, strings.Repeat("\n", len(data)))
		}
	}
}

func TestIdleWriterHoldsNoBuffer(t *testing.T) {
	w := NewWriter(io.Discard)
	require.NoError(t, w.Write(t.Context(), make([]byte, 1<<20)))
	require.NoError(t, w.Flush(t.Context()))
	require.Zero(t, w.sending.Cap()+w.queued.Cap())
	require.NoError(t, w.Close())
}

func TestIdleSocketReaderHoldsNoBuffer(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	r := NewReader(conn)
	defer r.Close()
	if r.src.Socket == nil {
		t.Skip("this system reads a socket like any other source")
	}
	_, wait, _ := r.poll(skipBeforeLine, r.parseLine)
	require.NotNil(t, wait)
	require.Zero(t, r.buf.Cap())
}

// An endsWhenWaitedFor is a context that is canceled once a callback is registered on it.
type endsWhenWaitedFor struct {
	context.Context
	stop context.CancelFunc
}

func (endsWhenWaitedFor) Value(any) any { return nil } // or package context would bypass AfterFunc

func (c endsWhenWaitedFor) AfterFunc(f func()) func() bool {
	defer c.stop()
	return context.AfterFunc(c.Context, f)
}

func TestIdleReaderWithOwnDeadlineHoldsASmallBuffer(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	r := NewReader(conn, OwnDeadline())
	defer r.Close()
	peer, err := l.Accept()
	require.NoError(t, err)
	w := NewWriter(peer)
	defer w.Close()
	if r.src.Socket == nil {
		t.Skip("this system needs a buffer to wait")
	}
	for _, size := range []int{1, sysio.SmallRead - 1, 100, 5000, 5000, 3000, 3000, 1 << 20, 1} {
		require.NoError(t, w.WriteLine(t.Context(), make([]byte, size)))
		_, err := r.ReadLine(t.Context())
		require.NoError(t, err)

		ctx, stop := context.WithCancel(t.Context())
		_, err = r.ReadLine(endsWhenWaitedFor{ctx, stop})
		require.Equal(t, context.Canceled, err)
		require.LessOrEqual(t, r.buf.Cap(), sysio.ShortMessage, "after %d bytes", size)
	}
}
