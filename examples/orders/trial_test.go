package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/future"
)

var (
	full = flag.Bool("full", false, "run the trial with 10,000 orders instead of 1,000")
	seed = flag.Uint64("seed", 1, "the seed of the trial's choices")
)

const (
	trialClients    = 8
	ordersPerBatch  = 5
	ordersPerSignal = 200
	trialLimit      = 8 * time.Minute
)

var errGaveUp = errors.New("the client gave up")

// A trial is two instances, and clients that send each order until it has a receipt and
// never after that. So if an order with a receipt is lost, nothing can make up for it.
type trial struct {
	instances                    [2]atomic.Pointer[instance]
	calls, canceled, unavailable atomic.Int64
}

func TestTrial(t *testing.T) {
	b := newBackend(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	orders := make([]*orderspb.Order, 1_000)
	if *full {
		orders = make([]*orderspb.Order, 10_000)
	}
	for i := range orders {
		orders[i] = &orderspb.Order{Id: fmt.Sprintf("%05d", i), Item: fmt.Sprint("item ", random.IntN(20)), Quantity: 1 + random.Int64N(100)}
	}

	var tr trial
	start := func(i int) {
		tr.instances[i].Store(startInstance(t, b.databaseURL.String(), "-broker", b.broker.ClientURL()))
	}
	start(0)
	start(1)
	began := time.Now()
	ctx, stop := context.WithTimeout(t.Context(), trialLimit)
	defer stop()

	// Each signal comes halfway through its share of the orders, while the clients go on.
	signals := 0
	for share := range slices.Chunk(orders, ordersPerSignal) {
		halfway := make(chan struct{})
		clients := future.Go(ctx, future.Void(func(ctx context.Context) error { return tr.sendAll(ctx, share, halfway) }))
		t.Cleanup(clients.Stop)
		select {
		case <-halfway:
			victim := random.IntN(2)
			tr.instances[victim].Load().stop(t, []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[signals%2])
			signals++
			start(victim)
		case <-clients.Done():
		}
		_, err := clients.Await(t.Context())
		require.NoError(t, err)
	}

	b.awaitEmptyQueue(t)
	assertStoredOnce(t, b, orders)
	b.awaitNoTransaction(t)
	for i := range tr.instances {
		in := tr.instances[i].Load()
		eventually(t, func(t *assert.CollectT) { assert.NotContains(t, in.get(t, "/tasks?format=text"), "api call") })
		in.stop(t, syscall.SIGTERM)
	}
	eventually(t, func(t *assert.CollectT) {
		assert.Zero(t, b.count(t, `SELECT count(*) `+sessions), "connections to the database")
		assert.Equal(t, 1, b.broker.NumClients(), "connections to the broker, with the test's own")
	})

	assert.Equal(t, len(orders)/ordersPerSignal, signals)
	assert.Positive(t, tr.canceled.Load())
	t.Logf("seed %d: %d orders, %d signals, %d calls (%d canceled, %d unavailable), %v", *seed, len(orders), signals,
		tr.calls.Load(), tr.canceled.Load(), tr.unavailable.Load(), time.Since(began).Round(time.Second))
}

// sendAll returns nil once every order has a receipt. On the way, it closes halfway.
func (tr *trial) sendAll(ctx context.Context, orders []*orderspb.Order, halfway chan<- struct{}) error {
	return future.Each(ctx, slices.Chunk(orders, ordersPerBatch), trialClients, func(ctx context.Context, batch []*orderspb.Order) error {
		if batch[0] == orders[len(orders)/2] {
			close(halfway)
		}
		// Each batch has its own choices, whichever client gets it.
		var key [32]byte
		copy(key[:], fmt.Sprint(*seed, " ", batch[0].GetId()))
		random := rand.New(rand.NewChaCha8(key))

		for len(batch) > 0 {
			receipts, err := tr.call(ctx, random, batch)
			batch = batch[receipts:]
			switch code := status.Code(err); {
			case err == nil:
				continue
			case errors.Is(err, errGaveUp):
				tr.canceled.Add(1)
			case code == codes.Unavailable, code == codes.Canceled: // Canceled is from a connection that stop has closed
				tr.unavailable.Add(1)
			default:
				return err
			}
			if err := cancel.Sleep(ctx, 5*time.Millisecond); err != nil {
				return err
			}
		}
		return nil
	})
}

// call makes one call to either instance, and cancels one in three. It returns how many
// orders at the start of batch got a receipt.
func (tr *trial) call(ctx context.Context, random *rand.Rand, batch []*orderspb.Order) (receipts int, _ error) {
	tr.calls.Add(1)
	in := tr.instances[random.IntN(2)].Load()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if random.IntN(3) == 0 {
		delay := time.Duration(random.Int64N(int64(10 * time.Millisecond)))
		defer time.AfterFunc(delay, func() { stop(errGaveUp) }).Stop()
	}

	if random.IntN(4) > 0 {
		if _, err := in.Place(ctx, batch[0]); err != nil {
			return 0, err
		}
		return 1, nil
	}

	call, err := in.Submit(ctx)
	if err != nil {
		return 0, err
	}
	for _, order := range batch {
		_ = call.Send(order) // if the call has ended, Recv gives the reason
	}
	for i, order := range batch {
		receipt, err := call.Recv()
		if err != nil {
			return i, err
		}
		if receipt.GetId() != order.GetId() || receipt.GetRejection() != "" {
			return i, fmt.Errorf("order {%v} got receipt {%v}", order, receipt)
		}
	}
	return len(batch), nil
}

// assertStoredOnce checks that the database holds these orders and their totals, and no more.
func assertStoredOnce(t *testing.T, b *backend, orders []*orderspb.Order) {
	var want []string
	totals := make(map[string]int64)
	for _, order := range orders {
		want = append(want, fmt.Sprintf("%s %s %d", order.GetId(), order.GetItem(), order.GetQuantity()))
		totals[order.GetItem()] += order.GetQuantity()
	}

	rows, _ := b.db.Query(t.Context(), `SELECT concat_ws(' ', id, item, quantity) FROM orders ORDER BY id`)
	stored, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	assert.Equal(t, want, stored)
	for item, total := range totals {
		assert.Equal(t, total, b.count(t, `SELECT quantity FROM totals WHERE item = $1`, item), item)
	}
}
