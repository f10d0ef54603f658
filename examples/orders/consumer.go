package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

const consumerWorkers = 4

// A consumer moves orders from the queue to the store. It acks only what is committed,
// so an order stays in the queue until it is safe, however the process ends.
type consumer struct {
	store    *store
	queue    *queue
	settings *stream.Watch[settings]
}

// component returns the component that runs the consumer. While the database or the
// broker is down it fails, and the service restarts it after longer and longer pauses.
func (c *consumer) component() service.Component {
	return service.Component{
		Name:    "consumer",
		Grace:   5 * time.Second,
		Restart: &future.Backoff{Max: 5 * time.Second, ResetAfter: time.Minute},
		Run: func(ctx context.Context, ready func()) error {
			return future.Run(ctx, func(_ context.Context, scope *future.Scope) error {
				for range consumerWorkers {
					scope.Go(c.consume) // unnamed, since a name would make one span of the whole loop
				}
				ready()
				return nil
			})
		},
	}
}

func (c *consumer) consume(ctx context.Context) error {
	for {
		if err := c.consumeOne(ctx); err != nil {
			return err
		}
	}
}

// consumeOne waits for a message, saves its order, and tells the broker the outcome.
func (c *consumer) consumeOne(ctx context.Context) error {
	msg, err := c.queue.next(ctx)
	if err != nil {
		return err
	}
	if err = c.waitWhilePaused(ctx); err == nil {
		ctx = service.Hard(ctx) // a shutdown lets this order finish
		err = c.save(ctx, msg)
	}

	switch {
	case err == nil:
		finish, stop := cancel.Shield(ctx, finishGrace)
		defer stop()
		return msg.DoubleAck(finish)
	case errors.Is(err, errInvalid), errors.Is(err, errIDTaken):
		slog.Error("dropping an order that can never be stored", "err", err)
		return msg.Term()
	default:
		_ = msg.Nak() // if this is lost, the message only takes longer to come again
		return err
	}
}

func (c *consumer) waitWhilePaused(ctx context.Context) error {
	updates := c.settings.Subscribe()
	defer updates.Close()
	for {
		s, err := updates.Next(ctx) // the current settings first, and then each change
		if err != nil || !s.Paused {
			return err
		}
	}
}

func (c *consumer) save(ctx context.Context, msg jetstream.Msg) error {
	order := new(orderspb.Order)
	if err := proto.Unmarshal(msg.Data(), order); err != nil {
		return fmt.Errorf("%w: %w", errInvalid, err)
	}
	// The order has had its receipt, so a lower MaxQuantity since then does not apply.
	err := validate(order, largestQuantity)
	if err == nil {
		err = c.store.save(ctx, order)
	}
	if err != nil {
		return fmt.Errorf("order {%v}: %w", order, err)
	}
	return nil
}
