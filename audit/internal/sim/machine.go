package sim

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The bounds on one run.
const (
	maxSteps      = 8000
	maxGoroutines = 24
)

// A machine carries out one run.
type machine struct {
	*Program
	*Run
	chooser

	current *Goroutine
	steps   int32
	rounds  int32 // of all loops
	over    bool  // the program has panicked
	expired bool  // the cancel is a deadline
	facts   map[fact]bool
	globals map[*ssa.Global]*Value
	groups  map[ssa.Value]*Context
}

// A site is the place and the moment of a step.
type site struct {
	g        *Goroutine
	frame    *Frame
	instr    ssa.Instruction
	pos      token.Pos
	parent   *Event
	deferred *Event
}

// A wait is what a blocked goroutine is trying to do.
type wait struct {
	// try reports whether it has done it. last says that no other goroutine can run.
	try       func(last bool) bool
	exchange  *exchange // if it is a channel operation
	call      *Event    // if it is a call
	triedAt   int       // the number of events at the last try
	undecided bool      // it has not chosen to wait since anything changed
	gaveUp    bool      // it went on waiting although no other goroutine could run
}

func (m *machine) emit(at site, kind Kind, args ...*Value) *Event {
	e := &Event{
		Kind: kind, Index: len(m.Events), G: at.g, Frame: at.frame, Instr: at.instr,
		Parent: at.parent, Deferred: at.deferred, Locks: at.g.locks, Args: args, pos: at.pos,
	}
	m.Events = append(m.Events, e)
	return e
}

// await tries w, and blocks the goroutine if that fails.
func (m *machine) await(at site, w *wait) {
	if !w.try(false) {
		at.g.waiting, w.triedAt = w, len(m.Events)
	}
}

// spawn starts a goroutine for the step start. It runs first, unless it is paused.
func (m *machine) spawn(at site, start *Event, body func(site)) *Goroutine {
	g := &Goroutine{Start: start, mayPause: true}
	at.g, at.parent, at.deferred = g, start, nil
	g.waiting = &wait{triedAt: -1, try: func(bool) bool {
		if !m.pauses(at) {
			g.waiting = nil
			body(at)
		}
		return !g.paused
	}}
	m.Goroutines = append(m.Goroutines, g)
	m.over = m.over || len(m.Goroutines) > maxGoroutines
	m.note(at)
	return g
}

// pauses reports whether the goroutine is slow from here on. One goroutine of a
// run can be, from its start or from just after it has waited or looked at a
// context. That is enough to put a cancel between any two of those.
func (m *machine) pauses(at site) bool {
	g := at.g
	if !g.mayPause || g.Start == nil || g.Managed || m.pause != nil || m.Cancel != nil {
		return false
	}
	g.mayPause = false
	if g.paused = m.choose(at, []int{goOnOption, pauseOption}) == 1; g.paused {
		m.pause = m.placeOf(at)
		for _, other := range m.Goroutines { // a cancel may reach them during the pause
			if other != g && other.waiting != nil {
				other.waiting.undecided, other.waiting.triedAt = true, -1
			}
		}
	}
	return g.paused
}

// cut stops following g.
func (m *machine) cut(g *Goroutine) {
	g.Cut, g.done = true, true
	for f := g.top; f != nil; f = f.below {
		for _, v := range f.regs {
			m.escape(v)
		}
	}
	for _, other := range m.Goroutines {
		if other.waiting != nil {
			other.waiting.gaveUp = false
		}
	}
}

func (m *machine) canRun(g *Goroutine) bool {
	return !g.done && (g.waiting == nil || g.waiting.triedAt < len(m.Events))
}

// othersCanRun reports whether a goroutine other than g is not waiting.
func (m *machine) othersCanRun(g *Goroutine) bool {
	return slices.ContainsFunc(m.Goroutines, func(other *Goroutine) bool {
		return other != g && !other.done && (other.waiting == nil || other.paused)
	})
}

// execute runs the goroutines, the newest first, until none can go on.
func (m *machine) execute() {
	newest := func(match func(*Goroutine) bool) *Goroutine {
		for _, g := range slices.Backward(m.Goroutines) {
			if !g.done && match(g) {
				return g
			}
		}
		return nil
	}
	for !m.over && m.steps < maxSteps {
		if g := newest(func(g *Goroutine) bool { return !g.paused && m.canRun(g) }); g != nil {
			m.resume(g, false)
		} else if g := newest(func(g *Goroutine) bool { return g.paused }); g != nil {
			g.paused = false
			m.resume(g, false)
		} else if g := newest(func(g *Goroutine) bool { return !g.waiting.gaveUp }); g != nil {
			g.waiting.gaveUp = true
			m.resume(g, true)
		} else if g := newest(func(g *Goroutine) bool { return g.waiting.mayEnd() }); g != nil {
			m.cut(g)
		} else {
			m.markStuck()
			return
		}
	}
	for _, g := range m.Goroutines {
		if !g.done {
			m.cut(g)
		}
	}
}

// resume runs g until it ends, blocks, pauses or starts another goroutine.
func (m *machine) resume(g *Goroutine, last bool) {
	m.current = g
	count := len(m.Goroutines)
	if w := g.waiting; w != nil {
		if m.steps++; !w.try(last) {
			w.triedAt = len(m.Events)
			return
		}
		if g.waiting == w {
			g.waiting = nil
		}
	}
	for g.top != nil && g.waiting == nil && !g.done && !g.paused && !m.over && len(m.Goroutines) == count && m.steps < maxSteps {
		m.steps++
		m.step(g)
	}
	g.done = g.done || g.top == nil && g.waiting == nil
}

// mayEnd reports whether something that the run has not tried could end the wait.
func (w *wait) mayEnd() bool {
	return w.exchange != nil && slices.ContainsFunc(w.exchange.cases, func(c Case) bool {
		return c.Chan.ch.ctx.MayEnd() || c.Chan.IsTimer() && !c.Chan.ch.off
	})
}

func (m *machine) markStuck() {
	for _, g := range m.Goroutines {
		switch {
		case g.done:
		case g.waiting.exchange == nil:
			g.Stuck = g.waiting.call
		default:
			g.Stuck = m.emit(g.waiting.exchange.at, Blocked)
			if g.Stuck.Cases = g.waiting.exchange.cases; len(g.Stuck.Cases) == 1 {
				g.Stuck.pos = g.Stuck.Cases[0].Pos
			}
		}
	}
}
