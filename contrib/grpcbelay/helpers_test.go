package grpcbelay_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

const (
	grace      = 20 * time.Second
	stuckAfter = 3 * time.Second
)

var (
	errCause = errors.New("the cause")
	quiet    = slog.New(slog.DiscardHandler)
)

// A handler serves both the unary and the bidirectional method of gRPC's test service.
type handler func(context.Context) error

func (h handler) register(s *grpc.Server) { pb.RegisterTestServiceServer(s, testService{handle: h}) }

type testService struct {
	pb.UnimplementedTestServiceServer
	handle handler
}

func (s testService) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.handle(ctx)
}

func (s testService) FullDuplexCall(call pb.TestService_FullDuplexCallServer) error {
	if err := s.handle(call.Context()); err != nil {
		return err
	}
	return call.Send(new(Reply))
}

func untilDone(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// A caller makes one call of a [handler], and waits for the reply.
type caller func(context.Context, pb.TestServiceClient) error

func callUnary(ctx context.Context, client pb.TestServiceClient) error {
	_, err := client.EmptyCall(ctx, new(pb.Empty))
	return err
}

func callStream(ctx context.Context, client pb.TestServiceClient) error {
	call, err := client.FullDuplexCall(ctx)
	if err == nil {
		_, err = call.Recv()
	}
	return err
}

// forEachKind runs test in virtual time, with a unary call and with a stream.
func forEachKind(t *testing.T, test func(t testing.TB, ctx context.Context, call caller)) {
	for name, call := range map[string]caller{"unary": callUnary, "stream": callStream} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) { test(t, ctx, call) })
		})
	}
}

// goCall starts a call in the background.
func goCall(ctx context.Context, call caller, client pb.TestServiceClient) *future.Task[struct{}] {
	return future.Go(ctx, future.Void(func(ctx context.Context) error { return call(ctx, client) }))
}

type dialFunc = func(context.Context) (net.Conn, error)

func newClient(t testing.TB, dial dialFunc) pb.TestServiceClient {
	conn, err := grpc.NewClient("passthrough:///test", append(grpcbelay.DialOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }))...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return pb.NewTestServiceClient(conn)
}

// servePlain starts a server in memory, without package service, and returns its client.
func servePlain(t testing.TB, register func(*grpc.Server), opts ...grpc.ServerOption) pb.TestServiceClient {
	l, dial := testutil.NewListener()
	srv := grpc.NewServer(opts...)
	register(srv)
	go func() { _ = srv.Serve(l) }()
	t.Cleanup(srv.Stop)
	return newClient(t, dial)
}

// A running is a service that has a Server in memory as its one component.
type running struct {
	listener net.Listener
	dial     dialFunc
	client   pb.TestServiceClient
	task     *future.Task[struct{}]
	stop     context.CancelFunc
}

func startServer(t testing.TB, ctx context.Context, register func(*grpc.Server), opts ...grpc.ServerOption) *running {
	l, dial := testutil.NewListener()
	ctx, stop := context.WithCancel(ctx)
	task := runService(ctx, grpcbelay.Server("api", listenOn(l), register, opts...))
	t.Cleanup(task.Stop)
	return &running{l, dial, newClient(t, dial), task, stop}
}

// shutDown stops the service, and returns how long that took and its error.
func (r *running) shutDown() (time.Duration, error) {
	began := time.Now()
	r.stop()
	err := wait(r.task)
	return time.Since(began), err
}

func runService(ctx context.Context, component service.Component) *future.Task[struct{}] {
	cfg := service.Config{Grace: grace, StuckAfter: stuckAfter, Logger: quiet}
	return future.Go(ctx, future.Void(func(ctx context.Context) error { return service.Run(ctx, cfg, component) }))
}

func listenOn(l net.Listener) service.Listen {
	return func(context.Context) (net.Listener, error) { return l, nil }
}

func wait(task *future.Task[struct{}]) error {
	_, err := task.Await(context.Background())
	return err
}
