package model

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// A builder lowers the functions of a package that can matter. The others get
// no SSA at all, and calls to them stay opaque.
type builder struct {
	pass  *analysis.Pass
	pkg   *Package
	types typeCache
	calls map[token.Pos]*ast.CallExpr // by left parenthesis
}

// A survey is what a look at the syntax tells of a declaration.
type survey struct {
	decl    *ast.FuncDecl
	matters bool
	callees []*types.Func
}

const (
	maxRelay   = 3   // calls through which a function can come to matter
	smallBytes = 300 // the size of a body that is lowered just for being called
)

func (p *Package) build() {
	b := &builder{pass: p.pass, pkg: p, types: newTypeCache(), calls: map[token.Pos]*ast.CallExpr{}}
	chosen := b.choose()
	info := *p.pass.TypesInfo
	info.InitOrder = slices.DeleteFunc(slices.Clone(info.InitOrder), func(init *types.Initializer) bool {
		for n := range ast.Preorder(init.Rhs) {
			if lit, ok := n.(*ast.FuncLit); ok && b.survey(lit).matters {
				return false
			}
		}
		return true
	})
	if len(chosen) == 0 && len(info.InitOrder) == 0 {
		return
	}

	prog := ssa.NewProgram(p.pass.Fset, 0)
	prog.SetNoReturn(noReturn)
	for _, imported := range p.pass.Pkg.Imports() {
		prog.CreatePackage(imported, nil, nil, true)
	}
	files, kept := hollow(p.pass.Files, chosen)
	pkg := prog.CreatePackage(p.pass.Pkg, files, &info, false)
	pkg.Build()

	for _, decl := range kept {
		obj := info.Defs[decl.Name].(*types.Func)
		if fn := b.lower(prog.FuncValue(obj)); fn != nil {
			p.decls = append(p.decls, fn)
			if obj.Exported() {
				p.exported[obj] = fn
			}
		}
	}
	for _, literal := range pkg.Func("init").AnonFuncs {
		p.decls = append(p.decls, b.lower(literal))
	}
}

func noReturn(fn *types.Func) bool {
	return funcKey(fn) == "os.Exit" || slices.Contains([]string{"Fatal", "Fatalf", "Fatalln", "FailNow", "Panic", "Panicf", "Goexit"}, fn.Name())
}

// hollow copies the files without the bodies of the functions not chosen.
func hollow(files []*ast.File, chosen map[*ast.FuncDecl]bool) (copies []*ast.File, kept []*ast.FuncDecl) {
	for _, file := range files {
		c := *file
		c.Decls = slices.Clone(file.Decls)
		for i, decl := range c.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && chosen[fn] {
				kept = append(kept, fn)
			} else if ok {
				c.Decls[i] = &ast.FuncDecl{Recv: fn.Recv, Name: fn.Name, Type: fn.Type}
			}
		}
		copies = append(copies, &c)
	}
	return copies, kept
}

// choose returns the functions that matter, those that call them, and the
// small ones that they call.
func (b *builder) choose() map[*ast.FuncDecl]bool {
	surveys := map[*types.Func]*survey{}
	for _, file := range b.pass.Files {
		if ast.IsGenerated(file) && !slices.ContainsFunc(b.pass.Pkg.Imports(), isCgo) {
			continue
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && fn.Name.Name != "_" {
				s := b.survey(fn)
				s.decl = fn
				surveys[b.pass.TypesInfo.Defs[fn.Name].(*types.Func)] = s
			}
		}
	}
	for range maxRelay {
		var callers []*survey
		for _, s := range surveys {
			if !s.matters && slices.ContainsFunc(s.callees, func(fn *types.Func) bool { return surveys[fn] != nil && surveys[fn].matters }) {
				callers = append(callers, s)
			}
		}
		for _, s := range callers {
			s.matters = true
		}
	}
	chosen := map[*ast.FuncDecl]bool{}
	for _, s := range surveys {
		if s.matters {
			chosen[s.decl] = true
			for _, fn := range s.callees {
				if c := surveys[fn]; c != nil && c.decl.Body.End()-c.decl.Body.Pos() < smallBytes {
					chosen[c.decl] = true
				}
			}
		}
	}
	return chosen
}

// isCgo recognizes a package whose handwritten files reach us as generated.
func isCgo(imported *types.Package) bool { return imported.Path() == "runtime/cgo" }

func (b *builder) survey(root ast.Node) *survey {
	s, info := &survey{}, b.pass.TypesInfo
	for n := range ast.Preorder(root) {
		switch n := n.(type) {
		case *ast.GoStmt, *ast.SelectStmt, *ast.ChanType:
			s.matters = true
		case *ast.CallExpr:
			b.calls[n.Lparen] = n
			switch callee := typeutil.Callee(info, n).(type) {
			case *types.Var:
				s.matters = s.matters || callee.Kind() == types.ParamVar
			case *types.Builtin:
				s.matters = s.matters || callee.Name() == "delete"
			}
		case *ast.Ident:
			switch obj := info.Uses[n].(type) {
			case *types.Func:
				s.callees = append(s.callees, obj.Origin())
				s.matters = b.pkg.load(obj.Origin()) || s.matters || notable(obj)
			case *types.Var:
				s.matters = s.matters || notableType(obj.Type())
			case *types.TypeName:
				s.matters = s.matters || notableType(obj.Type())
			}
		}
	}
	return s
}

func notable(fn *types.Func) bool {
	switch fn.Name() {
	case "Sleep", "Wait", "Lock", "Unlock", "RLock", "RUnlock", "Close", "Release", "Rollback", "Flush",
		"Read", "ReadFull", "ReadString", "After", "AfterFunc", "Go", "Background", "TODO", "Context":
		return true
	}
	return fn.Pkg() != nil && strings.HasPrefix(fn.Pkg().Path(), Belay)
}

func notableType(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Chan:
		return true
	case *types.Named:
		_, isChan := t.Underlying().(*types.Chan)
		return isChan || slices.Contains([]string{"Context", "CancelFunc", "ResponseWriter"}, t.Obj().Name()) || typeName(t) == "net/http.Request"
	}
	return false
}

// key names fn the same way in every package.
func (b *builder) key(fn *ssa.Function) string {
	if origin := fn.Origin(); origin != nil {
		fn = origin
	}
	if parent := fn.Parent(); parent != nil {
		return b.key(parent) + "$" + strconv.Itoa(slices.Index(parent.AnonFuncs, fn)+1)
	}
	obj, ok := fn.Object().(*types.Func)
	if !ok || strings.HasPrefix(fn.Name(), "init#") {
		return fn.String()
	}
	if strings.HasSuffix(fn.Name(), "$bound") {
		return funcKey(obj) + "$bound"
	}
	return funcKey(obj)
}

// refer returns the key of fn, having lowered it if it is a method value,
// which no declaration leads to.
func (b *builder) refer(fn *ssa.Function) string {
	if strings.HasSuffix(fn.Name(), "$bound") {
		b.lower(fn)
	}
	return b.key(fn)
}

// inScope reports whether fn has a named context or request parameter, or is
// passed straight to a call by a function that has. A literal that is kept for
// later may outlive the context around it.
func (b *builder) inScope(fn *ssa.Function) bool {
	return slices.ContainsFunc(fn.Params, func(p *ssa.Parameter) bool {
		return b.types.of(p.Type()).Is(Context|Request) && p.Name() != "_" && p.Object().Name() != ""
	}) || fn.Parent() != nil && b.inScope(fn.Parent()) && b.isArgument(fn)
}

func (b *builder) isArgument(literal *ssa.Function) bool {
	for n := range ast.Preorder(literal.Parent().Syntax()) {
		if call, ok := n.(*ast.CallExpr); ok && slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return arg == literal.Syntax() }) {
			return true
		}
	}
	return false
}
