package inspect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Handler returns a handler that shows the same tree as [Write], as a web page. The
// page refreshes itself, has a filter, shows a stack on a click, and loads nothing
// from elsewhere. The handler works under any path, and answers GET and HEAD.
//
// It listens nowhere by itself, and checks no credentials. It must not be public:
// it reveals names, causes and stacks, and a request can stop the world as [Tasks]
// does. Serve it on loopback or behind authentication, as you would net/http/pprof.
// It shows no tasks unless [Start] is in effect.
//
// The query may have these parameters:
//
//   - format is html (the default), text or json. Any other gets status 400.
//   - q keeps only the tasks whose name, site, cause or stack contains that text, in
//     any case, with the tasks above and below them.
//   - recent=1 accepts the tree that an earlier request saw, if it is no older than a
//     second, or than twenty times as long as it took to get. The page's refreshes
//     use it, so however many pages are open, they stop the world for no more than
//     about 5% of the time.
//
// The page shows at most 300 lines of overdue tasks and 300 of others, and at
// most 100 directly under one line. The text and the JSON have no limit.
//
// The JSON is an object with the fields version (1), time, tasks, overdueTasks,
// overdue and running. The last two are arrays with an element for each line of the
// text, with the fields depth, count, name, named, under, site, at, why, id,
// ageNanos, overdueNanos, state and stack. Fields may be added within a version.
func Handler() http.Handler { return newHandler(Tasks) }

type handler struct {
	tasks func() []Task
	page  *page

	mu     sync.Mutex // held while taking a snapshot, so that only one is taken at a time
	recent *snapshot  // guarded by mu; nil once it is too old
}

func newHandler(tasks func() []Task) *handler { return &handler{tasks: tasks, page: newPage()} }

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "inspect: the method must be GET or HEAD", http.StatusMethodNotAllowed)
		return
	}

	// An error from a write means that the client has gone, so nobody is left to tell.
	query := r.URL.Query()
	report := func() report { return h.snapshot(query.Get("recent") == "1").report(query.Get("q")) }
	switch format := query.Get("format"); format {
	case "", "html":
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Security-Policy", h.page.policy)
		_ = h.page.write(w, report())
	case "text":
		header.Set("Content-Type", "text/plain; charset=utf-8")
		_ = report().writeText(w)
	case "json":
		header.Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report())
	default:
		http.Error(w, fmt.Sprintf("inspect: unknown format %.40q: use html, text or json", format), http.StatusBadRequest)
	}
}

// snapshot returns a new snapshot, or a recent one if that will do.
func (h *handler) snapshot(acceptRecent bool) *snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	if acceptRecent && h.recent != nil {
		return h.recent
	}
	began := time.Now()
	s := fold(h.tasks())
	h.recent = s

	// The timer must not refer to s, which can be large and may be replaced sooner.
	taken := s.taken
	time.AfterFunc(max(time.Second, 20*time.Since(began)), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.recent != nil && h.recent.taken.Equal(taken) {
			h.recent = nil
		}
	})
	return s
}
