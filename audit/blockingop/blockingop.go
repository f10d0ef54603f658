package blockingop

import (
	_ "embed"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the blockingop rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	woken := wakesOnCancel(f)
	for _, r := range f.Runs {
		if stuck := r.Main().Stuck; stuck != nil && outlastsContext(f, r, stuck) {
			report(pass, stuck, "wait", model.Canceled(r.Cancel), model.At(stuck.Peer, "another goroutine takes the lock, and ends without releasing it"),
				model.At(stuck, "no goroutine is left that can end this wait"))
		}
		if ctx := r.InScope(); r.Cancel == nil && ctx != nil && !cannotEnd(r) && !woken {
			for e := range r.All(sim.Call, sim.Send, sim.Receive) {
				if what := waits(r, e); what != "" && e.G == r.Main() && !isReportedInCallee(e) {
					report(pass, e, what, model.At(e, "the function is in this "+what+" when its context is canceled, and stays there"))
				}
			}
		}
	}
}

func report(pass *model.Pass, e *sim.Event, what string, witness ...model.Step) {
	at, advice := e.Outer(), "select on ctx.Done() too"
	if what == "sleep" {
		advice = "select on a timer and ctx.Done()"
	}
	if at != e || e.Kind == sim.Call && !e.Effect.Has(contract.Listed) {
		what += ", in " + model.Callee(at) + ","
	}
	pos := at.Pos()
	if len(at.Cases) > 1 {
		pos = at.Instr.Pos()
	}
	pass.Report(pos, "this "+what+" cannot be ended by the context, so a canceled call hangs here; "+advice, witness...)
}

// outlastsContext reports whether the cancel has left the function stuck, or it
// has a context and waits for a timer that will not fire.
func outlastsContext(f *sim.Function, r *sim.Run, stuck *sim.Event) bool {
	return r.Cancel != nil && r.Cancel.Ctx != nil && !stuckAnyway(f, stuck) || r.InScope() != nil && len(stuck.Cases) > 0 && stuck.Cases[0].Chan.IsTimer()
}

// stuckAnyway reports whether the function is stuck at the same place in a run with no cancel.
func stuckAnyway(f *sim.Function, stuck *sim.Event) bool {
	return slices.ContainsFunc(f.Runs, func(r *sim.Run) bool {
		return r.Cancel == nil && r.Main().Stuck != nil && r.Main().Stuck.Instr == stuck.Instr
	})
}

// cannotEnd reports whether the run has found that its context has no Done channel.
func cannotEnd(r *sim.Run) bool {
	return sim.Any(r.All(sim.Branch), func(e *sim.Event) bool {
		x, _, _ := e.Args[0].Compares()
		return x != nil && x.DoneOf() != nil && x.IsZero()
	})
}

// wakesOnCancel reports whether another goroutine acts on the cancel, as it would to end a wait.
func wakesOnCancel(f *sim.Function) bool {
	return f.Does(func(r *sim.Run, e *sim.Event) bool {
		return r.CanceledBefore(e) && r.Cancel.Kind == sim.Receive && e.G == r.Cancel.G && e.G != r.Main() && (e.Kind == sim.Call || e.Kind == sim.Close) && !e.IsDeferred()
	})
}

// isReportedInCallee reports whether e is in a callee that has a context of its own, or in work that is shared.
func isReportedInCallee(e *sim.Event) bool {
	return sim.Any(e.Stack(), func(at *sim.Event) bool {
		return at.Op == contract.Once || at.Op == contract.Share || !at.Frame.Own() && contract.ContextParam(at.Frame.Fn.Signature) >= 0
	})
}

// waits names the kind of wait that e is, if no context can end it.
func waits(r *sim.Run, e *sim.Event) string {
	switch {
	case e.Kind == sim.Call && e.Ctx != nil, e.Kind != sim.Call && !e.MayBlock():
	case e.Effect.Has(contract.Sleeps), len(e.Cases) == 1 && e.Cases[0].Chan.IsTimer():
		return "sleep"
	case e.Kind == sim.Call && e.Op != contract.Wait:
		if e.Effect.Has(contract.Joins) && e.Effect.Has(contract.Listed) {
			return "wait"
		}
	case slices.ContainsFunc(e.Cases, func(c sim.Case) bool { return c.Chan.DoneOf() != nil || c.Chan.IsTimer() }), returnsToken(r, e):
	case e.Args[0].Given() && (e.Kind != sim.Call || len(e.Args[0].Members()) == 0):
		if _, captured := e.Args[0].Root().Source.(*ssa.FreeVar); !captured { // else the function around it may be waiting
			return "wait"
		}
	case slices.ContainsFunc(r.Goroutines, func(g *sim.Goroutine) bool { return g != e.G && e.Joins(g) && ignoresContext(r, g) }):
		return "wait"
	}
	return ""
}

// returnsToken reports whether e undoes an earlier operation on the same channel.
func returnsToken(r *sim.Run, e *sim.Event) bool {
	return e.Kind != sim.Call && sim.Any(r.All(sim.Send, sim.Receive), func(earlier *sim.Event) bool {
		return earlier.Index < e.Index && earlier.G == e.G && earlier.Kind != e.Kind && earlier.Args[0] == e.Args[0]
	})
}

// ignoresContext reports whether g does slow work, and nothing that a context or a signal could end.
func ignoresContext(r *sim.Run, g *sim.Goroutine) bool {
	slow := false
	for e := range r.All(sim.Call, sim.Receive, sim.Send, sim.Default) {
		switch {
		case e.G != g:
		case e.Ctx != nil || len(e.Cases) > 1 || e.Kind == sim.Receive && e.Peer != nil:
			return false
		case waits(r, e) != "" || e.Effect.Has(contract.Assumed|contract.Network|contract.Reads):
			slow = true
		}
	}
	return slow
}
