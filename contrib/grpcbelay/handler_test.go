package grpcbelay_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/testutil"
)

type key struct{}

func TestAHandlerHasTheValuesOfBaseAndOfItsCall(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		base := metadata.NewIncomingContext(context.WithValue(ctx, key{}, 1), metadata.Pairs("from", "base"))
		deadline := time.Now().Add(time.Minute)
		client := servePlain(t, handler(func(ctx context.Context) error {
			assert.Equal(t, 1, ctx.Value(key{}))
			assert.Equal(t, []string{"call"}, metadata.ValueFromIncomingContext(ctx, "from"))
			got, _ := ctx.Deadline()
			assert.WithinDuration(t, deadline, got, 0)
			return grpc.SetHeader(ctx, metadata.Pairs("a", "b"))
		}).register, grpcbelay.ServerOptions(base)...)

		ctx, stop := context.WithDeadline(metadata.AppendToOutgoingContext(ctx, "from", "call"), deadline)
		defer stop()
		assert.NoError(t, call(ctx, client))
	})
}

func TestAHandlerEndsWithBaseOrWithItsCall(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		base := cancel.NewToken(ctx)
		causes := make(chan error, 1)
		client := servePlain(t, handler(func(ctx context.Context) error {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return ctx.Err()
		}).register, grpcbelay.ServerOptions(base)...)

		first := goCall(ctx, call, client)
		synctest.Wait()
		first.Stop()
		assert.Equal(t, context.Canceled, <-causes)

		time.AfterFunc(time.Second, func() { base.Cancel(errCause) })
		assert.Error(t, call(ctx, client))
		assert.Equal(t, errCause, <-causes)
	})
}

// lookUp returns a handler that leaks a goroutine if it is canceled while it waits,
// unless its channel has a buffer. It takes no time, so the cancel has to come inside it.
func lookUp(buffer int) handler {
	return func(ctx context.Context) error {
		result := make(chan int, buffer)
		go func() { result <- 1 }()
		if err := cancel.Check(ctx); err != nil {
			return err
		}
		<-result
		return nil
	}
}

func TestTheExplorerReachesALeakingHandler(t *testing.T) {
	for name, call := range map[string]caller{"unary": callUnary, "stream": callStream} {
		t.Run(name, func(t *testing.T) {
			survey := func(h handler, options func(context.Context) []grpc.ServerOption) []testutil.Failure {
				return testutil.Survey(t, func(t testing.TB, ctx context.Context) {
					_ = call(ctx, servePlain(t, h.register, options(ctx)...))
				}).Failures
			}
			none := func(context.Context) []grpc.ServerOption { return nil }
			assert.Empty(t, survey(lookUp(0), none), "without the options, the leak is missed")
			assert.Empty(t, survey(lookUp(1), grpcbelay.ServerOptions))

			failures := survey(lookUp(0), grpcbelay.ServerOptions)
			require.NotEmpty(t, failures)
			assert.Equal(t, "leak", failures[0].Kind)
			assert.Contains(t, failures[0].Point, "handler_test.go")
			assert.Contains(t, failures[0].Message, "lookUp")
		})
	}
}

func TestMistakesPanic(t *testing.T) {
	var none context.Context
	assert.PanicsWithValue(t, "grpcbelay.ServerOptions: base is nil", func() { grpcbelay.ServerOptions(none) })
	assert.PanicsWithValue(t, "grpcbelay.Server: listen is nil", func() { grpcbelay.Server("api", nil, handler(nil).register) })
	assert.PanicsWithValue(t, "grpcbelay.Server: register is nil", func() { grpcbelay.Server("api", listenOn(nil), nil) })
}
