package explorer

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/idle"
	"github.com/belay/belay/internal/explorer/trial"
	"github.com/belay/belay/internal/stack"
)

// A pointKind says what the probe can know of whether an await point waited.
type pointKind int

const (
	noWait    pointKind = iota // a call of Err, which never waits
	belayWait                  // it calls Parking if it waits
	plainWait                  // a call of Done or of other code, which gives no sign
)

// A probe counts the await points of one run, and cancels the run at its target.
type probe struct {
	exploration *exploration
	trial       *trial.Trial
	target      target
	scheduler   *scheduler     // nil if the target has no seed
	traffic     *traffic       // nil if there is no proxy
	poller      sync.WaitGroup // counts the goroutine that runs cancelWhenParked

	mu       sync.Mutex // guards the fields below
	detached bool
	waiter   int         // the ID of the goroutine that is expected to block at the target, or 0
	timer    *time.Timer // cancels when the waiter has blocked; after the cancel, enforces Grace

	// What the probe has observed. These do not change once it is detached.
	sites      []string       // in the order first seen
	counts     map[string]int // the passes through each site
	lastSite   string         // the site of the latest await point before the cancel
	kind       pointKind      // that of the target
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
	if p.traffic != nil {
		p.traffic.start()
	}
	return &probedContext{ctx, p}
}

// Detach implements [trial.Probe]. The probe stops counting and canceling.
func (p *probe) Detach() {
	p.mu.Lock()
	p.detached, p.waiter = true, 0
	p.stopTimer()
	p.mu.Unlock()
	if p.trial.RealTime {
		p.poller.Wait()
	}
	if p.traffic != nil {
		p.traffic.close()
	}
}

// stopTimer stops the timer, if there is one. The caller must hold p.mu.
func (p *probe) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

// points returns what the run passed. The probe must be detached.
func (p *probe) points() (counts []siteCount) {
	for _, site := range p.sites {
		counts = append(counts, siteCount{site, p.target.seed, p.counts[site], []phase{before, parked}})
	}
	if p.traffic != nil {
		counts = append(counts, p.traffic.turns()...)
	}
	return counts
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
func (p *probe) Reached() { p.visit(callsite.Callers(1), "", belayWait) }

// Parking implements [await.Observer].
func (p *probe) Parking() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.callerIsWaiter() {
		return
	}
	p.sawParking = true
	if p.target.phase == parking {
		p.stopTimer()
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
	return func() { p.visit(calls, "", plainWait) }
}

// visit handles one pass through an await point, whose site is the user's
// innermost frame in calls. mark is the name that "belay test" gave the point,
// or "".
func (p *probe) visit(calls callsite.Stack, mark string, kind pointKind) {
	if p.trial.Abandoned() && p.trial.InBubble() {
		select {} // otherwise this goroutine might spin until the process exits
	}
	calls, frame := calls.ThroughUser()
	if frame == nil {
		frame = p.exploration.origin // this goroutine runs none of the user's code
	}
	site := p.exploration.siteOf(frame)
	if p.looksForOutsideUse() {
		p.exploration.warnOfOutsideUse(calls)
	}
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
		p.stopTimer()
	}
	p.lastSite = site
	if p.counts[site]++; p.counts[site] == 1 {
		p.sites = append(p.sites, site)
	}
	if site != p.target.site || p.counts[site] != p.target.occurrence {
		return
	}
	p.reached, p.kind, p.callee = true, kind, calleeName(calls)
	if p.target.phase == before {
		p.exploration.coverage.add(calls, mark)
		p.cancel()
		return
	}
	waiter := stack.Current().ID
	p.waiter = waiter
	switch {
	case !p.trial.RealTime:
		// Virtual time advances only when every goroutine is blocked, so this timer
		// fires while the waiter is.
		p.timer = time.AfterFunc(time.Nanosecond, p.cancelIfWaiting)
	case kind != noWait:
		p.poller.Go(func() { p.cancelWhenParked(waiter, calls) })
	}
}

// cancelWhenParked cancels once a dump shows that the waiter is blocked, within
// the user's call that led to the target. It gives up when the waiter has gone on.
func (p *probe) cancelWhenParked(waiter int, calls callsite.Stack) {
	// After the user's own call of Done, or of Point or Chunks, the wait is on
	// another line.
	site := calls[len(calls)-1]
	anywhere := site.Owner != callsite.User || calleeName(calls) == ""
	isParked := func(g stack.Goroutine) bool {
		return g.ID == waiter && idle.Parked(g) && (anywhere || slices.ContainsFunc(g.Calls(), func(f stack.Frame) bool {
			return f.File == site.File && f.Line == site.Line
		}))
	}
	for pause := 10 * time.Microsecond; p.hasWaiter(); pause = min(2*pause, 5*time.Millisecond) {
		if slices.ContainsFunc(stack.All(), isParked) {
			p.cancelIfWaiting()
			return
		}
		time.Sleep(pause)
	}
}

func (p *probe) hasWaiter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiter != 0
}

// cancelAtTurn cancels the run, whose target a proxy is holding.
func (p *probe) cancelAtTurn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reached = true
	p.cancel()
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
	if grace := p.exploration.config.Grace; grace < trial.Forever && !p.detached {
		p.timer = time.AfterFunc(grace+time.Nanosecond, func() {
			p.trial.FailSlow("still going " + grace.String() + " after the cancel")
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
