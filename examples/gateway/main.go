// Gateway is a small service that puts Belay's packages together. It serves
// documents from replicated backends, and computes a slow digest of them:
//
//	go run ./examples/gateway
//	curl 127.0.0.1:8080/docs/readme
//	curl -H 'X-Client: ada' -d 'some salt' 127.0.0.1:8080/docs/readme/digest
//
// A request has a time limit and a bounded body. Requests for one document share
// one fetch, which asks a second backend if the first is slow. Clients take turns
// at the CPU, and only one that floods is turned away. A client that hangs up
// cancels its work, in the backend too. An interrupt lets the requests under way
// finish, and a second one ends the program at once.
//
// Without -backend it starts two backends of its own, on loopback.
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
	// The scope is not under ctx, since the backends must outlast the gateway.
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

// demoBackend makes up a document for any name, after a delay.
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
	hedge    time.Duration // how long a backend has before the next is asked too
	timeout  time.Duration // for a request
	grace    time.Duration // for the requests under way at shutdown
	rounds   int           // of hashing in a digest
	queue    int           // digests that may wait for the CPU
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
