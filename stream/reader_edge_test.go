package stream_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// packetReader drops what does not fit, as a datagram socket does.
type packetReader struct {
	net.PacketConn
	packets []string
}

func (r *packetReader) Read(p []byte) (int, error) {
	if len(r.packets) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.packets[0])
	r.packets = r.packets[1:]
	return n, nil
}

func TestBufferedBytesLeaveRoomForAWholePacket(t *testing.T) {
	for _, size := range []int{1400, 9000, 40_000, 64 << 10} {
		text := strings.Repeat(strings.Repeat("x", 99_999)+"\n", 5)
		src := new(packetReader)
		for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
			src.packets = append(src.packets, rest[:min(size, len(rest))])
		}
		r := readerOf(t, src, stream.KeepOpen())
		for range 5 {
			line, err := r.ReadLine(t.Context())
			require.NoError(t, err)
			require.Equal(t, 99_999, len(line), "packets of %d bytes", size) //nolint:testifylint // Len prints the line
		}
	}
}

// The split function holds the call between its look at the Reader and its next read.
func TestNoReadStartsOnceCloseHasReturned(t *testing.T) {
	for name, open := range map[string]func() (io.Reader, io.Writer){
		"memory": func() (io.Reader, io.Writer) { b := new(bytes.Buffer); return b, b },
		"tcp":    func() (io.Reader, io.Writer) { return socketPair(t, "tcp") },
	} {
		src, peer := open()
		_, err := io.WriteString(peer, "ab")
		require.NoError(t, err)
		r := stream.NewReader(src, stream.KeepOpen(), stream.BufferSize(1))
		_, err = r.ReadToken(t.Context(), func([]byte, bool) (int, []byte, error) {
			closed := make(chan error)
			go func() { closed <- r.Close() }()
			return 0, nil, <-closed
		})
		require.ErrorIs(t, err, stream.ErrClosed, name)
		require.Equal(t, "a", string(r.Buffered()), name)
	}
}

func TestReadDrainsALastLineThatWasTooLong(t *testing.T) {
	r := readerOf(t, strings.NewReader("too long"), stream.MaxSize(3))
	_, err := r.ReadLine(t.Context())
	require.ErrorIs(t, err, stream.ErrTooLong)
	rest, err := io.ReadAll(r.Bind(t.Context()))
	require.NoError(t, err)
	require.Equal(t, "too long", string(rest))
}

func TestSplitIsAskedOncePerRead(t *testing.T) {
	r := readerOf(t, iotest.OneByteReader(strings.NewReader("abc")))
	var shown []string
	token, err := r.ReadToken(t.Context(), func(data []byte, atEOF bool) (int, []byte, error) {
		shown = append(shown, string(data))
		return bufio.ScanLines(data, atEOF)
	})
	require.NoError(t, err)
	require.Equal(t, "abc", string(token))
	require.Equal(t, []string{"a", "ab", "abc", "abc"}, shown, "the last is at the end of the source")
}

func TestALineOutlivesCloseWhileOtherReadersRun(t *testing.T) {
	r := stream.NewReader(strings.NewReader("mine\n"))
	line, err := r.ReadLine(t.Context())
	require.NoError(t, err)
	require.NoError(t, r.Close())
	for range 100 {
		_, err := readerOf(t, strings.NewReader("theirs\n")).ReadLine(t.Context())
		require.NoError(t, err)
	}
	require.Equal(t, "mine", string(line))
}
