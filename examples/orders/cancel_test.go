package main

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/testutil"
)

// runsPerTurn is how many runs Through adds for a request and its reply: one that cancels
// while each is held, and a warm-up after each of those.
const runsPerTurn = 4

func TestPlaceUnderCancellation(t *testing.T) {
	r := newRig(t)
	report := testutil.Explore(t, r.placeScenario(r.api), testutil.Through(r.postgres))
	assert.Greater(t, report.Runs, 4*runsPerTurn, "a begin, two inserts and a commit")
}

// placeScenario cancels the handler of a Place call, and checks that the client is told
// the truth. The server runs inside the scenario, so that a leak in it is seen.
func (r *rig) placeScenario(server orderspb.OrdersServer) testutil.Scenario {
	return func(t testing.TB, ctx context.Context) {
		order := newOrder()
		_, err := serve(t, ctx, server).Place(t.Context(), order)
		if context.Cause(ctx) == nil {
			require.NoError(t, err)
		}

		r.awaitNoTransaction(t)
		assert.Equal(t, err == nil, r.isStored(t, order), "stored if and only if Place succeeded; it returned %v", err)
		assert.Zero(t, r.rollbacks.failed.Swap(0), "a rollback failed, and cost a good connection")

		require.NoError(t, r.store.save(t.Context(), order), "sending it again")
		assert.True(t, r.isStored(t, order))
	}
}

func TestSubmitUnderCancellation(t *testing.T) {
	r := newRig(t)
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		r.purgeQueue(t)
		t.Cleanup(func() { r.pingBroker(t) })
		call, err := serve(t, ctx, r.api).Submit(t.Context())
		require.NoError(t, err)

		for sent := 1; sent <= 2 && err == nil; sent++ {
			order := newOrder()
			_ = call.Send(order) // if the call has ended, Recv gives the reason
			var receipt *orderspb.Receipt
			if receipt, err = call.Recv(); err == nil {
				assert.Equal(t, order.GetId(), receipt.GetId())
				assert.Equal(t, sent, r.queued(t), "an order with a receipt is in the queue")
			}
		}
		if err == nil {
			require.NoError(t, call.CloseSend())
			_, err = call.Recv()
		}
		if context.Cause(ctx) == nil {
			assert.Equal(t, io.EOF, err)
		}
	}, testutil.Through(r.nats))
	assert.Greater(t, report.Runs, 2*runsPerTurn, "two publishes")
}

func TestConsumerUnderCancellation(t *testing.T) {
	r := newRig(t)
	report := testutil.Explore(t, r.consumerScenario(), testutil.Through(r.postgres), testutil.Through(r.nats))
	assert.Greater(t, report.Runs, 6*runsPerTurn, "a fetch, four statements and an ack")
}

// consumerScenario cancels the consumer, and checks that it acks exactly what it commits.
func (r *rig) consumerScenario() testutil.Scenario {
	return func(t testing.TB, ctx context.Context) {
		order := newOrder()
		r.purgeQueue(t)
		require.NoError(t, r.queue.publish(t.Context(), order))
		// A canceled fetch must reach the broker before the next run's order does.
		t.Cleanup(func() { r.pingBroker(t) })

		err := r.consumer.consumeOne(ctx)
		if context.Cause(ctx) == nil {
			require.NoError(t, err)
		}

		r.awaitNoTransaction(t)
		require.Equal(t, err == nil, r.isStored(t, order), "stored if and only if it succeeded; it returned %v", err)
		if err == nil {
			r.awaitEmptyQueue(t)
		} else {
			r.pingBroker(t)
			assert.Equal(t, 1, r.queued(t), "an order that is not stored stays in the queue")
		}
		assert.Zero(t, r.rollbacks.failed.Swap(0), "a rollback failed, and cost a good connection")
	}
}
