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

// A webServer is an App under Timeout, on HTTP/1.1 and HTTP/2. Under /hurried/
// the time is too short for many requests.
type webServer struct {
	server   *http.Server
	url      string
	clients  [2]*http.Client
	serving  *future.Task[struct{}]
	expected sync.Map // a *visit by its id, until the handler or the client takes it
}

// A visit is one request, as both of its ends know it.
type visit struct {
	e      *episode
	kind   string
	text   string
	bodies *ledger
	ended  chan struct{}
}

type visitKey struct{}

func newWebServer(w *world) *webServer {
	s, l := new(webServer), listen()
	s.url = "http://" + l.Addr().String()

	routes := http.NewServeMux()
	routes.Handle("/", web.Route(func(ctx context.Context, c *web.Context) error {
		return ctx.Value(visitKey{}).(*visit).handle(ctx, c)
	}))
	wrapped := web.Wrap(http.AllowQuerySemicolons)
	app := &web.App{OnError: func(*web.Context, error) {}}
	app.Use(
		func(ctx context.Context, c *web.Context, next middleware.Next) error {
			if ctx.Value(visitKey{}).(*visit).e.oneIn(2) {
				return wrapped(ctx, c, next)
			}
			return next(ctx)
		},
		web.Handler(routes),
	)
	admit := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		v, ok := s.expected.LoadAndDelete(r.URL.RawQuery)
		if !ok {
			panic(http.ErrAbortHandler) // its client has given up
		}
		defer close(v.(*visit).ended)
		app.ServeHTTP(rw, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
		if v.(*visit).kind == "late panic" {
			<-r.Context().Done()
			w.count("panics", 1)
			panic(errOnPurpose)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/patient/", web.Timeout(w.scope, patience)(admit))
	mux.Handle("/hurried/", web.Timeout(w.scope, 2*time.Millisecond)(admit))

	s.server = &http.Server{Handler: mux, Protocols: new(http.Protocols), ErrorLog: log.New(serverLog{w}, "", 0)}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetUnencryptedHTTP2(true)
	s.serving = future.Go(context.Background(), future.Void(func(context.Context) error { return s.server.Serve(l) }))
	for i := range s.clients {
		t := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 2 * workers, MaxIdleConnsPerHost: 2 * workers}
		t.Protocols.SetHTTP1(i == 0)
		t.Protocols.SetUnencryptedHTTP2(i == 1)
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return w.dial(ctx, l.Addr()) }
		s.clients[i] = &http.Client{Transport: t}
	}
	return s
}

func (s *webServer) close() error {
	defer s.serving.Stop()
	for _, c := range s.clients {
		c.CloseIdleConnections()
	}
	return s.server.Close()
}

// A serverLog fails the run on a panic that the run did not cause, and on a misused writer.
type serverLog struct{ w *world }

func (l serverLog) Write(p []byte) (int, error) {
	line, _, _ := strings.Cut(string(p), "\n")
	if strings.Contains(line, "panic") && !strings.Contains(line, errOnPurpose.Error()) || strings.Contains(line, "WriteHeader") {
		l.w.failf("the server logged: %s", p)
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

// handle answers with the visit's text, unless its kind is to fail.
func (v *visit) handle(ctx context.Context, c *web.Context) error {
	e := v.e
	if v.kind == "echo" || v.kind == "stalled upload" {
		upload, err := io.ReadAll(c.Request.Body)
		if err != nil {
			return err
		}
		c.Body, err = pool.Do(ctx, e.cpu, func(ctx context.Context) ([]byte, error) { return upload, e.dawdle(ctx) })
		return err
	}
	id := v.bodies.fresh()
	c.Body = &readCloser{strings.NewReader(v.text), closer(func() { v.bodies.close(id) })}
	switch v.kind {
	case "error":
		return errOnPurpose
	case "panic":
		e.count("panics", 1)
		panic(errOnPurpose)
	case "overrun":
		time.Sleep(20 * e.moment())
	case "events", "broken events":
		for i, rest := 0, v.text; rest != ""; i++ {
			if v.kind == "broken events" && (i > 2 || len(rest) < 2) {
				return errOnPurpose
			}
			n := 1 + e.intN(max(1, len(rest)-1))
			_, _ = io.WriteString(c.Writer(), rest[:n]) // heedless of errors, as handlers are
			_ = http.NewResponseController(c.Writer()).Flush()
			rest = rest[n:]
			_ = e.dawdle(ctx)
		}
	}
	return nil
}

// requests checks that a response which looks whole is right, and that a request
// with no reason to fail does not, whatever befell the last on its connection.
func requests(ctx context.Context, e *episode) {
	bodies := e.ledger("body")
	for range 6 {
		v := &visit{e: e, text: strings.Repeat(e.name, 1+e.intN(1<<e.intN(12))), bodies: bodies, ended: make(chan struct{})}
		kinds := []string{"reader", "echo", "events", "overrun", "error", "panic", "broken events", "late panic", "stalled upload"}
		v.kind = kinds[e.intN(len(kinds))]
		hurried := v.kind == "late panic" || v.kind == "stalled upload" || e.oneIn(3)
		vanishes := e.oneIn(5)

		id := fmt.Sprint(e.ids.Add(1))
		e.web.expected.Store(id, v)
		outcome := v.send(ctx, id, hurried, vanishes)
		if _, unclaimed := e.web.expected.LoadAndDelete(id); !unclaimed {
			<-v.ended
		}

		want := map[string]string{
			"error": "500", "panic": "500", "broken events": "cut short", "late panic": "503", "stalled upload": "503",
		}[v.kind]
		if want == "" {
			want = "200"
		}
		excused := (hurried || vanishes) && (outcome == "503" || outcome == "cut short")
		if outcome != want && !excused {
			e.failf("a request of kind %q (hurried %v, vanishes %v) got %.80q", v.kind, hurried, vanishes, outcome)
		}
		e.count("responses: "+strings.SplitN(outcome, ":", 2)[0], 1)
	}
}

// send returns the status of a right response, or else what was wrong with it.
func (v *visit) send(ctx context.Context, id string, hurried, vanishes bool) string {
	e, path := v.e, "/patient/?"
	if hurried {
		path = "/hurried/?"
	}
	if vanishes {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, 10*e.moment())
		defer stop()
	}
	var upload io.Reader = http.NoBody
	switch v.kind {
	case "echo":
		upload = strings.NewReader(v.text)
	case "stalled upload":
		// The client's transport waits for this read when its connection fails.
		stalled, release := context.WithTimeout(ctx, 100*time.Millisecond)
		defer release()
		pr, pw := io.Pipe()
		context.AfterFunc(stalled, func() { pw.CloseWithError(errOnPurpose) })
		upload = readCloser{io.MultiReader(strings.NewReader("some"), pr), pr}
	}
	// A POST, since the client would repeat a GET whose connection broke.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.web.url+path+id, upload)
	resp, err := e.web.clients[e.intN(2)].Do(req)
	if err != nil {
		return "cut short"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	want := http.StatusText(resp.StatusCode)
	if resp.StatusCode == http.StatusOK {
		want = v.text
	}
	switch {
	case err != nil && strings.HasPrefix(want, string(body)):
		return "cut short"
	case string(body) != want:
		return fmt.Sprintf("wrong: %d with %d of %d bytes, %v", resp.StatusCode, len(body), len(want), err)
	}
	return fmt.Sprint(resp.StatusCode)
}
