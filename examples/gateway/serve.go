package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/pool"
)

// serve runs the gateway on l until ctx ends. It then stops the server, the
// handlers and the pool, in that order. When it returns, none of the gateway's work
// is running.
func serve(ctx context.Context, l net.Listener, cfg config) error {
	g := &gateway{
		cfg:  cfg,
		docs: newStore(cfg),
		cpu:  pool.New(pool.Config{Queue: cfg.queue, Shed: true}),
	}
	defer g.docs.close()

	// This context ends cfg.grace after ctx does, which limits the whole shutdown.
	grace, stop := cancel.Shield(ctx, cfg.grace)
	defer stop()

	// The server's Shutdown does not wait for a handler that has overrun its time,
	// because that client already has its response. The scope's Shutdown does.
	handlers := future.NewScope(grace)
	err := serveHTTP(ctx, l, web.Timeout(handlers, cfg.timeout)(g.app()), cfg)
	return errors.Join(err, handlers.Shutdown(grace), g.cpu.Shutdown(grace))
}

// serveHTTP serves until ctx ends, and then lets the requests in progress finish.
func serveHTTP(ctx context.Context, l net.Listener, h http.Handler, cfg config) error {
	srv := &http.Server{
		Handler:     h,
		ReadTimeout: 2 * cfg.timeout,
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(cfg.log.Handler(), slog.LevelError),
	}
	grace, stop := cancel.Shield(ctx, cfg.grace)
	defer stop()

	serving := future.Go(context.WithoutCancel(ctx), future.Void(func(context.Context) error { return srv.Serve(l) }))
	defer serving.Stop()
	defer srv.Close()

	if _, err := serving.Await(ctx); ctx.Err() == nil {
		return err // the listener failed
	}
	return srv.Shutdown(grace)
}
