package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/service"
)

// components returns the parts of the gateway, each after those that it uses.
func components(listen service.Listen, cfg config) (all []service.Component) {
	if len(cfg.backends) == 0 {
		all = append(all, demoComponent("slow backend", 200*time.Millisecond, &cfg), demoComponent("fast backend", 10*time.Millisecond, &cfg))
	}

	var handler http.Handler
	workers := service.Component{Name: "workers", Run: func(ctx context.Context, ready func()) error {
		g := &gateway{cfg: cfg, docs: newStore(cfg), cpu: pool.New(pool.Config{Queue: cfg.queue, Shed: true})}
		defer g.docs.close()

		// The server does not wait for a handler that has overrun its time, because
		// that client already has its response. This scope does.
		grace := service.Hard(ctx)
		handlers := future.NewScope(grace)
		handler = web.Timeout(handlers, cfg.timeout)(g.app())
		ready()
		<-ctx.Done()
		return errors.Join(handlers.Shutdown(grace), g.cpu.Shutdown(grace))
	}}
	return append(all, workers, service.HTTP("api", listen, func() *http.Server { return cfg.newServer(handler) }))
}

func (cfg *config) newServer(h http.Handler) *http.Server {
	errorLog := slog.NewLogLogger(cfg.service.Logger.Handler(), slog.LevelError)
	return &http.Server{Handler: h, ReadTimeout: 2 * cfg.timeout, IdleTimeout: time.Minute, ErrorLog: errorLog}
}
