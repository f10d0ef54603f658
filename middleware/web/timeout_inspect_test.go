package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

func TestAHandlerThatOverrunsIsListedWithTheReason(t *testing.T) {
	defer inspect.Start()()
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		_, file, line, _ := runtime.Caller(0)
		h := web.Timeout(s, time.Second)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Minute)
			assert.Equal(t, "timeout of 1s", cancel.Why(r.Context()).What)
		}))
		serve := func() {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		}
		serve()
		time.Sleep(2 * time.Second)

		var names []string
		var overdue []inspect.Task
		for _, task := range inspect.Tasks() {
			names = append(names, task.Name)
			assert.False(t, task.Named, task.Name)
			if task.Overdue > 0 {
				overdue = append(overdue, task)
			}
		}
		assert.NoError(t, s.Close())
		assert.Equal(t, []string{"future.NewScope", "web.Timeout", "web.Timeout handler"}, names)
		require.Len(t, overdue, 1)
		assert.Equal(t, "web.Timeout", overdue[0].Name)
		assert.Equal(t, fmt.Sprintf("%s:%d", file, line+1), overdue[0].Site)
		assert.Equal(t, 2*time.Second, overdue[0].Overdue)
		assert.Contains(t, overdue[0].Why, "timeout of 1s")
		assert.Contains(t, overdue[0].Stack, "time.Sleep")

		serve() // the scope refuses it
		assert.Empty(t, inspect.Tasks())
	})
}

func TestWhyNamesTheScopeThatEndedAHandler(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		web.Timeout(s, time.Hour)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			s.Cancel(nil)
			<-r.Context().Done()
			assert.Equal(t, "scope canceled", cancel.Why(r.Context()).What)
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	})
}
