// Package sim runs a function on unknown inputs, and records what happens.
//
// A [Run] is one feasible path through a function, the callees in its package
// and the goroutines that they start, with at most one cancel on it. Deferred
// calls, channels, locks, struct fields, flags and small integers behave as in
// Go. [Program.Explore] repeats the run with other choices, until each branch
// has been taken and each context has ended at each place that can notice.
//
// What the simulator does not know can hide a path, but must not make one up:
//
//   - A value that is given to code out of sight escapes. From then on that
//     code may receive from it, release it or change it.
//   - A goroutine that reaches a bound is cut off, and all that it holds escapes.
//   - So is one that branches on what unknown code made of the cancel.
package sim

import (
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// A Run is one path through a function.
type Run struct {
	Events     []*Event
	Goroutines []*Goroutine // the first runs the function itself
	Root       *Frame
	Cancel     *Event // the step at which a context ended or a timer won a select, or nil
	Return     *Event // the function's return, or nil if the run did not get there
}

// A Goroutine is a goroutine of a run.
type Goroutine struct {
	Start   *Event // the go statement or the call that started it; nil for the first
	Managed bool   // a library started it, and waits for it in a way that is not simulated
	Cut     bool   // it was not followed to its end
	Stuck   *Event // the wait that nothing can ever end, or nil

	top      *Frame
	waiting  *wait
	locks    int
	done     bool
	paused   bool // it runs only when no other goroutine can
	mayPause bool
}

// SameStart reports whether g and other, which may be of different runs, are started in the same place.
func (g *Goroutine) SameStart(other *Goroutine) bool {
	return g.Start == other.Start || g.Start != nil && other.Start != nil && g.Start.Instr == other.Start.Instr
}

// A Frame is a call of a function whose code is followed.
type Frame struct {
	Fn     *ssa.Function
	Entry  *Event // nil for the root
	Params []*Value
	Return *Event // nil if the run did not get there

	root   *ssa.Function
	shape  *shape
	place  *place
	depth  int
	below  *Frame
	regs   []*Value
	block  *ssa.BasicBlock
	next   int
	loops  []loopState
	defers []func()
	then   func(*Value)
}

// A Kind says what an event is.
type Kind uint8

// The kinds of event, with their arguments.
const (
	Call    Kind = iota // a call whose code is not followed: the receiver and arguments
	Enter               // a call whose code is followed: the same
	Return              // the results
	Go                  // a go statement
	Defer               // a defer statement
	Send                // the channel and the value
	Receive             // the channel
	Default             // the default case of a select
	Blocked             // a channel operation that never happens
	Close               // the channel
	Stop                // a call of a cancel function, or the end of a group's member or of its Wait
	Load                // the variable
	Store               // the variable and the value
	Branch              // the condition
	Repeat              // the start of another round of a loop
)

// An Event is a step of a run.
type Event struct {
	contract.Contract // of the callee

	Kind     Kind
	Index    int // in Run.Events
	G        *Goroutine
	Frame    *Frame
	Instr    ssa.Instruction
	Parent   *Event // the call or go statement that this step is a part of
	Deferred *Event // for a deferred call, its defer statement
	Locks    int    // the number of locks that G holds

	Callee  *types.Func // nil if a function value is called
	Name    string      // the qualified name of Callee or of a built-in function
	Target  *Value      // the function value that is called, if its code is not known
	Body    *Frame      // the frame that an Enter makes
	Args    []*Value
	Results []*Value
	Ctx     *Context // the context that the step is given or looks at
	Ended   bool     // the step found that Ctx had ended

	Cases []Case // of a channel operation; there is one unless it is a select
	Peer  *Event // the other side of a channel operation, if that is in the run

	Block   *ssa.BasicBlock // where a branch went
	Guessed bool            // the branch could have gone the other way
	Loop    *Loop           // the loop that repeats

	pos token.Pos
}

// A Case is a send or a receive that a goroutine offers.
type Case struct {
	Chan *Value
	Sent *Value // nil for a receive
	Pos  token.Pos
}

// Main returns the goroutine that runs the function itself.
func (r *Run) Main() *Goroutine { return r.Goroutines[0] }

// All returns the events of the given kinds.
func (r *Run) All(kinds ...Kind) iter.Seq[*Event] { return filter(r.Events, kinds) }

// After returns the events that follow e and are of the given kinds, or of any
// kind if none is given.
func (r *Run) After(e *Event, kinds ...Kind) iter.Seq[*Event] {
	return filter(r.Events[e.Index+1:], kinds)
}

// Between is like [Run.After], but stops before end.
func (r *Run) Between(e, end *Event, kinds ...Kind) iter.Seq[*Event] {
	return filter(r.Events[e.Index+1:max(e.Index+1, end.Index)], kinds)
}

func filter(events []*Event, kinds []Kind) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for _, e := range events {
			if (len(kinds) == 0 || slices.Contains(kinds, e.Kind)) && !yield(e) {
				return
			}
		}
	}
}

// Find returns the first of the events that matches, or nil.
func Find(events iter.Seq[*Event], match func(*Event) bool) *Event {
	for e := range events {
		if match(e) {
			return e
		}
	}
	return nil
}

// Any reports whether one of the events matches.
func Any(events iter.Seq[*Event], match func(*Event) bool) bool { return Find(events, match) != nil }

// CanceledBefore reports whether the run's cancel comes no later than e.
func (r *Run) CanceledBefore(e *Event) bool {
	return r.Cancel != nil && e != nil && r.Cancel.Index <= e.Index
}

// Noticed returns the first step at which g noticed the cancel, or nil.
func (r *Run) Noticed(g *Goroutine) *Event {
	if r.Cancel == nil || r.Cancel.G == g {
		return r.Cancel
	}
	return Find(r.After(r.Cancel, Call, Receive), func(e *Event) bool { return e.G == g && e.Ended && e.Ctx.End() == r.Cancel })
}

// Pos returns the position of e, or else that of the nearest call that has one.
func (e *Event) Pos() token.Pos {
	if !e.pos.IsValid() && e.Parent != nil {
		return e.Parent.Pos()
	}
	return e.pos
}

// Stack returns e and the calls and go statements that it is a part of, innermost first.
func (e *Event) Stack() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for at := e; at != nil && yield(at); at = at.Parent {
		}
	}
}

// Under reports whether e is call, or a part of it.
func (e *Event) Under(call *Event) bool {
	return Any(e.Stack(), func(at *Event) bool { return at == call })
}

// Outer returns the step of the root function, or of a literal in it, that e is a part of.
func (e *Event) Outer() *Event {
	return Find(e.Stack(), func(at *Event) bool { return at.Frame.Own() })
}

// In returns the step of frame that e is a part of, or nil.
func (e *Event) In(frame *Frame) *Event {
	return Find(e.Stack(), func(at *Event) bool { return at.Frame == frame })
}

// IsDeferred reports whether e is a part of a deferred call.
func (e *Event) IsDeferred() bool {
	return Any(e.Stack(), func(at *Event) bool { return at.Deferred != nil })
}

// InLoop reports whether e, or a call in its goroutine that it is a part of, is in a loop.
func (e *Event) InLoop() bool {
	return Any(e.Stack(), func(at *Event) bool {
		return at.G == e.G && (e.G.Start == nil || at.Frame != e.G.Start.Frame) && at.InnermostLoop() != nil
	})
}

// InnermostLoop returns the loop of its own function that e is in, or nil.
func (e *Event) InnermostLoop() *Loop { return e.Frame.shape.loops[e.Instr.Block().Index] }

// Calls reports whether e is a call of one of the named functions.
func (e *Event) Calls(names ...string) bool {
	return e != nil && e.Kind == Call && slices.Contains(names, e.Name)
}

// Takes reports whether one of the arguments of e holds v.
func (e *Event) Takes(v *Value) bool {
	return slices.ContainsFunc(e.Args, func(arg *Value) bool { return arg.Holds(v) })
}

// Receiver returns the receiver of a method call, or nil.
func (e *Event) Receiver() *Value {
	if e.Callee == nil || e.Callee.Signature().Recv() == nil || len(e.Args) == 0 {
		return nil
	}
	return e.Args[0]
}

// Err returns the error that a call or a return statement gives, or nil if it has none.
func (e *Event) Err() *Value {
	values := e.Results
	if e.Kind == Return {
		if !contract.ReturnsError(e.Frame.Fn.Signature) {
			return nil
		}
		return e.Args[len(e.Args)-1]
	}
	if len(values) == 0 || !contract.IsError(values[len(values)-1].Type) {
		return nil
	}
	return values[len(values)-1]
}

// Checks reports whether e only looks at its context, by Done or Err.
func (e *Event) Checks() bool { return e.Ctx != nil && (e.Kind == Receive || e.Op == contract.Err) }

// Works reports whether e is a call that its context can cut short.
func (e *Event) Works() bool {
	return e.Kind == Call && e.Ctx != nil && e.Effect.Has(contract.Watches) && e.Op != contract.Err && e.Op != contract.AfterFunc
}

// Watches reports whether e is a channel operation or a call that ends when ctx does.
func (e *Event) Watches(ctx *Context) bool {
	return e.Kind == Call && e.Effect.Has(contract.Watches) && e.Ctx.Under(ctx) ||
		slices.ContainsFunc(e.Cases, func(c Case) bool { return c.Chan.DoneOf().Under(ctx) })
}

// Offers reports whether e is a channel operation with a case for ch.
func (e *Event) Offers(ch *Value) bool {
	return slices.ContainsFunc(e.Cases, func(c Case) bool { return c.Chan == ch })
}

// MayBlock reports whether e is a channel operation that has no default case.
func (e *Event) MayBlock() bool {
	sel, ok := e.Instr.(*ssa.Select)
	return len(e.Cases) > 0 && (!ok || sel.Blocking)
}

// Own reports whether f is a call of the root function or of a literal in it.
func (f *Frame) Own() bool {
	for fn := f.Fn; fn != nil; fn = fn.Parent() {
		if fn == f.root {
			return true
		}
	}
	return false
}
