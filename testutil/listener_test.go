package testutil_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func connectedPair(t testing.TB) (client, server net.Conn) {
	l, dial := testutil.NewListener()
	defer l.Close()
	client, err := dial(t.Context())
	require.NoError(t, err)
	server, err = l.Accept()
	require.NoError(t, err)
	assert.Equal(t, client.LocalAddr(), server.RemoteAddr())
	return client, server
}

func TestConcurrentWritesArriveWhole(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		const size = 200_000
		client, server := connectedPair(t)
		var wg sync.WaitGroup
		for _, b := range []byte("ab") {
			wg.Go(func() {
				_, err := client.Write(bytes.Repeat([]byte{b}, size))
				assert.NoError(t, err)
			})
		}
		go func() { wg.Wait(); client.Close() }()
		time.Sleep(time.Second)
		all, err := io.ReadAll(server)
		require.NoError(t, err)
		require.Len(t, all, 2*size)
		assert.Equal(t, size, bytes.Count(all[:size], all[:1]))
	})
}

func TestDeadlinesInterruptAndCanBeCleared(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		client, server := connectedPair(t)
		time.AfterFunc(time.Second, func() { assert.NoError(t, client.SetReadDeadline(time.Now())) })
		_, err := client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.True(t, os.IsTimeout(err))

		require.NoError(t, client.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := client.Write(make([]byte, 1<<20))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, 64<<10, n)

		require.NoError(t, client.SetDeadline(time.Time{}))
		_, err = server.Write([]byte("x"))
		require.NoError(t, err)
		_, err = client.Read(make([]byte, 1))
		assert.NoError(t, err)
	})
}

func TestCloseWriteLeavesTheOtherDirectionOpen(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		client, server := connectedPair(t)
		require.NoError(t, client.(interface{ CloseWrite() error }).CloseWrite())
		_, err := server.Read(make([]byte, 1))
		assert.Equal(t, io.EOF, err)
		_, err = server.Write([]byte("bye"))
		require.NoError(t, err)
		require.NoError(t, server.Close())
		all, err := io.ReadAll(client)
		require.NoError(t, err)
		assert.Equal(t, "bye", string(all))
	})
}

func TestCloseInterruptsBothEnds(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		client, server := connectedPair(t)
		time.AfterFunc(time.Second, func() { assert.NoError(t, client.Close()) })
		go func() {
			_, err := client.Write(make([]byte, 1<<20))
			assert.ErrorIs(t, err, net.ErrClosed)
		}()
		_, err := server.Write(make([]byte, 1<<20))
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestClosingTheListenerEndsAcceptsDialsAndTheBacklog(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		idle, _ := testutil.NewListener()
		time.AfterFunc(time.Second, func() { assert.NoError(t, idle.Close()) })
		_, err := idle.Accept()
		assert.ErrorIs(t, err, net.ErrClosed)

		l, dial := testutil.NewListener()
		waiting, err := dial(ctx)
		require.NoError(t, err)
		require.NoError(t, l.Close())
		_, err = waiting.Read(make([]byte, 1))
		assert.Equal(t, io.EOF, err)
		_, err = dial(ctx)
		assert.ErrorContains(t, err, "refused")
	})
}

func TestACanceledDialConnectsNothing(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener()
		time.AfterFunc(time.Second, func() { assert.NoError(t, l.Close()) })
		_, dialErr := dial(ctx)
		_, acceptErr := l.Accept()
		assert.Equal(t, dialErr == nil, acceptErr == nil)
	})
	assert.Len(t, report.Sites, 1)
}

func TestADialWithADoneContextFails(t *testing.T) {
	l, dial := testutil.NewListener()
	defer l.Close()
	ctx, stop := context.WithCancelCause(t.Context())
	stop(io.ErrNoProgress)
	_, err := dial(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, io.ErrNoProgress)
}

func TestTheBacklogIsBounded(t *testing.T) {
	l, dial := testutil.NewListener()
	defer l.Close()
	for range 1024 {
		_, err := dial(t.Context())
		require.NoError(t, err)
	}
	_, err := dial(t.Context())
	assert.ErrorContains(t, err, "refused")
}
