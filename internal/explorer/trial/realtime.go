package trial

// A trial in real time is supervised by the test's own goroutine, which is also
// its watchdog. The scenario's goroutines are those that a leaks.Tracker follows.

import (
	"time"

	"github.com/belay/belay/internal/explorer/leaks"
)

// runInRealTime runs the scenario, its cleanups and the final checks.
func (tr *Trial) runInRealTime() {
	tr.tracker = leaks.NewTracker()
	ctx, stopTestContext := tr.makeContexts()
	defer tr.stop()
	ended := tr.call(func() { tr.Scenario(&tr.tb, ctx) })
	if tr.Probe != nil {
		tr.Probe.Detach()
	}
	stopTestContext()
	if !ended {
		tr.stop() // lets some of the hung goroutines exit
	}
	tr.callAll(&tr.tb.cleanups)
	if tr.tb.Failed() {
		tr.stop() // a leak would not be reported, so there is no reason to wait for one
	}
	if stacks := tr.tracker.WaitForOwn(tr.Dir); stacks != "" {
		tr.failWithStacks(Leak, "still there a few seconds after the scenario returned", stacks, stacks)
	}
	tr.callAll(&tr.tb.finalChecks)
}

// waitInRealTime reports whether done is closed in time. If it is not, the trial
// has hung. A goroutine that waits for a slow server looks the same as one that
// will wait forever, so the only evidence is how long the scenario usually takes.
func (tr *Trial) waitInRealTime(done <-chan struct{}) bool {
	limit := 20 * patience()
	if tr.Baseline > 0 || tr.Abandoned() {
		limit = 4*patience() + 20*tr.Baseline
	}
	interval := patience() / samplesPerPatience
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for range limit / interval {
		select {
		case <-done:
			return true
		case <-ticker.C:
		}
	}
	stacks := tr.tracker.Stacks(tr.Dir)
	tr.failWithStacks(Deadlock, "the scenario has not returned after "+limit.Round(interval).String()+patienceHint, stacks, stacks)
	tr.abandoned.Store(true)
	return false
}

// Adopt calls fn, and counts the goroutines that it starts as the scenario's. It
// is for a goroutine that belongs to no test, in a trial in real time.
func (tr *Trial) Adopt(fn func()) {
	tr.tracker.Join()
	defer leaks.Untrack()
	fn()
}
