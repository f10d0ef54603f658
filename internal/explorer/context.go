package explorer

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer/callsite"
)

// A probedContext is the context that a scenario gets. It tells the probe of
// await points in three ways: Belay's waits find the probe through Value, calls
// of Done and Err are points themselves, and code that "belay test" has rewritten
// passes a markKey to Value.
type probedContext struct {
	context.Context
	probe *probe
}

func (c *probedContext) Done() <-chan struct{} {
	c.visitCaller(plainWait)
	return c.Context.Done()
}

func (c *probedContext) Err() error {
	c.visitCaller(noWait)
	return c.Context.Err()
}

func (c *probedContext) Value(key any) any {
	switch key := key.(type) {
	case await.ObserverKey:
		return c.probe
	case markKey:
		c.visitMark(key.BelaySite)
		return nil
	}
	return c.Context.Value(key)
}

// String keeps package fmt from reading the probe's fields, which would be a
// data race.
func (c *probedContext) String() string { return "testutil.Explore" }

// visitCaller counts a call of Done or Err as an await point. It ignores a call
// that only derives a context, or is one step of a point that is already counted.
func (c *probedContext) visitCaller(kind pointKind) {
	f := callsite.Caller(2)
	if f.InPackage("context") && c.probe.looksForOutsideUse() {
		c.probe.exploration.warnOfOutsideUse(callsite.Callers(2)) // some clients use ctx only to derive another
	}
	if f.Owner == callsite.Belay || f.InPackage("context") || f.IsMarker() {
		return
	}
	calls := callsite.Callers(2)
	if f.InPackage("golang.org/x/sync/semaphore") && len(calls) > 1 && calls[1].Owner == callsite.Belay {
		return // a step of cancel.Mutex.Lock
	}
	c.probe.visit(calls, "", kind)
}

// visitMark counts an await point in code that "belay test" has rewritten. It
// drops the marker functions from the stack, and the calls that they made. Those
// are the Value methods of derived contexts, and may be the user's code.
func (c *probedContext) visitMark(mark string) {
	calls := callsite.Callers(2)
	calls = calls[max(slices.IndexFunc(calls, (*callsite.Frame).IsMarker), 0):]
	kind := plainWait
	for len(calls) > 0 && calls[0].IsMarker() {
		if strings.HasSuffix(calls[0].Function, ".Err") {
			kind = noWait
		}
		calls = calls[1:]
	}
	c.probe.visit(calls, mark, kind)
}
