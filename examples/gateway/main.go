// Gateway is a small service that uses several of Belay's packages together. It
// serves documents from replicated backends, and computes a slow digest of them:
//
//	go run ./examples/gateway
//	curl 127.0.0.1:8080/docs/readme
//	curl -H 'X-Client: ada' -d 'some salt' 127.0.0.1:8080/docs/readme/digest
//
// Each request has a time limit and a size limit. Requests for the same document
// share one fetch, which also asks a second backend if the first is slow. Clients
// take turns at the CPU, and only a client that sends too many requests is refused.
// When a client disconnects, its work is canceled, including in the backend. The
// first interrupt lets the requests in progress finish, and a second one ends the
// program at once.
//
// Without the -backend flag it starts two backends of its own, on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func main() {
	cfg := defaults()
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	flag.Func("backend", "`URL` of a backend; repeat it for each replica", func(s string) error {
		if u, err := url.Parse(s); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("want a URL such as http://127.0.0.1:9000")
		}
		cfg.backends = append(cfg.backends, s)
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the next signal has its default effect
	if err := run(ctx, *addr, cfg); err != nil {
		fmt.Fprintln(os.Stderr, "gateway:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, addr string, cfg config) error {
	// The scope is not canceled with ctx, because the backends must stop after the gateway.
	return future.Run(context.WithoutCancel(ctx), func(_ context.Context, s *future.Scope) error {
		defer s.Cancel(nil)
		if len(cfg.backends) == 0 {
			var urls []string
			for _, delay := range []time.Duration{200 * time.Millisecond, 10 * time.Millisecond} {
				l, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					return err
				}
				urls = append(urls, "http://"+l.Addr().String())
				s.Go(func(ctx context.Context) error { return serveHTTP(ctx, l, demoBackend(delay), defaults()) })
			}
			cfg.backends = urls
		}
		l, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		cfg.log.Info("listening", "addr", l.Addr(), "backends", cfg.backends)
		return serve(ctx, l, cfg)
	})
}

// demoBackend returns a generated document for any name, after a delay.
func demoBackend(delay time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cancel.Sleep(r.Context(), delay) != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "This is %s.\n", r.FormValue("name"))
	})
}

type config struct {
	backends []string
	hedge    time.Duration // how long to wait for a backend before also asking the next
	timeout  time.Duration // the time limit of a request
	grace    time.Duration // how long requests in progress may take at shutdown
	rounds   int           // how many times a digest is hashed
	queue    int           // how many digests may wait for the CPU
	log      *slog.Logger
}

func defaults() config {
	return config{
		hedge:   50 * time.Millisecond,
		timeout: 2 * time.Second,
		grace:   10 * time.Second,
		rounds:  20_000,
		queue:   32,
		log:     slog.Default(),
	}
}
