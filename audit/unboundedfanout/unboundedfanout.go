package unboundedfanout

import (
	_ "embed"
	"go/ast"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/client"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the unboundedfanout rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	if !slices.ContainsFunc(f.SSA.Params, func(p *ssa.Parameter) bool { return contract.IsRequest(p.Type()) || contract.IsExchange(p.Type()) }) {
		return
	}
	for _, r := range f.Runs {
		for e := range r.All(sim.Go, sim.Call) {
			if !starts(r, e) {
				continue
			}
			if input := overInput(r, e); input != nil && !checksSize(r) {
				rounds := model.At(input, "the client decides how many rounds this loop has")
				if loop, _ := model.Enclosing[*ast.RangeStmt](pass, e.Outer().Pos()); !rounds.Pos.IsValid() && loop != nil {
					rounds.Pos = loop.X.Pos()
				}
				pass.Report(e.Pos(), "a goroutine starts for each element of the client's input, so one request can exhaust the server; "+
					"bound them with errgroup's SetLimit or future.Each, or refuse long input",
					rounds, model.At(e, "each round adds a goroutine, and waits for nothing"))
			}
		}
	}
}

// starts reports whether e starts a goroutine however many there are.
func starts(r *sim.Run, e *sim.Event) bool {
	switch {
	case e.Calls("golang.org/x/sync/errgroup.Group.Go"):
		return !e.Args[0].Shared() && !sim.Any(r.All(sim.Call), func(e *sim.Event) bool { return e.Calls("golang.org/x/sync/errgroup.Group.SetLimit") })
	case e.Calls("append"): // to the functions of a combinator, which starts them all
		return sim.Any(r.After(e, sim.Call), func(all *sim.Event) bool {
			return all.Calls("belay/future.All", "belay/future.Settle", "belay/future.Race", "belay/future.Any") && all.Args[1] == e.Results[0]
		})
	}
	return e.Kind == sim.Go || e.Calls("sync.WaitGroup.Go", "belay/future.Go", "belay/future.Spawn", "belay/future.Scope.Go", "belay/future.Set.Go")
}

// overInput returns the step by which the client decides how often start is
// repeated, if the loop does not wait, as it would for room or for a result.
func overInput(r *sim.Run, start *sim.Event) *sim.Event {
	for at := range start.Stack() {
		if at.G != start.G {
			break
		}
		if at.Kind == sim.Call && at.Target != nil && client.Controls(r, at.Target) && !waits(r, start, func(e *sim.Event) bool { return e.Under(at) }) {
			return at // a range over a function
		}
		for loop := at.InnermostLoop(); loop != nil; loop = loop.Outer {
			if waits(r, start, func(e *sim.Event) bool { return e.In(at.Frame) != nil && loop.Has(e.In(at.Frame).Instr.Block()) }) {
				return nil
			}
			if test := sim.Find(r.All(sim.Branch), func(e *sim.Event) bool {
				_, limit, ordered := e.Args[0].Compares()
				return e.Frame == at.Frame && e.Leaves() == loop && (ordered && client.Controls(r, limit) || limit == nil && client.Controls(r, e.Args[0]))
			}); test != nil && !leavesEarly(r, test) {
				return test
			}
		}
	}
	return nil
}

// leavesEarly reports whether something other than test or an error can end the loop of test.
func leavesEarly(r *sim.Run, test *sim.Event) bool {
	return sim.Any(r.All(sim.Branch), func(e *sim.Event) bool {
		x, _, _ := e.Args[0].Compares()
		return e.Instr != test.Instr && e.Frame == test.Frame && e.Leaves() == test.Leaves() && (x == nil || !contract.IsError(x.Type))
	})
}

func waits(r *sim.Run, start *sim.Event, inLoop func(*sim.Event) bool) bool {
	return sim.Any(r.All(sim.Send, sim.Receive, sim.Call), func(e *sim.Event) bool {
		return e.G == start.G && inLoop(e) && (e.MayBlock() || e.Effect.Has(contract.Joins|contract.Sleeps) || e != start && e.Works() && e.Op != contract.Manage ||
			e.Calls("belay/future.Future.Await", "belay/future.Set.Next"))
	})
}

// checksSize reports whether the run compares some size that the client controls with a limit.
func checksSize(r *sim.Run) bool {
	return sim.Any(r.All(sim.Branch), func(e *sim.Event) bool {
		test, ok := e.Args[0].Source.(*ssa.BinOp)
		x, y, ordered := e.Args[0].Compares()
		return ok && ordered && e.Leaves() == nil && !isZero(test.X) && !isZero(test.Y) && (client.Controls(r, x) || client.Controls(r, y))
	})
}

func isZero(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value != nil && c.Value.String() == "0"
}
