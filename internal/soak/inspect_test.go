package soak

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
)

// A marker is a value that only the context of a task refers to. It is too large to
// share an allocation with another value.
type marker [32]byte

type markerKey struct{}

// withMarker returns a context with a value that must be garbage by the end of the round.
func (env *environment) withMarker(ctx context.Context) context.Context {
	m := new(marker)
	env.mu.Lock()
	defer env.mu.Unlock()
	env.markers = append(env.markers, weak.Make(m))
	return context.WithValue(ctx, markerKey{}, m)
}

// inspected turns inspect on while the other episodes are running, and aborts one of
// two named tasks. Both must be observed and listed, and only that one overdue.
func inspected(ctx context.Context, e *episode) {
	observed := e.ledger("observed task")
	var started sync.WaitGroup
	started.Add(2)
	defer inspect.Observe(func(_ context.Context, t inspect.Task) (context.Context, func(error)) {
		if t.Name != e.name {
			return nil, nil
		}
		defer started.Done()
		id := observed.openNew()
		return nil, func(error) { observed.close(id) }
	})()

	released := make(chan struct{})
	work := future.Named(e.name, future.Void(func(context.Context) error {
		<-released
		return nil
	}))
	aborted, live := future.Go(e.withMarker(ctx), work), future.Go(e.withMarker(ctx), work)
	defer aborted.Stop()
	defer live.Stop()
	defer close(released)
	started.Wait()
	aborted.Abort(errInjected)

	own := slices.DeleteFunc(inspect.Tasks(), func(t inspect.Task) bool { return t.Name != e.name })
	if len(own) != 2 || own[0].Overdue == 0 || !strings.Contains(own[0].Why, errInjected.Error()) || own[1].Overdue != 0 {
		e.failf("inspect lists an aborted and a live task as %+v", own)
	}
	e.count("task lists read", 1)
}

// checkNothingKept checks that inspect lists no task, and that the contexts of finished
// tasks are garbage. It waits for up to limit, since the servers' tasks can outlast the
// episodes that caused them.
func (env *environment) checkNothingKept(limit time.Duration) {
	for end := time.Now().Add(limit); ; time.Sleep(10 * time.Millisecond) {
		runtime.GC()
		env.mu.Lock()
		env.markers = slices.DeleteFunc(env.markers, func(m weak.Pointer[marker]) bool { return m.Value() == nil })
		kept := len(env.markers)
		env.mu.Unlock()
		listed := inspect.Tasks()
		if kept+len(listed) == 0 {
			return
		}
		if !time.Now().Before(end) {
			env.failf("%d contexts are kept, and %d tasks are listed: %+v", kept, len(listed), listed[:min(len(listed), 3)])
			return
		}
	}
}

func TestCheckNothingKeptCanFail(t *testing.T) {
	defer inspect.Start()()
	env := new(environment)
	task := future.Go(env.withMarker(t.Context()), future.Void(func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	defer task.Stop()
	env.checkNothingKept(0)
	assert.ErrorContains(t, env.err(), "1 contexts are kept, and 1 tasks are listed")
}
