package grpcbelay

import (
	"context"

	"google.golang.org/grpc"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/task"
)

// ServerOptions returns options for [grpc.NewServer] that put each handler under base
// as well as under its call, much as BaseContext does for an http.Server. The
// handler's context ends when either does, with that one's cause, and has the earlier
// deadline. It has the values of both, and the call's take precedence.
//
// In a test, pass the scenario's context as base. testutil.Explore then sees the await
// points inside the handlers. [Server] does not need these options.
//
// The options add chained interceptors, so only the chained interceptors that come
// after them see the new context.
//
// # Cancel safety
//
// The end of base does not interrupt a stream's Recv or Send, which gRPC ties to the
// call alone. Receive through stream.FromBlocking, as the package example does.
func ServerOptions(base context.Context) []grpc.ServerOption {
	arg.NotNil("grpcbelay.ServerOptions", "base", base == nil)
	return intercept(func(call context.Context, handle handler) error {
		ctx, stop := under(base, call)
		defer stop()
		return handle(ctx)
	})
}

// A handler is a unary or a streaming handler, bound to all but its context.
type handler = func(context.Context) error

// intercept returns options that run every handler through around.
func intercept(around func(call context.Context, handle handler) error) []grpc.ServerOption {
	unary := func(call context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
		err = around(call, func(ctx context.Context) (err error) {
			reply, err = next(ctx, req)
			return err
		})
		return reply, err
	}
	streaming := func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return around(s.Context(), func(ctx context.Context) error { return next(srv, &serverStream{s, ctx}) })
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(streaming)}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }

// under returns the context of a handler. base is the first parent because it has the
// better cause when both have ended: a server that stops because of base then cancels
// its calls without one.
func under(base, call context.Context) (context.Context, context.CancelFunc) {
	return cancel.Merge(&callValues{task.Fork(base), context.WithoutCancel(call)}, call)
}

// callValues is a base context that looks for a value in a call's context first.
type callValues struct {
	context.Context
	call context.Context
}

func (c *callValues) Value(key any) any {
	if v := c.call.Value(key); v != nil {
		return v
	}
	return c.Context.Value(key)
}
