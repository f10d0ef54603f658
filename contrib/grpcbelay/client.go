package grpcbelay

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
)

// DialOptions returns options for [grpc.NewClient] that make a canceled call report
// its cancellation as Belay's own calls do. Without them the error matches neither
// ctx.Err() nor the cause, and a scope that is being closed counts it as a failure.
//
// An error with the code Canceled or DeadlineExceeded, from a unary call or from a
// stream, goes through [cancel.Wrap] with the call's context. [status.Code] still
// returns its code. Every other error is unchanged, including io.EOF, and so is one
// that a server sends while the call's context is live.
//
// The options add chained interceptors. Put them before other chained interceptors,
// so that those still see gRPC's own errors.
//
// # Cancel safety
//
// The start of a call is an await point: if its context is already done, the call
// fails and sends nothing. After that a call is not all or nothing, since the server
// may have acted on a call that returns a cancellation. A cancel ends a stream for
// good. To give up on one receive and keep the stream, use stream.FromBlocking.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(invoke),
		grpc.WithChainStreamInterceptor(openStream),
	}
}

func invoke(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if err := check(ctx); err != nil {
		return err
	}
	return wrap(ctx, next(ctx, method, req, reply, cc, opts...))
}

func openStream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := check(ctx); err != nil {
		return nil, err
	}
	s, err := next(ctx, desc, cc, method, opts...)
	if err != nil {
		return nil, wrap(ctx, err)
	}
	return &clientStream{s, ctx}, nil
}

type clientStream struct {
	grpc.ClientStream

	// ctx is the caller's context. The stream's own also ends when the call does, and
	// so would make a status from the server look like the caller's cancellation.
	ctx context.Context
}

func (s *clientStream) SendMsg(m any) error { return wrap(s.ctx, s.ClientStream.SendMsg(m)) }
func (s *clientStream) RecvMsg(m any) error { return wrap(s.ctx, s.ClientStream.RecvMsg(m)) }
func (s *clientStream) CloseSend() error    { return wrap(s.ctx, s.ClientStream.CloseSend()) }

func (s *clientStream) Header() (metadata.MD, error) {
	md, err := s.ClientStream.Header()
	return md, wrap(s.ctx, err)
}

// check is [cancel.Check], with an error that also has a gRPC status.
func check(ctx context.Context) error {
	if cancel.Check(ctx) == nil {
		return nil
	}
	return cancel.Wrap(ctx, status.FromContextError(ctx.Err()).Err())
}

// wrap passes err through [cancel.Wrap] if its code reports a cancellation.
func wrap(ctx context.Context, err error) error {
	if code := status.Code(err); code != codes.Canceled && code != codes.DeadlineExceeded {
		return err
	}
	awaitPassedDeadline(ctx)
	return cancel.Wrap(ctx, err)
}

// awaitPassedDeadline waits for ctx to end if its deadline has just passed. gRPC reads
// the clock, and the peer has a timer of its own, so either can report the deadline
// before ctx's timer has run.
//
// The wait ends a second after the deadline, because a hand-written context that
// detaches from its parent may keep the parent's deadline and never end.
func awaitPassedDeadline(ctx context.Context) {
	deadline, ok := ctx.Deadline()
	if !ok || time.Now().Before(deadline) {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(deadline) + time.Second):
	}
}
