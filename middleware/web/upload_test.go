package web_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

// stalledUploads are requests that end in the middle of their body.
var stalledUploads = map[string]string{
	"sized":   "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nten bytes.",
	"chunked": "POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\na\r\nten bytes.\r\n",
}

// sendInMemory sends request to a server in the current synctest bubble. It returns
// the client's connection, and a function that stops the server.
func sendInMemory(ctx context.Context, t testing.TB, h http.Handler, request string) (conn net.Conn, stop func()) {
	l, dial := testutil.NewListener()
	srv := &http.Server{Handler: h, ErrorLog: newLogger(new(syncLog))}
	go srv.Serve(l) //nolint:errcheck // It ends with ErrServerClosed.
	conn, err := dial(ctx)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Hour)))
	_, err = io.WriteString(conn, request)
	require.NoError(t, err)
	return conn, func() {
		_ = conn.Close()
		assert.NoError(t, srv.Shutdown(ctx))
	}
}

// readReply reads one whole response, and reports whether it ends the connection.
func readReply(t testing.TB, r *bufio.Reader) (status int, closes bool) {
	resp, err := http.ReadResponse(r, nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, resp.Close
}

func refuse(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "sign in", http.StatusUnauthorized)
}

// earlyAnswers are handlers that answer without reading the request.
var earlyAnswers = map[string]struct {
	h      http.HandlerFunc
	status int
}{
	"silent":  {func(http.ResponseWriter, *http.Request) {}, 200},
	"refusal": {refuse, 401},
	"App":     {newApp(failWith(&web.Error{Status: 401})).ServeHTTP, 401},
	"reader":  {func(w http.ResponseWriter, r *http.Request) { newApp(answer(401, newBody("no"))).ServeHTTP(w, r) }, 401},
	"long":    {newApp(answer(401, strings.Repeat("no", 4000))).ServeHTTP, 401},
	"closes": {func(w http.ResponseWriter, r *http.Request) {
		defer r.Body.Close()
		refuse(w, r)
	}, 401},
	"full duplex": {func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		refuse(w, r)
	}, 401},
	"left reading": {func(w http.ResponseWriter, r *http.Request) {
		go io.Copy(io.Discard, r.Body) //nolint:errcheck // Timeout interrupts it.
		time.Sleep(time.Millisecond)
		refuse(w, r)
	}, 401},
}

func TestEarlyAnswerToAStalledUploadIsSentInTime(t *testing.T) {
	const limit = 100 * time.Millisecond
	for name, tc := range earlyAnswers {
		for kind, request := range stalledUploads {
			t.Run(name+"/"+kind, func(t *testing.T) {
				testutil.Run(t, func(t testing.TB, ctx context.Context) {
					scope := future.NewScope(ctx)
					defer scope.Close()
					timeout := web.Timeout(scope, limit)
					for _, h := range []http.Handler{
						timeout(tc.h),
						timeout(timeout(tc.h)),
						newApp(web.Wrap(timeout), web.Handler(tc.h)),
					} {
						start := time.Now()
						conn, stop := sendInMemory(ctx, t, h, request)
						r := bufio.NewReader(conn)
						status, closes := readReply(t, r)
						assert.Less(t, time.Since(start), limit)
						assert.Equal(t, tc.status, status)
						assert.True(t, closes, "the rest of the upload must not be taken for a request")
						_, err := r.ReadByte()
						assert.Equal(t, io.EOF, err)
						stop()
					}
				})
			})
		}
	}
}

func TestEarlyAnswerReachesARealClient(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		scope := future.NewScope(t.Context())
		defer scope.Close()
		for _, h := range []http.Handler{
			web.Timeout(scope, time.Hour)(http.HandlerFunc(refuse)),
			newApp(web.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.ReadAll(http.MaxBytesReader(w, r.Body, 2))
				refuse(w, r)
			}))),
		} {
			s := serve(t, p, h)
			pr, pw := io.Pipe()
			go io.WriteString(pw, "some") //nolint:errcheck // The test looks at the response.
			s.do(s.request(t.Context(), http.MethodPost, "/", pr)).is(t, 401, "sign in\n")
			require.NoError(t, pw.Close())
			assert.Empty(t, s.log.String())
		}
	})
}

func TestUnreadUploadThatArrivesKeepsItsConnection(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		scope := future.NewScope(ctx)
		defer scope.Close()
		const request = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 3\r\n\r\nall"
		for _, name := range []string{"silent", "refusal", "App", "closes", "full duplex"} {
			tc := earlyAnswers[name]
			conn, stop := sendInMemory(ctx, t, web.Timeout(scope, time.Second)(tc.h), request)
			r := bufio.NewReader(conn)
			for range 2 {
				status, closes := readReply(t, r)
				assert.Equal(t, tc.status, status, name)
				assert.False(t, closes, name)
				time.Sleep(time.Minute) // any deadline that was left would pass
				_, _ = io.WriteString(conn, request)
			}
			stop()
		}
	})
}

func TestUploadThatIsNotWorthReadingIsNotWaitedFor(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		scope := future.NewScope(ctx)
		defer scope.Close()
		for header, h := range map[string]http.HandlerFunc{
			"Content-Length: 1000000":                     refuse,
			"Content-Length: 100\r\nExpect: 100-continue": refuse,
			"Content-Length: 100":                         func(http.ResponseWriter, *http.Request) { panicBoom() },
		} {
			start := time.Now()
			conn, stop := sendInMemory(ctx, t, web.Timeout(scope, time.Minute)(h), "POST / HTTP/1.1\r\nHost: test\r\n"+header+"\r\n\r\n")
			line, _ := bufio.NewReader(conn).ReadString('\n')
			assert.Contains(t, []string{"HTTP/1.1 401 Unauthorized\r\n", ""}, line)
			assert.Zero(t, time.Since(start), header)
			stop()
		}
	})
}

func TestMaxBytesReaderGetsItsAnswerAtOnce(t *testing.T) {
	for name, respond := range map[string]func(w http.ResponseWriter, read func()){
		"413":          func(w http.ResponseWriter, read func()) { read(); w.WriteHeader(http.StatusRequestEntityTooLarge) },
		"200":          func(w http.ResponseWriter, read func()) { read(); _, _ = io.WriteString(w, "too long") },
		"silent":       func(_ http.ResponseWriter, read func()) { read() },
		"status first": func(w http.ResponseWriter, read func()) { w.WriteHeader(http.StatusAccepted); read() },
	} {
		limited := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			respond(w, func() { _, _ = io.ReadAll(http.MaxBytesReader(w, r.Body, 4)) })
		})
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				scope := future.NewScope(ctx)
				defer scope.Close()
				app := newApp(web.Handler(limited))
				for i, h := range []http.Handler{
					limited,
					app,
					http.MaxBytesHandler(app, 3),
					newApp(web.Wrap(func(h http.Handler) http.Handler { return http.MaxBytesHandler(h, 3) }), web.Handler(limited)),
					web.Timeout(scope, time.Minute)(app),
					web.Timeout(scope, time.Minute)(limited),
				} {
					start := time.Now()
					conn, stop := sendInMemory(ctx, t, h, stalledUploads["sized"])
					_, closes := readReply(t, bufio.NewReader(conn))
					assert.True(t, closes, i)
					assert.Zero(t, time.Since(start), i)
					stop()
				}
			})
		})
	}
}

func TestClosedBodyCannotBeRead(t *testing.T) {
	s := serveTimed(t, http1, func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.Body.Close())
		_, err := r.Body.Read(make([]byte, 1))
		assert.Same(t, http.ErrBodyReadAfterClose, err)
	})
	s.do(s.request(t.Context(), http.MethodPost, "/", strings.NewReader("all"))).is(t, 200, "")
	s.drain()
}
