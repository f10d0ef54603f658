package unstopped

import (
	_ "embed"
	"go/ast"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
)

//go:embed doc.go
var doc string

// Analyzer is the rule unstopped.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call) {
		if !n.Calls("belay/future.Go") {
			continue
		}
		duty := owner.Duty{From: n, Value: owner.Aliases(n), Releases: []string{"Stop", "Abandon"}}
		awaits, dones := calls(n, "Await"), calls(n, "Done")
		duty.Lapses = func(at *model.Node, p *model.Path) bool {
			return at.Op == model.Recv && slices.ContainsFunc(dones, at.Args[0].Is) ||
				slices.ContainsFunc(awaits, func(await *model.Node) bool {
					err := await.Result(model.Error)
					return at == await && await.Args[1].Endless() || err != nil && p.IsZero(err)
				})
		}
		if duty.Neglected(pass) {
			var fixes []analysis.SuggestedFix
			if len(awaits) > 0 && len(duty.Settlers()) == 0 {
				fixes = deferStop(pass, n)
			}
			pass.Flag(n.Top(), "this task is not always stopped, so it can outlive the function that owns it; defer its Stop, or start it in a future.Scope", fixes...)
		}
	}
}

// calls returns the calls of a method of the task's Future.
func calls(task *model.Node, method string) (found []*model.Node) {
	aliases := owner.Aliases(task)
	for _, n := range task.Flow().All(model.Call) {
		if n.Calls("belay/future.Future."+method) && slices.ContainsFunc(n.Args[0].Origins(), func(o *model.Node) bool { return slices.Contains(aliases, o.Base()) }) {
			found = append(found, n)
		}
	}
	return found
}

// deferStop suggests a defer after "t := future.Go(...)". In a loop the defers
// would pile up, and another goroutine may need the task for longer.
func deferStop(pass *model.Pass, task *model.Node) []analysis.SuggestedFix {
	if !task.Frame.Own() || task.Loop() != nil || slices.ContainsFunc(calls(task, "Await"), func(n *model.Node) bool { return n.Thread() != task.Thread() }) {
		return nil
	}
	path := task.Syntax()
	i := slices.IndexFunc(path, func(n ast.Node) bool { _, ok := n.(ast.Stmt); return ok })
	if i < 0 {
		return nil
	}
	assign, ok := path[i].(*ast.AssignStmt)
	block, inBlock := path[i+1].(*ast.BlockStmt)
	if !ok || !inBlock || len(assign.Lhs) != 1 || assign.Rhs[0].Pos() != task.Pos() {
		return nil
	}
	name, ok := assign.Lhs[0].(*ast.Ident)
	if !ok || pass.TypesInfo.Defs[name] == nil || !strings.HasPrefix(pass.TypesInfo.TypeOf(name).String(), "*"+model.Belay+"future.Task[") {
		return nil
	}
	// The defer goes after any comment on the line.
	file, at := pass.Fset.File(assign.End()), assign.End()
	line, next := file.Line(at), block.Rbrace
	if j := slices.Index(block.List, ast.Stmt(assign)) + 1; j < len(block.List) {
		next = block.List[j].Pos()
	}
	if file.Line(next) == line {
		return nil
	}
	at = file.LineStart(line + 1)
	indent := strings.Repeat("\t", pass.Fset.Position(assign.Pos()).Column-1)
	return model.Fix("Defer Stop", at, at, indent+"defer "+name.Name+".Stop()\n")
}
