package sim

import (
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The bounds on the exploration of one function.
const (
	maxTotalSteps     = 40_000
	maxRunsPerCancel  = 30
	maxCancelsPerCall = 4
	maxExtraRuns      = 16 // of each of the two lowest priorities
)

// A Function is what the exploration of a function has found.
type Function struct {
	SSA  *ssa.Function
	Runs []*Run
	// Complete reports that the runs take every branch of the function itself
	// that can be taken with no cancel.
	Complete bool

	cancels []*cancelGroup
}

// A cancelGroup holds the runs that have the same cancel.
type cancelGroup struct {
	runs    []*Run
	pending int // the choices after the cancel that have not been tried
}

// ByCancel returns, for each cancel, the runs that have it. It leaves out a
// cancel unless they take every branch that can follow.
func (f *Function) ByCancel() iter.Seq[[]*Run] {
	return func(yield func([]*Run) bool) {
		for _, group := range f.cancels {
			if group.pending == 0 && !yield(group.runs) {
				return
			}
		}
	}
}

// Does reports whether any run has an event that matches.
func (f *Function) Does(match func(*Run, *Event) bool) bool {
	return slices.ContainsFunc(f.Runs, func(r *Run) bool {
		return slices.ContainsFunc(r.Events, func(e *Event) bool { return match(r, e) })
	})
}

// A place is an instruction, with the calls that lead to it.
type place struct{ hash uint64 }

type placeKey struct {
	call  *place
	instr ssa.Instruction
}

// The options of a choice are numbered so that they can be compared between runs.
const (
	goOnOption   = 1 << 10
	pauseOption  = goOnOption + 1
	cancelOption = 1 << 11 // the options from here up are cancels
)

// A choice is an option that a run can take at some place.
type choice struct {
	place  *place
	option int
	cancel *cancelGroup // the cancel that comes before it
	pause  *place       // the pause that comes before a cancel
	state  uint64       // zero, or what the run has started, deferred and acquired before it
}

// A plan is the start of a run: the choices of an earlier one, and then another.
type plan struct {
	script []uint8
	last   uint8
	choice choice
}

// The priorities of plans, highest first.
const (
	afterCancel = iota
	ownCode
	calleeCode
	combination
	priorities
)

// An explorer holds what the runs of one function have tried, and what is left.
type explorer struct {
	places  map[placeKey]*place
	tried   map[choice]bool
	planned map[choice]bool
	plans   [priorities][]plan
	runs    [priorities]int
	entered map[choice]int // the number of cancels and pauses planned in each call that the function makes
	groups  map[choice]*cancelGroup
}

// A chooser makes the choices of one run.
type chooser struct {
	*explorer
	script []uint8 // the choices made, and those that the plan has yet to make
	made   int
	group  *cancelGroup
	pause  *place
	state  uint64
}

// Explore runs fn again and again. The first run takes the likeliest option at
// each choice. Each later run follows an earlier one up to an option that no
// run has taken, and goes on from there with the likeliest. So the number of
// runs grows with the number of branches, and not with that of paths.
func (p *Program) Explore(fn *ssa.Function) *Function {
	x := &explorer{places: map[placeKey]*place{}, tried: map[choice]bool{}, planned: map[choice]bool{}, entered: map[choice]int{}, groups: map[choice]*cancelGroup{}}
	f := &Function{SSA: fn}
	var script []uint8
	for steps := 0; ; {
		m := &machine{
			Program: p, Run: &Run{}, chooser: chooser{explorer: x, script: script},
			facts: map[fact]bool{}, globals: map[*ssa.Global]*Value{}, groups: map[ssa.Value]*Context{},
		}
		m.start(fn)
		m.execute()
		if f.Runs = append(f.Runs, m.Run); m.group != nil {
			if m.group.runs = append(m.group.runs, m.Run); len(m.group.runs) == 1 {
				f.cancels = append(f.cancels, m.group)
			}
		}
		next, priority := x.next()
		if steps += int(m.steps); priority == priorities || steps > maxTotalSteps {
			f.Complete = priority > ownCode
			return f
		}
		if priority == afterCancel {
			next.choice.cancel.pending--
		}
		script = append(slices.Clone(next.script), next.last)
	}
}

// next removes and returns the best plan that is left, with its priority.
func (x *explorer) next() (plan, int) {
	for priority := range x.plans {
		for len(x.plans[priority]) > 0 && (priority <= ownCode || x.runs[priority] < maxExtraRuns) {
			p := x.plans[priority][0]
			x.plans[priority] = x.plans[priority][1:]
			switch group := p.choice.cancel; {
			case x.tried[p.choice] && priority == afterCancel:
				group.pending--
			case !x.tried[p.choice] && (priority != afterCancel || len(group.runs) < maxRunsPerCancel):
				x.runs[priority]++
				return p, priority
			}
		}
	}
	return plan{}, priorities
}

func (c *chooser) placeOf(at site) *place {
	key := placeKey{at.frame.place, at.instr}
	if c.places[key] == nil {
		n := uint64(len(c.places)+1) * 0x9e3779b97f4a7c15
		c.places[key] = &place{(n ^ n>>29) * 0xbf58476d1ce4e5b9}
	}
	return c.places[key]
}

// note records a step after which the same choices may end differently.
func (c *chooser) note(at site) { c.state += c.placeOf(at).hash }

// choose returns the index of one of the options. The first is the likeliest.
func (c *chooser) choose(at site, options []int) int {
	if len(options) == 1 {
		return 0
	}
	planned := c.made < len(c.script)
	if !planned {
		c.script = append(c.script, 0)
	}
	taken, here := int(c.script[c.made]), c.placeOf(at)
	if c.made++; c.made == len(c.script) {
		for i, option := range options {
			c.consider(at, here, option, i, i == taken)
		}
	}
	if options[taken] >= cancelOption {
		key := choice{place: here, option: options[taken], pause: c.pause}
		if c.groups[key] == nil {
			c.groups[key] = &cancelGroup{}
		}
		c.group = c.groups[key]
	}
	return taken
}

// consider marks the option at an index as tried if it is taken, and otherwise
// plans a run that takes it.
func (c *chooser) consider(at site, here *place, option, index int, taken bool) {
	plain := choice{place: here, option: option, cancel: c.group}
	if option >= cancelOption {
		plain.pause = c.pause
	}
	combined := plain
	combined.state, combined.pause = c.state|1, c.pause
	if taken {
		c.tried[plain], c.tried[combined] = true, true
		return
	}
	key, priority := plain, calleeCode
	switch {
	case c.tried[plain] || c.planned[plain]:
		if key, priority = combined, combination; c.state == 0 || option < goOnOption && !at.frame.Own() {
			return
		}
	case c.group != nil:
		priority = afterCancel
		c.group.pending++
	case at.frame.Own():
		priority = ownCode
	case option >= goOnOption: // to the function, most cancels in one callee look alike
		outer := at.parent.Outer()
		call := choice{place: c.placeOf(site{frame: outer.Frame, instr: outer.Instr}), pause: plain.pause}
		if c.entered[call]++; c.entered[call] <= maxCancelsPerCall {
			priority = ownCode
		}
	case !at.frame.shape.concurrent && at.frame.depth > 1:
		return
	}
	if !c.tried[key] && !c.planned[key] {
		c.planned[key], c.planned[combined] = true, true
		c.plans[priority] = append(c.plans[priority], plan{c.script[:c.made-1], uint8(index), key})
	}
}
