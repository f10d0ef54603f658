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
// first interrupt lets the requests in progress finish, and a second one cancels
// them.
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
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/service"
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
	os.Exit(service.Main(cfg.service, components(service.TCP(*addr), cfg)...))
}

// demoComponent serves a demoBackend on a free port, which it adds to cfg.
func demoComponent(name string, delay time.Duration, cfg *config) service.Component {
	listen := func(ctx context.Context) (net.Listener, error) {
		l, err := service.TCP("127.0.0.1:0")(ctx)
		if err == nil {
			cfg.backends = append(cfg.backends, "http://"+l.Addr().String())
		}
		return l, err
	}
	return service.HTTP(name, listen, func() *http.Server { return cfg.newServer(demoBackend(delay)) })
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
	rounds   int           // how many times a digest is hashed
	queue    int           // how many digests may wait for the CPU
	service  service.Config
}

func defaults() config {
	return config{
		hedge:   50 * time.Millisecond,
		timeout: 2 * time.Second,
		rounds:  20_000,
		queue:   32,
		service: service.Config{Grace: 10 * time.Second, Logger: slog.Default()},
	}
}
