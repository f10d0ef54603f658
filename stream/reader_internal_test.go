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
		r.buf.append([]byte(`"`))
		for range 100 {
			r.buf.append([]byte("piece"))
			data := r.buf.bytes()
			_, err := parse(r, data)
			require.Equal(t, errNeedMore, err)
			copy(data, strings.Repeat("\n", len(data)))
		}
	}
}

func TestByteBufferCopiesInLinearTime(t *testing.T) {
	for _, backlog := range []int{0, 1000, 52_000, 1 << 30} {
		var b byteBuffer
		const piece, total = 10, 2 << 20
		moved := 0
		for i := range total / piece {
			before := b.bytes()
			room := b.room([]int{quietRead, 64 << 10}[i/1000%2])
			if len(before) > 0 && &before[0] != &b.bytes()[0] {
				moved += len(before)
			}
			b.end += min(piece, len(room))
			b.start += max(0, b.len()-backlog)
		}
		require.Less(t, moved, 10*total, "backlog %d", backlog)
	}
}

func TestIdleWriterHoldsNoBuffer(t *testing.T) {
	w := NewWriter(io.Discard)
	require.NoError(t, w.Write(t.Context(), make([]byte, 1<<20)))
	require.NoError(t, w.Flush(t.Context()))
	require.Zero(t, len(w.sending.mem)+len(w.queued.mem))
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
	if r.src.socket == nil {
		t.Skip("sockets take the general path on this system")
	}
	_, wait, _ := r.poll(skipBeforeLine, r.parseLine)
	require.NotNil(t, wait)
	require.Empty(t, r.buf.mem)
}
