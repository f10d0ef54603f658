package iseof

import (
	_ "embed"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule iseof.
var Analyzer = model.Rule(doc, check)

const message = "errors.Is also matches a cancellation whose cause is io.EOF, which then passes for a clean end; compare with err == io.EOF"

func check(pass *model.Pass, f *model.Flow) {
	checkTests(pass, f, fromStream)
	for _, n := range f.All(model.Call) {
		if n.Calls("belay/select.On") && n.Args[0].Origin() != nil && ends(n.Args[0].Origin().Type.Name+".") {
			for _, handler := range n.Args[1].Bodies() {
				checkTests(pass, handler.Flow(), func(o *model.Node) bool { return o == handler.Param(model.Error) })
			}
		}
	}
}

// checkTests reports the tests of an error with an origin that matches.
func checkTests(pass *model.Pass, f *model.Flow, matches func(*model.Node) bool) {
	for _, n := range f.All(model.Call) {
		if !n.Calls("errors.Is") || n.Args[1].Op != model.Load || n.Args[1].Args[0].Name != "io.EOF" {
			continue
		}
		origins := n.Args[0].Origins()
		if !slices.ContainsFunc(origins, matches) {
			continue
		}
		// A helper, or a variable, may also see errors that are wrapped.
		if n.Frame == n.Thread().Frame && !slices.ContainsFunc(origins, func(o *model.Node) bool { return !matches(o) }) && n.Frame.Own() {
			pass.Flag(n, message, compare(n)...)
		} else {
			pass.Flag(n, message)
		}
	}
}

func fromStream(o *model.Node) bool {
	if site := o.Frame.Site; o.Op == model.Param && o.Frame.Func.Yield && site != nil && site.Target() != nil {
		return site.Target().From("belay/stream.Stream.All")
	}
	call := o.Maker()
	return call.Op == model.Call && ends(call.Name) && call.Context() != nil
}

// ends reports whether the type that name starts with ends with io.EOF.
func ends(name string) bool {
	return slices.ContainsFunc([]string{"stream.Stream.", "stream.Queue.", "stream.Reader.", "future.Set."}, func(prefix string) bool {
		return strings.HasPrefix(name, model.Belay+prefix)
	})
}

// compare suggests a comparison in place of the call n, where that needs no
// parentheses.
func compare(n *model.Node) []analysis.SuggestedFix {
	path := n.Syntax()
	i := slices.IndexFunc(path, func(n ast.Node) bool { _, ok := n.(*ast.CallExpr); return ok })
	if i < 0 {
		return nil
	}
	call := path[i].(*ast.CallExpr)
	if _, plain := call.Args[0].(*ast.Ident); !plain {
		return nil
	}
	op := " == "
	if _, ok := path[i+1].(*ast.UnaryExpr); ok {
		op, i = " != ", i+1
	}
	switch parent := path[i+1].(type) {
	case *ast.UnaryExpr, *ast.DeferStmt, *ast.ExprStmt:
		return nil
	case *ast.BinaryExpr:
		if parent.Op != token.LAND && parent.Op != token.LOR {
			return nil
		}
	}
	return model.Fix("Compare with io.EOF", path[i].Pos(), path[i].End(), types.ExprString(call.Args[0])+op+types.ExprString(call.Args[1]))
}
