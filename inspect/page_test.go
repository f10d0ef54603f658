package inspect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A shownPage is the page in a browser, with tasks that the test controls.
type shownPage struct {
	*browser
	url     string
	handler atomic.Pointer[handler] // nil makes the server fail
}

func showPage(t *testing.T, b *browser, query string, tasks []Task) *shownPage {
	b.t, b.events = t, nil
	p := &shownPage{browser: b}
	p.handler.Store(fixed(tasks))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h := p.handler.Load(); h != nil && r.URL.Path == "/debug/tasks" {
			h.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(func() { b.open("about:blank") })
	p.url = server.URL + "/debug/tasks"
	b.open(p.url + query)
	return p
}

// change replaces the tasks, and has the page refresh without waiting for its timer.
func (p *shownPage) change(tasks []Task) {
	p.handler.Store(fixed(tasks))
	p.eval(`(async () => { while (fetching) await new Promise(r => setTimeout(r, 10)); await refresh() })()`)
}

// rowsJS gives the section, name and count of each row, and whether its stack is visible.
const rowsJS = `[...document.querySelectorAll("details")].map(d => [d.closest("section").id, d.querySelector(".name").textContent,
	d.querySelector(".count")?.textContent, d.querySelector("pre").checkVisibility() && "open", d.matches(".gone") && "gone"
	].filter(Boolean).join(" ")).join(", ")`

func rowJS(i int) string { return fmt.Sprintf(`document.querySelectorAll("summary")[%d]`, i) }

func (p *shownPage) waitForRows(want string) {
	p.t.Helper()
	p.waitFor(fmt.Sprintf("%s === %q", rowsJS, want))
}

const shopRows = "overdue request × 2, overdue query × 2, running api, running request × 3, running query × 3, running consumer"

func TestPageInABrowser(t *testing.T) {
	b := startBrowser(t)

	t.Run("refreshes by itself, and loads nothing else", func(t *testing.T) {
		p := showPage(t, b, "", shopTasks())
		assert.Equal(t, shopRows, p.eval(rowsJS))
		assert.Equal(t, "4 overdue · Belay tasks", p.eval("document.title"))
		assert.Contains(t, p.eval(rowJS(0)+".innerText"), "Canceled: timeout of 2s")
		assert.Equal(t, "grid", p.eval("getComputedStyle("+rowJS(0)+").display"), "the policy allows the style")

		p.handler.Store(fixed(shopTasks()[:2]))
		p.waitForRows("running api, running consumer")
		assert.Contains(t, p.eval("document.body.innerText"), "No task is overdue.")
		for _, event := range p.events {
			assert.NotContains(t, []string{"Log.entryAdded", "Runtime.exceptionThrown"}, event.Method, string(event.Params))
			if event.Method == "Network.requestWillBeSent" {
				var sent struct{ Request struct{ URL string } }
				require.NoError(t, json.Unmarshal(event.Params, &sent))
				assert.True(t, strings.HasPrefix(sent.Request.URL, p.url) || sent.Request.URL == "data:,", sent.Request.URL)
			}
		}
	})

	t.Run("keeps an open stack", func(t *testing.T) {
		tasks := shopTasks()[:2]
		p := showPage(t, b, "", tasks)
		p.click(rowJS(1))
		p.waitForRows("running api, running consumer open")

		tasks = append(slices.Clone(tasks), Task{ID: 3, Parent: 1, Name: "new"})
		tasks[1].Stack = stackAt(2, "movedOn", 9)
		p.change(tasks)
		assert.Equal(t, "running api, running new, running consumer open", p.eval(rowsJS))
		assert.Contains(t, p.eval(`document.querySelector("[open] pre").innerText`), "shop.movedOn")
		assert.Equal(t, true, p.eval("document.activeElement === "+rowJS(2)))

		tasks = slices.Clone(tasks)
		tasks[1].Overdue, tasks[1].Why = time.Second, "closed"
		p.change(tasks)
		assert.Equal(t, "overdue consumer open, running api, running new", p.eval(rowsJS))

		p.change(tasks[:1])
		assert.Equal(t, "overdue consumer open gone, running api", p.eval(rowsJS))
		p.click(rowJS(0))
		p.change(tasks[:1])
		assert.Equal(t, "running api", p.eval(rowsJS))
	})

	t.Run("keeps what was typed", func(t *testing.T) {
		p := showPage(t, b, "?token=kept", shopTasks())
		p.click(rowJS(2))
		p.click("filter")
		p.typeText("Cons")
		p.waitForRows("running consumer")
		p.change(append(shopTasks(), Task{ID: 99, Name: "console"}))
		assert.Equal(t, "running consumer, running console", p.eval(rowsJS))
		p.typeText("umer")
		p.waitForRows("running consumer")
		assert.Equal(t, "?token=kept&q=Consumer", p.eval("location.search"))

		p.eval("filter.select()")
		p.typeText("main.go")
		p.waitForRows("running api open, running request × 3, running query × 3")
	})

	t.Run("holds still while paused or selected", func(t *testing.T) {
		p := showPage(t, b, "", shopTasks())
		p.click("pause")
		p.change(nil)
		assert.Equal(t, shopRows, p.eval(rowsJS))

		p.eval("getSelection().selectAllChildren(" + rowJS(0) + "), pause.click()")
		p.change(nil)
		assert.Equal(t, shopRows, p.eval(rowsJS))

		p.eval("getSelection().empty()")
		p.change(nil)
		assert.Empty(t, p.eval(rowsJS))
	})

	t.Run("keeps the last state when the server fails", func(t *testing.T) {
		p := showPage(t, b, "", shopTasks())
		p.handler.Store(nil)
		p.waitFor(`document.body.innerText.includes("Cannot refresh (status 502)")`)
		assert.Equal(t, shopRows, p.eval(rowsJS))
		p.change(shopTasks())
		assert.NotContains(t, p.eval("document.body.innerText"), "Cannot refresh")
	})

	t.Run("shows markup as text", func(t *testing.T) {
		tasks := []Task{{ID: 1, Name: markup}, {ID: 2, Parent: 1, Name: markup, Site: markup, Overdue: 1, Why: markup, Stack: markup}}
		p := showPage(t, b, "?q="+url.QueryEscape(markup), tasks)
		for range 2 { // as it was loaded, and as the script has added it
			assert.Equal(t, markup, p.eval("filter.value"))
			assert.Equal(t, 6, strings.Count(p.eval(`document.querySelector("main").textContent`).(string), markup))
			assert.Nil(t, p.eval(`document.querySelector("img")`))
			p.change(nil)
			p.change(tasks)
		}
	})

	t.Run("finds one task among 100,000", func(t *testing.T) {
		p := showPage(t, b, "", unlikeTasks(100, 999))
		assert.Contains(t, p.eval(`document.getElementById("running-note").textContent`), "Tasks not shown: 99,700.")
		p.click("filter")
		p.typeText("child 100000")
		p.waitForRows("running parent 99, running child 100000")
	})
}
