package cases

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/audit/lostctx/testdata/lib"
)

type call func(context.Context) error

func otherPackage(ctx context.Context, c *lib.Client) error {
	return c.Ping() // want "root context"
}

func noContext(c *lib.Client) error { return c.Ping() }

func brief() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.TODO(), time.Second)
}

func handler(f call) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, stop := brief() // want "root context"
		defer stop()
		f(ctx)
	}
}

func group(ctx context.Context, f call) error {
	g, gctx := errgroup.WithContext(context.Background()) // want "root context"
	g.Go(func() error { return f(gctx) })
	return g.Wait()
}

func callback(ctx context.Context, retry func(func() error) error, f call) error {
	return retry(func() error { return f(context.Background()) }) // want "root context"
}

func background(ctx context.Context, f call) { go func() { f(context.Background()) }() }

func cleanup(ctx context.Context, f, finish call) error {
	defer finish(context.Background())
	if err := f(ctx); err != nil {
		finish(context.Background())
		return err
	}
	return nil
}

func shared(ctx context.Context, g *singleflight.Group, f call) {
	g.Do("k", func() (any, error) { return nil, f(context.Background()) })
}

func linkedBack(ctx context.Context, f call) error {
	own, stop := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, stop)()
	return f(own)
}

func linkedByGoroutine(ctx context.Context, f call) error {
	own, stop := context.WithCancel(context.Background())
	defer stop()
	go func() { <-ctx.Done(); stop() }()
	return f(own)
}

type service struct{ life context.Context }

func (s *service) start(ctx context.Context, f call) error {
	s.life = context.Background()
	return f(s.life)
}

func destructor(ctx context.Context, closeConn call, gone chan int) {
	grace, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	closeConn(grace)
	select {
	case <-gone:
	case <-grace.Done():
	}
}

func values(ctx context.Context) { slog.InfoContext(context.Background(), "hello") }

func middleware(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(context.Background(), "user", 1) // want "root context"
		next.ServeHTTP(w, r.WithContext(ctx))
	}
}

type remover interface{ Delete(context.Context) error }

func mainJob(ctx context.Context, r remover) error {
	return r.Delete(context.Background()) // want "root context"
}

func orBackground(ctx context.Context) context.Context {
	if ctx != nil {
		return ctx
	}
	return context.Background()
}

func defaulted(ctx context.Context, f call) error { return f(orBackground(ctx)) }

func checkedFirst(ctx context.Context, f call, n int) error {
	for range n {
		if err := ctx.Err(); err != nil {
			return err
		}
		f(context.Background()) // want "root context"
	}
	return nil
}

func raced(ctx context.Context, f call) error {
	out := make(chan error, 1)
	go func() { out <- f(context.Background()) }()
	select {
	case err := <-out:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func keptForLater(ctx context.Context, hook *func() error, f call) {
	*hook = func() error { return f(context.TODO()) }
}

func constructor(ctx context.Context, source func(context.Context) fmt.Stringer) fmt.Stringer {
	return source(context.Background())
}
