package stack_test

// The tests in this file read dumps that the runtime made.

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/stack"
)

const thisPackage = "github.com/belay/belay/internal/stack_test"

func functions(frames []stack.Frame) []string {
	var names []string
	for _, f := range frames {
		names = append(names, strings.TrimPrefix(f.Function, thisPackage+"."))
	}
	return names
}

type receiver[T any] struct{ c chan T }

func (r *receiver[T]) receive() { <-r.c }

func TestAllDescribesABlockedGoroutine(t *testing.T) {
	t.Setenv("GODEBUG", "tracebacklabels=1")
	synctest.Test(t, func(t *testing.T) {
		r := &receiver[int]{make(chan int)}
		defer close(r.c)
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(),
			pprof.Labels("key", "], synctest bubble 999 (leaked)"+strings.Repeat("x", 200))))
		_, file, line, _ := runtime.Caller(0)
		go r.receive()
		synctest.Wait()

		self, all := stack.Current(), stack.All()
		assert.Equal(t, all[0].ID, self.ID)
		assert.Equal(t, "running", self.State)
		assert.NotContains(t, []int{0, 999}, self.Bubble)

		i := slices.IndexFunc(all, func(g stack.Goroutine) bool { return g.Parent() == self.ID })
		require.NotEqual(t, -1, i)
		g := all[i]
		assert.Contains(t, g.Trace, "synctest bubble 999", "the labels are printed")
		assert.Equal(t, stack.Goroutine{ID: g.ID, Bubble: self.Bubble, State: "chan receive", Durable: true, Trace: g.Trace}, g)
		assert.Contains(t, functions(g.Calls()), "(*receiver[...]).receive")
		creator, ok := g.Creator()
		assert.True(t, ok)
		assert.Equal(t, stack.Frame{Function: thisPackage + "." + t.Name() + ".func1", File: file, Line: line + 1}, creator)
	})
}

func recurse(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	recurse(depth-1, f)
}

func TestDumpGrowsUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const goroutines = 50
		var wg sync.WaitGroup
		wg.Add(1)
		defer wg.Done()
		for range goroutines {
			go recurse(200, wg.Wait)
		}
		synctest.Wait()

		self, children := stack.Current().ID, 0
		for _, g := range stack.All() {
			if g.Parent() == self {
				children++
				assert.Contains(t, g.Trace, "frames elided...")
				assert.Len(t, g.Calls(), 100)
			}
		}
		assert.Equal(t, goroutines, children)
		assert.Len(t, stack.Dump(100_000), 100_000)
	})
}

func TestParseReadsACrash(t *testing.T) {
	if os.Getenv("STACK_TEST_CRASH") != "" {
		recurse(1, func() { panic("quoting\ngoroutine 999 [running]:\nmain.f()\n\t/f.go:1") })
	}
	for _, level := range []string{"all", "system"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestParseReadsACrash$")
		cmd.Env = append(os.Environ(), "STACK_TEST_CRASH=1", "GOTRACEBACK="+level, "GODEBUG=tracebackancestors=5")
		output, err := cmd.CombinedOutput()
		require.Error(t, err)

		all := stack.Parse(string(output))
		require.Greater(t, len(all), 1, "%s", output)
		crashed := all[0]
		assert.Equal(t, "running", crashed.State)
		assert.Subset(t, functions(crashed.Calls()), []string{"panic", "recurse", "testing.tRunner"})
		assert.NotContains(t, functions(crashed.Calls()), "main.main", "that is in an ancestor's stack")
		assert.Equal(t, 1, crashed.Parent())

		main := all[slices.IndexFunc(all, func(g stack.Goroutine) bool { return g.ID == 1 })]
		_, ok := main.Creator()
		assert.False(t, ok)
		assert.Zero(t, main.Parent())
	}
}
