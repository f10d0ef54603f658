package unreleased

import (
	_ "embed"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the unreleased rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	lent := borrowings(f)
	for _, r := range f.Runs {
		if !r.CanceledBefore(r.Return) || r.Cancel.G != r.Main() || f.Exits() || succeeds(r) || endsByCancel(r) {
			continue
		}
		for e := range r.All(sim.Call, sim.Send, sim.Receive, sim.Store) {
			if e.G != r.Main() || e.Index >= r.Cancel.Index || withinOneCallee(r, e) {
				continue
			}
			if what := kept(pass, f, r, e, lent[e.Instr]); what != "" && pass.First(e.Outer().Instr) {
				pass.Report(r.Return.Pos(), "this return on cancel keeps the "+what+" taken earlier, so it is never given back; release it here, or defer the release",
					model.At(e, "the "+what+" is taken"), model.Canceled(r.Cancel), model.At(r.Return, "the function returns, and has neither released it nor handed it on"))
			}
		}
	}
}

// succeeds reports whether the function gets over the cancel, so that it may mean to keep what it has.
func succeeds(r *sim.Run) bool {
	if err := r.Return.Err(); err != nil {
		return !err.NonZero()
	}
	return sim.Any(r.Between(r.Cancel, r.Return, sim.Receive), func(e *sim.Event) bool { return e.G == r.Main() && !e.Ended })
}

// endsByCancel reports whether the cancel is how the function means to end: it
// waits for nothing else, or has handed out the cancel function itself.
func endsByCancel(r *sim.Run) bool {
	source := r.Cancel.Ctx.Source()
	return len(r.Cancel.Cases) == 1 && r.Cancel.MayBlock() || source != nil && source.Cancel != nil && source.Made.Op == contract.WithCancel
}

// withinOneCallee reports whether one call both takes something at e and meets
// the cancel. That is judged in the callee's own runs.
func withinOneCallee(r *sim.Run, e *sim.Event) bool {
	return !e.Frame.Own() && r.Cancel.Under(e.Outer())
}

// kept names what e takes and the run does not give back, if anything.
func kept(pass *model.Pass, f *sim.Function, r *sim.Run, e *sim.Event, borrows bool) string {
	switch {
	case e.Kind == sim.Call && r.Leaks(e) && isReleasedElsewhere(f, e) && (r.Cancel.Ctx != nil || !e.InLoop()), borrows && len(e.Results) > 0 && e.Succeeded() != nil && !e.Results[0].Escaped():
		return "resource"
	case len(e.Args) == 0 || !e.Args[0].Given() || mayBeUndone(r, e):
	case e.Kind == sim.Call && e.Args[0].Holder() == e && alwaysTakes(r, e):
		if e.Op == contract.Acquire {
			return "token"
		}
		return "lock"
	case isToken(pass, r, e):
		return "token"
	case isEntry(r, e):
		return "table entry"
	case isFlag(f, r, e):
		return "busy flag"
	}
	return ""
}

// alwaysTakes reports whether the function itself takes the lock, or gets it from a helper that always does.
func alwaysTakes(r *sim.Run, e *sim.Event) bool {
	return e.Frame.Own() || r.Guard(e, func(branch *sim.Event) bool { return branch.Guessed && branch.Frame == e.Frame }) == nil
}

// mayBeUndone reports whether code that is not followed is later given what e
// acts on, or is a method of what that is a part of.
func mayBeUndone(r *sim.Run, e *sim.Event) bool {
	return sim.Any(r.After(e, sim.Call), func(later *sim.Event) bool {
		return later.Callee != nil && !later.Effect.Has(contract.Listed) && len(later.Args) > 0 && e.Args[0].Within(later.Args[0]) ||
			later.Op == contract.None && !later.Effect.Has(contract.Pure) && slices.Contains(later.Args, e.Args[0])
	}) || slices.ContainsFunc(r.Goroutines, func(g *sim.Goroutine) bool { return g.Cut }) ||
		slices.ContainsFunc(r.Return.Args, func(v *sim.Value) bool { return v.Type != nil && contract.IsFunc(v.Type) && !v.IsZero() })
}

// isReleasedElsewhere reports whether some run releases or hands on what e opens, so that the function owns it.
func isReleasedElsewhere(f *sim.Function, e *sim.Event) bool {
	return f.Does(func(r *sim.Run, other *sim.Event) bool {
		return other.Instr == e.Instr && r.Return != nil && other.Opened() != nil && !r.Leaks(other)
	})
}

// borrowings returns the calls that get a value which a run with no cancel gives back to the same place.
func borrowings(f *sim.Function) map[ssa.Instruction]bool {
	calls := map[ssa.Instruction]bool{}
	for _, r := range f.Runs {
		for back := range r.All(sim.Call) {
			if r.Cancel != nil || len(back.Args) != 2 || len(back.Results) > 0 || back.Receiver() == nil || back.Effect.Has(contract.Listed) {
				continue
			}
			if v := back.Args[1]; v.Made != nil && v.Made.Kind == sim.Call && v.Made.Receiver() == back.Receiver() && slices.Index(v.Made.Results, v) == 0 && !v.IsInteger() {
				calls[v.Made.Instr] = true
			}
		}
	}
	return calls
}

// isToken reports whether e fills or empties a place in a channel that serves
// as a semaphore or a pool, and the run does not undo that.
func isToken(pass *model.Pass, r *sim.Run, e *sim.Event) bool {
	if e.Kind != sim.Send && e.Kind != sim.Receive || e.Ctx != nil || e.InLoop() && e.Kind == sim.Receive {
		return false
	}
	ch, balance := e.Args[0], 0
	for other := range r.All(sim.Send, sim.Receive) {
		if other.Args[0] == ch && other.Kind == e.Kind {
			balance++
		} else if other.Args[0] == ch {
			balance--
		}
	}
	if e.Kind == sim.Receive {
		return balance > 0 && len(e.Results) > 0 && contract.IsResource(e.Results[0].Type) && !e.Results[0].Escaped() &&
			!sim.Any(r.After(e, sim.Call), func(later *sim.Event) bool { return later.Releases(e.Results[0]) })
	}
	// A token is given back by a plain receive, outside any loop, whose value nobody wants.
	return balance > 0 && slices.ContainsFunc(pass.Aliases.Of(ch.Source).Receives, func(op alias.Op) bool {
		recv, ok := op.Instr.(*ssa.UnOp)
		return ok && len(*recv.Referrers()) == 0 && pass.Loops(recv.Parent())[recv.Block().Index] == nil
	})
}

// isEntry reports whether e adds a channel of the function's own to a table,
// the function gives up waiting on it, and the table is not changed again.
func isEntry(r *sim.Run, e *sim.Event) bool {
	table := e.Args[0]
	switch {
	case e.Op == contract.Register, e.Kind == sim.Store && e.Args[1].Made.Calls("append"):
	case e.Kind == sim.Store && table.Field == nil && table.Owner != nil:
		table = table.Owner
	default:
		return false
	}
	added := e.Args[len(e.Args)-1]
	waiter := slices.IndexFunc(r.Cancel.Cases, func(c sim.Case) bool {
		return c.Sent == nil && !c.Chan.Outside && c.Chan.DoneOf() == nil && added.Holds(c.Chan)
	})
	shared := r.Guard(e, func(branch *sim.Event) bool { // it is added only if there is none
		return branch.Args[0].Origin(func(v *sim.Value) bool { return v == table }) != nil
	})
	return waiter >= 0 && shared == nil && len(r.Goroutines) == 1 && !sim.Any(r.After(e, sim.Call, sim.Store, sim.Load), func(later *sim.Event) bool {
		return later.Kind != sim.Load && later.Instr != e.Instr && len(later.Args) > 0 && later.Args[0].Within(table) ||
			later.Kind == sim.Load && r.CanceledBefore(later) && table.Within(later.Args[0]) && later.Args[0].Field != nil
	})
}

// isFlag reports whether e sets a flag that a run with no cancel clears again, and this run does not.
func isFlag(f *sim.Function, r *sim.Run, e *sim.Event) bool {
	sets := func(e *sim.Event, to bool) bool {
		if e.Kind != sim.Store && e.Op != contract.Atomic || len(e.Args) < 2 || e.Args[0].Field == nil {
			return false
		}
		v := e.Args[len(e.Args)-1]
		return v.Type != nil && types.Identical(v.Type.Underlying(), types.Typ[types.Bool]) && (to && v.NonZero() || !to && v.IsZero())
	}
	clears := func(r *sim.Run, set *sim.Event) bool {
		return sim.Any(r.After(set), func(later *sim.Event) bool { return sets(later, false) && later.Args[0] == set.Args[0] })
	}
	failed := len(e.Results) > 0 && e.Results[0].IsZero() // a CompareAndSwap
	return sets(e, true) && !failed && !clears(r, e) && f.Does(func(other *sim.Run, set *sim.Event) bool {
		return other.Cancel == nil && set.Instr == e.Instr && sets(set, true) && clears(other, set)
	})
}
