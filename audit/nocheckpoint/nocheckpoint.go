package nocheckpoint

import (
	_ "embed"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the nocheckpoint rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	if !hasContext(f.SSA) {
		return
	}
	for _, r := range f.Runs {
		for e := range r.All(sim.Repeat) {
			if !e.Frame.Own() || f.Does(func(_ *sim.Run, step *sim.Event) bool { return bounds(step, e.Loop) || checks(step, e.Loop) }) {
				continue
			}
			for _, instr := range slices.Concat(e.Loop.Head.Instrs, e.Instr.Block().Instrs) {
				if _, isPhi := instr.(*ssa.Phi); !isPhi && instr.Pos().IsValid() {
					if stmt, _ := model.Enclosing[*ast.ForStmt](pass, instr.Pos()); stmt != nil {
						pass.Report(stmt.Pos(), "this loop has no bound and never checks the context, so it goes on computing after a cancel; return ctx.Err() from it once that is not nil")
					}
					break
				}
			}
		}
	}
}

func hasContext(fn *ssa.Function) bool {
	return contract.ContextParam(fn.Signature) >= 0 || fn.Parent() != nil && hasContext(fn.Parent())
}

// checks reports whether e is a step of the loop that may notice the cancel, or that waits.
func checks(e *sim.Event, loop *sim.Loop) bool {
	if !sim.Any(e.Stack(), func(at *sim.Event) bool { return loop.Has(at.Instr.Block()) }) {
		return false
	}
	return len(e.Cases) > 0 || e.Kind == sim.Call && (e.Ctx != nil || e.Err() != nil || e.Op != contract.None || e.Effect.Has(contract.Assumed|contract.Sleeps|contract.Joins) ||
		strings.HasPrefix(e.Name, "time.") || strings.HasPrefix(e.Name, "belay/"))
}

// bounds reports whether e is a test that ends the loop at the end of a count,
// a collection, a list or an iterator.
func bounds(e *sim.Event, loop *sim.Loop) bool {
	if e.Kind != sim.Branch || !loop.Has(e.Instr.Block()) || !slices.ContainsFunc(e.Instr.Block().Succs, func(b *ssa.BasicBlock) bool { return !loop.Has(b) }) {
		return false
	}
	x, y, ordered := e.Args[0].Compares()
	if x == nil { // the answer of a method, or whether there was a value
		_, isOK := e.Args[0].Source.(*ssa.Extract)
		return isOK || e.Args[0].Made != nil && (e.Args[0].Made.Receiver() != nil || e.Args[0].Made.Effect.Has(contract.Listed))
	}
	_, isBasic := x.Type.Underlying().(*types.Basic)
	isLength := x.Made != nil && x.Made.Receiver() != nil || len(x.From) == 1 && x.IsInteger() && !x.From[0].IsInteger() && x.Made == nil && x.Owner == nil
	return !isBasic || ordered && x.IsInteger() || isLength || y.IsZero() && !x.IsInteger()
}
