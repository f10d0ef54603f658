package instrument

// Marking an await point makes it call the Value method of its context:
//
//	x.Done()    becomes  (_belayMarkedN{x, _belayKeyN{"site"}}).Done()
//	f(x, y)     becomes  f(_belayMarkN(x, _belayKeyN{"site"}), y)
//
// The key's type has no name, so the context that listens for it needs no
// package in common with the marked code. Each file declares its own helpers,
// told apart by N, so it compiles whichever of its neighbors a build leaves out.
// They include no variable, which would change the order of initialization.
// They cannot be in a package of their own, because go test runs vet in the
// directory of every package, and an overlay creates no directory.

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// helpers goes at the end of a marked file. If Value panics on a nil or partly
// built context, the user's own call must be the one to find that out.
const helpers = `

type _belayKeyN = struct{ BelaySite string }

type _belayMarkedN struct {
	c interface {
		Done() <-chan struct{}
		Err() error
		Value(interface{}) interface{}
	}
	key interface{}
}

func (m _belayMarkedN) Done() <-chan struct{} { m.mark(); return m.c.Done() }
func (m _belayMarkedN) Err() error            { m.mark(); return m.c.Err() }

func (m _belayMarkedN) mark() {
	defer func() { _ = recover() }()
	m.c.Value(m.key)
}

func _belayMarkN[C interface{ Value(interface{}) interface{} }](c C, key interface{}) (same C) {
	defer func() { _ = recover() }()
	same = c
	c.Value(key)
	return
}
`

// helperBuiltins lists the predeclared names that the helpers use.
var helperBuiltins = []string{"error", "recover", "string"}

// IsHelper reports whether a function in a stack trace is one that marking added.
func IsHelper(function string) bool { return strings.Contains(function, "._belayMark") }

// MarkSites finds the await points of every file, and marks those that it can.
func (prog *Program) MarkSites(opts Options) {
	for _, f := range prog.Files {
		f.findSites(opts)
		f.mark()
		f.renameShadows()
	}
}

func (f *File) mark() {
	sum := sha256.Sum256([]byte(filepath.Base(f.Path)))
	n := fmt.Sprintf("%x", sum[:4])
	for _, s := range f.Sites {
		key := ", _belayKey" + n + "{" + strconv.Quote(s.Name) + "}"
		if s.receiver != nil {
			open := "(_belayMarked" + n + "{"
			if s.byAddress {
				open += "&"
			}
			f.Wrap(s.receiver, open, key+"})")
		}
		for _, arg := range s.args {
			f.Wrap(arg, "_belayMark"+n+"(", key+")")
		}
	}
	if slices.ContainsFunc(f.Sites, (*Site).IsMarked) {
		f.trailer = strings.ReplaceAll(helpers, "N", n)
	}
}

// renameShadows gives another name to each import and package-level declaration
// that hides one of helperBuiltins. Those names are not exported, so all their
// uses are in the same package.
func (f *File) renameShadows() {
	const suffix = "_belay"
	ast.Inspect(f.Syntax, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ImportSpec:
			if name := f.Info.Implicits[n]; name != nil && f.isShadow(name) {
				f.Insert(n.Path.Pos(), name.Name()+suffix+" ")
			}
		case *ast.Ident:
			if obj := f.Info.ObjectOf(n); obj != nil && f.isShadow(obj) {
				f.Insert(n.End(), suffix)
			}
		}
		return true
	})
}

func (f *File) isShadow(obj types.Object) bool {
	if obj.Pkg() != f.Types || !slices.Contains(helperBuiltins, obj.Name()) {
		return false
	}
	switch obj := obj.(type) {
	case *types.PkgName:
		return true
	case *types.Var:
		if obj.Embedded() { // it has the name of its type
			named, ok := pointee(obj.Type()).(interface{ Obj() *types.TypeName })
			return ok && f.isShadow(named.Obj())
		}
	}
	return obj.Parent() == f.Types.Scope()
}
