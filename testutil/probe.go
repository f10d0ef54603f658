package testutil

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// A probe hears of the await points of one trial, counts them, and cancels at one.
type probe struct {
	*exploration
	trial  *trial
	target point
	gate   *gate // nil without a seed

	mu       sync.Mutex
	detached bool
	sites    []string // in the order first seen
	counts   map[string]int
	callee   string      // what the target's site called, if that is known
	reached  bool        // the target
	parks    bool        // it was seen to block there
	canceled bool        // at the target
	waiter   int         // the goroutine that is expected to park, or 0
	timer    *time.Timer // for the waiter to park, and after the cancel, for Grace
}

// attach returns the context for the scenario. It runs in the bubble.
func (p *probe) attach(ctx context.Context) context.Context {
	p.counts = map[string]int{}
	if p.target.seed != 0 {
		p.gate = newGate(p.trial, p.target.seed)
	}
	return &probedContext{ctx, p}
}

// detach ends the counting and canceling, when the scenario has returned.
func (p *probe) detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detached, p.waiter = true, 0
	if p.timer != nil {
		p.timer.Stop()
	}
}

// Reached implements [await.Observer].
func (p *probe) Reached() { p.pass(callers(1), "") }

// Parking implements [await.Observer].
func (p *probe) Parking() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiter == 0 || p.waiter != self().id {
		return
	}
	p.parks = true
	if p.target.phase == parking {
		p.timer.Stop()
		p.cancel()
	}
}

// pass is an await point at the user's innermost frame in calls. mark is the
// name that "belay test" gave it, if any.
func (p *probe) pass(calls stack, mark string) {
	if p.trial.abandoned.Load() {
		p.freeze()
	}
	calls, at := calls.throughUser()
	if at == nil {
		at = p.origin // a goroutine that runs none of the user's code
	}
	site := p.site(at)
	if p.gate != nil && p.counting() {
		p.gate.wait(site)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.canceled {
		p.coverage.add(calls, mark)
	}
	if p.detached || p.canceled {
		return
	}
	if p.waiter != 0 && p.waiter == self().id {
		// It has moved on, and a cancel now would be blamed on the wrong point.
		p.waiter = 0
		p.timer.Stop()
	}
	if p.counts[site]++; p.counts[site] == 1 {
		p.sites = append(p.sites, site)
	}
	if site != p.target.site || p.counts[site] != p.target.occurrence {
		return
	}
	p.reached, p.callee = true, callee(calls)
	if p.target.phase == before {
		p.coverage.add(calls, mark)
		p.cancel()
		return
	}
	// The clock moves only when every goroutine is blocked.
	p.waiter = self().id
	p.timer = time.AfterFunc(time.Nanosecond, p.cancelParked)
}

func (p *probe) counting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.detached
}

// freeze stops a goroutine of a trial that the watchdog gave up, which might
// otherwise spin for the rest of the process.
func (p *probe) freeze() {
	if int64(self().bubble) == p.trial.bubble.Load() {
		select {}
	}
}

func (p *probe) cancelParked() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiter != 0 {
		p.cancel()
	}
}

// cancel needs p.mu.
func (p *probe) cancel() {
	p.canceled, p.waiter = true, 0
	if p.grace < forever {
		p.timer = time.AfterFunc(p.grace+time.Nanosecond, p.overdue)
	}
	p.trial.stop()
}

func (p *probe) overdue() {
	p.trial.blame(kindSlow, "still going "+p.grace.String()+" after the cancel", p.trial.others())
}

// callee names the function that the user's code called to reach an await point.
func callee(calls stack) string {
	for i := len(calls) - 1; i >= 0; i-- {
		if f := calls[i]; f.owner != user && !f.in("runtime") && !f.in(thisPackage) && !strings.Contains(f.function, "/internal/") {
			return strings.ReplaceAll(f.name(), "[...]", "")
		}
	}
	return ""
}

// A probedContext is the context that the explorer hands out.
type probedContext struct {
	context.Context
	probe *probe
}

func (c *probedContext) Done() <-chan struct{} {
	c.consulted()
	return c.Context.Done()
}

func (c *probedContext) Err() error {
	c.consulted()
	return c.Context.Err()
}

func (c *probedContext) Value(key any) any {
	switch key := key.(type) {
	case await.ObserverKey:
		return c.probe
	case markKey:
		c.marked(key.BelaySite)
		return nil
	}
	return c.Context.Value(key)
}

// String keeps fmt from reading the probe, which would race.
func (c *probedContext) String() string { return "testutil.Explore" }

// consulted makes a call of Done or Err an await point, unless it is only a part
// of one that has been counted.
func (c *probedContext) consulted() {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	f := frameAt(pc[0])
	if f.owner == belay || f.in("context") || f.marks() {
		return
	}
	calls := callers(2)
	if f.in("golang.org/x/sync/semaphore") && len(calls) > 1 && calls[1].owner == belay {
		return // cancel.Mutex
	}
	c.probe.pass(calls, "")
}

// marked is an await point in code that "belay test" rewrote. The frames inside
// its marking functions belong to the contexts that passed the key up.
func (c *probedContext) marked(mark string) {
	calls := callers(2)
	calls = calls[max(slices.IndexFunc(calls, (*frame).marks), 0):]
	for len(calls) > 0 && calls[0].marks() {
		calls = calls[1:]
	}
	c.probe.pass(calls, mark)
}

// Point is an await point placed by hand: [Explore] cancels ctx here, and
// [Schedules] lets other goroutines go first. Elsewhere it does nothing.
func Point(ctx context.Context) { await.Point(ctx) }
