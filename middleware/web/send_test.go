package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
)

func TestBodyIsSentByItsType(t *testing.T) {
	const page, text, binary = "<html>é", "text/plain; charset=utf-8", "application/octet-stream"
	long := strings.Repeat("x", 100_000)
	cases := map[string]struct {
		body                      func() any
		want, contentType, length string
	}{
		"string":  {func() any { return page }, page, text, "8"},
		"long":    {func() any { return long }, long, text, "100000"},
		"bytes":   {func() any { return []byte(page) }, page, binary, "8"},
		"sized":   {func() any { return strings.NewReader(page) }, page, binary, "8"},
		"unsized": {func() any { return iotest.DataErrReader(newBody(long)) }, long, binary, ""},
		"struct":  {func() any { return struct{ N int }{1} }, `{"N":1}`, "application/json", "7"},
		"raw":     {func() any { return json.RawMessage(`[1]`) }, `[1]`, "application/json", "3"},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, newApp(last(func(_ context.Context, c *web.Context) error {
			c.Body = cases[c.Request.URL.Path[1:]].body()
			return nil
		})))
		for name, tc := range cases {
			for method, want := range map[string]string{http.MethodGet: tc.want, http.MethodHead: ""} {
				got := s.do(s.request(t.Context(), method, "/"+name, nil)).is(t, 200, want)
				assert.Equal(t, tc.contentType, got.header.Get("Content-Type"), method, name)
				assert.Equal(t, tc.length, got.header.Get("Content-Length"), method, name)
				assert.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"), method, name)
			}
		}
	})
}

func TestOwnContentTypeIsKeptAndAStaleLengthIsNot(t *testing.T) {
	got := get(newApp(last(func(_ context.Context, c *web.Context) error {
		c.Header().Set("Content-Type", "text/html")
		c.Header().Set("Content-Length", "99")
		c.Body = "<p>"
		return nil
	}))).is(t, 200, "<p>")
	assert.Equal(t, http.Header{"Content-Type": {"text/html"}, "Content-Length": {"3"}}, got.header)
	get(newApp(answer(0, newBody("")))).is(t, 200, "")
}

func TestTrailersFollowADeferredBody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		got := serve(t, p, newApp(last(func(_ context.Context, c *web.Context) error {
			c.Header().Set(http.TrailerPrefix+"Sum", "7")
			c.Body = "body"
			return nil
		}))).get("/").is(t, 200, "body")
		assert.Equal(t, "7", got.trailer.Get("Sum"))
	})
}

func TestHeadAnd204And304HaveNoBody(t *testing.T) {
	for status, method := range map[int]string{200: "HEAD", 204: "GET", 205: "GET", 304: "GET"} {
		body := &countedBody{Reader: iotest.ErrReader(errSecret)}
		got := record(newApp(answer(status, body)), method, "/").is(t, status, "")
		assert.Equal(t, status == 200, got.header.Get("Content-Type") != "")
		assert.EqualValues(t, 1, body.closes.Load())
		record(newApp(answer(status, "text")), method, "/").is(t, status, "")
	}
	record(new(web.App), "HEAD", "/").is(t, 404, "")
	record(newApp(failWith(&web.Error{Status: 400})), "HEAD", "/").is(t, 400, "")
}

// A funcBody cannot be compared with ==.
type funcBody struct {
	io.Reader
	close func() error
}

func (b funcBody) Close() error { return b.close() }

func TestReaderIsClosedOnceSentOrNot(t *testing.T) {
	for name, outer := range map[string]func(*web.Context, error) error{
		"sent":     func(*web.Context, error) error { return nil },
		"replaced": func(c *web.Context, _ error) error { c.Body = "other"; return nil },
		"wrapped":  func(c *web.Context, _ error) error { c.Body = io.NopCloser(c.Body.(io.Reader)); return nil },
		"by hand":  func(c *web.Context, _ error) error { c.Writer().WriteHeader(200); return nil },
		"error":    func(*web.Context, error) error { return errSecret },
		"panic":    func(*web.Context, error) error { panic("boom") },
		"abort":    func(*web.Context, error) error { panic(http.ErrAbortHandler) },
	} {
		early, a, b := newBody("early"), newBody("a"), newBody("b")
		app := newApp(
			func(ctx context.Context, c *web.Context, next next) error {
				c.Body = early
				return outer(c, next(ctx))
			},
			middleware.Compose(after(func(c *web.Context, _ error) error {
				c.Body = funcBody{b, b.Close}
				return nil
			}), answer(0, funcBody{a, a.Close})),
		)
		collectErrors(app)
		if name == "abort" {
			assert.Panics(t, func() { get(app) })
		} else {
			get(app)
		}
		assert.Equal(t, []int32{1, 1, 1}, []int32{early.closes.Load(), a.closes.Load(), b.closes.Load()}, name)
	}
}

func TestBodyCanDependOnItsContext(t *testing.T) {
	var kept context.Context
	proxy := func(ctx context.Context, c *web.Context) error {
		kept = ctx
		c.Body = io.MultiReader(strings.NewReader("live"), readerFunc(func([]byte) (int, error) {
			if err := ctx.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}))
		return nil
	}
	var stack middleware.Stack[*web.Context]
	stack.Use(last(proxy))
	for _, inner := range []layer{
		last(proxy),
		middleware.Compose(middleware.Compose(last(proxy))),
		web.Handler(web.Route(proxy)),
		web.Handler(web.Route(stack.Run)),
		middleware.Compose(web.Wrap(http.AllowQuerySemicolons), last(proxy)),
	} {
		get(newApp(inner)).is(t, 200, "live")
		assert.Equal(t, context.Canceled, kept.Err())
	}
}

func TestReaderIsStreamedAndClosedWhenTheClientLeaves(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		pr, pw := io.Pipe()
		app := newApp(answer(0, pr))
		reported := collectErrors(app)
		s := serve(t, p, app)
		seen, ended := make(chan struct{}), make(chan error, 1)
		go func() {
			_, err := fmt.Fprintln(pw, "first")
			<-seen
			for err == nil {
				_, err = fmt.Fprintln(pw, "more")
			}
			ended <- err
		}()
		resp, err := s.Client().Get(s.URL)
		require.NoError(t, err)
		line, err := bufio.NewReader(resp.Body).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "first\n", line)
		require.NoError(t, resp.Body.Close())
		close(seen)
		require.ErrorIs(t, receive(t, ended), io.ErrClosedPipe)
		assert.Empty(t, reported)
	})
}
