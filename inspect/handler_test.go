package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
)

// markup is text that would change the page if it were not escaped.
const markup = `</pre></script><img src=x onerror="document.title='ran'">'&amp;`

func fixed(tasks []Task) *handler { return newHandler(func() []Task { return tasks }) }

func respond(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func TestHandlerServesEachFormat(t *testing.T) {
	for query, contentType := range map[string]string{
		"":             "text/html; charset=utf-8",
		"?format=html": "text/html; charset=utf-8",
		"?format=text": "text/plain; charset=utf-8",
		"?format=json": "application/json",
	} {
		w := respond(fixed(shopTasks()), http.MethodGet, "/any/path"+query)
		assert.Equal(t, http.StatusOK, w.Code)
		assert.Equal(t, contentType, w.Header().Get("Content-Type"))
		assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
		assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
		assert.Regexp(t, `(?s)timeout of 2s.*consumer`, w.Body.String())
	}
}

func TestHandlerRefusesABadRequestWithoutListingTasks(t *testing.T) {
	h := newHandler(nil)
	w := respond(h, http.MethodGet, "/?format=xml")
	assert.Equal(t, http.StatusBadRequest, w.Code)
	assert.Equal(t, "inspect: unknown format \"xml\": use html, text or json\n", w.Body.String())

	w = respond(h, http.MethodPost, "/")
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
	assert.Equal(t, "GET, HEAD", w.Header().Get("Allow"))
}

func TestJSONFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fixed([]Task{
			{ID: 1, Name: "api"},
			{ID: 2, Parent: 1, Name: markup + "\n", Named: true, Site: "a.go:1", Age: 9, Overdue: 5, Why: "why", Stack: stackAt(7, "f", 3)},
		})
		name, _ := json.Marshal(markup + "\n")
		now, _ := json.Marshal(time.Now())
		assert.JSONEq(t, `{"version": 1, "time": `+string(now)+`, "tasks": 2, "overdueTasks": 1, "filter": "why", "running": [],
			"overdue": [{"depth": 0, "count": 1, "name": `+string(name)+`, "named": true, "under": ["api"], "site": "a.go:1",
				"at": "shop.go:3 in shop.f", "why": "why", "id": 2, "ageNanos": 9, "overdueNanos": 5, "state": "select",
				"stack": "goroutine 7 [select]:\nshop.f(0x7)\n\t/src/shop.go:3 +0x1d"}]}`,
			respond(h, http.MethodGet, "/?format=json&q=why").Body.String())
	})
}

func TestOnlyARequestThatAsksGetsARecentSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, cost := 0, time.Duration(0)
		h := newHandler(func() []Task {
			calls++
			time.Sleep(cost)
			return nil
		})
		callsAfter := func(pause time.Duration, target string) int {
			time.Sleep(pause)
			respond(h, http.MethodGet, target)
			return calls
		}
		assert.Equal(t, 1, callsAfter(0, "/?recent=1"))
		assert.Equal(t, 1, callsAfter(900*time.Millisecond, "/?recent=1&q=a"))
		assert.Equal(t, 2, callsAfter(0, "/"))
		assert.Equal(t, 2, callsAfter(900*time.Millisecond, "/?recent=1"))
		cost = time.Second
		assert.Equal(t, 3, callsAfter(200*time.Millisecond, "/?recent=1"))
		assert.Equal(t, 3, callsAfter(19*time.Second, "/?recent=1"))

		time.Sleep(2 * time.Second)
		h.mu.Lock()
		defer h.mu.Unlock()
		assert.Nil(t, h.recent, "an old snapshot is not kept")
	})
}

// unlikeTasks returns parents that each have a number of children, no two alike.
func unlikeTasks(parents, children int) (tasks []Task) {
	for p := range parents {
		parent := uint64(len(tasks) + 1)
		tasks = append(tasks, Task{ID: parent, Name: fmt.Sprint("parent ", p)})
		for range children {
			id := uint64(len(tasks) + 1)
			tasks = append(tasks, Task{ID: id, Parent: parent, Name: fmt.Sprint("child ", id), Stack: stackAt(id, "f", 1)})
		}
	}
	return tasks
}

func TestThePageIsLimitedButTheFilterIsNot(t *testing.T) {
	h := fixed(unlikeTasks(10, 300))
	page := respond(h, http.MethodGet, "/").Body.String()
	assert.Equal(t, maxRows, strings.Count(page, "<details"))
	assert.Contains(t, page, ">parent 2<", "one parent's children do not fill the page")
	assert.Contains(t, page, "Tasks not shown: 2,710.")
	assert.NotContains(t, page, ">child 3010<")

	assert.Contains(t, respond(h, http.MethodGet, "/?q=child+3010").Body.String(), ">child 3010<")
	assert.Contains(t, respond(h, http.MethodGet, "/?format=text").Body.String(), "child 3010:")
}

func TestHandlerShowsRealTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Handler()
		assert.Contains(t, respond(h, http.MethodGet, "/").Body.String(), "inspect.Start")

		defer Start()()
		task := future.Go(t.Context(), future.Named(markup, future.Void(func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})))
		defer task.Stop()
		synctest.Wait()
		page := respond(h, http.MethodGet, "/").Body.String()
		assert.Contains(t, page, "&lt;img src=x")
		assert.NotContains(t, page, "<img")
		assert.Contains(t, page, "handler_test.go:")
		assert.Contains(t, page, "created by ")
		assert.NotContains(t, page, "internal/registry.")
	})
}

// BenchmarkPageOf100000Tasks measures the page with real tasks. "new" includes the
// call of Tasks, and "recent" is a refresh or a filter that reuses its result.
func BenchmarkPageOf100000Tasks(b *testing.B) {
	for _, names := range []int{10, 100_000} {
		b.Run(fmt.Sprint("names=", names), func(b *testing.B) {
			defer Start()()
			s := future.NewScope(b.Context())
			defer s.Close()
			started := make(chan struct{})
			for i := range 100_000 {
				s.GoNamed(fmt.Sprint("task ", i%names), func(ctx context.Context) error {
					started <- struct{}{}
					<-ctx.Done()
					return nil
				})
				<-started
			}
			h := Handler()
			for _, c := range [][2]string{{"new", "/"}, {"recent", "/?recent=1"}, {"filter", "/?recent=1&q=task+7"}} {
				b.Run(c[0], func(b *testing.B) {
					var size int
					for b.Loop() {
						w := respond(h, http.MethodGet, c[1])
						require.Equal(b, http.StatusOK, w.Code)
						size = w.Body.Len()
					}
					b.ReportMetric(float64(size), "page-bytes")
				})
			}
		})
	}
}
