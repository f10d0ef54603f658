package spinloop

import (
	_ "embed"
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the spinloop rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for runs := range f.ByCancel() {
		r := runs[0]
		// A context in a package-level variable ends only with the program.
		if root := r.Cancel.Ctx.Root(); root == nil || !r.Cancel.Checks() && root.Value != nil && root.Value.Global() != "" {
			continue
		}
		// The loop must go on whichever way the branches after the cancel go.
		round := endless(r)
		if round != nil && !slices.ContainsFunc(runs, func(r *sim.Run) bool { return endless(r) == nil }) {
			report(pass, r, round)
		} else if round := breaksOnlySelect(pass, r); round != nil {
			report(pass, r, round)
		}
	}
}

// endless returns the start of a round of a loop that notices the cancel again
// and again, until the run gives up on it. It returns nil if there is none.
func endless(r *sim.Run) *sim.Event {
	seen := r.Cancel
	var rounds []*sim.Event // the last rounds of the last loop that the goroutine was in
	var last *sim.Event
	for e := range r.After(seen) {
		if e.G == seen.G {
			last = e
		}
	}
	if last == nil || last.Kind != sim.Repeat || !seen.G.Cut || !last.Frame.Own() || seen.In(last.Frame) == nil || !last.Loop.Has(seen.In(last.Frame).Instr.Block()) {
		return nil
	}
	for e := range r.After(seen, sim.Repeat) {
		if e.Frame == last.Frame && e.Loop == last.Loop {
			rounds = append(rounds, e)
		}
	}
	if len(rounds) < 3 {
		return nil
	}
	for i := len(rounds) - 2; i < len(rounds); i++ {
		round := r.Between(rounds[i-1], rounds[i])
		if !sim.Any(round, func(e *sim.Event) bool { return e.G == seen.G && e.Ended && e.Ctx.End() == seen }) ||
			sim.Any(round, func(e *sim.Event) bool { return e.G == seen.G && mayEndLater(e, last.Loop, seen) }) {
			return nil
		}
	}
	return rounds[0]
}

// mayEndLater reports whether e shows that a later round of the loop may be its
// last. The loop may count its rounds, or it may answer a failed call by
// looking at another context, which the same cancel may end. Or it may only
// note the cancel, and drain a channel until other goroutines finish. Or it may
// have a condition, which the owner of a context in a field may change as it cancels.
func mayEndLater(e *sim.Event, loop *sim.Loop, seen *sim.Event) bool {
	if e.Kind != sim.Branch {
		other := func(ctx *sim.Context) bool { return ctx.MayEnd() && ctx.End() == nil }
		recv, plain := e.Instr.(*ssa.UnOp)
		drains := (seen.Op == contract.Err || seen.Checks() && plain && recv.CommaOk) && e.MayBlock() && !e.Ended && !e.Args[0].IsTimer()
		watchesOther := e.Checks() && other(e.Ctx) || slices.ContainsFunc(e.Cases, func(c sim.Case) bool { return other(c.Chan.DoneOf()) })
		return drains || watchesOther && (!seen.Checks() || !seen.Frame.Own())
	}
	x, y, _ := e.Args[0].Compares()
	if owned := seen.Ctx.Root().Value; e.Leaves() == loop && owned != nil && owned.Field != nil && (x == nil || !contract.IsError(x.Type)) {
		return true
	}
	if x == nil || !x.IsInteger() || e.Leaves() != nil && e.Leaves() != loop {
		return false
	}
	counts := func(v *sim.Value) bool {
		_, computed := v.Source.(*ssa.BinOp)
		return computed && (e.Leaves() != nil || contract.TypeName(v.Type) != "time.Duration")
	}
	return counts(x) || counts(y)
}

// breaksOnlySelect returns the next round of a loop whose Done case ends in a
// break, if the loop's work goes on after that. It does not if the loop has a way
// out that the cancel may open, such as the error of a stream that has the context.
func breaksOnlySelect(pass *model.Pass, r *sim.Run) *sim.Event {
	seen := r.Cancel
	if !seen.Frame.Own() || seen.InnermostLoop() == nil || lastBreak(pass, seen) == nil {
		return nil
	}
	round := sim.Find(r.After(seen, sim.Repeat), func(e *sim.Event) bool { return e.Frame == seen.Frame && e.Loop == seen.InnermostLoop() })
	if round == nil || !sim.Any(r.After(round, sim.Receive), func(e *sim.Event) bool { return e.Instr == seen.Instr && e.Ended }) ||
		sim.Any(r.Between(seen, round, sim.Branch), func(e *sim.Event) bool { return e.Leaves() == round.Loop && e.Args[0].MadeUnder(seen.Ctx) }) {
		return nil
	}
	return round
}

// lastBreak returns the unlabeled break that ends the case of a select that e takes, or nil.
func lastBreak(pass *model.Pass, e *sim.Event) *ast.BranchStmt {
	clause, _ := model.Enclosing[*ast.CommClause](pass, e.Pos())
	if e.Kind != sim.Receive || clause == nil || len(clause.Body) == 0 || e.Pos() > clause.Colon {
		return nil
	}
	if last, ok := clause.Body[len(clause.Body)-1].(*ast.BranchStmt); ok && last.Tok == token.BREAK && last.Label == nil {
		return last
	}
	return nil
}

func report(pass *model.Pass, r *sim.Run, round *sim.Event) {
	seen, pos := r.Cancel, r.Cancel.Pos()
	message := "the loop goes on after this has seen the cancel, so it runs hot or keeps working; return, or break out of the loop by its label"
	if !seen.Checks() {
		if sim.Any(r.After(seen, sim.Receive), func(e *sim.Event) bool { return e.Ended && e.Frame.Own() && e.G == seen.G }) {
			return // the finding belongs to that case
		}
		message = "once the context has ended this call always fails, and the loop tries again forever; leave the loop when ctx.Err() is not nil"
		pos = seen.In(round.Frame).Pos()
	}
	if seen.Kind == sim.Call { // point at the last test of the error, or at the lone statement that it leads to
		for e := range r.Between(seen, round, sim.Branch) {
			if stmt, _ := model.Enclosing[*ast.IfStmt](pass, e.Pos()); e.Frame == round.Frame && e.Args[0].Cause != nil && stmt != nil {
				pos = stmt.Pos()
				if jump, ok := first(stmt.Body.List).(*ast.BranchStmt); ok && e.Block == e.Instr.Block().Succs[0] {
					pos = jump.Pos()
				}
			}
		}
	}
	stmt := lastBreak(pass, seen)
	if stmt != nil {
		pos = stmt.Pos()
	}
	loop, outer := loopAround(pass, seen.In(round.Frame).Pos())
	again := model.Step{Message: "the loop starts another round, in which the context is still done"}
	if loop != nil {
		again.Pos = loop.Pos()
	}
	sure := !seen.Effect.Has(contract.Assumed | contract.Relays)
	if !pass.First([2]any{round.Loop, sure}) {
		return
	}
	d := pass.ReportAs(sure, pos, message, model.Canceled(seen), again)

	// A return does the same as leaving the loop, if that is the end of a function with no results.
	if body, ok := first(outer).(*ast.BlockStmt); ok && stmt != nil && seen.Frame == round.Frame && seen.Frame.Fn.Signature.Results().Len() == 0 &&
		outer[1] == seen.Frame.Fn.Syntax() && body.List[len(body.List)-1] == loop {
		model.Suggest(d, "Return", stmt.Pos(), stmt.End(), "return")
	}
}

// loopAround returns the innermost loop around pos, and the nodes around that.
func loopAround(pass *model.Pass, pos token.Pos) (ast.Node, []ast.Node) {
	path := pass.Syntax(pos)
	for i, node := range path {
		switch node.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			return node, path[i+1:]
		}
	}
	return nil, nil
}

func first[N ast.Node](nodes []N) (node N) {
	if len(nodes) > 0 {
		node = nodes[0]
	}
	return node
}
