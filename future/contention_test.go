package future_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func TestAThousandDialRacesLeaveNoConnectionOpen(t *testing.T) {
	testutil.NoLeaks(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var server sync.WaitGroup
	defer server.Wait()
	defer l.Close()
	server.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	})

	var dialed, closed atomic.Int32
	dial := func(ctx context.Context) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
		if err == nil {
			dialed.Add(1)
		}
		return conn, err
	}
	hangUp := func(conn net.Conn) {
		assert.NoError(t, conn.Close(), "closed twice")
		closed.Add(1)
	}
	for range 1000 {
		conn, err := future.Fanout[net.Conn]{Discard: hangUp}.Any(t.Context(), dial, dial, dial)
		require.NoError(t, err)
		hangUp(conn)
	}
	t.Logf("%d losers connected too", dialed.Load()-1000)
	assert.Zero(t, dialed.Load()-closed.Load())
}

func TestTheFirstCallersCancelFailsNoneOf1980Others(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			f      future.Flight[int, int]
			served atomic.Int32
		)
		fn := numbered(2)
		for round := range 20 {
			var wg sync.WaitGroup
			wg.Go(func() { assert.Error(t, errorOf(f.Do(cancelAfter(ctx, 1, nil), 0, fn))) })
			synctest.Wait()
			for range 99 {
				wg.Go(func() {
					if run, err := f.Do(ctx, 0, fn); err == nil && run == round+1 {
						served.Add(1)
					}
				})
			}
			wg.Wait()
		}
		assert.EqualValues(t, 1980, served.Load())
	})
}
