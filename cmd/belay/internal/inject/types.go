package inject

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/internal/stack"
)

// typeName returns t with the full paths of packages: "*net/http.Request".
func typeName(t types.Type) string {
	if t == nil {
		return ""
	}
	return types.TypeString(types.Unalias(t), nil)
}

// paramIndex returns the index of sig's first parameter of the named type, or -1.
func paramIndex(sig *types.Signature, name string) int {
	return slices.IndexFunc(slices.Collect(sig.Params().Variables()), func(v *types.Var) bool { return typeName(v.Type()) == name })
}

// hasParam reports whether f is true for the underlying type of any parameter of
// fn other than a context.
func hasParam(fn *types.Func, f func(types.Type) bool) bool {
	for v := range fn.Signature().Params().Variables() {
		if typeName(v.Type()) != "context.Context" && f(v.Type().Underlying()) {
			return true
		}
	}
	return false
}

// takesTest reports whether fn has a parameter of type *testing.T or testing.TB.
func takesTest(fn *types.Func) bool {
	return paramIndex(fn.Signature(), "*testing.T") >= 0 || paramIndex(fn.Signature(), "testing.TB") >= 0
}

// derivesContext reports whether a function returns a context or a request. What
// it returns gets a child of its own when it is used.
func derivesContext(sig *types.Signature) bool {
	for v := range sig.Results().Variables() {
		if isContextOrRequest(v.Type()) {
			return true
		}
	}
	return false
}

func returnsChannel(sig *types.Signature) bool {
	for v := range sig.Results().Variables() {
		if _, ok := v.Type().Underlying().(*types.Chan); ok {
			return true
		}
	}
	return false
}

func isContextOrRequest(t types.Type) bool {
	return typeName(t) == "context.Context" || typeName(t) == "*net/http.Request"
}

// startsServer reports whether fn, which may be nil, makes an HTTP server.
func startsServer(fn *types.Func) bool {
	if fn == nil {
		return false
	}
	name := fn.FullName()
	return strings.HasPrefix(name, "net/http/httptest.New") && strings.HasSuffix(name, "Server") ||
		slices.Contains([]string{"net/http.Serve", "net/http.ServeTLS", "net/http.ListenAndServe", "net/http.ListenAndServeTLS"}, name)
}

// mayOpen reports whether a function returns something that can be closed, at
// most one other value, and an error.
func mayOpen(sig *types.Signature) bool {
	results := sig.Results()
	if n := results.Len(); n < 2 || n > 3 || typeName(results.At(n-1).Type()) != "error" {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(results.At(0).Type(), false, nil, "Close")
	return method != nil
}

// makesBuffered reports whether a package, apart from its tests, makes a buffered
// channel with the same element type as ch.
func (src *source) makesBuffered(info *types.Info, ch *types.Chan) bool {
	for e, result := range info.Types {
		call, ok := e.(*ast.CallExpr)
		if !ok || len(call.Args) != 2 || !info.Types[call.Fun].IsBuiltin() || src.fileOwner(src.position(e.Pos()).file) != moduleCode {
			continue
		}
		// The methods of a generic type each have type parameters of their own.
		if made, ok := result.Type.Underlying().(*types.Chan); ok && typeName(made.Elem()) == typeName(ch.Elem()) {
			return true
		}
	}
	return false
}

// packageMakesPipe reports whether f's package, apart from its tests, uses [io.Pipe].
func (src *source) packageMakesPipe(f stack.Frame) bool {
	file := src.prog.Files[positionOf(f).file]
	for id, obj := range file.Info.Uses {
		if fn, ok := obj.(*types.Func); ok && fn.FullName() == "io.Pipe" && src.fileOwner(src.position(id.Pos()).file) == moduleCode {
			return true
		}
	}
	return false
}

// isUsedByTests reports whether a test file refers to fn.
func (src *source) isUsedByTests(fn *types.Func) bool {
	for _, file := range src.prog.Files {
		if !file.IsTest() {
			continue
		}
		for n := range ast.Preorder(file.Syntax) {
			// Compare positions, since a package's variant with tests has objects of its own.
			if id, ok := n.(*ast.Ident); ok && file.Info.Uses[id] != nil && file.Info.Uses[id].Pos() == fn.Pos() {
				return true
			}
		}
	}
	return false
}

// shortName returns the code of a function expression, without arguments or
// type arguments: "client.Get".
func shortName(fun ast.Expr) string {
	switch e := ast.Unparen(fun).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.IndexExpr:
		return shortName(e.X)
	case *ast.IndexListExpr:
		return shortName(e.X)
	case *ast.SelectorExpr:
		if x, ok := e.X.(*ast.Ident); ok {
			return x.Name + "." + e.Sel.Name
		}
		return e.Sel.Name
	}
	return "a function"
}
