package grpcbelay_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/testutil"
)

func registerEcho(s *grpc.Server) { pb.RegisterTestServiceServer(s, echoServer{}) }

// converse sends two requests, and checks that each has a reply.
func converse(ctx context.Context, client pb.TestServiceClient) error {
	call, err := client.FullDuplexCall(ctx)
	if err != nil {
		return err
	}
	for range 2 {
		_ = call.Send(new(Request)) // Recv gives the reason for a failure
		if _, err := call.Recv(); err != nil {
			return err
		}
	}
	_ = call.CloseSend()
	if _, err := call.Recv(); err != io.EOF {
		return err
	}
	return nil
}

func TestEchoIsCancelSafe(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		client := servePlain(t, registerEcho, grpcbelay.ServerOptions(ctx)...)
		if err := converse(ctx, client); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
		}
	})
	assert.Regexp(t, `example_stream_test.go:\d+`, report.Sites)
}

func TestAnIdleEchoStreamDoesNotUseUpTheGrace(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		server := startServer(t, ctx, registerEcho)
		call, err := server.client.FullDuplexCall(ctx)
		require.NoError(t, err)
		synctest.Wait()

		took, err := server.shutDown()
		assert.NoError(t, err)
		assert.Less(t, took, grace)
		_, err = call.Recv()
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}
