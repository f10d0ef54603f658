package grpcbelay_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/contrib/grpcbelay"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func TestAStopDrainsCallsAndRefusesNewOnes(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		server := startServer(t, ctx, handler(func(ctx context.Context) error {
			<-service.Stopping(ctx).Done()
			return cancel.Sleep(ctx, 5*time.Second)
		}).register)
		inProgress := goCall(ctx, call, server.client)
		synctest.Wait()
		server.stop()
		synctest.Wait()
		assert.Equal(t, codes.Unavailable, status.Code(call(ctx, server.client)))

		took, err := server.shutDown()
		assert.NoError(t, err)
		assert.GreaterOrEqual(t, took, 5*time.Second)
		assert.Less(t, took, grace)
		assert.NoError(t, wait(inProgress))
	})
}

func TestCallsAreCutOffWithTheGraceAndWaitedFor(t *testing.T) {
	for name, result := range map[string]error{"handler succeeds": nil, "handler reports the cancel": context.Canceled} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
				server := startServer(t, ctx, handler(func(ctx context.Context) error {
					<-ctx.Done()
					assert.ErrorIs(t, context.Cause(ctx), cancel.ErrGraceExpired)
					assert.Equal(t, "grace expired", cancel.Why(ctx).What)
					time.Sleep(time.Second)
					return result
				}).register)
				inProgress := goCall(ctx, call, server.client)
				synctest.Wait()

				took, err := server.shutDown()
				assert.ErrorIs(t, err, cancel.ErrGraceExpired)
				assert.Equal(t, grace+time.Second, took)
				assert.Equal(t, codes.Unavailable, status.Code(wait(inProgress)))
			})
		})
	}
}

// slowClose is a listener whose connections stay usable for a second after Close.
type slowClose struct{ net.Listener }

type slowCloseConn struct{ net.Conn }

func (l slowClose) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return slowCloseConn{c}, err
}

func (c slowCloseConn) Close() error {
	time.Sleep(time.Second)
	return c.Conn.Close()
}

func TestACallThatWasCutOffNeverLooksComplete(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener()
		task := runService(ctx, grpcbelay.Server("api", listenOn(slowClose{l}), handler(func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}).register))
		defer task.Stop()
		call, err := newClient(t, dial).FullDuplexCall(ctx)
		require.NoError(t, err)
		synctest.Wait()
		task.Abort(nil)
		for err == nil {
			_, err = call.Recv()
		}
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}

func TestAStuckHandlerIsNamed(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		release := make(chan struct{})
		defer close(release)
		server := startServer(t, ctx, handler(func(context.Context) error {
			<-release
			return nil
		}).register)
		defer goCall(ctx, call, server.client).Stop()
		synctest.Wait()

		took, err := server.shutDown()
		var stuck *service.StuckError
		require.ErrorAs(t, err, &stuck)
		assert.Contains(t, stuck.Tasks[len(stuck.Tasks)-1].Site, "helpers_test.go:", "where Server was called")
		assert.Regexp(t, `api call at \S*server_test.go:\d+`, err)
		assert.Equal(t, grace+stuckAfter, took)
	})
}

func TestASilentPeerDelaysAStopOnlySoLong(t *testing.T) {
	for want, opts := range map[time.Duration][]grpc.ServerOption{
		10 * time.Second: nil,
		grace:            {grpc.ConnectionTimeout(time.Hour)},
	} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			server := startServer(t, ctx, handler(untilDone).register, opts...)
			conn, err := server.dial(ctx)
			require.NoError(t, err)
			defer conn.Close()
			synctest.Wait()

			took, err := server.shutDown()
			assert.NoError(t, err)
			assert.Equal(t, want, took)
		})
	}
}

func TestAFailedListenerCutsOffCalls(t *testing.T) {
	forEachKind(t, func(t testing.TB, ctx context.Context, call caller) {
		server := startServer(t, ctx, handler(func(ctx context.Context) error {
			<-ctx.Done()
			assert.ErrorIs(t, context.Cause(ctx), net.ErrClosed)
			return nil
		}).register)
		inProgress := goCall(ctx, call, server.client)
		synctest.Wait()
		server.listener.Close()
		assert.ErrorIs(t, wait(server.task), net.ErrClosed)
		assert.Equal(t, codes.Unavailable, status.Code(wait(inProgress)))
	})
}

func TestEachStartHasANewListenerAndServer(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		first, dialFirst := testutil.NewListener()
		second, dialSecond := testutil.NewListener()
		starts := 0
		listen := func(context.Context) (net.Listener, error) {
			switch starts++; starts {
			case 1:
				return nil, errCause
			case 2:
				return first, nil
			}
			return second, nil
		}
		component := grpcbelay.Server("api", listen, func(s *grpc.Server) {
			if starts == 2 {
				panic("in register")
			}
			handler(cancel.Check).register(s)
		}, grpc.NumStreamWorkers(2))
		component.Restart = new(future.Backoff)
		defer runService(ctx, component).Stop()

		assert.NoError(t, callUnary(ctx, newClient(t, dialSecond)))
		_, err := dialFirst(ctx)
		assert.Error(t, err)
	})
}

func TestChainedInterceptorsSeeTheComponent(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var got any
		server := startServer(t, context.WithValue(ctx, key{}, 1), handler(cancel.Check).register,
			grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				got = ctx.Value(key{})
				return next(ctx, req)
			}))
		require.NoError(t, callUnary(ctx, server.client))
		assert.Equal(t, 1, got)
	})
}

func TestAServerStopsCleanlyAtEveryPoint(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		started := false
		server := startServer(t, ctx, func(s *grpc.Server) {
			started = true
			handler(func(ctx context.Context) error { return cancel.Sleep(ctx, time.Second) }).register(s)
		})
		defer server.listener.Close() // the component may never start
		if err := callUnary(ctx, server.client); err != nil {
			assert.Error(t, ctx.Err())
		}
		if _, err := server.shutDown(); started {
			assert.NoError(t, err)
		}
	})
}

func TestOverTCP(t *testing.T) {
	start := func(t *testing.T, grace time.Duration, h handler) (addr string, stop func() error, call *future.Task[struct{}]) {
		testutil.NoLeaks(t)
		l, err := service.TCP("127.0.0.1:0")(t.Context())
		require.NoError(t, err)
		began := make(chan struct{})
		component := grpcbelay.Server("api", listenOn(l), handler(func(ctx context.Context) error {
			close(began)
			return h(ctx)
		}).register, grpc.ConnectionTimeout(time.Hour))
		component.Grace = grace
		ctx, stopService := context.WithCancel(t.Context())
		task := future.Go(ctx, future.Void(func(ctx context.Context) error {
			return service.Run(ctx, service.Config{Grace: time.Minute, StuckAfter: time.Minute, Logger: quiet}, component)
		}))
		t.Cleanup(task.Stop)
		addr = l.Addr().String()
		call = goCall(t.Context(), callUnary, newClient(t, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}))
		<-began
		return addr, func() error { stopService(); return wait(task) }, call
	}

	t.Run("drain", func(t *testing.T) {
		_, stop, call := start(t, 0, func(ctx context.Context) error {
			<-service.Stopping(ctx).Done()
			return ctx.Err()
		})
		assert.NoError(t, stop())
		assert.NoError(t, wait(call))
	})
	t.Run("hard stop with a silent peer", func(t *testing.T) {
		addr, stop, call := start(t, 10*time.Millisecond, untilDone)
		silent, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		defer silent.Close()
		_, err = io.ReadFull(silent, make([]byte, 1)) // the server has begun its handshake
		require.NoError(t, err)

		err = stop()
		assert.ErrorIs(t, err, cancel.ErrGraceExpired)
		assert.NotErrorAs(t, err, new(*service.StuckError))
		assert.Equal(t, codes.Unavailable, status.Code(wait(call)))
	})
}
