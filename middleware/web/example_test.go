package web_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/stream"
)

// show prints h's response to a GET.
func show(h http.Handler, path string) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	fmt.Println(w.Code, w.Body)
}

func ExampleApp() {
	mux := http.NewServeMux()
	mux.Handle("GET /users/{name}", web.Route(func(_ context.Context, c *web.Context) error {
		name := c.Request.PathValue("name")
		if name != "ada" {
			return &web.Error{Status: http.StatusNotFound, Message: "no such user"}
		}
		c.Body = map[string]string{"name": name}
		return nil
	}))

	var app web.App
	app.Use(func(ctx context.Context, c *web.Context, next middleware.Next) error {
		err := next(ctx)
		fmt.Println("log:", c.Request.Pattern, c.Status)
		return err
	})
	app.Use(web.Handler(mux))

	show(&app, "/users/ada")
	show(&app, "/users/bob")
	// Output:
	// log: GET /users/{name} 200
	// 200 {"name":"ada"}
	// log: GET /users/{name} 404
	// 404 no such user
}

func ExampleApp_onError() {
	app := web.App{OnError: func(c *web.Context, err error) {
		fmt.Println("log:", err)
		c.Body = map[string]any{"error": c.Body} // Body holds only what the client may see
	}}
	app.Use(func(context.Context, *web.Context, middleware.Next) error {
		return errors.New("table users is locked")
	})

	show(&app, "/")
	// Output:
	// log: table users is locked
	// 500 {"error":"Internal Server Error"}
}

// After next, Status holds the status that would be sent, even if no layer set it.
func ExampleContext_status() {
	var app web.App
	app.Use(func(ctx context.Context, c *web.Context, next middleware.Next) error {
		err := next(ctx)
		fmt.Printf("after next: %d, sent: ", c.Status)
		switch c.Request.URL.Path {
		case "/recovered":
			c.Status, c.Body = http.StatusOK, "an older copy" // without Status this would be a 502
			return nil
		case "/fallback":
			c.Body = "the home page" // turns the default 404 into a 200
		}
		return err
	})
	app.Use(func(_ context.Context, c *web.Context, _ middleware.Next) error {
		switch c.Request.URL.Path {
		case "/hello":
			c.Body = "hello"
		case "/recovered":
			return &web.Error{Status: http.StatusBadGateway}
		case "/gone":
			c.Status, c.Body = http.StatusNotFound, "our own 404 page"
		}
		return nil
	})

	for _, path := range []string{"/hello", "/recovered", "/unknown", "/fallback", "/gone"} {
		show(&app, path)
	}
	// Output:
	// after next: 200, sent: 200 hello
	// after next: 502, sent: 200 an older copy
	// after next: 404, sent: 404 Not Found
	// after next: 404, sent: 200 the home page
	// after next: 404, sent: 404 our own 404 page
}

// A reader Body is read after the layers have returned. So a layer that sets a
// deadline must not defer the cancel function, which would end the Body's context.
func ExampleContext_bodyWithDeadline() {
	var app web.App
	app.Use(func(ctx context.Context, _ *web.Context, next middleware.Next) error {
		limited, stop := context.WithTimeout(ctx, time.Minute)
		context.AfterFunc(ctx, stop) // ctx ends when the response has been sent
		return next(limited)
	})
	app.Use(func(ctx context.Context, c *web.Context, _ middleware.Next) error {
		c.Body = stream.NewReader(strings.NewReader("read under ctx")).Bind(ctx)
		return nil
	})

	show(&app, "/")
	// Output: 200 read under ctx
}

func ExampleContext_Writer() {
	events := web.Route(func(_ context.Context, c *web.Context) error {
		c.Header().Set("Content-Type", "text/event-stream")
		for i := range 2 {
			fmt.Fprintf(c.Writer(), "data: %d\n\n", i)
			if err := http.NewResponseController(c.Writer()).Flush(); err != nil {
				return err
			}
		}
		return nil
	})

	show(events, "/")
	// Output:
	// 200 data: 0
	//
	// data: 1
}

func ExampleHandler() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })

	var app web.App
	app.Use(web.Handler(mux))

	show(&app, "/health")
	// Output: 200 ok
}

func ExampleRoute() {
	mux := http.NewServeMux()
	mux.Handle("GET /hello/{name}", web.Route(func(_ context.Context, c *web.Context) error {
		c.Body = "hello, " + c.Request.PathValue("name")
		return nil
	}))

	var app web.App
	app.Use(func(ctx context.Context, c *web.Context, next middleware.Next) error {
		err := next(ctx)
		if text, ok := c.Body.(string); ok {
			c.Body = text + "!" // nothing has been sent yet
		}
		return err
	})
	app.Use(web.Handler(mux))

	show(&app, "/hello/ada")
	// Output: 200 hello, ada!
}

func ExampleWrap() {
	var app web.App
	app.Use(web.Wrap(func(h http.Handler) http.Handler { return http.StripPrefix("/v1", h) }))
	app.Use(func(_ context.Context, c *web.Context, _ middleware.Next) error {
		c.Body = c.Request.URL.Path
		return nil
	})

	show(&app, "/v1/users")
	// Output: 200 /users
}

func ExampleTimeout() {
	handlers := future.NewScope(context.Background())
	release := make(chan struct{})
	router := http.NewServeMux()
	router.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		<-release // it ignores its context
		_, err := io.WriteString(w, "too late")
		fmt.Println(err)
	})

	// Timeout goes around the router, not inside it.
	show(web.Timeout(handlers, 200*time.Millisecond)(router), "/")

	// In a server this follows http.Server.Shutdown.
	close(release)
	fmt.Println("shut down:", handlers.Shutdown(context.Background()))
	// Output:
	// 503 Service Unavailable
	// web: response already sent
	// shut down: <nil>
}

func ExampleTimeoutWith() {
	handlers := future.NewScope(context.Background())
	defer handlers.Close()
	slow := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	late := web.Route(func(_ context.Context, c *web.Context) error {
		c.Status = http.StatusGatewayTimeout
		c.Body = map[string]string{"error": "timed out", "path": c.Request.URL.Path}
		return nil
	})

	show(web.TimeoutWith(handlers, 10*time.Millisecond, late)(slow), "/report")
	// Output: 504 {"error":"timed out","path":"/report"}
}
