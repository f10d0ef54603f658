package inject

import (
	"bytes"
	"embed"
	"fmt"
	"go/ast"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/belay/belay/cmd/belay/internal/instrument"
)

//go:embed agent/agent.go agent/call.go agent/open.go agent/results.go agent/wrap.go
//go:embed agent/httpagent/httpagent.go agent/protocol/protocol.go
var agentSource embed.FS

const (
	ownImportPath = "github.com/belay/belay/cmd/belay/internal/inject"

	// agentFolder is where the overlay puts the agent, in the root of a module.
	// Package patterns pass over a name that starts with an underscore.
	agentFolder = "_belay"
)

// addAgent adds the agent to a main module, and returns its import path. In a
// workspace, every other main module can import it from there.
func addAgent(prog *instrument.Program, module *instrument.Module) (importPath string, err error) {
	root := module.Path + "/" + agentFolder
	err = fs.WalkDir(agentSource, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := agentSource.ReadFile(name)
		source = bytes.ReplaceAll(source, []byte(ownImportPath), []byte(root))
		// The constraint selects the language version, whatever go.mod says.
		prog.AddFile(filepath.Join(module.Dir, agentFolder, name), append([]byte("//go:build go1.26\n\n"), source...))
		return err
	})
	return root + "/agent", err
}

// An entry is a place where a context enters the module's code, and gets a child
// that the agent can cancel.
type entry struct {
	position
	label string // the code, for a report: "pool.Get"

	callee    *types.Func // if it is known
	isHandler bool        // it serves an HTTP request

	returnsValue bool // it has a result other than an error
	isRepeated   bool // the same function calls this method of this variable more than once
}

// A rewriter makes one file call the agent:
//
//	func TestX(t *testing.T) {     becomes  func TestX(t *testing.T) { agent.Begin(t);
//	f(ctx, x)                      becomes  agent.Wrap("name", 0, f)(ctx, x)
//	Config{Context: ctx}           becomes  Config{Context: agent.Context("name", ctx)}
//	httptest.NewServer(h)          becomes  httptest.NewServer(httpagent.Handler("name", h))
//	os.Open(name)                  becomes  agent.Opened(os.Open(name))
//
// The first three apply to tests, and the last to the other code.
type rewriter struct {
	*source
	file      *instrument.File
	agentPath string
	function  *ast.FuncDecl          // the one being visited
	delayed   map[*ast.CallExpr]bool // the calls of go and defer statements
}

func (src *source) rewrite(f *instrument.File, agentPath string) {
	r := &rewriter{source: src, file: f, agentPath: agentPath, delayed: map[*ast.CallExpr]bool{}}
	for _, decl := range f.Syntax.Decls {
		r.function, _ = decl.(*ast.FuncDecl)
		before := len(src.entries)
		ast.Inspect(decl, r.visit)
		if r.function != nil && isTestFunc(f, r.function) {
			r.begin(r.function)
			dir := filepath.Dir(f.Path)
			src.tests[dir] = append(src.tests[dir], testFunc{r.function.Name.Name, len(src.entries) > before})
		}
	}
}

func (r *rewriter) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.GoStmt:
		r.delayed[n.Call] = true
	case *ast.DeferStmt:
		r.delayed[n.Call] = true
	case *ast.CallExpr:
		r.call(n)
	case *ast.KeyValueExpr:
		if key, ok := n.Key.(*ast.Ident); ok {
			r.field(r.file.Info.Uses[key], n.Value)
		}
	case *ast.AssignStmt:
		for i, left := range n.Lhs {
			if selector, ok := left.(*ast.SelectorExpr); ok && len(n.Lhs) == len(n.Rhs) {
				r.field(r.file.Info.Uses[selector.Sel], n.Rhs[i])
			}
		}
	}
	return true
}

// inTest reports whether the code being visited is in a _test.go file, or in a
// helper elsewhere, such as a suite that several packages share.
func (r *rewriter) inTest() bool {
	if r.file.IsTest() || r.function == nil {
		return r.file.IsTest()
	}
	fn, ok := r.file.Info.Defs[r.function.Name].(*types.Func)
	return ok && takesTest(fn)
}

// agent returns the qualified name of one of the agent's functions.
func (r *rewriter) agent(function string) string {
	r.file.Import("_belayAgent", r.agentPath)
	return "_belayAgent." + function
}

// add records an entry at n, and returns its name.
func (r *rewriter) add(n ast.Node, e *entry) string {
	name := r.file.NameAt(n.End()) // the calls of a chain all start at one place
	e.position = r.position(n.End())
	r.entries[name] = e
	return name
}

func isTestFunc(f *instrument.File, decl *ast.FuncDecl) bool {
	fn, ok := f.Info.Defs[decl.Name].(*types.Func)
	if !ok || !f.IsTest() || decl.Recv != nil || decl.Body == nil || !strings.HasPrefix(fn.Name(), "Test") {
		return false
	}
	params := fn.Signature().Params()
	return params.Len() == 1 && typeName(params.At(0).Type()) == "*testing.T"
}

func (r *rewriter) begin(decl *ast.FuncDecl) {
	param, name := decl.Type.Params.List[0], "_belayT"
	switch {
	case len(param.Names) == 0:
		r.file.Insert(param.Pos(), name+" ")
	case param.Names[0].Name == "_":
		r.file.Insert(param.Names[0].End(), name[1:])
	default:
		name = param.Names[0].Name
	}
	r.file.Insert(decl.Body.Lbrace+1, fmt.Sprintf("%s(%s);", r.agent("Begin"), name))
}

// field handles an assignment of value to obj, if that is a field.
func (r *rewriter) field(obj types.Object, value ast.Expr) {
	field, ok := obj.(*types.Var)
	switch {
	case !ok || !field.IsField() || field.Pkg() == nil:
	case field.Pkg().Path() == "net/http" && field.Name() == "Handler":
		r.handler(value)
	case r.inTest() && typeName(field.Type()) == "context.Context" && r.isModules(field) && !field.Embedded():
		r.context(value, &entry{label: "the field " + field.Name()})
	}
}

func (r *rewriter) context(arg ast.Expr, e *entry) {
	r.file.Wrap(arg, fmt.Sprintf("%s(%q, ", r.agent("Context"), r.add(arg, e)), ")")
}

func (r *rewriter) handler(h ast.Expr) {
	if r.file.Info.Types[h].IsNil() {
		return
	}
	r.file.Import("_belayHTTP", r.agentPath+"/httpagent")
	r.file.Wrap(h, fmt.Sprintf("_belayHTTP.Handler(%q, ", r.add(h, &entry{label: "this server's handler", isHandler: true})), ")")
}

func (r *rewriter) call(call *ast.CallExpr) {
	fun := r.file.Info.Types[call.Fun]
	if !fun.IsValue() {
		return // a conversion, a built-in or a call of C
	}
	sig, ok := fun.Type.Underlying().(*types.Signature)
	if !ok {
		return
	}
	callee, _ := typeutil.Callee(r.file.Info, call).(*types.Func)
	switch {
	case startsServer(callee):
		if i := paramIndex(sig, "net/http.Handler"); i >= 0 && len(call.Args) == sig.Params().Len() {
			r.handler(call.Args[i])
		}
	case r.inTest():
		r.testCall(call, sig, callee)
	case !r.delayed[call] && mayOpen(sig):
		r.file.Wrap(call, r.agent(map[int]string{2: "Opened", 3: "OpenedPair"}[sig.Results().Len()])+"(", ")")
	}
}

// testCall gives a call in a test a context of its own, if it takes one.
func (r *rewriter) testCall(call *ast.CallExpr, sig *types.Signature, callee *types.Func) {
	contextIndex := paramIndex(sig, "context.Context")
	index := contextIndex
	if index < 0 {
		index = paramIndex(sig, "*net/http.Request")
	}
	if _, isLiteral := ast.Unparen(call.Fun).(*ast.FuncLit); index < 0 || isLiteral || derivesContext(sig) || r.staysInTest(callee) {
		return
	}
	e := &entry{
		label:      shortName(call.Fun),
		callee:     callee,
		isHandler:  paramIndex(sig, "net/http.ResponseWriter") >= 0,
		isRepeated: r.isRepeated(call),
	}
	for result := range sig.Results().Variables() {
		e.returnsValue = e.returnsValue || typeName(result.Type()) != "error"
	}
	switch {
	case r.instantiate(call.Fun):
		r.file.Wrap(call.Fun, fmt.Sprintf("%s(%q, %d, ", r.agent("Wrap"), r.add(call.Fun, e), index), ")")
	case contextIndex >= 0 && len(call.Args) > index && instrument.IsContext(r.file.Info.TypeOf(call.Args[index])):
		r.context(call.Args[index], e)
	}
}

// staysInTest reports whether callee, which may be nil, cannot be the module's
// code. If it is a test's helper, the calls that it makes are wrapped instead.
func (r *rewriter) staysInTest(callee *types.Func) bool {
	if callee == nil || callee.Pkg() == nil {
		return false
	}
	recv := callee.Signature().Recv()
	if recv != nil && types.IsInterface(recv.Type()) {
		return false
	}
	file := r.position(callee.Pos()).file
	return callee.Pkg().Path() == "context" || strings.HasSuffix(file, "_test.go") || takesTest(callee) && r.fileOwner(file) != foreignCode
}

// isRepeated reports whether the enclosing function calls the same method of the
// same variable more than once: at another place, or in a loop.
func (r *rewriter) isRepeated(call *ast.CallExpr) bool {
	target := func(n ast.Node) (variable, method types.Object) {
		if call, ok := n.(*ast.CallExpr); ok {
			if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
				id, _ := selector.X.(*ast.Ident)
				return r.file.Info.Uses[id], r.file.Info.Uses[selector.Sel]
			}
		}
		return nil, nil
	}
	variable, method := target(call)
	if _, ok := variable.(*types.Var); !ok || r.function == nil {
		return false
	}
	for n := range ast.Preorder(r.function) {
		if v, m := target(n); n != call && v == variable && m == method {
			return true
		}
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if variable.Pos() < n.Pos() && n.Pos() < call.Pos() && call.End() <= n.End() {
				return true
			}
		}
	}
	return false
}
