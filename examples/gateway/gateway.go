package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/pool"
)

const maxBody = 4 << 10

type gateway struct {
	cfg  config
	docs *store
	cpu  *pool.Pool
}

func (g *gateway) app() *web.App {
	mux := http.NewServeMux()
	mux.Handle("GET /docs/{name}", web.Route(g.getDocument))
	mux.Handle("POST /docs/{name}/digest", web.Route(g.postDigest))

	app := new(web.App)
	app.Use(g.logRequest, limitBody, identifyClient, web.Handler(mux))
	return app
}

func (g *gateway) logRequest(ctx context.Context, c *web.Context, next middleware.Next) error {
	start := time.Now()
	err := next(ctx)
	g.cfg.service.Logger.Info("request", "method", c.Request.Method, "path", c.Request.URL.Path,
		"status", c.Status, "took", time.Since(start), "err", err, "canceled", cancel.Why(ctx))
	return err
}

func limitBody(ctx context.Context, c *web.Context, next middleware.Next) error {
	c.Request.Body = http.MaxBytesReader(c.Writer(), c.Request.Body, maxBody)
	err := next(ctx)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &web.Error{Status: http.StatusRequestEntityTooLarge}
	}
	return err
}

// identifyClient tells the pool which client a request belongs to, so that clients
// take turns. A real service would take the name from its authentication, not from
// a header that anyone can set.
func identifyClient(ctx context.Context, c *web.Context, next middleware.Next) error {
	client := c.Request.Header.Get("X-Client")
	if client == "" {
		client, _, _ = net.SplitHostPort(c.Request.RemoteAddr)
	}
	return next(pool.WithClient(ctx, client))
}

func (g *gateway) getDocument(ctx context.Context, c *web.Context) error {
	doc, err := g.docs.get(ctx, c.Request.PathValue("name"))
	if err != nil {
		return err
	}
	c.Body = doc
	return nil
}

func (g *gateway) postDigest(ctx context.Context, c *web.Context) error {
	// On HTTP/1 the server notices a disconnect only after the body has been read.
	salt, err := io.ReadAll(c.Request.Body)
	if err != nil {
		return err
	}
	doc, err := g.docs.get(ctx, c.Request.PathValue("name"))
	if err != nil {
		return err
	}
	sum, err := pool.Do(ctx, g.cpu, func(ctx context.Context) (string, error) {
		return digest(ctx, append(salt, doc...), g.cfg.rounds)
	})
	if errors.Is(err, pool.ErrOverloaded) {
		c.Header().Set("Retry-After", "1")
		return &web.Error{Status: http.StatusTooManyRequests}
	}
	if err != nil {
		return err
	}
	c.Body = map[string]string{"digest": sum}
	return nil
}

// digest is an example of CPU-heavy work. Yield lets other jobs run, and returns
// an error once the request is canceled.
func digest(ctx context.Context, data []byte, rounds int) (string, error) {
	sum := sha256.Sum256(data)
	for i := range rounds {
		if i%256 == 0 {
			if err := pool.Yield(ctx); err != nil {
				return "", err
			}
		}
		sum = sha256.Sum256(sum[:])
	}
	return hex.EncodeToString(sum[:]), nil
}
