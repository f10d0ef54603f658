package cases

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

type task struct {
	ctx  context.Context
	done chan error
}

type server struct {
	mail   func(context.Context) error
	tasks  chan task
	funcs  chan func()
	submit func(func())
	each   func(func())
	wg     sync.WaitGroup
}

func (s *server) direct(w http.ResponseWriter, r *http.Request) {
	go s.mail(r.Context()) // want "cut short"
	go s.mail(context.WithoutCancel(r.Context()))
}

func (s *server) later(ctx context.Context) { s.wg.Go(func() { s.mail(ctx) }) }

func (s *server) helper(w http.ResponseWriter, r *http.Request) {
	s.later(r.Context()) // want "cut short"
}

func (s *server) notARequest(ctx context.Context) { s.later(ctx) }

func (s *server) queued(w http.ResponseWriter, r *http.Request) {
	s.tasks <- task{ctx: r.Context()} // want "cut short"
}

func (s *server) queuedAndAwaited(w http.ResponseWriter, r *http.Request) {
	t := task{r.Context(), make(chan error, 1)}
	s.tasks <- t
	<-t.done
}

func (s *server) literals(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	s.each(func() { s.mail(ctx) })
	s.funcs <- func() { slog.InfoContext(ctx, "seen") }
	s.funcs <- func() { s.mail(ctx) } // want "cut short"
	s.submit(func() { s.mail(ctx) })
	time.AfterFunc(time.Minute, func() { s.mail(ctx) }) // want "cut short"
}

func (s *server) joined(w http.ResponseWriter, r *http.Request) {
	g, ctx := errgroup.WithContext(r.Context())
	g.Go(func() error { return s.mail(ctx) })
	g.Wait()
}

func (s *server) watcher(w http.ResponseWriter, r *http.Request) {
	go func() { <-r.Context().Done(); s.mail(context.Background()) }()
}

func (s *server) middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		copied := r.Clone(r.Context())
		go http.DefaultClient.Do(copied) // want "cut short"
	})
}

type mailer struct{ tasks []task }

func (m *mailer) add(ctx context.Context) { m.tasks = append(m.tasks, task{ctx: ctx}) }

func (m *mailer) listed(w http.ResponseWriter, r *http.Request) {
	m.add(r.Context()) // want "cut short"
}

func (s *server) ownTimeout(w http.ResponseWriter, r *http.Request) {
	ctx, stop := context.WithTimeout(r.Context(), time.Hour)
	go func() {
		defer stop()
		for range 3 {
			s.mail(ctx) // want "cut short"
		}
	}()
}

func (s *server) takesRequest(r *http.Request) { s.mail(r.Context()) }

func (s *server) wholeRequest(w http.ResponseWriter, r *http.Request) {
	go s.takesRequest(r) // want "cut short"
}

func (s *server) offered(w http.ResponseWriter, r *http.Request) {
	select {
	case s.tasks <- task{ctx: r.Context()}: // want "cut short"
	case <-r.Context().Done():
	}
}

func (s *server) bounded(w http.ResponseWriter, r *http.Request) {
	out := make(chan error, 1)
	go func() { out <- s.mail(r.Context()) }()
	select {
	case <-out:
	case <-time.After(time.Second):
	}
}

type ownWriter struct{ http.ResponseWriter }

// A server starts its handlers in this way.
func startHandler(w *ownWriter, r *http.Request, h http.Handler) { go func() { h.ServeHTTP(w, r) }() }

func stopsTheWorkItself(w http.ResponseWriter, r *http.Request, heartbeat func(context.Context) error) {
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	go heartbeat(ctx)
	w.WriteHeader(http.StatusOK)
}
