package explorer

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/trial"
	"github.com/belay/belay/internal/stack"
)

// A probe counts the await points of one run, and cancels the run at its target.
type probe struct {
	exploration *exploration
	trial       *trial.Trial
	target      target
	scheduler   *scheduler // nil if the target has no seed

	mu       sync.Mutex // guards the fields below
	detached bool
	waiter   int         // the ID of the goroutine that is expected to block at the target, or 0
	timer    *time.Timer // cancels when the waiter has blocked; after the cancel, enforces Grace

	// What the probe has observed. These do not change once it is detached.
	sites      []string       // in the order first seen
	counts     map[string]int // the passes through each site
	reached    bool           // the run reached the target
	callee     string         // the function that was called there, if it is known
	sawParking bool           // a Belay wait blocked there
	canceled   bool           // the probe canceled the run there
}

// Attach implements [trial.Probe].
func (p *probe) Attach(ctx context.Context) context.Context {
	p.counts = map[string]int{}
	if p.target.seed != 0 {
		p.scheduler = newScheduler(p.trial, p.target.seed)
	}
	return &probedContext{ctx, p}
}

// Detach implements [trial.Probe]. The probe stops counting and canceling.
func (p *probe) Detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detached, p.waiter = true, 0
	if p.timer != nil {
		p.timer.Stop()
	}
}

// detachFromOutside is Detach for the test's goroutine, in case the scenario
// never returned. It must not use the timer, which belongs to the bubble.
func (p *probe) detachFromOutside() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detached, p.waiter = true, 0
}

func (p *probe) isAttached() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.detached
}

// Reached implements [await.Observer].
func (p *probe) Reached() { p.visit(callsite.Callers(1), "") }

// Parking implements [await.Observer].
func (p *probe) Parking() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.callerIsWaiter() {
		return
	}
	p.sawParking = true
	if p.target.phase == parking {
		p.timer.Stop()
		p.cancel()
	}
}

// callerIsWaiter reports whether the calling goroutine is the one that reached
// the target. The caller must hold p.mu.
func (p *probe) callerIsWaiter() bool { return p.waiter != 0 && p.waiter == stack.Current().ID }

// PointFunc returns a function that is an await point under ctx. The point's site
// is the user's line that led to PointFunc, wherever the function is called from.
// If ctx does not come from an exploration, the function does nothing.
func PointFunc(ctx context.Context) func() {
	p, ok := ctx.Value(await.ObserverKey{}).(*probe)
	if !ok {
		return func() {}
	}
	calls := callsite.Callers(1)
	return func() { p.visit(calls, "") }
}

// visit handles one pass through an await point, whose site is the user's
// innermost frame in calls. mark is the name that "belay test" gave the point,
// or "".
func (p *probe) visit(calls callsite.Stack, mark string) {
	if p.trial.Abandoned() && p.trial.InBubble() {
		select {} // otherwise this goroutine might spin until the process exits
	}
	calls, frame := calls.ThroughUser()
	if frame == nil {
		frame = p.exploration.origin // this goroutine runs none of the user's code
	}
	site := p.exploration.siteOf(frame)
	if p.scheduler != nil && p.isAttached() {
		p.scheduler.waitForTurn(site)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.canceled {
		p.exploration.coverage.add(calls, mark)
	}
	if p.detached || p.canceled {
		return
	}
	if p.callerIsWaiter() {
		// The waiter has gone past the target, so a cancel from now on would be
		// attributed to the wrong await point.
		p.waiter = 0
		p.timer.Stop()
	}
	if p.counts[site]++; p.counts[site] == 1 {
		p.sites = append(p.sites, site)
	}
	if site != p.target.site || p.counts[site] != p.target.occurrence {
		return
	}
	p.reached, p.callee = true, calleeName(calls)
	if p.target.phase == before {
		p.exploration.coverage.add(calls, mark)
		p.cancel()
		return
	}
	// Virtual time advances only when every goroutine is blocked, so this timer
	// fires while the waiter is.
	p.waiter = stack.Current().ID
	p.timer = time.AfterFunc(time.Nanosecond, p.cancelIfWaiting)
}

func (p *probe) cancelIfWaiting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiter != 0 {
		p.cancel()
	}
}

// cancel cancels the scenario's context. The caller must hold p.mu.
func (p *probe) cancel() {
	p.canceled, p.waiter = true, 0
	if grace := p.exploration.config.Grace; grace < trial.Forever {
		p.timer = time.AfterFunc(grace+time.Nanosecond, func() {
			p.trial.Fail(trial.Slow, "still going "+grace.String()+" after the cancel", p.trial.OtherGoroutines())
		})
	}
	p.trial.Cancel()
}

// calleeName returns the name of the function that the user's code called to
// reach an await point, or "" if only test helpers and internal packages are
// between the two.
func calleeName(calls callsite.Stack) string {
	for _, f := range slices.Backward(calls) {
		if f.Owner != callsite.User && !f.InPackage("runtime") &&
			!f.InPackage(callsite.BelayModule+"/testutil") && !strings.Contains(f.Function, "/internal/") {
			return strings.ReplaceAll(f.Name(), "[...]", "")
		}
	}
	return ""
}
