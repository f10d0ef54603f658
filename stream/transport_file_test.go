package stream_test

import (
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

func skipUnlessFilesAreInterruptible(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("this system cannot interrupt a read from a file")
	}
}

func TestReaderLeavesNoDescriptorBehind(t *testing.T) {
	skipUnlessFilesAreInterruptible(t)
	open := func() int {
		entries, err := os.ReadDir("/dev/fd")
		require.NoError(t, err)
		return len(entries)
	}
	src, _ := osPipe(t, true)
	before := open()
	r := stream.NewReader(src, stream.KeepOpen())
	requireReadTimesOut(t, readLine, r)
	require.NoError(t, r.Close())
	require.LessOrEqual(t, open(), before)

	r = stream.NewReader(src)
	requireReadTimesOut(t, readLine, r)
	_, err := r.Detach(t.Context())
	require.NoError(t, err)
	require.LessOrEqual(t, open(), before)
}

func TestReaderReadsADeviceThatCannotBePolled(t *testing.T) {
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	readStep{readAll, ""}.check(t, readerOf(t, null))
}

func TestASocketMadeBlockingByFdStillCancelsAndCloses(t *testing.T) {
	skipUnlessFilesAreInterruptible(t)
	near, _ := socketPair(t, "tcp")
	file, err := near.(*net.TCPConn).File()
	require.NoError(t, err)
	file.Fd()
	require.NoError(t, file.Close())
	for _, opts := range [][]stream.Option{nil, {stream.OwnDeadline()}} {
		r := stream.NewReader(near, append(opts, stream.KeepOpen())...)
		requireReadTimesOut(t, readLine, r)
		require.NoError(t, r.Close())
	}
}
