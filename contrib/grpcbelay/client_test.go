package grpcbelay_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func TestACanceledCallMatchesTheCauseAndKeepsItsCode(t *testing.T) {
	for name, cause := range map[string]error{
		"plain cause":           errCause,
		"another call's status": status.Error(codes.NotFound, "no such order"),
	} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
				client := servePlain(t, handler(untilDone).register)
				ctx, stop := context.WithCancelCause(ctx)
				time.AfterFunc(time.Second, func() { stop(cause) })
				err := call(ctx, client)
				assert.ErrorIs(t, err, context.Canceled)
				assert.ErrorIs(t, err, cause)
				assert.Equal(t, codes.Canceled, status.Code(err))
			})
		})
	}
}

// lateTimer is a context whose deadline passes a millisecond before it ends.
type lateTimer struct{ context.Context }

func (c lateTimer) Deadline() (time.Time, bool) {
	deadline, ok := c.Context.Deadline()
	return deadline.Add(-time.Millisecond), ok
}

func TestADeadlineMatchesTheCauseEvenIfTheServerReportsItFirst(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		client := servePlain(t, handler(untilDone).register)
		ctx, stop := context.WithTimeoutCause(ctx, time.Minute, errCause)
		defer stop()
		err := call(lateTimer{ctx}, client)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errCause)
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	})
}

// detached is a context that keeps its parent's deadline, but never ends.
type detached struct{ context.Context }

func (detached) Done() <-chan struct{} { return nil }
func (detached) Err() error            { return nil }

func TestADeadlineThatEndsNoContextDoesNotHangACall(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		client := servePlain(t, handler(untilDone).register)
		ctx, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		assert.Equal(t, codes.DeadlineExceeded, status.Code(call(detached{ctx}, client)))
	})
}

func TestACallWithADoneContextSendsNothing(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		var handled atomic.Int32
		client := servePlain(t, handler(func(context.Context) error {
			handled.Add(1)
			return nil
		}).register)
		require.NoError(t, call(ctx, client))

		ctx, stop := context.WithCancelCause(ctx)
		stop(errCause)
		for range 50 {
			err := call(ctx, client)
			require.ErrorIs(t, err, errCause)
			require.Equal(t, codes.Canceled, status.Code(err))
		}
		synctest.Wait()
		assert.EqualValues(t, 1, handled.Load())
	})
}

func TestAStatusFromTheServerIsUnchanged(t *testing.T) {
	for _, code := range []codes.Code{codes.Canceled, codes.DeadlineExceeded, codes.NotFound} {
		t.Run(code.String(), func(t *testing.T) {
			forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
				want := status.Error(code, "from the server")
				err := call(ctx, servePlain(t, handler(func(context.Context) error { return want }).register))
				assert.EqualError(t, err, want.Error())
			})
		})
	}
}

func TestOtherErrorsAreUnchangedAfterACancel(t *testing.T) {
	for _, want := range []error{io.EOF, status.Error(codes.DataLoss, "disk")} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			client := servePlain(t, handler(func(context.Context) error {
				if want == io.EOF {
					return nil
				}
				return want
			}).register)
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			call, err := client.FullDuplexCall(ctx)
			require.NoError(t, err)
			for err == nil {
				_, err = call.Recv()
			}
			stop()
			_, err = call.Recv()
			assert.EqualError(t, err, want.Error())
		})
	}
}

func TestAScopeDoesNotCountACanceledCallAsAFailure(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		client := servePlain(t, handler(untilDone).register)
		scope := future.NewScope(ctx)
		scope.Go(func(ctx context.Context) error { return call(ctx, client) })
		synctest.Wait()
		assert.NoError(t, scope.Close())
	})
}

func TestAStreamThatIsCanceledWhileConnectingMatchesTheCause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener() // nothing accepts, so the handshake waits
		defer l.Close()
		ctx, stop := context.WithTimeoutCause(ctx, time.Second, errCause)
		defer stop()
		_, err := newClient(t, dial).StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
		assert.ErrorIs(t, err, errCause)
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	})
}
