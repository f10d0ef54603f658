package inject

import (
	"slices"
	"time"
)

// A loopHistory says which loops a goroutine has stayed in, over the snapshots
// since it was last seen outside them.
type loopHistory struct {
	loops []position // the module's loops with no obvious end, innermost last
	since time.Time

	snapshots int
	running   int // the snapshots in which it was using a processor, or ready to
	waiting   int // those in which it was waiting for anything but a lock
}

func (h *loopHistory) add(src *source, g *goroutine, now time.Time) {
	var current []position
	for _, f := range slices.Backward(g.user) {
		loops := src.openLoops(positionOf(f))
		if len(loops) > 0 && src.owner(f) != moduleCode && len(current) == 0 {
			*h = loopHistory{} // it may be the test's loop that does not end
			return
		}
		if src.owner(f) == moduleCode {
			current = append(current, loops...)
		}
	}
	common := slices.DeleteFunc(slices.Clone(h.loops), func(p position) bool { return !slices.Contains(current, p) })
	if h.loops = common; len(common) == 0 {
		*h = loopHistory{loops: current, since: now}
	}
	h.snapshots++
	switch {
	case g.wait == working && g.State != "syscall":
		h.running++
	case g.wait != working && g.wait != onLock:
		h.waiting++
	}
}

// isBusy reports whether the goroutine has been in one loop and has hardly waited.
func (h *loopHistory) isBusy() bool {
	return len(h.loops) > 0 && h.running > 0 && h.waiting <= h.snapshots/10
}

// spinFault returns a fault if a goroutine keeps running in one of the module's loops.
func (r *run) spinFault() *fault {
	const minSnapshots = 8
	for _, g := range r.state.goroutines {
		// A loop that is always busy keeps running if the test does not get to stop it.
		if !g.loops.isBusy() || !g.ofCall && !r.passed() && !g.isTest || r.isDoubtfulRetry(g) ||
			slices.ContainsFunc(r.test.baseline.state.goroutines, func(old *goroutine) bool { return old.root == g.root && old.loops.isBusy() }) {
			continue
		}
		f := newFault(kindSpin, g, "this loop keeps running without a pause")
		f.at = g.loops.loops[len(g.loops.loops)-1]
		f.places = slices.Clone(g.loops.loops)
		f.isCertain = g.loops.snapshots >= minSnapshots && g.loops.running >= 2 && r.state.last.Sub(g.loops.since) >= r.patience
		return f
	}
	return nil
}
