package web_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
)

// oldHeaders describe the three-byte body "old".
var oldHeaders = map[string]string{
	"Cache-Control": "max-age=60", "Content-Digest": "sha-256=:old:", "Content-Disposition": "attachment",
	"Content-Encoding": "br", "Content-Length": "3", "Content-Range": "bytes 0-2/3", "Content-Type": "image/png",
	"Etag": `"old"`, "Last-Modified": "Mon, 02 Jan 2006 15:04:05 GMT",
}

func setOldHeaders(h http.Header) {
	for name, value := range oldHeaders {
		h.Set(name, value)
	}
}

// oldHeadersIn returns the names of the oldHeaders that h still has.
func oldHeadersIn(h http.Header) (names []string) {
	for name, value := range oldHeaders {
		if h.Get(name) == value {
			names = append(names, name)
		}
	}
	return names
}

// describeOld makes a layer that sets the oldHeaders and then calls l.
func describeOld(l layer) layer {
	return func(ctx context.Context, c *web.Context, next next) error {
		setOldHeaders(c.Header())
		return l(ctx, c, next)
	}
}

// replaceWith makes a layer that handles any error and replaces the response.
func replaceWith(status int, body func() any) layer {
	return after(func(c *web.Context, _ error) error {
		c.Status, c.Body = status, body()
		return nil
	})
}

func TestHeadersGoWithTheBodyThatALayerReplaces(t *testing.T) {
	text := func() any { return "a new body" }
	reader := func() any { return newBody("a new body") }
	none := func() any { return nil }
	content := []string{"Cache-Control", "Content-Disposition", "Content-Type"}
	allButLength := append([]string{"Content-Digest", "Content-Encoding", "Content-Range", "Etag", "Last-Modified"}, content...)
	old := answer(200, "old")
	for name, tc := range map[string]struct {
		status int
		body   func() any
		inner  layer
		want   string
		kept   []string
	}{
		"dropped":          {412, none, old, "", nil},
		"204":              {204, none, old, "", nil},
		"refused":          {403, text, old, "a new body", nil},
		"refused, reader":  {403, reader, old, "a new body", nil},
		"handled error":    {200, reader, failWith(errSecret), "a new body", nil},
		"handled, no body": {500, none, failWith(errSecret), "", nil},
		"rewritten":        {200, text, old, "a new body", content},
		"maybe wrapped":    {200, reader, old, "a new body", allButLength},
		"same bytes":       {200, func() any { return []byte("old") }, old, "old", allButLength},
		"range":            {206, func() any { return "o" }, old, "o", allButLength},
		"maybe read":       {200, text, answer(200, strings.NewReader("")), "a new body", allButLength},
		"reader to JSON":   {200, func() any { return 1234 }, answer(200, strings.NewReader("")), "1234", content},
		"whole for a part": {200, reader, answer(206, "old"), "a new body", slices.Delete(slices.Clone(allButLength), 2, 3)},
		"304":              {304, none, old, "", []string{"Cache-Control", "Content-Digest", "Content-Disposition", "Etag", "Last-Modified"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				for _, inner := range []layer{describeOld(tc.inner), web.Handler(route(describeOld(tc.inner)))} {
					got := serve(t, p, newApp(replaceWith(tc.status, tc.body), inner)).get("/").is(t, tc.status, tc.want)
					if tc.want == "old" {
						got.header.Del("Content-Length") // the server has computed it
					}
					assert.ElementsMatch(t, tc.kept, oldHeadersIn(got.header))
				}
			})
		})
	}
}

func TestHeadersSetForTheNewBodyAreKept(t *testing.T) {
	zip := func(ctx context.Context, c *web.Context, next next) error {
		c.Header().Set("Content-Encoding", "gzip") // before next, for whatever Body there will be
		c.Header().Set("Content-Type", "text/html")
		err := next(ctx)
		var zipped bytes.Buffer
		z := gzip.NewWriter(&zipped)
		_, _ = io.WriteString(z, c.Body.(string))
		require.NoError(t, z.Close())
		c.Body = zipped.Bytes()
		return err
	}
	errorPage := replaceWith(400, func() any { return "<p>" })
	got := serve(t, http1, newApp(zip, errorPage, failWith(errSecret))).get("/").is(t, 400, "<p>")
	assert.Equal(t, "text/html", got.header.Get("Content-Type"))

	got = get(newApp(describeAfter(replaceWith(403, func() any { return "new" })), describeOld(answer(200, "old"))))
	assert.Len(t, oldHeadersIn(got.header), len(oldHeaders)-1, "all but the length, which an encoding rules out")
}

// describeAfter makes a layer that calls l and then sets the oldHeaders.
func describeAfter(l layer) layer {
	return func(ctx context.Context, c *web.Context, next next) error {
		defer setOldHeaders(c.Header())
		return l(ctx, c, next)
	}
}

func TestHeadersDoNotDescribeAnErrorResponse(t *testing.T) {
	closed := future.NewScope(t.Context())
	require.NoError(t, closed.Close())
	describe := func(ctx context.Context, c *web.Context, next next) error {
		setOldHeaders(c.Header())
		c.Header().Set("Trailer", "Sum")
		c.Header().Set("Sum", "7")
		c.Header().Set(http.TrailerPrefix+"Count", "1")
		return next(ctx)
	}
	wrapWriter := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(struct{ http.ResponseWriter }{w}, r) })
	}
	outside := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			setOldHeaders(w.Header())
			w.Header().Del("Content-Encoding") // which would stand for a compressor
			h.ServeHTTP(w, r)
		})
	}
	for name, tc := range map[string]struct {
		h      http.Handler
		status int
	}{
		"default 404":     {newApp(describe), 404},
		"error":           {newApp(describe, failWith(errSecret)), 500},
		"under Wrap":      {newApp(describe, web.Wrap(http.AllowQuerySemicolons), failWith(errSecret)), 500},
		"another writer":  {newApp(describe, web.Wrap(wrapWriter)), 404},
		"wrapped Timeout": {newApp(describe, web.Wrap(web.Timeout(closed, testTimeout))), 503},
		"outside App":     {outside(newApp(failWith(errSecret))), 500},
		"outside Timeout": {outside(web.Timeout(closed, testTimeout)(http.NotFoundHandler())), 503},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				got := serve(t, p, tc.h).get("/").is(t, tc.status, http.StatusText(tc.status))
				assert.Empty(t, oldHeadersIn(got.header))
				assert.Empty(t, got.header.Get("Sum")+got.trailer.Get("Sum")+got.trailer.Get("Count"))
			})
		})
	}
}

func TestErrorResponseKeepsRestrictionsOnCaching(t *testing.T) {
	for set, want := range map[string]string{"No-Store": "No-Store", "private, max-age=60": "private", "max-age=60": ""} {
		for _, name := range []string{"Cache-Control", "CDN-Cache-Control", "Surrogate-Control"} {
			got := get(newApp(last(func(_ context.Context, c *web.Context) error {
				c.Header().Set(name, set)
				return nil
			})))
			assert.Equal(t, want, got.header.Get(name), name)
		}
	}
}

func TestNoHeaderAnnouncesAMissingBody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, status := range []int{200, 416} {
			s := serve(t, p, newApp(describeOld(answer(status, nil))))
			got := s.get("/").is(t, status, "")
			assert.Empty(t, got.header.Get("Content-Encoding"))
			assert.Equal(t, status == 416, got.header.Get("Content-Range") != "")

			got = s.do(s.request(t.Context(), http.MethodHead, "/", nil)).is(t, status, "")
			assert.Len(t, oldHeadersIn(got.header), len(oldHeaders))
		}
	})
}

func TestLengthIsNotSentWithChunksOrThroughACompressor(t *testing.T) {
	withHeaders := func(body any, pairs ...string) layer {
		return last(func(_ context.Context, c *web.Context) error {
			for i := 0; i < len(pairs); i += 2 {
				c.Header().Set(pairs[i], pairs[i+1])
			}
			c.Body = body
			return nil
		})
	}
	for _, body := range []any{"text", strings.NewReader("text"), newBody("text")} {
		got := get(newApp(withHeaders(body, "Transfer-Encoding", "chunked", "Content-Length", "4"))).is(t, 200, "text")
		assert.NotContains(t, got.header, "Content-Length")
	}
	sized := withHeaders(newBody("text"), "Content-Length", "4")
	serve(t, http1, newApp(middleware.Compose(web.Wrap(compress), sized))).get("/").is(t, 200, "text")
}
