package grpcbelay_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/service"
)

func ExampleServer() {
	api := grpcbelay.Server("api", service.TCP("localhost:50051"), func(s *grpc.Server) {
		pb.RegisterTestServiceServer(s, echoServer{})
	})
	os.Exit(service.Main(service.Config{}, api))
}

func ExampleDialOptions() {
	opts := append(grpcbelay.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	conn, err := grpc.NewClient("passthrough:///localhost:50051", opts...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	errUserLeft := errors.New("the user left")
	ctx, stop := context.WithCancelCause(context.Background())
	stop(errUserLeft)

	_, err = pb.NewTestServiceClient(conn).EmptyCall(ctx, &pb.Empty{})
	fmt.Println(status.Code(err), errors.Is(err, context.Canceled), errors.Is(err, errUserLeft))
	// Output: Canceled true true
}
