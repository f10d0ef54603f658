package main

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// A rig is an api and a consumer that reach a backend through proxies.
type rig struct {
	*backend
	postgres, nats *testutil.Proxy
	conn           *nats.Conn // through the proxy
	rollbacks      rollbackTracer
	api            *api
	consumer       *consumer
}

func newRig(t *testing.T) *rig {
	r := &rig{backend: newBackend(t)}
	r.postgres = testutil.NewProxy(t, r.databaseURL.Host)
	r.nats = testutil.NewProxy(t, r.broker.Addr().String())

	// Pings would be turns of their own, and shift the numbers of the others.
	proxied := *r.databaseURL
	proxied.Host = r.postgres.Addr()
	config, err := pgxpool.ParseConfig(proxied.String())
	require.NoError(t, err)
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	config.ConnConfig.Tracer = &r.rollbacks
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	r.conn, err = nats.Connect(r.nats.Addr(), nats.PingInterval(time.Hour), nats.Timeout(patience))
	require.NoError(t, err)
	t.Cleanup(r.conn.Close)

	store, queue := new(store), new(queue)
	require.NoError(t, store.open(t.Context(), pool))
	require.NoError(t, queue.open(t.Context(), r.conn))
	settings := stream.NewWatch(settings{MaxQuantity: 100})
	r.api = &api{store: store, queue: queue, settings: settings}
	r.consumer = &consumer{store: store, queue: queue, settings: settings}
	return r
}

// pingBroker returns once the broker has read all that was sent through the proxy.
func (r *rig) pingBroker(t testing.TB) { assert.NoError(t, r.conn.FlushTimeout(patience)) }

// A rollbackTracer counts the rollbacks that failed on a connection that was open. pgx
// closes such a connection, so nothing shows in the database.
type rollbackTracer struct{ failed atomic.Int64 }

type isRollback struct{}

func (*rollbackTracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, isRollback{}, query.SQL == "rollback" && !conn.IsClosed())
}

func (r *rollbackTracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, result pgx.TraceQueryEndData) {
	if ctx.Value(isRollback{}) == true && result.Err != nil {
		r.failed.Add(1)
	}
}

// serve runs a gRPC server, with its handlers under ctx, until the test ends.
func serve(t testing.TB, ctx context.Context, server orderspb.OrdersServer) orderspb.OrdersClient {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := grpc.NewServer(grpcbelay.ServerOptions(ctx)...)
	orderspb.RegisterOrdersServer(s, server)
	go func() { _ = s.Serve(l) }() // an error shows in the client's calls
	t.Cleanup(s.GracefulStop)
	return orderspb.NewOrdersClient(dial(t, l.Addr().String()))
}

// dial returns a connection that is closed when the test ends, if not before.
func dial(t testing.TB, addr string) *grpc.ClientConn {
	options := append(grpcbelay.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	conn, err := grpc.NewClient(addr, options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
