package grpcbelay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/why"
	"github.com/belay/belay/service"
)

// handshakeTimeout replaces gRPC's default of two minutes. GracefulStop does not begin
// to drain until every handshake is over, so one silent peer would use up the grace.
const handshakeTimeout = 10 * time.Second

// Server returns a component that serves gRPC, and is ready once it is listening. At
// each start it calls listen, makes a new server with opts, and passes that to register,
// which should register the services.
//
// Handlers' contexts have the component's values, so [service.Stopping] and
// [service.Hard] work in them, and in chained interceptors. Each call is a task in
// package inspect, so a [service.StuckError] shows where a stuck handler waits.
//
// A new connection has ten seconds for its handshake, unless opts include a
// [grpc.ConnectionTimeout]. gRPC waits for handshakes before it drains, so a peer that
// connects and sends nothing can delay a stop by that long, though not past the grace.
//
// # Cancel safety
//
// When the component is told to stop, it closes the listener, tells clients to start no
// more calls, and waits for the calls in progress. Handlers' contexts end only when the
// grace period does. The component then closes the connections and waits for the
// handlers again. If any was still running, its client gets the code Unavailable
// whatever the handler returns, and the component returns an error that matches
// [cancel.ErrGraceExpired].
//
// If the listener fails, the calls in progress are cut off in the same way at once, and
// the component returns the listener's error.
func Server(name string, listen service.Listen, register func(*grpc.Server), opts ...grpc.ServerOption) service.Component {
	arg.NotNil("grpcbelay.Server", "listen", listen == nil)
	arg.NotNil("grpcbelay.Server", "register", register == nil)
	opts = slices.Clone(opts)
	origin := registry.Origin{Name: name + " call", Site: why.CallSite(1)}
	return service.Component{Name: name, Run: func(ctx context.Context, ready func()) error {
		inner, err := listen(ctx)
		if err != nil {
			return err
		}
		l := newListener(inner)
		defer l.Close()

		base, cutOff := context.WithCancelCause(service.Hard(ctx))
		defer cutOff(nil)
		calls := &calls{base: base, cutOff: cutOff, origin: origin}
		defaults := append(intercept(calls.run), grpc.ConnectionTimeout(handshakeTimeout))
		srv := grpc.NewServer(append(defaults, opts...)...)
		defer srv.Stop() // in case register panics, since a new server may have workers
		register(srv)

		ready()
		if err := serve(ctx, srv, l, calls); err != nil {
			return err
		}
		if calls.anyCutOff.Load() {
			return fmt.Errorf("calls were cut off: %w", cancel.Check(base))
		}
		return nil
	}}
}

// serve serves until ctx ends or l fails, and returns when no connection or handler is
// left.
func serve(ctx context.Context, srv *grpc.Server, l *listener, calls *calls) (err error) {
	var stoppers sync.WaitGroup
	defer stoppers.Wait()
	defer func() { calls.cutOff(err) }()

	stoppers.Go(func() {
		select {
		case <-ctx.Done():
		case <-calls.base.Done():
		}
		srv.GracefulStop() // waits for the handlers, even if Stop is called too
	})
	stoppers.Go(func() {
		<-calls.base.Done()
		l.closeConns()
		srv.Stop()
	})

	// After a stop, Serve returns as soon as either of those two calls has.
	if err := srv.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// calls runs the handlers of one start of a Server.
type calls struct {
	base      context.Context // ends when the calls are cut off
	cutOff    context.CancelCauseFunc
	origin    registry.Origin // of each call
	anyCutOff atomic.Bool     // a handler returned after base had ended
}

func (c *calls) run(call context.Context, handle handler) (err error) {
	ctx, stop := under(c.base, call)
	defer stop()
	_ = c.origin.Run(ctx, func(ctx context.Context) error {
		err = handle(ctx)
		return wrap(ctx, err) // so that observers can tell a cancellation from a failure
	})
	if c.base.Err() != nil {
		// The handler's own status could still reach the client before the connection
		// closes. OK would make a part of a stream look complete, and Canceled would
		// keep the client from trying another server.
		c.anyCutOff.Store(true)
		return status.Error(codes.Unavailable, "the server has stopped")
	}
	return err
}
