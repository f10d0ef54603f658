package cancelcover

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

const belayPrefix = "github.com/belay/belay/"

// A site is an await point in the source. It is known to have been canceled
// either by its mark, if it has contexts to mark, or by a line in a stack.
type site struct {
	pos, end token.Pos // what a report shows; no two overlap
	label    string

	receiver ast.Expr   // of Done or Err
	address  bool       // the receiver is a context only by its address
	args     []argument // the contexts that a call hands over

	first, last token.Pos // without those: the lines that the stack may have

	canceled bool
}

type argument struct {
	ast.Expr
	plain bool // its type is context.Context itself
}

func (s *site) isMarked() bool { return s.receiver != nil || len(s.args) > 0 }

// A finder collects the sites of one file.
type finder struct {
	*types.Info
	prog  *program
	file  *file
	later map[*ast.CallExpr]bool // those of go and defer statements
}

// isBelay tells Belay's own packages from its examples, which are like a user's.
func isBelay(pkg string) bool {
	return strings.HasPrefix(pkg, belayPrefix) && !strings.HasPrefix(pkg, belayPrefix+"examples/")
}

func (prog *program) findSites(f *file, info *types.Info) {
	fd := &finder{Info: info, prog: prog, file: f, later: map[*ast.CallExpr]bool{}}
	visit := fd.visitUsers
	if isBelay(f.pkg) && !f.isTest() {
		visit = fd.visitBelays
	}
	ast.Inspect(f.syntax, visit)
}

func (fd *finder) visitUsers(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.FuncDecl:
		// What a context does to answer is part of the call that asked it, and
		// package context makes such calls under its locks.
		return !fd.implementsContext(n)
	case *ast.GoStmt:
		fd.later[n.Call] = true
	case *ast.DeferStmt:
		fd.later[n.Call] = true
	case *ast.SelectorExpr:
		fd.consultation(n)
	case *ast.CallExpr:
		fd.call(n)
	}
	return true
}

// visitBelays finds the await points of Belay itself: each exported function
// that can wait, and each call of the hook. Its calls of Done and Err are only
// steps of those waits, where the explorer never stops, so nothing is marked.
func (fd *finder) visitBelays(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.FuncDecl:
		if fn, ok := fd.Defs[n.Name].(*types.Func); ok && isPublic(fn) && waits(fn) {
			fd.add(&site{pos: n.Name.Pos(), end: n.Name.End(), label: "func " + n.Name.Name, first: n.Pos(), last: n.End()})
		}
	case *ast.CallExpr:
		fn := typeutil.StaticCallee(fd.Info, n)
		if fn != nil && fn.Pkg() != nil && fn.Pkg().Path() == belayPrefix+"internal/await" &&
			slices.Contains([]string{"Check", "Next", "Point"}, fn.Name()) {
			fd.add(callSite(n))
		}
	}
	return true
}

func (fd *finder) add(s *site) { fd.file.sites = append(fd.file.sites, s) }

// consultation adds x.Done or x.Err, be it called here or taken as a value.
func (fd *finder) consultation(e *ast.SelectorExpr) {
	selection := fd.Selections[e]
	if !isConsultation(e.Sel.Name) || selection == nil || selection.Kind() != types.MethodVal || fd.isRoot(e.X) {
		return
	}
	s := siteAt(e)
	s.receiver = e.X
	t := fd.TypeOf(e.X)
	s.address = !isContext(t) && fd.Types[e.X].Addressable() && isContext(types.NewPointer(t))
	if s.address || isContext(t) {
		fd.add(s)
	}
}

func isConsultation(name string) bool { return name == "Done" || name == "Err" }

// call adds a call that hands a context out of the user's modules.
func (fd *finder) call(call *ast.CallExpr) {
	callee := typeutil.Callee(fd.Info, call)
	if callee == nil || callee.Pkg() == nil {
		return
	}
	s, pkg := callSite(call), callee.Pkg().Path()
	switch fn, _ := callee.(*types.Func); {
	case fd.methodExpr(call) != nil && isConsultation(callee.Name()): // context.Context.Err(ctx)
	case isBelay(pkg):
		if fn == nil || !isPublic(fn) || !waits(fn) || len(fd.contexts(call, callee)) == 0 {
			return
		}
		// The call has a hook of its own, with this line in its stack.
		if !fd.later[call] {
			fd.add(s)
			return
		}
	case pkg == "context", fd.prog.users[pkg]:
		return
	}
	if s.args = fd.contexts(call, callee); s.isMarked() {
		fd.add(s)
	}
}

// methodExpr returns the selection in a call such as T.Method(x), or nil.
func (fd *finder) methodExpr(call *ast.CallExpr) *types.Selection {
	e, _ := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if selection := fd.Selections[e]; selection != nil && selection.Kind() == types.MethodExpr {
		return selection
	}
	return nil
}

// contexts returns the arguments that are contexts and are taken as such. One
// that goes to fmt.Println or require.Equal is only a value.
func (fd *finder) contexts(call *ast.CallExpr, callee types.Object) (found []argument) {
	sig, ok := callee.Type().Underlying().(*types.Signature)
	if !ok {
		return nil
	}
	var params []types.Type
	if selection := fd.methodExpr(call); selection != nil {
		params = append(params, selection.Recv())
	}
	for param := range sig.Params().Variables() {
		params = append(params, param.Type())
	}
	if sig.Variadic() {
		if slice, ok := params[len(params)-1].Underlying().(*types.Slice); ok {
			params[len(params)-1] = slice.Elem()
		}
	}
	for i, arg := range call.Args {
		t := fd.TypeOf(arg)
		if len(params) > 0 && isContext(params[min(i, len(params)-1)]) && isContext(t) && !fd.isRoot(arg) {
			found = append(found, argument{arg, types.TypeString(types.Unalias(t), nil) == "context.Context"})
		}
	}
	return found
}

// isRoot tells whether e is a call of context.Background or context.TODO, which
// nothing can cancel.
func (fd *finder) isRoot(e ast.Expr) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return false
	}
	fn := typeutil.StaticCallee(fd.Info, call)
	return fn != nil && (fn.FullName() == "context.Background" || fn.FullName() == "context.TODO")
}

func (fd *finder) implementsContext(decl *ast.FuncDecl) bool {
	fn, ok := fd.Defs[decl.Name].(*types.Func)
	if _, named := contextMethods[decl.Name.Name]; !ok || !named || decl.Recv == nil {
		return false
	}
	t := fn.Signature().Recv().Type()
	return isContext(t) || isContext(types.NewPointer(t))
}

func callSite(call *ast.CallExpr) *site {
	s := siteAt(call.Fun)
	s.first, s.last = call.Lparen, call.Lparen
	return s
}

// siteAt shows a function by its name, and what it is selected from if that is
// only names too.
func siteAt(fun ast.Expr) *site {
	for {
		switch e := ast.Unparen(fun).(type) {
		case *ast.IndexExpr:
			fun = e.X
		case *ast.IndexListExpr:
			fun = e.X
		case *ast.SelectorExpr:
			if !onlyNames(e) {
				return &site{pos: e.Sel.Pos(), end: e.End(), label: e.Sel.Name}
			}
			return &site{pos: e.Pos(), end: e.End(), label: types.ExprString(e)}
		default:
			return &site{pos: e.Pos(), end: e.End(), label: types.ExprString(e)}
		}
	}
}

func onlyNames(e ast.Expr) bool {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		return onlyNames(selector.X)
	}
	_, ok := e.(*ast.Ident)
	return ok
}
