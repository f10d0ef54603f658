package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/examples/orders/orderspb"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

// submitWorkers is how many orders of one Submit call may wait for the broker at once.
const submitWorkers = 8

// An api implements the calls that orders.proto describes.
type api struct {
	orderspb.UnimplementedOrdersServer
	store    *store
	queue    *queue
	settings *stream.Watch[settings]
}

// component returns the component that serves gRPC.
func (a *api) component(addr string) service.Component {
	c := grpcbelay.Server("api", service.TCP(addr), func(s *grpc.Server) { orderspb.RegisterOrdersServer(s, a) })
	c.Grace = 8 * time.Second // leaves time for the consumer, which stops next
	return c
}

// Place stores an order.
func (a *api) Place(ctx context.Context, order *orderspb.Order) (*orderspb.Receipt, error) {
	if err := validate(order, a.settings.Load().MaxQuantity); err != nil {
		return nil, toStatus(ctx, err)
	}
	if err := a.store.save(ctx, order); err != nil {
		return nil, toStatus(ctx, err)
	}
	return &orderspb.Receipt{Id: order.GetId()}, nil
}

// Submit queues a stream of orders. A client may keep the stream open for ever, so on a
// shutdown Submit stops receiving, sends the receipts that it owes, and ends the call.
func (a *api) Submit(call orderspb.Orders_SubmitServer) error {
	ctx := call.Context()
	stopping := service.Stopping(ctx)

	orders := stream.Until(stopping, stream.FromBlocking(call.Recv, nil))
	receipts := stream.Map(ctx, orders, submitWorkers, a.enqueue)
	// A pending Recv ends only after this handler returns, so Close could not wait for it.
	// An order that is left in the pipeline gets no receipt, and is sent again.
	defer func() { _ = receipts.Abandon() }()

	for receipt, err := range receipts.All(ctx) {
		if err != nil {
			return toStatus(ctx, err)
		}
		if err := call.Send(receipt); err != nil {
			return err
		}
	}
	if stopping.Err() != nil {
		return status.Error(codes.Unavailable, "the server is stopping")
	}
	return nil
}

// enqueue returns the receipt for one submitted order. An invalid order does not end the
// call, since the orders after it may be valid.
func (a *api) enqueue(ctx context.Context, order *orderspb.Order) (*orderspb.Receipt, error) {
	receipt := &orderspb.Receipt{Id: order.GetId()}
	if err := validate(order, a.settings.Load().MaxQuantity); err != nil {
		receipt.Rejection = err.Error()
		return receipt, nil
	}
	return receipt, a.queue.publish(ctx, order)
}

// toStatus returns the error that a client should see in place of err.
func toStatus(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, errInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, errIDTaken):
		return status.Error(codes.AlreadyExists, err.Error())
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case status.Code(err) != codes.Unknown: // from Recv
		return err
	default:
		slog.Error("call failed", "err", err)
		return status.Error(codes.Unavailable, "the order may not have been taken; send it again")
	}
}
