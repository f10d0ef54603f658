package iseof

import (
	_ "embed"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the iseof rule.
var Analyzer = model.Rule(doc, check)

const message = "errors.Is also matches a cancellation whose cause is io.EOF, which then passes for a clean end; compare with err == io.EOF"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			if e.Op != contract.ErrorsIs || e.Args[1].Global() != "io.EOF" || !fromStream(e.Args[0]) {
				continue
			}
			d := pass.Report(e.Pos(), message,
				model.At(e.Args[0].Made, "this error is io.EOF at the end of the stream, and wraps the cause of a cancel"), model.At(e, "errors.Is cannot tell the two apart"))
			// A helper, or a variable, may also see errors that are wrapped.
			if call, ok := e.Instr.(*ssa.Call); ok && e.Frame.Entry == nil && call.Call.Args[0] == e.Args[0].Source {
				suggestComparison(pass, d, e)
			}
		}
	}
}

// fromStream reports whether err is the very error of something that ends with io.EOF.
func fromStream(err *sim.Value) bool {
	switch call := err.Made; {
	case call == nil:
		return false
	case call.Calls("belay/select.On"):
		return endsWithEOF(call.Args[0].Type)
	case call.Target != nil:
		return call.Target.Made.Calls("belay/stream.Stream.All")
	default:
		return call.Receiver() != nil && call.Ctx != nil && endsWithEOF(call.Callee.Signature().Recv().Type())
	}
}

func endsWithEOF(t types.Type) bool {
	return slices.Contains([]string{"belay/stream.Stream", "belay/stream.Queue", "belay/stream.Reader", "belay/future.Set"}, contract.TypeName(t))
}

// suggestComparison suggests == in place of the call e, where that needs no parentheses.
func suggestComparison(pass *model.Pass, d *analysis.Diagnostic, e *sim.Event) {
	call, outer := model.Enclosing[*ast.CallExpr](pass, e.Pos())
	if _, plain := call.Args[0].(*ast.Ident); !plain {
		return
	}
	op, whole := " == ", ast.Node(call)
	if _, ok := outer[0].(*ast.UnaryExpr); ok {
		op, whole, outer = " != ", outer[0], outer[1:]
	}
	switch parent := outer[0].(type) {
	case *ast.UnaryExpr, *ast.DeferStmt, *ast.ExprStmt:
		return
	case *ast.BinaryExpr:
		if parent.Op != token.LAND && parent.Op != token.LOR {
			return
		}
	}
	model.Suggest(d, "Compare with io.EOF", whole.Pos(), whole.End(), types.ExprString(call.Args[0])+op+types.ExprString(call.Args[1]))
}
