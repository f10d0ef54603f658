package grpcbelay_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/service"
	"github.com/belay/belay/stream"
)

type (
	Request = pb.StreamingOutputCallRequest
	Reply   = pb.StreamingOutputCallResponse
)

type echoServer struct {
	pb.UnimplementedTestServiceServer
}

func (echoServer) FullDuplexCall(call grpc.BidiStreamingServer[Request, Reply]) error {
	requests := stream.FromBlocking(call.Recv, nil)
	defer func() { _ = requests.Abandon() }() // a pending Recv ends only after the handler returns

	ctx := call.Context()
	untilStop, stop := cancel.Merge(ctx, service.Stopping(ctx))
	defer stop()
	for {
		req, err := requests.Next(untilStop)
		switch {
		case err == io.EOF:
			return nil
		case err != nil && ctx.Err() == nil && untilStop.Err() != nil:
			return status.Error(codes.Unavailable, "the server is stopping")
		case err != nil:
			return err
		}
		// Work on req under ctx, which a stop leaves live until the grace is over.
		if err := call.Send(&Reply{Payload: req.Payload}); err != nil {
			return err
		}
	}
}

// This bidirectional handler returns when its context ends, even though its client has
// not closed the stream. A handler that called Recv itself would stay blocked.
func Example_stream() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	base, stop := context.WithCancel(context.Background())
	defer stop()
	srv := grpc.NewServer(grpcbelay.ServerOptions(base)...)
	pb.RegisterTestServiceServer(srv, echoServer{})
	go func() { check(srv.Serve(l)) }()
	defer srv.GracefulStop()

	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer conn.Close()
	call, err := pb.NewTestServiceClient(conn).FullDuplexCall(context.Background())
	check(err)
	check(call.Send(&Request{Payload: &pb.Payload{Body: []byte("hello")}}))
	reply, err := call.Recv()
	check(err)
	fmt.Printf("%s\n", reply.Payload.Body)

	stop()
	_, err = call.Recv()
	fmt.Println(status.Code(err))
	// Output:
	// hello
	// Canceled
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
