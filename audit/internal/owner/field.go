package owner

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/belay/belay/audit/internal/model"
)

// inDeadField reports whether the value's only home is an unexported field
// through which nothing in the package can release it.
func (d Duty) inDeadField(pass *model.Pass) bool {
	if !d.From.Frame.Own() {
		return false
	}
	flow, dead := d.From.Flow(), false
	for _, n := range flow.All(model.Call, model.Go, model.Return, model.Send) {
		if d.releasedBy(n) || d.handedOnBy(n) && (n.Op != model.Return && n.Op != model.Call || slices.ContainsFunc(n.Args, d.bare)) {
			return false
		}
	}
	for _, n := range flow.All(model.Store) {
		if place := n.Args[0]; place.Op != model.Alloc && d.bare(n.Args[1]) {
			if dead = place.Op == model.Field && d.onlyBorrowed(pass, place.Name); !dead {
				return false
			}
		}
	}
	return dead
}

// bare reports whether v gives the value away other than inside a struct.
func (d Duty) bare(v *model.Node) bool {
	return d.is(v) || v.Type.Is(model.Function) && slices.ContainsFunc(d.Value, v.Holds)
}

// onlyBorrowed reports whether the field, named as "path.Type.field", is
// private to the package, and no use of it there could lead to a release.
func (d Duty) onlyBorrowed(pass *model.Pass, field string) bool {
	rest, ok := strings.CutPrefix(field, pass.Pkg.Path()+".")
	_, name, _ := strings.Cut(rest, ".")
	if !ok || name == "" || token.IsExported(name) {
		return false
	}
	for _, file := range pass.Files {
		for n := range ast.Preorder(file) {
			// A field of that name in another struct counts too, which errs toward silence.
			if sel, ok := n.(*ast.SelectorExpr); ok && sel.Sel.Name == name {
				if path, _ := astutil.PathEnclosingInterval(file, sel.Pos(), sel.End()); !d.harmless(pass.TypesInfo, path) {
					return false
				}
			}
		}
	}
	return true
}

// harmless reports whether the expression path[0] is only assigned, compared
// or lent to Belay.
func (d Duty) harmless(info *types.Info, path []ast.Node) bool {
	switch parent := path[1].(type) {
	case *ast.AssignStmt:
		return slices.Contains(parent.Lhs, path[0].(ast.Expr))
	case *ast.BinaryExpr:
		return true
	case *ast.SelectorExpr:
		return !slices.Contains(d.Releases, parent.Sel.Name) && parent.Sel.Name != "OnDiscard"
	case *ast.CallExpr:
		fn, ok := typeutil.Callee(info, parent).(*types.Func)
		return ok && fn.Pkg() != nil && fn.Signature().Recv() == nil && borrows(fn.Pkg().Path()+"."+fn.Name())
	}
	return false
}
