package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

const belayPrefix = "github.com/belay/belay/"

// Options say which calls are await points.
type Options struct {
	// Race says that the race detector is on, so a mark must read no memory that
	// the user's code does not.
	Race bool

	// NoExplorer says that marks are the only way to hear of an await point. Calls
	// of Belay are then marked too, and so are context.AfterFunc and context.Cause.
	NoExplorer bool
}

// A Site is an await point in the source.
type Site struct {
	// Name is what its mark passes to Value. It does not depend on which packages
	// are tested, so the build cache stays useful.
	Name string

	Label    string    // the code, for a report: "ctx.Done"
	Pos, End token.Pos // the span of that code; no two sites overlap

	// A site that is not marked has a hook of its own, which sees a stack with a
	// line between First and Last.
	First, Last token.Pos

	receiver  ast.Expr   // of Done or Err
	byAddress bool       // the mark takes the receiver's address
	args      []ast.Expr // the contexts that a call hands over
}

// IsMarked reports whether s calls Value with its name.
func (s *Site) IsMarked() bool { return s.receiver != nil || len(s.args) > 0 }

// NameAt returns a name for a position in f that is the same on any machine.
func (f *File) NameAt(pos token.Pos) string {
	at := f.prog.Fset.PositionFor(pos, false)
	return fmt.Sprintf("%s/%s:%d:%d", f.ImportPath, filepath.Base(f.Path), at.Line, at.Column)
}

// A finder collects the sites of one file.
type finder struct {
	*types.Info
	Options
	file    *File
	delayed map[*ast.CallExpr]bool // the calls of go and defer statements
}

// isBelay reports whether pkg is one of Belay's packages. Its examples are
// treated as a user's code.
func isBelay(pkg string) bool {
	return strings.HasPrefix(pkg, belayPrefix) && !strings.HasPrefix(pkg, belayPrefix+"examples/")
}

func (f *File) findSites(opts Options) {
	fd := &finder{Info: f.Info, Options: opts, file: f, delayed: map[*ast.CallExpr]bool{}}
	switch {
	case !isBelay(f.ImportPath) || f.IsTest():
		ast.Inspect(f.Syntax, fd.visitUsers)
	case !opts.NoExplorer:
		ast.Inspect(f.Syntax, fd.visitBelays)
	}
}

func (fd *finder) visitUsers(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.FuncDecl:
		// What a context's own methods do is part of the await point that calls
		// them, and package context calls them while it holds its locks.
		return !fd.implementsContext(n)
	case *ast.GoStmt:
		fd.delayed[n.Call] = true
	case *ast.DeferStmt:
		fd.delayed[n.Call] = true
	case *ast.SelectorExpr:
		fd.doneOrErr(n)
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
			fd.add(&Site{Pos: n.Name.Pos(), End: n.Name.End(), Label: "func " + n.Name.Name, First: n.Pos(), Last: n.End()})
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

func (fd *finder) add(s *Site) {
	s.Name = fd.file.NameAt(s.Pos)
	fd.file.Sites = append(fd.file.Sites, s)
}

// doneOrErr adds x.Done or x.Err, whether it is called here or taken as a value.
func (fd *finder) doneOrErr(e *ast.SelectorExpr) {
	selection := fd.Selections[e]
	if !isDoneOrErr(e.Sel.Name) || selection == nil || selection.Kind() != types.MethodVal || fd.isRoot(e.X) {
		return
	}
	s := siteAt(e)
	s.receiver = e.X
	t := fd.TypeOf(e.X)
	// A copy of a struct would read fields that the user's call does not.
	s.byAddress = fd.Types[e.X].Addressable() && IsContext(types.NewPointer(t))
	if (s.byAddress || IsContext(t)) && (!fd.Race || !valueCopiesMore(t, e.Sel.Name)) {
		fd.add(s)
	}
}

func isDoneOrErr(name string) bool { return name == "Done" || name == "Err" }

// call adds a call that hands a context out of the user's modules.
func (fd *finder) call(call *ast.CallExpr) {
	callee := typeutil.Callee(fd.Info, call)
	if callee == nil || callee.Pkg() == nil {
		return
	}
	s, pkg := callSite(call), callee.Pkg().Path()
	switch fn, _ := callee.(*types.Func); {
	case fd.methodExpr(call) != nil && isDoneOrErr(callee.Name()): // context.Context.Err(ctx)
	case fd.NoExplorer && (isBelay(pkg) || pkg == "context" && (callee.Name() == "AfterFunc" || callee.Name() == "Cause")):
	case isBelay(pkg):
		if fn == nil || !isPublic(fn) || !waits(fn) || len(fd.contexts(call, callee)) == 0 {
			return
		}
		// The call has a hook of its own, with this line in its stack.
		if !fd.delayed[call] {
			fd.add(s)
			return
		}
	case pkg == "context", fd.file.prog.users[pkg]:
		return
	}
	if s.args = fd.contexts(call, callee); s.IsMarked() {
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
func (fd *finder) contexts(call *ast.CallExpr, callee types.Object) (found []ast.Expr) {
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
		if len(params) > 0 && IsContext(params[min(i, len(params)-1)]) && IsContext(t) && !fd.isRoot(arg) {
			found = append(found, arg)
		}
	}
	return found
}

// isRoot reports whether e is a call of context.Background or context.TODO, which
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
	return IsContext(t) || IsContext(types.NewPointer(t))
}

func callSite(call *ast.CallExpr) *Site {
	s := siteAt(call.Fun)
	s.First, s.Last = call.Lparen, call.Lparen
	return s
}

// siteAt returns a site whose label is the name of fun. The label includes what
// fun is selected from, if that consists only of names.
func siteAt(fun ast.Expr) *Site {
	for {
		switch e := ast.Unparen(fun).(type) {
		case *ast.IndexExpr:
			fun = e.X
		case *ast.IndexListExpr:
			fun = e.X
		case *ast.SelectorExpr:
			if !onlyNames(e) {
				return &Site{Pos: e.Sel.Pos(), End: e.End(), Label: e.Sel.Name}
			}
			return &Site{Pos: e.Pos(), End: e.End(), Label: types.ExprString(e)}
		default:
			return &Site{Pos: e.Pos(), End: e.End(), Label: types.ExprString(e)}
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
