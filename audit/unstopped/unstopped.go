package unstopped

import (
	_ "embed"
	"go/ast"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the unstopped rule.
var Analyzer = model.Rule(doc, check)

const message = "this task is not always stopped, so it can outlive the function that owns it; defer its Stop, or start it in a future.Scope"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			if !e.Effect.Has(contract.StartsTask) || contract.TypeName(e.Results[0].Type) != "belay/future.Task" {
				continue
			}
			task := e.Results[0]
			stops := owner.Methods(task, "Stop", "Abandon")
			resource := owner.Resource{Made: e, Value: task, Released: func(e *sim.Event) bool { return stops(e) || joins(e, task) }}
			if d := resource.Report(pass, f, r, message); d != nil && onlyAwaited(f, e) {
				suggestStop(pass, d, e)
			}
		}
	}
}

// joins reports whether e shows that the task has ended.
func joins(e *sim.Event, task *sim.Value) bool {
	if e.Kind == sim.Receive {
		done := e.Args[0].Made
		return done.Calls("belay/future.Future.Done") && done.Args[0].Within(task)
	}
	return e.Calls("belay/future.Future.Await") && e.Args[0].Within(task) && (!e.Ctx.MayEnd() || e.Err().IsZero())
}

// onlyAwaited reports whether the goroutine that starts the task awaits it, and
// no run stops it, hands it on or awaits it elsewhere.
func onlyAwaited(f *sim.Function, start *sim.Event) (awaited bool) {
	other := f.Does(func(_ *sim.Run, e *sim.Event) bool {
		if e.Receiver() == nil || e.Receiver().Root().Made == nil || e.Receiver().Root().Made.Instr != start.Instr {
			return false
		}
		task := e.Receiver().Root()
		awaited = awaited || e.Calls("belay/future.Future.Await")
		return e.G != task.Made.G || task.Escaped() || e.Calls("belay/future.Task.Stop", "belay/future.Task.Abandon")
	})
	return awaited && !other
}

// suggestStop suggests a defer after "t := future.Go(...)". In a loop the defers would pile up.
func suggestStop(pass *model.Pass, d *analysis.Diagnostic, start *sim.Event) {
	stmt, outer := model.Enclosing[ast.Stmt](pass, start.Pos())
	assign, ok := stmt.(*ast.AssignStmt)
	if !ok || !start.Frame.Own() || start.InLoop() || len(assign.Lhs) != 1 || assign.Rhs[0].Pos() != d.Pos {
		return
	}
	block, inBlock := outer[0].(*ast.BlockStmt)
	name, ok := assign.Lhs[0].(*ast.Ident)
	if !ok || !inBlock || pass.Info().Defs[name] == nil || contract.TypeName(pass.Info().TypeOf(name)) != "belay/future.Task" {
		return
	}
	// The defer goes after any comment on the line.
	file, next := pass.Fset().File(assign.End()), block.Rbrace
	if i := slices.Index(block.List, stmt) + 1; i < len(block.List) {
		next = block.List[i].Pos()
	}
	if line := file.Line(assign.End()); file.Line(next) != line {
		at, indent := file.LineStart(line+1), strings.Repeat("\t", pass.Fset().Position(assign.Pos()).Column-1)
		model.Suggest(d, "Defer Stop", at, at, indent+"defer "+name.Name+".Stop()\n")
	}
}
