package docs_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func fastestPlain(ctx context.Context, dials ...future.Func[net.Conn]) (net.Conn, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	conns := make(chan net.Conn, len(dials))
	for _, dial := range dials {
		go func() {
			if conn, err := dial(ctx); err == nil {
				conns <- conn // a loser stays open for good
			}
		}()
	}
	select {
	case conn := <-conns:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func fastest(ctx context.Context, dials ...future.Func[net.Conn]) (net.Conn, error) {
	race := future.Fanout[net.Conn]{Discard: func(c net.Conn) { c.Close() }}
	return race.Any(ctx, dials...)
}

type ledgerConn struct {
	net.Conn
	ledger *testutil.Ledger[net.Conn]
}

func (c *ledgerConn) Close() error {
	c.ledger.Close(c)
	return nil
}

// fakeDial returns a dial whose connections must each be closed once.
func fakeDial(t testing.TB) future.Func[net.Conn] {
	ledger := testutil.NewLedger[net.Conn](t)
	return func(context.Context) (net.Conn, error) {
		time.Sleep(time.Second)
		return ledger.Open(&ledgerConn{ledger: ledger}), nil
	}
}

func TestFastest(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		dial := fakeDial(t) // records each connection in a testutil.Ledger
		if conn, err := fastest(ctx, dial, dial); err == nil {
			conn.Close()
		}
	})
}

func TestThePlainVersionDoesLeak(t *testing.T) {
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		dial := fakeDial(t)
		if conn, err := fastestPlain(ctx, dial, dial); err == nil {
			conn.Close()
		}
		time.Sleep(time.Minute)
	})
	assert.NotEmpty(t, report.Failures)
}
