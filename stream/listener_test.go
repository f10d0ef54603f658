package stream_test

import (
	"context"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/waittest"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// A listenerFunc is a listener whose Close interrupts nothing.
type listenerFunc func() (net.Conn, error)

func (f listenerFunc) Accept() (net.Conn, error) { return f() }
func (listenerFunc) Close() error                { return nil }
func (listenerFunc) Addr() net.Addr              { return nil }

type numberedConn struct {
	net.Conn
	id     int
	ledger *testutil.Ledger[int]
}

func (c numberedConn) Close() error { c.ledger.Close(c.id); return nil }

// periodicListener accepts a numbered connection after each pause. The test fails
// unless each is closed exactly once.
func periodicListener(t testing.TB, pause time.Duration) *stream.Listener {
	ledger, id := testutil.NewLedger[int](t), 0
	return stream.NewListener(listenerFunc(func() (net.Conn, error) {
		time.Sleep(pause)
		id++
		return numberedConn{id: ledger.Open(id), ledger: ledger}, nil
	}))
}

func TestAConnectionGoesToTheNextAcceptOrIsClosed(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		l := periodicListener(t, time.Millisecond)
		for want := 1; want <= 2; want++ {
			conn, err := l.Accept(ctx)
			if err != nil {
				conn, err = l.Accept(t.Context())
			}
			require.NoError(t, err)
			require.Equal(t, want, conn.(numberedConn).id)
			require.NoError(t, conn.Close())
		}
		if conn, err := l.Accept(ctx); err == nil {
			require.NoError(t, conn.Close())
		}
		require.NoError(t, l.Close())
	})
}

func TestAcceptFailsUnderADoneContextAndKeepsTheConnection(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := periodicListener(t, time.Minute)
		_, err := l.Accept(oneSecondContext(t))
		requireTimedOut(t, err)
		time.Sleep(time.Hour)
		_, err = l.Accept(waittest.Done(ctx))
		waittest.Canceled(t, err)
		require.False(t, l.Exhausted())
		require.NoError(t, l.Close()) // the ledger sees it close the one that it held
		require.NoError(t, l.Close())
		require.True(t, l.Exhausted())
		_, err = l.Accept(ctx)
		require.Equal(t, stream.ErrClosed, err)
	})
}

func TestConcurrentAcceptsRacingCancelsLoseNoConnection(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		l := periodicListener(t, time.Second/2)
		var acceptors sync.WaitGroup
		for range 4 {
			acceptors.Go(func() {
				for range 50 {
					if conn, err := l.Accept(oneSecondContext(t)); err == nil {
						assert.NoError(t, conn.Close())
					}
				}
			})
		}
		acceptors.Wait()
		require.NoError(t, l.Close())
	})
}

func TestListenerClosesAConnectionThatComesAfterItGaveUp(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l := periodicListener(t, time.Minute)
		go func() {
			_, err := l.Accept(ctx)
			assert.Equal(t, stream.ErrClosed, err)
		}()
		synctest.Wait()
		require.Equal(t, stream.ErrStuck, l.Close())
		time.Sleep(time.Hour)
	})
}

func TestListenerErrorsDoNotStickAndALoopEndsWithTheListener(t *testing.T) {
	script := []error{errBroken, nil, net.ErrClosed}
	l := stream.NewListener(listenerFunc(func() (net.Conn, error) {
		err := script[0]
		if script = script[1:]; err == nil {
			runtime.Goexit()
		}
		return nil, err
	}))
	defer l.Close()
	var got []error
	require.NoError(t, sel.Loop(t.Context(), sel.On(l, func(_ net.Conn, err error) error { got = append(got, err); return nil })))
	require.Len(t, got, 3)
	require.Equal(t, errBroken, got[0])
	require.ErrorContains(t, got[1], "Goexit")
	require.Equal(t, net.ErrClosed, got[2])
}

func TestListenerOnTCP(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := stream.NewListener(inner)
	_, wait, _ := l.Poll()
	client, err := net.Dial("tcp", inner.Addr().String())
	require.NoError(t, err)
	<-wait
	require.NoError(t, l.Close())
	readStep{readAll, ""}.check(t, readerOf(t, client))
	require.NoError(t, stream.NewListener(inner).Close(), "already closed")
}
