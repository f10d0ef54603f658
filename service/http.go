package service

import (
	"context"
	"crypto/tls"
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
	"github.com/belay/belay/internal/why"
)

// A Listen opens a listener, which the caller then owns. A component calls it each
// time it starts, so no connection is accepted before the component's turn.
type Listen = func(context.Context) (net.Listener, error)

// TCP returns a Listen for a TCP address, in the form that [net.Listen] takes.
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
		return l, await.AddCause(ctx, err)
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
		if a, ok := attemptOf(ctx); ok {
			a.log.Info("component listening", "addr", l.Addr().String())
		}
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

	serve := func(context.Context) error {
		defer active.closeUnusedConns()
		if hasCertificate(srv.TLSConfig) {
			return srv.ServeTLS(l, "", "")
		}
		return srv.Serve(l)
	}
	serving := future.Go(context.WithoutCancel(ctx), future.Named(name+" listener", future.Recover(future.Void(serve))))
	_, _ = serving.Await(ctx) // until the stop, unless the listener fails first
	stopped := ctx.Err() != nil
	var err error
	if stopped {
		err = drain(requests, srv, active)
	}
	<-serving.Done()
	_, _, serveErr := serving.Poll()
	if !stopped || !errors.Is(serveErr, http.ErrServerClosed) {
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

func hasCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil)
}
