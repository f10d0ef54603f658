package cases

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

type cache struct {
	flight singleflight.Group
	once   sync.Once
	life   context.Context
	load   func(context.Context) (any, error)
	close  func(context.Context) error
	get    func() (any, error)
}

func share[T any](g *singleflight.Group, f func() (T, error)) (T, error) {
	v, err, _ := g.Do("k", func() (any, error) { return f() })
	return v.(T), err
}

func (c *cache) generic(ctx context.Context) (any, error) {
	return share(&c.flight, func() (any, error) { return c.load(ctx) }) // want "fails the others"
}

func (c *cache) loader(ctx context.Context) func() (any, error) {
	return func() (any, error) { return c.load(ctx) }
}

func (c *cache) child(w http.ResponseWriter, r *http.Request) {
	ctx, stop := context.WithTimeout(r.Context(), time.Second)
	defer stop()
	<-c.flight.DoChan("k", c.loader(ctx)) // want "fails the others"
}

func detach(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

func (c *cache) detached(ctx context.Context) { c.flight.Do("k", c.loader(detach(ctx))) }

func (c *cache) lifetime(ctx context.Context) {
	c.flight.Do("k", func() (any, error) {
		slog.InfoContext(ctx, "loading")
		return c.load(c.life)
	})
}

var (
	setup    sync.Once
	settings any
)

func global(ctx context.Context, c *cache) {
	setup.Do(func() { settings, _ = c.load(ctx) }) // want "^this work runs once"
}

func (c *cache) lazy(ctx context.Context) (any, error) {
	if c.get == nil {
		c.get = sync.OnceValues(func() (any, error) { return c.load(ctx) }) // want "remembered for good"
	}
	return c.get()
}

func (c *cache) local(ctx context.Context) (any, error) {
	return sync.OnceValues(func() (any, error) { return c.load(ctx) })()
}

func (c *cache) Close(ctx context.Context) { c.once.Do(func() { c.close(ctx) }) }

func (c *cache) onlySuccess(ctx context.Context) (err error) {
	c.once.Do(func() { _, err = c.load(ctx) })
	if err != nil {
		c.once = sync.Once{}
	}
	return err
}

func memoized(load func(context.Context) error) func(context.Context) error {
	var once sync.Once
	var err error
	return func(ctx context.Context) error {
		once.Do(func() { err = load(ctx) }) // want "^unsure: this work runs once"
		return err
	}
}

type entry struct {
	once sync.Once
	err  error
}

func perKey(ctx context.Context, entries *sync.Map, c *cache) {
	e, _ := entries.LoadOrStore("k", new(entry))
	e.(*entry).once.Do(func() { _, e.(*entry).err = c.load(ctx) }) // want "remembered for good"
}

func (c *cache) onlyValues(ctx context.Context, keepsValues func(context.Context) bool) {
	c.once.Do(func() { keepsValues(ctx) })
}

type exporter struct {
	once  sync.Once
	flush func(context.Context) error
	err   error
}

func (e *exporter) Shutdown(ctx context.Context) error {
	e.once.Do(func() { e.err = e.flush(ctx) })
	return e.err
}
