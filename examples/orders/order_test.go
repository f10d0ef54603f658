package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/examples/orders/orderspb"
)

func TestInvalidOrdersAreRejected(t *testing.T) {
	r := newRig(t)
	client := serve(t, t.Context(), r.api)
	call := submit(t, client, &orderspb.Order{Id: "é'; --", Item: "crème brûlée", Quantity: 100})

	for _, order := range []*orderspb.Order{
		{Item: "rope", Quantity: 1},
		{Id: strings.Repeat("a", longestName+1), Item: "rope", Quantity: 1},
		{Id: "a", Item: "ro\x00pe", Quantity: 1},
		{Id: "a", Item: "rope"},
		{Id: "a", Item: "rope", Quantity: 101},
	} {
		_, err := client.Place(t.Context(), order)
		assert.Equal(t, codes.InvalidArgument, status.Code(err), order)

		require.NoError(t, call.Send(order))
		receipt, recvErr := call.Recv()
		require.NoError(t, recvErr, "the call goes on")
		assert.Equal(t, status.Convert(err).Message(), receipt.GetRejection())
	}
	assert.Equal(t, 1, r.queued(t))
	assert.Zero(t, r.count(t, `SELECT count(*) FROM orders`))
}

func TestTheFirstOrderKeepsItsID(t *testing.T) {
	r := newRig(t)
	client := serve(t, t.Context(), r.api)
	order := newOrder()
	for range 2 {
		_, err := client.Place(t.Context(), order)
		require.NoError(t, err)
	}

	other := &orderspb.Order{Id: order.GetId(), Item: order.GetItem(), Quantity: 7}
	_, err := client.Place(t.Context(), other)
	assert.Equal(t, codes.AlreadyExists, status.Code(err))

	submit(t, client, other)
	require.NoError(t, r.consumer.consumeOne(t.Context()))
	r.awaitEmptyQueue(t)
	assert.True(t, r.isStored(t, order))
}

func TestAMessageThatIsNoOrderDoesNotBlockTheQueue(t *testing.T) {
	r := newRig(t)
	for _, data := range []string{"\xff", ""} {
		_, err := r.queue.js.Publish(t.Context(), subject, []byte(data))
		require.NoError(t, err)
		require.NoError(t, r.consumer.consumeOne(t.Context()))
	}
	r.awaitEmptyQueue(t)
	assert.Zero(t, r.count(t, `SELECT count(*) FROM orders`))
}

func TestAnOrderOutlastsADatabaseFailure(t *testing.T) {
	r := newRig(t)
	r.consumer.store.db = &failingDatabase{database: r.consumer.store.db, failures: 4}
	order := newOrder()
	require.NoError(t, r.queue.publish(t.Context(), order))

	require.ErrorIs(t, r.consumer.consumeOne(t.Context()), io.ErrUnexpectedEOF, "all three attempts fail")
	require.NoError(t, r.consumer.consumeOne(t.Context()), "it comes again, and the second attempt succeeds")
	assert.True(t, r.isStored(t, order))
}

// A failingDatabase fails a number of times, and then works.
type failingDatabase struct {
	database
	failures int
}

func (d *failingDatabase) Begin(ctx context.Context) (pgx.Tx, error) {
	if d.failures--; d.failures >= 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return d.database.Begin(ctx)
}
