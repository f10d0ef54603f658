package web_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
)

func TestMisuseOfTheWriterIsBlamedOnTheHandler(t *testing.T) {
	hijack := func(w http.ResponseWriter) {
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_ = conn.Close()
		}
	}
	for message, misuse := range map[string]func(http.ResponseWriter){
		"superfluous response.WriteHeader call": func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusCreated)
			http.Error(w, "again", http.StatusConflict)
		},
		"response.WriteHeader on hijacked connection": func(w http.ResponseWriter) {
			hijack(w)
			w.WriteHeader(http.StatusConflict)
		},
		"response.Write on hijacked connection": func(w http.ResponseWriter) {
			hijack(w)
			_, err := w.Write([]byte("late"))
			assert.Same(t, http.ErrHijacked, err)
			assert.Same(t, http.ErrHijacked, http.NewResponseController(w).Flush())
		},
	} {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { misuse(w) })
		for _, h := range []http.Handler{h, newApp(web.Handler(h))} {
			s := serveTimed(t, http1, h.ServeHTTP)
			s.get("/")
			receive(t, s.returned)
			s.drain()
			assert.Regexp(t, `^http: `+message+` from \S+ \(writer_test.go:\d+\)\n$`, s.log.String())
		}
	}
}

// A hookedHijacker calls a function just before its Hijack returns.
type hookedHijacker struct {
	http.ResponseWriter
	hook func()
}

func (w hookedHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.hook()
	conn, _ := net.Pipe()
	return conn, nil, nil
}

func TestNothingIsWrittenToAConnectionHijackedAtTheDeadline(t *testing.T) {
	scope := future.NewScope(t.Context())
	defer scope.Close()
	for range 200 {
		clock := cancel.NewToken(t.Context())
		w := httptest.NewRecorder()
		var handlerCtx context.Context
		h := web.Timeout(scope, testTimeout)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handlerCtx = r.Context()
			_, _, err := http.NewResponseController(w).Hijack()
			assert.Same(t, web.ErrSent, err)
		}))
		expire := func() {
			clock.Cancel(nil)
			<-handlerCtx.Done()
		}
		require.PanicsWithValue(t, http.ErrAbortHandler, func() {
			h.ServeHTTP(hookedHijacker{w, expire}, httptest.NewRequestWithContext(clock, http.MethodGet, "/", nil))
		})
		body, _ := io.ReadAll(w.Body)
		require.Empty(t, body)
	}
}
