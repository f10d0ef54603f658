package soak

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/pool"
)

// A webServer serves an App behind Timeout, over HTTP/1.1 and HTTP/2. For paths
// under /short/, the timeout is too short for many of the requests. So it is under
// /late/, where TimeoutWith answers those requests with a 504.
type webServer struct {
	server   *http.Server
	url      string
	clients  [2]*http.Client
	serving  *future.Task[struct{}]
	conns    sync.WaitGroup // counts the connections that the server has not finished with
	expected sync.Map       // maps an id to its *testRequest, until the handler or the client removes it
}

// A testRequest describes one request to both the client and the handler.
type testRequest struct {
	e      *episode
	kind   string
	text   string
	bodies *ledger
	ended  chan struct{}
}

type testRequestKey struct{}

func newWebServer(env *environment) *webServer {
	s, l := new(webServer), listen()
	s.url = "http://" + l.Addr().String()

	routes := http.NewServeMux()
	routes.Handle("/", web.Route(func(ctx context.Context, c *web.Context) error {
		return ctx.Value(testRequestKey{}).(*testRequest).handle(ctx, c)
	}))
	wrapped := web.Wrap(http.AllowQuerySemicolons)
	app := &web.App{OnError: func(*web.Context, error) {}}
	app.Use(
		func(ctx context.Context, c *web.Context, next middleware.Next) error {
			if ctx.Value(testRequestKey{}).(*testRequest).e.oneIn(2) {
				return wrapped(ctx, c, next)
			}
			return next(ctx)
		},
		web.Handler(routes),
	)
	admit := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		tr, ok := s.expected.LoadAndDelete(r.URL.RawQuery)
		if !ok {
			panic(http.ErrAbortHandler) // the client has already given up
		}
		defer close(tr.(*testRequest).ended)
		app.ServeHTTP(rw, r.WithContext(context.WithValue(r.Context(), testRequestKey{}, tr)))
		if tr.(*testRequest).kind == "late panic" {
			<-r.Context().Done()
			env.count("panics", 1)
			panic(errInjected)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/long/", web.Timeout(env.scope, hangTimeout)(admit))
	mux.Handle("/short/", web.Timeout(env.scope, 2*time.Millisecond)(admit))
	mux.Handle("/late/", web.TimeoutWith(env.scope, 2*time.Millisecond, http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.WriteHeader(http.StatusGatewayTimeout)
		_, _ = io.WriteString(rw, http.StatusText(http.StatusGatewayTimeout))
	}))(admit))

	s.server = &http.Server{Handler: mux, Protocols: new(http.Protocols), ErrorLog: log.New(serverLog{env}, "", 0)}
	s.server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.conns.Add(1)
		case http.StateClosed:
			s.conns.Done()
		}
	}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetUnencryptedHTTP2(true)
	s.serving = future.Go(context.Background(), future.Void(func(context.Context) error { return s.server.Serve(l) }))
	for i := range s.clients {
		t := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 2 * workers(), MaxIdleConnsPerHost: 2 * workers()}
		t.Protocols.SetHTTP1(i == 0)
		t.Protocols.SetUnencryptedHTTP2(i == 1)
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return env.dial(ctx, l.Addr()) }
		s.clients[i] = &http.Client{Transport: t}
	}
	return s
}

// close also waits for the goroutines that serve connections, which Server.Close
// does not. After answering an unfinished upload, such a goroutine sleeps for half
// a second, which is longer than the leak check waits.
func (s *webServer) close() error {
	defer s.conns.Wait()
	defer s.serving.Stop()
	for _, c := range s.clients {
		c.CloseIdleConnections()
	}
	return s.server.Close()
}

// A serverLog fails the run if the server logs a panic that the run did not
// inject, or a misuse of WriteHeader.
type serverLog struct{ env *environment }

func (l serverLog) Write(p []byte) (int, error) {
	line, _, _ := strings.Cut(string(p), "\n")
	if strings.Contains(line, "panic") && !strings.Contains(line, errInjected.Error()) || strings.Contains(line, "WriteHeader") {
		l.env.failf("the server logged: %s", p)
	}
	return len(p), nil
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// handle responds with the request's text, or fails in the way that its kind says.
func (tr *testRequest) handle(ctx context.Context, c *web.Context) error {
	e := tr.e
	if tr.kind == "echo" || tr.kind == "stalled upload" {
		upload, err := io.ReadAll(c.Request.Body)
		if err != nil {
			return err
		}
		c.Body, err = pool.Do(ctx, e.cpu, func(ctx context.Context) ([]byte, error) { return upload, e.maybeDelay(ctx) })
		return err
	}
	id := tr.bodies.openNew()
	c.Body = &readCloser{strings.NewReader(tr.text), closer(func() { tr.bodies.close(id) })}
	switch tr.kind {
	case "error":
		return errInjected
	case "panic":
		e.count("panics", 1)
		panic(errInjected)
	case "overrun":
		time.Sleep(20 * e.shortDuration())
	case "events", "broken events":
		for i, rest := 0, tr.text; rest != ""; i++ {
			if tr.kind == "broken events" && (i > 2 || len(rest) < 2) {
				return errInjected
			}
			n := 1 + e.intN(max(1, len(rest)-1))
			_, _ = io.WriteString(c.Writer(), rest[:n]) // ignores errors, as many handlers do
			_ = http.NewResponseController(c.Writer()).Flush()
			rest = rest[n:]
			_ = e.maybeDelay(ctx)
		}
	}
	return nil
}

// webRequests checks that a response which appears complete is correct. It also
// checks that a request with no reason to fail succeeds, whatever happened to the
// previous request on its connection.
func webRequests(ctx context.Context, e *episode) {
	bodies := e.ledger("body")
	for range 6 {
		tr := &testRequest{e: e, text: strings.Repeat(e.name, 1+e.intN(1<<e.intN(12))), bodies: bodies, ended: make(chan struct{})}
		kinds := []string{"reader", "echo", "events", "overrun", "error", "panic", "broken events", "late panic", "stalled upload"}
		tr.kind = kinds[e.intN(len(kinds))]
		shortTimeout := tr.kind == "late panic" || tr.kind == "stalled upload" || e.oneIn(3)
		clientLeaves := e.oneIn(5)
		path, timedOut := "/long/", "503"
		if shortTimeout && e.oneIn(2) {
			path, timedOut = "/late/", "504"
		} else if shortTimeout {
			path = "/short/"
		}

		id := fmt.Sprint(e.ids.Add(1))
		e.web.expected.Store(id, tr)
		outcome := tr.send(ctx, path+"?"+id, clientLeaves)
		if _, unclaimed := e.web.expected.LoadAndDelete(id); !unclaimed {
			<-tr.ended
		}

		want := map[string]string{
			"error": "500", "panic": "500", "broken events": "cut short", "late panic": timedOut, "stalled upload": timedOut,
		}[tr.kind]
		if want == "" {
			want = "200"
		}
		allowed := (shortTimeout || clientLeaves) && (outcome == timedOut || outcome == "cut short")
		if outcome != want && !allowed {
			e.failf("a request of kind %q (short timeout %v, client leaves %v) got %.80q", tr.kind, shortTimeout, clientLeaves, outcome)
		}
		e.count("responses: "+strings.SplitN(outcome, ":", 2)[0], 1)
	}
}

// send makes the request. It returns the status code if the body is correct, and
// otherwise a description of what was wrong.
func (tr *testRequest) send(ctx context.Context, target string, clientLeaves bool) string {
	e := tr.e
	if clientLeaves {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, 10*e.shortDuration())
		defer stop()
	}
	var upload io.Reader = http.NoBody
	switch tr.kind {
	case "echo":
		upload = strings.NewReader(tr.text)
	case "stalled upload":
		// The client's transport waits for this read when its connection fails.
		stalled, release := context.WithTimeout(ctx, 100*time.Millisecond)
		defer release()
		pr, pw := io.Pipe()
		context.AfterFunc(stalled, func() { pw.CloseWithError(errInjected) })
		upload = readCloser{io.MultiReader(strings.NewReader("some"), pr), pr}
	}
	// Use POST, since the client would retry a GET whose connection broke.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.web.url+target, upload)
	resp, err := e.web.clients[e.intN(2)].Do(req)
	if err != nil {
		return "cut short"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	want := http.StatusText(resp.StatusCode)
	if resp.StatusCode == http.StatusOK {
		want = tr.text
	}
	switch {
	case err != nil && strings.HasPrefix(want, string(body)):
		return "cut short"
	case string(body) != want:
		return fmt.Sprintf("wrong: %d with %d of %d bytes, %v", resp.StatusCode, len(body), len(want), err)
	}
	return fmt.Sprint(resp.StatusCode)
}
