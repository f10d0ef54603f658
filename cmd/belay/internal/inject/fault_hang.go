package inject

import (
	"fmt"
	"regexp"
	"slices"
)

// hangFault returns a fault if a call from a test into the module is blocked, and
// is not merely waiting for something that a canceled call rightly never does.
func (r *run) hangFault() *fault {
	// The module cannot be blamed while it waits for a fake or a callback of the test's.
	if r.any(func(g *goroutine) bool { return g.owner == testCode && (g.isBlocked() || g.wait == onTimer) }) {
		return nil
	}
	cause := r.stuckGoroutine()
	canceled, others := partition(r.state.goroutines, func(g *goroutine) bool { return g.inCall })
	for _, g := range slices.Concat(canceled, others) {
		if !r.isNew(g) || !g.fromTest && !g.inCall || g.owner != moduleCode || !g.isBlocked() || !r.mustReturn(g, cause != nil) {
			continue
		}
		call := "a later call of " + r.calledFunction(g)
		if g.inCall {
			call = "the canceled call of " + r.calledFunction(g)
		}
		f := newFault(kindHang, g, fmt.Sprintf("%s is blocked for good %s", call, g.wait))
		f.isCertain, f.isExhausted = r.isFinal(g), r.isExhausted(g)
		r.addRelatives(f, g)
		if cause != nil && !g.isStuck() || cause != nil && g.wait == onLock && cause.wait != onLock {
			f = newFault(kindHang, cause, fmt.Sprintf("a goroutine is blocked for good %s, and %s never returns", cause.wait, call))
			r.addRelatives(f, cause)
			f.notes = append(f.notes, g.at.remark(fmt.Sprintf("%s is blocked %s", call, g.wait)))
			f.isCertain = r.isFinal(g) || cause.Leaked && r.state.last.Sub(g.since) >= firstPatience
		}
		return f
	}
	return nil
}

func partition[T any](list []T, f func(T) bool) (yes, no []T) {
	for _, v := range list {
		if f(v) {
			yes = append(yes, v)
		} else {
			no = append(no, v)
		}
	}
	return yes, no
}

// stuckGoroutine returns a background goroutine of the module that the cancel
// left stuck, or nil. A test that has failed may have stopped receiving, so then
// only the canceled call's own goroutines count.
func (r *run) stuckGoroutine() (stuck *goroutine) {
	for _, g := range r.state.goroutines {
		isBackground := r.isNew(g) && !g.fromTest && !g.inCall && g.owner == moduleCode
		if isBackground && g.isStuck() && (g.ofCall || !r.hasFailed()) && !r.isDoubtfulRetry(g) {
			if stuck == nil || stuck.wait == onLock { // whoever holds the lock is the cause
				stuck = g
			}
		}
	}
	return stuck
}

// hasFailed reports whether the test has failed, and so may have skipped steps.
func (r *run) hasFailed() bool {
	return r.state.testFailed || r.state.testAborted ||
		slices.ContainsFunc(r.state.goroutines, func(g *goroutine) bool { return g.isTest && g.isUnwinding() })
}

// stopsSomething matches the functions that, by convention, must return whatever
// else has happened.
var stopsSomething = regexp.MustCompile(`(^|\.)(?i:close|stop|shutdown|disconnect|drain|terminate)\w*$`)

// canceledAStop reports whether the canceled call is one like Shutdown. A cancel
// tells such a call to give up, and to leave running what has not yet stopped.
func (r *run) canceledAStop() bool { return stopsSomething.MatchString(r.entries[r.plan.Call].label) }

// mustReturn reports whether g's call should not be blocked where it is. hasCause
// says that a background goroutine is stuck too.
func (r *run) mustReturn(g *goroutine, hasCause bool) bool {
	switch {
	case g.wait == onLock && r.any((*goroutine).isWriting):
		return false // the holder may be writing to a peer that the test stopped reading from
	case g.inCall && g.isTest:
		return true
	case g.inCall:
		// On a goroutine of its own, it may be a server that the test never stopped.
		isAlone := !r.any(func(other *goroutine) bool { return other != g && other.ofCall })
		return g.cannotGiveUp() || g.wait == onGroup && (hasCause || g.Leaked && isAlone)
	case !g.isTest && !g.inRetry && g.wait != onLock && !stopsSomething.MatchString(g.root):
		return false // nothing shows that the test is waiting for this goroutine
	case hasCause:
		return true
	case r.any(func(other *goroutine) bool { return other != g && other.isStuck() && !other.fromTest }):
		return false // it may be waiting for a producer that the failed test stopped receiving from
	}
	return r.laterCallMustReturn(g)
}

// laterCallMustReturn is mustReturn for a call after the canceled one, when no
// other goroutine is stuck.
func (r *run) laterCallMustReturn(g *goroutine) bool {
	switch {
	case g.wait == onLock:
		return true // the canceled call did not unlock
	case r.canceledAStop() && !g.inRetry:
		return false // a Wait after a Shutdown that gave up
	case r.isDoubtfulRetry(g):
		// Only a slot that was kept, or a shared result that will never be ready.
		return r.isExhausted(g) || g.inRetry && g.isTest && g.sharedState && (g.isBuffered && g.sends || g.Leaked && !g.hasContext)
	case g.cannotGiveUp():
		return !r.hasFailed() || stopsSomething.MatchString(g.root) // a request to a loop that has exited
	case g.wait == onIO || g.wait == onLibrary:
		return false // its peer may have said all that it had to say
	case g.inRetry:
		return g.sharedState && (g.isTest || r.isExhausted(g))
	case stopsSomething.MatchString(g.root):
		// After a failure, Close may be waiting for something that the test did not
		// give back. If the call returned an error, a control shows that.
		return !g.hasContext && (!r.hasFailed() || r.callFailed() || g.wait == onReceive)
	}
	// After a successful retry, the test has all that it would have had without the cancel.
	return r.retried != nil && !r.retried.Failed && !r.hasFailed()
}

// isExhausted reports whether g is a retry that is blocked on a limited supply, at a
// wait that the canceled call had already passed. That call took something there,
// such as a slot, and did not give it back.
func (r *run) isExhausted(g *goroutine) bool {
	if e := r.entries[r.plan.Call]; !g.inRetry || !g.isBuffered || !e.returnsValue && !e.isRepeated {
		return false
	}
	passed := false
	for _, reach := range r.test.baseline.result.Reached {
		s := r.sites[reach.Site]
		if reach.Call != r.plan.Call || s == nil {
			continue
		}
		isHere := s.file == g.at.file && g.lines[0] <= s.line && s.line <= g.lines[1]
		if reach.Site == r.plan.Site {
			return passed && !isHere
		}
		passed = passed || isHere
	}
	return false
}

// calledFunction returns the name of the module's function that a test called.
func (src *source) calledFunction(g *goroutine) string {
	outermost := g.user[0]
	for _, f := range g.user {
		if src.owner(f) != moduleCode {
			break
		}
		outermost = f
	}
	return functionName(outermost)
}
