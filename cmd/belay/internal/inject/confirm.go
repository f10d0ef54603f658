package inject

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// replayAttempts is how many replays a fault gets in which to show again. It may
// depend on the order of goroutines, or on the case that a select picks.
const replayAttempts = 6

// A confirmation decides whether the fault that a run showed is the cancel's
// doing. It replays the run, and runs controls, which differ from it in one way.
type confirmation struct {
	*runner
	ctx   context.Context
	first *run
	err   error // the first from a run; no more runs are started after it
}

// confirm returns a replay that shows first's fault, or nil if the fault should
// not be reported.
func (rn *runner) confirm(ctx context.Context, first *run) (*run, error) {
	c := &confirmation{runner: rn, ctx: ctx, first: first}
	decide := c.byControls
	if first.fault.kind == kindSilent {
		decide = c.silent
	}
	r := decide()
	return r, c.err
}

// byControls confirms every kind of fault but a silent one.
func (c *confirmation) byControls() *run {
	r := c.replay(c.first.plan, replayAttempts)
	if r == nil {
		return nil
	}
	if r.retrying && !r.fault.isExhausted && c.shows(protocol.Repeat, r) {
		// The call may not be made twice. The fault counts if it needs no retry.
		plan := r.plan
		plan.Retry = false
		if r = c.replay(plan, 2); r == nil {
			return nil
		}
	}
	if r.callFailed() && c.shows(protocol.Refuse, r) {
		return nil // any error from the call would have led to this
	}
	if c.shows(protocol.Observe, r) {
		return nil
	}
	return r
}

// replay returns a run of plan that shows the fault again, or nil.
func (c *confirmation) replay(plan protocol.Plan, attempts int) *run {
	for range attempts {
		r := c.run(plan, replayPatience)
		switch {
		case r == nil:
			return nil
		case c.showsAgain(r):
			return r
		case r.wasSlow:
			return nil
		}
	}
	return nil
}

// showsAgain reports whether r shows the fault that is being confirmed. It may do
// so as another kind, unless the two kinds are confirmed in different ways.
func (c *confirmation) showsAgain(r *run) bool {
	return c.first.fault.overlaps(r.fault) && (c.first.fault.kind == kindSilent) == (r.fault.kind == kindSilent)
}

// shows reports whether a control leads to r's fault, or goes too wrong to tell.
// The control does action to the call that r canceled.
func (c *confirmation) shows(action protocol.Action, r *run) bool {
	control := c.control(action, r)
	if control == nil || control.choice == nil || r.fault.overlaps(control.fault) {
		return true
	}
	isThere := func(g *goroutine) bool { return slices.Contains(r.fault.places, g.at) }
	if slices.ContainsFunc(r.fault.places, control.panickedAt) ||
		r.fault.kind != kindRace && r.fault.kind != kindPanic && slices.ContainsFunc(slices.Concat(control.state.goroutines, control.state.open), isThere) {
		return true
	}
	// A call that hangs or panics when it is made twice must not be retried.
	return action == protocol.Repeat && (control.retried == nil || control.result == nil && r.fault.kind == kindHang)
}

func (c *confirmation) control(action protocol.Action, r *run) *run {
	return c.run(protocol.Plan{Action: action, Call: r.plan.Call, Occurrence: r.choice.Serial}, firstPatience)
}

// silent confirms that a nil error came with a wrong result.
//
// The test must fail almost whenever the canceled call returns nil, and pass
// whenever the cancel comes only after the call has returned. That rules out a
// flaky test, and a context that rightly governs more than the call.
func (c *confirmation) silent() *run {
	const needed, attempts = 6, 24
	var shown *run
	failures, passes := 0, 0
	for i := 0; i < attempts && failures < needed; i++ {
		switch r := c.run(c.first.plan, firstPatience); {
		case r == nil:
			return nil
		case c.showsAgain(r):
			shown = r
			failures++
		case r.returnedSilently():
			if passes++; passes > 1 {
				return nil
			}
		}
	}
	if failures < needed || c.delayFailsTest(shown) {
		return nil
	}
	for range needed {
		control := c.control(protocol.CancelReturn, shown)
		if control == nil || !control.passed() || control.returned == nil || !control.returned.Succeeded || control.returned.Expired {
			return nil
		}
		got, want := shown.returned, control.returned
		if c.statusDiffers(got, want) || got.Digest == want.Digest && c.entries[shown.plan.Call].returnsValue {
			return nil // it reported the failure in a status, or its result was right
		}
	}
	return shown
}

// delayFailsTest reports whether r held a goroutine, and the test cannot bear that
// even without the cancel. It may measure time, or check that no goroutine is left.
func (c *confirmation) delayFailsTest(r *run) bool {
	if r.plan.Action != protocol.CancelHeld {
		return false
	}
	plan := r.plan
	plan.Action = protocol.Hold
	control := c.run(plan, firstPatience)
	return control == nil || !control.passed()
}

// run returns nil after an error.
func (c *confirmation) run(plan protocol.Plan, patience time.Duration) *run {
	if c.err != nil {
		return nil
	}
	var r *run
	r, c.err = c.runner.run(c.ctx, c.first.test, plan, patience, nil)
	return r
}
