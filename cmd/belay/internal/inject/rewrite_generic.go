package inject

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// instantiate writes out the type arguments that fun leaves to inference, so that
// it can be used as a value. It reports false if they cannot be named in this file.
func (r *rewriter) instantiate(fun ast.Expr) bool {
	fun = ast.Unparen(fun)
	operand, given := fun, 0
	switch e := fun.(type) {
	case *ast.IndexExpr:
		operand, given = e.X, 1
	case *ast.IndexListExpr:
		operand, given = e.X, len(e.Indices)
	}
	id, _ := operand.(*ast.Ident)
	if selector, ok := operand.(*ast.SelectorExpr); ok {
		id = selector.Sel
	}
	var missing []string
	for _, t := range slices.Collect(r.file.Info.Instances[id].TypeArgs.Types()) {
		if given--; given >= 0 {
			continue
		}
		name := types.TypeString(t, r.qualifier)
		if named, err := types.Eval(r.prog.Fset, r.file.Types, fun.Pos(), name); err != nil || !named.IsType() || !types.Identical(named.Type, t) {
			return false
		}
		missing = append(missing, name)
	}
	switch list := strings.Join(missing, ", "); {
	case list == "":
	case operand == fun:
		r.file.Wrap(fun, "", "["+list+"]")
	default:
		r.file.Insert(fun.End()-1, ", "+list)
	}
	return true
}

// qualifier returns the name by which the file knows pkg.
func (r *rewriter) qualifier(pkg *types.Package) string {
	for _, spec := range r.file.Syntax.Imports {
		if name := r.file.Info.PkgNameOf(spec); name != nil && name.Imported() == pkg && name.Name() != "." {
			return name.Name()
		}
	}
	return ""
}
