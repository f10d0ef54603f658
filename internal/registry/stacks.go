package registry

import (
	"context"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/stack"
)

// runAs calls fn. While fn runs, a goroutine dump shows a call of runAs with id as its
// first argument, and that is how a task's goroutine is found. Asking the runtime for the
// goroutine's ID would cost several times as much as the task, and a profiler label would
// replace the user's.
//
// A dump is sure to show an argument correctly only if the function still needs it, so
// runAs returns id.
//
//go:noinline
func runAs(id uint64, ctx context.Context, fn func(context.Context) error) (uint64, error) {
	return id, fn(ctx)
}

// runAsFrame is the text that precedes the ID of a task in a dump.
var runAsFrame = "\n" + runtime.FuncForPC(reflect.ValueOf(runAs).Pointer()).Name() + "(0x"

// goroutinesByTask returns the goroutine of each task that has one, and the synctest
// bubble of the caller. tasks is the expected number of tasks.
func goroutinesByTask(tasks int) (byTask map[uint64]*stack.Goroutine, bubble int) {
	all := stack.Parse(dump())
	byTask = make(map[uint64]*stack.Goroutine, tasks)
	for i := range all {
		_, rest, found := strings.Cut(all[i].Trace, runAsFrame)
		for ; found; _, rest, found = strings.Cut(rest, runAsFrame) {
			digits, _, _ := strings.Cut(rest, ",")
			if id, err := strconv.ParseUint(digits, 16, 64); err == nil {
				byTask[id] = &all[i]
			}
		}
	}
	return byTask, all[0].Bubble
}

// bytesPerGoroutine is the average size of a stack in the last dump.
var bytesPerGoroutine atomic.Int64

// dump returns the stacks of all goroutines. A buffer that proves too small means stopping
// the world again, so it starts with more room than the last dump would suggest.
func dump() string {
	goroutines := runtime.NumGoroutine()
	for size := 1<<20 + goroutines*max(2<<10, int(bytesPerGoroutine.Load())*3/2); ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			bytesPerGoroutine.Store(int64(n / goroutines))
			return string(buf[:n])
		}
	}
}
