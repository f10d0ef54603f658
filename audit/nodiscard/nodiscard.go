package nodiscard

import (
	_ "embed"
	"go/types"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the nodiscard rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			var message string
			switch {
			case e.Calls("belay/future.Race", "belay/future.Any", "belay/future.All", "belay/future.Map"),
				e.Calls("belay/future.Fanout.Race", "belay/future.Fanout.Any", "belay/future.Fanout.All") && !mayDiscard(e.Args[0]):
				message = e.Callee.Name() + " drops the results that it does not return, so nobody closes them; use a future.Fanout whose Discard does"
			case e.Calls("belay/future.Go", "belay/future.Spawn", "belay/pool.Submit") && !handlesResult(f, e):
				message = "this task has no discard hook, so nobody closes a result that comes after a canceled Await; close it in OnDiscard, and defer Stop"
			case e.Calls("belay/future.Set.Close") && e.Ignored():
				message = "Close returns the results that were not taken, and nobody closes them; range over them and close each"
			}
			if message != "" && opens(r, e) {
				pass.Report(e.Pos(), message)
			}
		}
	}
}

// mayDiscard reports whether the Fanout may have a hook.
func mayDiscard(fanout *sim.Value) bool {
	return fanout.Find(func(v *sim.Value) bool {
		return v.Outside && contract.TypeName(v.Type) == "belay/future.Fanout" || v.Type != nil && contract.IsFunc(v.Type) && !v.IsZero()
	}) != nil
}

// handlesResult reports whether, in some run, the task that start starts gets a
// hook, may get one elsewhere, or is certain to have its result received.
func handlesResult(f *sim.Function, start *sim.Event) bool {
	return f.Does(func(r *sim.Run, e *sim.Event) bool {
		if e.Instr != start.Instr || e.Kind != sim.Call || e.Callee != start.Callee {
			return false
		}
		task := e.Results[0]
		return task.Escaped() || sim.Any(r.After(e, sim.Call), func(later *sim.Event) bool {
			return (later.Calls("belay/future.Task.OnDiscard") || later.Calls("belay/future.Future.Await") && !later.Ctx.MayEnd()) && later.Args[0].Within(task)
		})
	})
}

// opens reports whether the functions that the call e runs make values that must be closed.
func opens(r *sim.Run, e *sim.Event) bool {
	followed := false
	for ret := range r.After(e, sim.Return) {
		if ret.Parent != nil && ret.Parent.Parent == e && len(ret.Args) == 2 {
			if v := ret.Args[0]; !v.Given() && !v.IsZero() && contract.IsResource(v.Type) {
				return true
			}
			followed = true
		}
	}
	return !followed && contract.IsResource(resultType(e))
}

// resultType returns the type of the values that the call e gathers.
func resultType(e *sim.Event) types.Type {
	t := e.Results[0].Type
	switch name := e.Callee.Name(); name {
	case "All", "Map", "Close":
		if t = t.Underlying().(*types.Slice).Elem(); name != "Close" {
			return t
		}
	case "Go", "Spawn", "Submit":
		t = t.Underlying().(*types.Pointer).Elem()
	default:
		return t
	}
	return types.Unalias(t).(*types.Named).TypeArgs().At(0) // of a Result or a Task
}
