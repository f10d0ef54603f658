package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

// stackAt returns the stack of a goroutine that waits at a line of shop.go.
func stackAt(goroutine uint64, function string, line int) string {
	return fmt.Sprintf("goroutine %d [select]:\nshop.%s(0x%x)\n\t/src/shop.go:%d +0x1d", goroutine, function, goroutine, line)
}

// shopTasks returns a server with five requests, two of them overdue, and a consumer.
func shopTasks() []Task {
	tasks := []Task{
		{ID: 1, Name: "api", Named: true, Site: "main.go:10", Age: time.Hour, Stack: stackAt(1, "serve", 1)},
		{ID: 2, Name: "consumer", Named: true, Age: time.Minute, Stack: stackAt(2, "consume", 2)},
	}
	for i := range uint64(5) {
		request := Task{ID: 10 + 2*i, Parent: 1, Name: "request", Age: time.Duration(10-i) * time.Second}
		if i >= 3 {
			request.Overdue, request.Why = time.Duration(i)*time.Second, "timeout of 2s"
		}
		query := request
		query.ID, query.Parent, query.Name = request.ID+1, request.ID, "query"
		request.Stack, query.Stack = stackAt(request.ID, "handle", 3), stackAt(query.ID, "lockRow", 4)
		tasks = append(tasks, request, query)
	}
	return tasks
}

func textOf(t *testing.T, tasks []Task) string {
	var b strings.Builder
	require.NoError(t, fold(tasks).report("").writeText(&b))
	return b.String()
}

func TestTextFoldsLikeTasksAndPutsOverdueOnesFirst(t *testing.T) {
	assert.Equal(t, `Tasks: 12, overdue: 4

Overdue:
  request (2 tasks): overdue 4s, age 6s, at shop.go:3 in shop.handle, under api, canceled: timeout of 2s
    query (2 tasks): overdue 4s, age 6s, at shop.go:4 in shop.lockRow, canceled: timeout of 2s

Running:
  api: age 1h0m0s, at shop.go:1 in shop.serve, started at main.go:10
    request (3 tasks): age 10s, at shop.go:3 in shop.handle
      query (3 tasks): age 10s, at shop.go:4 in shop.lockRow
  consumer: age 1m0s, at shop.go:2 in shop.consume
`, textOf(t, shopTasks()))
}

func TestTasksThatDifferAreNotFolded(t *testing.T) {
	for name, change := range map[string]func(*Task){
		"name":   func(t *Task) { t.Name = "other" },
		"site":   func(t *Task) { t.Site = "other.go:1" },
		"line":   func(t *Task) { t.Stack = stackAt(3, "f", 2) },
		"reason": func(t *Task) { t.Why = "other" },
		"parent": func(t *Task) { t.Parent = 1 },
	} {
		task := Task{ID: 2, Name: "a", Overdue: 1, Why: "why", Stack: stackAt(2, "f", 1)}
		other := task
		other.ID = 3
		assert.Len(t, fold([]Task{{ID: 1}, task, other}).report("").Overdue, 1)
		change(&other)
		assert.Len(t, fold([]Task{{ID: 1}, task, other}).report("").Overdue, 2, name)
	}
}

func TestALiveTaskStaysUnderItsOverdueParent(t *testing.T) {
	assert.Equal(t, `Tasks: 3, overdue: 2

Overdue:
  worse: overdue 2s, age <1ms
  bad: overdue 1s, age <1ms
    cleanup: age <1ms
`, textOf(t, []Task{
		{ID: 1, Name: "bad", Overdue: time.Second},
		{ID: 2, Name: "cleanup", Parent: 1},
		{ID: 3, Name: "worse", Overdue: 2 * time.Second},
	}))
}

func TestTheFilterKeepsWhatIsAboveAndBelow(t *testing.T) {
	for filter, want := range map[string]string{
		" CONSUMER ":   "| consumer",
		"lockRow":      "request query | api request query",
		"api":          "request query | api request query",
		"timeout of":   "request query |",
		"main.go:10":   "| api request query",
		"/src/shop.go": "request query | api request query consumer",
		"nothing":      "|",
	} {
		r := fold(shopTasks()).report(filter)
		var names []string
		for _, row := range append(append(r.Overdue, row{Name: "|"}), r.Running...) {
			names = append(names, row.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), filter)
	}
}

func TestTextQuotesWhatIsNotPrintable(t *testing.T) {
	text := textOf(t, []Task{
		{ID: 1, Name: "a\nOverdue:"},
		{ID: 2, Parent: 1, Name: "café %s", Overdue: time.Second, Why: "\x1b[2J\r"},
	})
	assert.Contains(t, text, `  café %s: overdue 1s, age <1ms, under "a\nOverdue:", canceled: "\x1b[2J\r"`+"\n")
	assert.Contains(t, text, `  "a\nOverdue:": age`)
}

func TestTextOfADeepTreeGrowsLinearly(t *testing.T) {
	tasks := make([]Task, 10_000)
	for i := range tasks {
		tasks[i] = Task{ID: uint64(i + 1), Parent: uint64(i), Name: "link"}
	}
	assert.Less(t, len(textOf(t, tasks)), 50*len(tasks))
}

func TestWriteShowsRealTasks(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var off strings.Builder
		require.NoError(t, Write(&off))
		assert.Contains(t, off.String(), "inspect.Start")

		defer Start()()
		s := future.NewScope(ctx)
		defer s.Close()
		for range 3 {
			s.GoNamed("sleeper", func(context.Context) error {
				time.Sleep(time.Hour)
				return nil
			})
		}
		synctest.Wait()
		s.Cancel(errors.New("enough"))
		time.Sleep(time.Minute)

		var on strings.Builder
		require.NoError(t, Write(&on))
		assert.Regexp(t, `sleeper \(3 tasks\): overdue 1m0s, age 1m0s, at text_test.go:\d+ .* canceled: .*enough`, on.String())
	})
}

func TestWriteReturnsTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	assert.ErrorIs(t, Write(w), io.ErrClosedPipe)
	assert.PanicsWithValue(t, "inspect.Write: w is nil", func() { _ = Write(nil) })
}
