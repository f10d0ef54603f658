package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/internal/observe"
)

func TestASharedRunDoesNotSeeTheRequestsKeys(t *testing.T) {
	s := future.NewScope(t.Context())
	defer s.Close()
	var app App
	app.Use(Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shared, err := future.NewLazy(func(ctx context.Context) (context.Context, error) { return ctx, nil }).Await(r.Context())
		assert.NoError(t, err)
		for _, key := range []any{bridgeKey{}, timeoutKey{}, observe.Key[*Context]{}} {
			assert.NotNil(t, r.Context().Value(key), "%T", key)
			assert.Nil(t, shared.Value(key), "%T", key)
		}
		w.WriteHeader(http.StatusNoContent)
	})))
	w := httptest.NewRecorder()
	Timeout(s, time.Hour)(&app).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("body")))
	assert.Equal(t, http.StatusNoContent, w.Code)
}
