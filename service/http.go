package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A Listen opens a listener, which the caller then owns. A component calls it each
// time it starts, so no connection is accepted before the component's turn.
type Listen = func(context.Context) (net.Listener, error)

// TCP returns a Listen for a TCP address, in the form that [net.Listen] takes. Under
// a component's context it logs the address that it got, to [Config.Logger].
//
// # Cancel safety
//
// If the context ends first, the Listen returns its error and leaves no socket
// open. The context has no effect on a listener that has been returned.
func TCP(addr string) Listen {
	return func(ctx context.Context) (net.Listener, error) {
		if err := await.Check(ctx); err != nil {
			return nil, err
		}
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			return nil, await.AddCause(ctx, err)
		}
		if a, ok := attemptOf(ctx); ok {
			a.log.Info("component listening", "addr", l.Addr().String())
		}
		return l, nil
	}
}

// HTTP returns a component that serves HTTP, and is ready once it accepts
// connections. At each start it calls listen, and then newServer, which must return
// a new server because one that has been shut down cannot be used again. The
// server's Addr is ignored. If its TLSConfig has a certificate, or a function that
// supplies one, it serves HTTPS, and the listener must not do TLS itself.
//
// Requests' contexts have the component's values, so [Stopping] and [Hard] work in
// handlers. The server's own BaseContext, ConnContext and ConnState still apply.
// Each request is a task in package inspect, so a [StuckError] shows where a stuck
// handler waits.
//
// # Cancel safety
//
// When the component is told to stop, it closes the listener and the connections
// that have no request in progress. It then waits for the handlers, including those
// that have hijacked their connection. Requests' contexts end only when the grace
// period does. The component then closes the remaining connections, except for
// hijacked ones, waits for the handlers again, and returns an error that matches
// cancel.ErrGraceExpired. The response of a handler that returns after that moment
// is aborted, so that the client cannot mistake it for a complete one.
//
// If the listener fails, the requests in progress are cut off in the same way at
// once, and the component returns the listener's error.
func HTTP(name string, listen Listen, newServer func() *http.Server) Component {
	arg.NotNil("service.HTTP", "listen", listen == nil)
	arg.NotNil("service.HTTP", "newServer", newServer == nil)
	site := why.CallSite(1)
	return Component{Name: name, Run: func(ctx context.Context, ready func()) error {
		l, err := listen(ctx)
		if err != nil {
			return err
		}
		// Serve closes the listener, but ServeTLS does not if it fails early.
		once := &closeOnceListener{l, sync.OnceValue(l.Close)}
		defer once.Close()

		srv := newServer()
		arg.NotNil("service.HTTP", "the result of newServer", srv == nil)
		return serveHTTP(ctx, ready, srv, once, name, site)
	}}
}

type closeOnceListener struct {
	net.Listener
	close func() error
}

func (l *closeOnceListener) Close() error { return l.close() }

// serveHTTP serves until ctx ends or l fails, and returns when no connection or
// handler is left. name and site describe its tasks.
func serveHTTP(ctx context.Context, ready func(), srv *http.Server, l *closeOnceListener, name, site string) error {
	requests, cutOff := context.WithCancelCause(Hard(ctx))
	defer cutOff(nil)
	base := requests
	if srv.BaseContext != nil {
		own := srv.BaseContext(l.Listener)
		merged, stop := cancel.Merge(withValues(requests, own), own)
		defer stop()
		base = merged
	}
	srv.BaseContext = func(net.Listener) context.Context {
		ready() // Serve calls this just before its first Accept
		return base
	}
	active := track(requests, srv, registry.Origin{Name: name + " request", Site: site})

	served, wait := goListed(context.WithoutCancel(ctx), registry.Origin{Name: name + " listener", Site: site}, func() error {
		defer active.closeUnusedConns()
		if err := serve(srv, l); ctx.Err() == nil || !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	_ = await.Wait(ctx, served) // until the stop, unless the listener fails first
	var err error
	if ctx.Err() != nil {
		err = drain(requests, srv, active)
	}
	serveErr := wait()
	if serveErr != nil {
		err = errors.Join(serveErr, err)
	}

	cutOff(err)
	_ = srv.Close() // it can only fail to close the listener, which is closed already
	<-active.finished()

	if p, ok := await.AsType[*future.PanicError](serveErr); ok {
		panic(p)
	}
	if err == nil && active.abortedAny() {
		return cutOffError(requests)
	}
	return err
}

// goListed runs fn on a new goroutine, as a task that has the given origin. done is
// closed when fn has ended, and wait then returns its error or its panic.
//
// future.Named would not do: observers take its name for the user's, and would give
// the task a span as long as the process.
func goListed(ctx context.Context, origin registry.Origin, fn func() error) (done <-chan struct{}, wait func() error) {
	run := future.Recover(future.Void(func(ctx context.Context) error {
		return origin.Run(ctx, func(context.Context) error { return fn() })
	}))
	ended, err := make(chan struct{}), task.ErrGoexit // unless run returns
	go func() {
		defer close(ended)
		_, err = run(ctx)
	}()
	return ended, func() error {
		<-ended
		return err
	}
}

// drain shuts srv down, and waits until nothing is active or grace has ended.
func drain(grace context.Context, srv *http.Server, active *activity) error {
	err := srv.Shutdown(grace)
	finished := active.finished()
	if err == nil || grace.Err() == nil {
		_ = await.Wait(grace, finished) // Shutdown does not wait for hijacked connections
		return err
	}
	select {
	case <-finished:
		return nil // Shutdown polls, and had not yet noticed
	default:
		return cutOffError(grace)
	}
}

func cutOffError(grace context.Context) error {
	return fmt.Errorf("requests were cut off: %w", await.Err(grace))
}

// serve uses TLS if srv has a certificate.
func serve(srv *http.Server, l net.Listener) error {
	if c := srv.TLSConfig; c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil) {
		return srv.ServeTLS(l, "", "")
	}
	return srv.Serve(l)
}
