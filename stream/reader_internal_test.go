package stream

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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
