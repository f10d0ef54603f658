package main

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/examples/orders/orderspb"
)

// patience is how long a test waits for something that must happen.
const patience = time.Minute

// eventually calls check until its assertions hold.
func eventually(t testing.TB, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 5*time.Millisecond)
}

// newOrder returns an order whose id and item have not been used.
func newOrder() *orderspb.Order {
	return &orderspb.Order{Id: rand.Text(), Item: rand.Text(), Quantity: 2}
}

// A backend is a database and a broker for one test. Its own connections go straight to
// the servers, so that the checks made with them are not explored.
type backend struct {
	databaseURL *url.URL
	db          *pgxpool.Pool
	broker      *server.Server
	store       store
	queue       queue
}

func newBackend(t *testing.T) *backend {
	needPostgres(t)
	b := new(backend)

	admin, err := pgx.Connect(t.Context(), postgresURL)
	require.NoError(t, err)
	name := "test_" + strings.ToLower(rand.Text())
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	require.NoError(t, admin.Close(t.Context()))

	b.databaseURL, err = url.Parse(postgresURL)
	require.NoError(t, err)
	b.databaseURL.Path = name
	b.db, err = pgxpool.New(t.Context(), b.databaseURL.String()+"&application_name=test")
	require.NoError(t, err)
	t.Cleanup(b.db.Close)
	require.NoError(t, b.store.open(t.Context(), b.db))

	b.broker, err = startBroker(server.Options{StoreDir: t.TempDir(), Host: "127.0.0.1", Port: server.RANDOM_PORT, PingInterval: time.Hour})
	require.NoError(t, err)
	t.Cleanup(b.broker.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(b.broker), nats.Timeout(patience))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	require.NoError(t, b.queue.open(t.Context(), conn))
	return b
}

// count returns the result of a query for one number.
func (b *backend) count(t require.TestingT, query string, args ...any) (n int64) {
	require.NoError(t, b.db.QueryRow(context.Background(), query, args...).Scan(&n))
	return n
}

// isStored reports whether an order from newOrder is stored. It fails the test if the
// order has been applied in part, or twice.
func (b *backend) isStored(t require.TestingT, order *orderspb.Order) bool {
	var rows, total int64
	require.NoError(t, b.db.QueryRow(context.Background(), `SELECT
		(SELECT count(*) FROM orders WHERE id = $1),
		(SELECT coalesce(sum(quantity), 0) FROM totals WHERE item = $2)`,
		order.GetId(), order.GetItem()).Scan(&rows, &total))
	assert.Equal(t, rows*order.GetQuantity(), total, "the item's total")
	return rows == 1
}

// sessions selects the connections of the code under test.
const sessions = `FROM pg_stat_activity
	WHERE datname = current_database() AND backend_type = 'client backend' AND application_name <> 'test'`

// awaitNoTransaction waits until the server has finished all that it was asked to do.
func (b *backend) awaitNoTransaction(t testing.TB) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		assert.Zero(t, b.count(t, `SELECT count(*) `+sessions+` AND state <> 'idle'`), "open transactions")
	})
}

// queued returns the number of messages that have not been acked.
func (b *backend) queued(t require.TestingT) int {
	orders, err := b.queue.js.Stream(context.Background(), streamName)
	require.NoError(t, err)
	return int(orders.CachedInfo().State.Msgs)
}

func (b *backend) awaitEmptyQueue(t testing.TB) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Zero(t, b.queued(t), "messages not acked") })
}

func (b *backend) purgeQueue(t testing.TB) {
	orders, err := b.queue.js.Stream(t.Context(), streamName)
	require.NoError(t, err)
	require.NoError(t, orders.Purge(t.Context()))
}
