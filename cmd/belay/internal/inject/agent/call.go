package agent

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// A call is the context that one call gets in place of the test's. It is a child
// that the agent can cancel, as any caller might.
type call struct {
	context.Context
	parent context.Context
	cancel context.CancelFunc
	name   string // of the place in the source
	serial int    // from 1 at the place that the plan names, and 0 elsewhere

	returned atomic.Bool
	canceled atomic.Bool // by the agent
}

var (
	callCount, siteCount atomic.Int64 // of those that the plan names
	chosen               atomic.Pointer[call]
)

func newCall(name string, parent context.Context) *call {
	c := &call{parent: parent, name: name}
	if name == plan.Call {
		c.serial = int(callCount.Add(1))
		parent = withLabel(parent, c.label())
	}
	c.Context, c.cancel = context.WithCancel(parent)
	if c.serial != 0 && plan.Site == "" && c.serial == plan.Occurrence {
		c.choose()
	}
	return c
}

func (c *call) choose() {
	chosen.Store(c)
	emit(protocol.Event{Chosen: &protocol.Choice{Serial: c.serial, Label: c.label(), Stack: string(debug.Stack())}})
}

func (c *call) isChosen() bool { return c.serial != 0 && chosen.Load() == c }

// label returns a profiler label that is not part of any other call's.
func (c *call) label() string { return fmt.Sprintf("belay_%d_call", c.serial) }

// run makes the call. If it may be chosen, its goroutines are labeled.
func (c *call) run(f func()) {
	defer c.returned.Store(true)
	if c.serial == 0 {
		f()
		return
	}
	runLabeled(c, c.parent, f)
}

// withLabel puts a profiler label in the context, and not only on the goroutine,
// so that it survives if the module sets labels of its own.
func withLabel(ctx context.Context, label string) context.Context {
	return pprof.WithLabels(ctx, pprof.Labels("belay", label))
}

// runLabeled calls f with the labels of during, and then sets those of after. It
// has the name in [protocol.LabeledFunction].
func runLabeled(during, after context.Context, f func()) {
	pprof.SetGoroutineLabels(during)
	f()
	pprof.SetGoroutineLabels(after) // not deferred, so that a crash shows the label
}

// String keeps package fmt from reading fields that other goroutines write.
func (c *call) String() string { return fmt.Sprint(c.Context) }

// Value is how the agent learns of an await point. The rewritten code calls Value
// on its context there, and derived contexts pass that call up to c.
func (c *call) Value(key any) any {
	if mark, ok := key.(struct{ BelaySite string }); ok {
		c.reach(mark.BelaySite)
	}
	return c.Context.Value(key)
}

func (c *call) reach(site string) {
	switch {
	case plan.Action == "":
		if c.Err() == nil {
			reached.add(c, site)
		}
	case c.serial == 0 || site != plan.Site || chosen.Load() != nil || c.Err() != nil:
	case siteCount.Add(1) == int64(plan.Occurrence):
		c.choose()
		switch plan.Action {
		case protocol.CancelParked:
			go c.cancelOnceBlocked(currentHeader())
		case protocol.CancelHeld:
			c.cancelNow()
			time.Sleep(protocol.HoldTime)
		case protocol.Hold:
			time.Sleep(protocol.HoldTime)
		default:
			c.cancelNow()
		}
	}
}

func (c *call) cancelNow() {
	c.canceled.Store(true)
	c.cancel()
}

// currentHeader returns the start of the calling goroutine's entry in a dump,
// such as "goroutine 7 [run". It matches while that is running or runnable.
func currentHeader() []byte {
	id, _, _ := bytes.Cut(debug.Stack(), []byte("["))
	return append(id, "[run"...)
}

// cancelOnceBlocked cancels c when the goroutine with the given header has
// blocked or exited. It gives up waiting for one that keeps running.
func (c *call) cancelOnceBlocked(header []byte) {
	dump := make([]byte, 1<<20)
	for range 100 {
		if !bytes.Contains(dump[:runtime.Stack(dump, true)], header) {
			break
		}
		time.Sleep(50 * time.Microsecond)
	}
	c.cancelNow()
}

// reached lists the await points of a baseline.
var reached reachList

type reachList struct {
	mu      sync.Mutex
	reaches []protocol.Reach
	index   map[[2]string]int // by call and site
}

func (l *reachList) add(c *call, site string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := [2]string{c.name, site}
	i, ok := l.index[key]
	if !ok {
		if l.index == nil {
			l.index = map[[2]string]int{}
		}
		i = len(l.reaches)
		l.index[key] = i
		l.reaches = append(l.reaches, protocol.Reach{Call: c.name, Site: site})
	}
	l.reaches[i].Count++
	l.reaches[i].AfterReturn = l.reaches[i].AfterReturn || c.returned.Load()
}

func (l *reachList) list() []protocol.Reach {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]protocol.Reach(nil), l.reaches...)
}
