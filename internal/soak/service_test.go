package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
)

// serviceConfig returns a configuration whose limits only a hang can reach.
func (e *episode) serviceConfig() service.Config {
	return service.Config{Grace: hangTimeout, Logger: slog.New(slog.DiscardHandler), NoInspect: e.oneIn(2)}
}

// A testService records what the components of one call of service.Run have done.
type testService struct {
	e                 *episode
	stop              func()
	running, wasReady []atomic.Bool // by component
	started, failed   atomic.Bool   // some component has
	mustFail          atomic.Bool   // a component without Restart has failed
}

// lifecycle runs components that fail, panic and restart, and stops them at a random
// moment. They must start in order and stop in reverse, and no failure may be lost.
func lifecycle(ctx context.Context, e *episode) {
	callCtx, stop := e.randomlyCanceled(ctx)
	defer stop()
	components := make([]service.Component, 1+e.intN(4))
	s := &testService{e: e, stop: stop, running: make([]atomic.Bool, len(components)), wasReady: make([]atomic.Bool, len(components))}
	for i := range components {
		components[i] = s.component(i)
	}

	err := catchPanic(func() error { return service.Run(callCtx, e.serviceConfig(), components...) })
	s.checkStopped(0, "Run returned")
	switch {
	case err == nil && !s.mustFail.Load():
		e.count("services stopped", 1)
	case errors.Is(err, errInjected) && s.failed.Load():
		e.count("services failed", 1)
	case errors.Is(err, errRandomCancel) && !s.started.Load():
	default:
		e.failf("service.Run returned %v; a component failed: %v", err, s.failed.Load())
	}
}

func (s *testService) component(i int) service.Component {
	e, c := s.e, service.Component{Name: fmt.Sprint(i)}
	if e.oneIn(2) {
		c.Restart = &future.Backoff{Attempts: e.intN(4), First: 20 * time.Microsecond,
			OnRetry: func(error, time.Duration) { e.count("restarts", 1) }}
	}
	maybeFail := func(ctx context.Context) (err error) {
		err = errInjected // in case of a panic
		defer func() {
			if err != nil && !errors.Is(err, context.Canceled) {
				s.failed.Store(true)
				s.mustFail.CompareAndSwap(false, c.Restart == nil)
			}
		}()
		return e.maybeFail(ctx, 10)
	}
	c.Run = func(ctx context.Context, ready func()) error {
		s.started.Store(true)
		defer s.running[i].Store(false)
		if s.running[i].Swap(true) || i > 0 && !s.wasReady[i-1].Load() {
			e.failf("component %d started out of turn", i)
		}
		if err := maybeFail(ctx); err != nil {
			return err
		}
		s.wasReady[i].Store(true)
		ready()
		if err := maybeFail(ctx); err != nil {
			return err
		}
		if i == len(s.running)-1 {
			s.stop()
		}
		<-ctx.Done()
		s.checkStopped(i+1, "an earlier one was told to stop")
		e.checkError("work under Hard", e.maybeDelay(service.Hard(ctx)))
		return cancel.Check(ctx)
	}
	return c
}

// checkStopped checks that no component is running from index first on.
func (s *testService) checkStopped(first int, event string) {
	for i := first; i < len(s.running); i++ {
		if s.running[i].Load() {
			s.e.failf("component %d was running when %s", i, event)
		}
	}
}

// draining stops an HTTP component during a request, which must get its response.
func draining(ctx context.Context, e *episode) {
	l := listen()
	serving := cancel.NewToken(ctx)
	defer serving.Cancel(nil)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serving.Cancel(nil)
		<-service.Stopping(r.Context()).Done()
		e.checkError("a request during the shutdown", e.maybeDelay(r.Context()))
		_, _ = io.WriteString(w, e.name)
	})
	api := service.HTTP("api",
		func(context.Context) (net.Listener, error) { return l, nil },
		func() *http.Server { return &http.Server{Handler: handler} })

	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return e.dial(ctx, l.Addr()) }}
	defer transport.CloseIdleConnections()
	response := future.Go(ctx, func(ctx context.Context) ([]byte, error) {
		defer serving.Cancel(nil)
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+l.Addr().String(), nil)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	})
	defer response.Stop()

	e.checkError("service.Run", service.Run(serving, e.serviceConfig(), api))
	if l.Close() == nil {
		e.failf("the component left its listener open")
	}
	if body, err := response.Await(ctx); string(body) != e.name {
		e.failf("a request during the shutdown got %q, %v", body, err)
	}
	e.count("servers drained", 1)
}
