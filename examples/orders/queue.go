package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/service"
)

const (
	streamName = "ORDERS"
	subject    = "orders.v1" // each message is an orderspb.Order
)

// A queue keeps orders in NATS JetStream until they are acked. Instances that use the
// same broker share one queue. It may be used once its component is ready.
type queue struct {
	js       jetstream.JetStream
	messages jetstream.Consumer
}

// component returns the component that owns the connection to the broker at url. If url
// is empty, it also owns an embedded broker, which keeps its data in dir.
func (q *queue) component(url, dir string) service.Component {
	return service.Component{Name: "queue", Run: func(ctx context.Context, ready func()) error {
		options := []nats.Option{nats.MaxReconnects(-1)}
		if url == "" {
			broker, err := startBroker(server.Options{StoreDir: dir, DontListen: true})
			if err != nil {
				return err
			}
			defer broker.Shutdown()
			options = append(options, nats.InProcessServer(broker))
		}

		conn, err := nats.Connect(url, options...)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := q.open(ctx, conn); err != nil {
			return err
		}
		ready()
		<-ctx.Done()
		return nil
	}}
}

// startBroker starts a NATS server with JetStream in this process.
func startBroker(options server.Options) (*server.Server, error) {
	options.JetStream = true
	options.SyncAlways = true // an order is on disk before its receipt is sent
	options.NoSigs = true     // signals are for service.Main
	broker, err := server.NewServer(&options)
	if err != nil {
		return nil, err
	}
	broker.Start() // returns when the broker has started, or failed to
	if !broker.ReadyForConnections(2 * time.Second) {
		broker.Shutdown()
		return nil, fmt.Errorf("the broker did not start; check that it can write to the directory %s", options.StoreDir)
	}
	return broker, nil
}

// open makes q use conn, and creates the queue if it is missing.
func (q *queue) open(ctx context.Context, conn *nats.Conn) (err error) {
	if q.js, err = jetstream.New(conn); err != nil {
		return err
	}
	return retry(ctx, "create queue", func(ctx context.Context) error {
		orders, err := q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name:      streamName,
			Subjects:  []string{subject},
			Retention: jetstream.WorkQueuePolicy, // an ack deletes the message
			MaxMsgs:   1_000_000,
			Discard:   jetstream.DiscardNew, // a full queue refuses new orders, and keeps the old
		})
		if err != nil {
			return err
		}
		q.messages, err = orders.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: "store",
			AckWait: 5 * time.Second, // then the message is delivered again
		})
		return err
	})
}

// publish returns nil once the broker has the order. A retry may queue it twice, which
// is harmless because it is saved only once.
func (q *queue) publish(ctx context.Context, order *orderspb.Order) error {
	data, err := proto.Marshal(order)
	if err != nil {
		return err
	}
	return retry(ctx, "publish order", func(ctx context.Context) error {
		_, err := q.js.Publish(ctx, subject, data)
		return err
	})
}

// next waits for a message. One that is on its way when ctx ends is not lost: nobody acks
// it, so it is delivered again.
func (q *queue) next(ctx context.Context) (jetstream.Msg, error) {
	for {
		if err := cancel.Check(ctx); err != nil {
			return nil, err
		}
		msg, err := q.messages.Next(jetstream.FetchContext(ctx))
		if !errors.Is(err, nats.ErrTimeout) { // a timeout means that the queue is empty
			return msg, err
		}
	}
}
