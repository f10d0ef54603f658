package model

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/effect"
)

// build returns the SSA form of the package and its functions, each before the
// literals in it. If only is not nil, the functions not in it have no code.
func build(pass *analysis.Pass, only map[*ast.FuncDecl]bool) (*ssa.Program, []*ssa.Function) {
	prog := ssa.NewProgram(pass.Fset, 0)
	for _, imported := range pass.Pkg.Imports() {
		prog.CreatePackage(imported, nil, nil, true)
	}
	files, info := pass.Files, *pass.TypesInfo
	if only != nil {
		files, info.InitOrder = withoutBodies(files, only), nil
	}
	pkg := prog.CreatePackage(pass.Pkg, files, &info, false)
	pkg.Build()

	var fns []*ssa.Function
	var add func(*ssa.Function)
	add = func(fn *ssa.Function) {
		if fn != nil && fn.Blocks != nil {
			fns = append(fns, fn)
			for _, literal := range fn.AnonFuncs {
				add(literal)
			}
		}
	}
	for decl := range declarations(files) {
		add(prog.FuncValue(info.Defs[decl.Name].(*types.Func)))
	}
	add(pkg.Func("init"))
	return prog, fns
}

func declarations(files []*ast.File) func(func(*ast.FuncDecl) bool) {
	return func(yield func(*ast.FuncDecl) bool) {
		for _, file := range files {
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && fn.Name.Name != "_" && !yield(fn) {
					return
				}
			}
		}
	}
}

// withoutBodies copies the files, leaving out the bodies of the functions not in keep.
func withoutBodies(files []*ast.File, keep map[*ast.FuncDecl]bool) (copies []*ast.File) {
	for _, file := range files {
		c := *file
		c.Decls = slices.Clone(file.Decls)
		for i, decl := range c.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && !keep[fn] {
				c.Decls[i] = &ast.FuncDecl{Recv: fn.Recv, Name: fn.Name, Type: fn.Type}
			}
		}
		copies = append(copies, &c)
	}
	return copies
}

// mayHaveEffects returns the functions whose code is worth reading for effects.
// Every dependency pays for this reading, so it leaves out most of them.
func mayHaveEffects(pass *analysis.Pass, effects *effect.Table) map[*ast.FuncDecl]bool {
	const notable = contract.Sleeps | contract.NeverReturns | contract.Opens
	chosen := map[*ast.FuncDecl]bool{}
	for decl := range declarations(pass.Files) {
		sig := pass.TypesInfo.Defs[decl.Name].(*types.Func).Signature()
		if contract.ContextParam(sig) >= 0 || sig.Results().Len() > 0 && contract.IsChan(sig.Results().At(0).Type()) {
			chosen[decl] = true
			continue
		}
		ast.Inspect(decl.Body, func(n ast.Node) bool {
			if sel, ok := n.(*ast.SelectorExpr); ok {
				if fn, ok := pass.TypesInfo.Uses[sel.Sel].(*types.Func); ok && fn.Pkg() != pass.Pkg {
					c := effects.Imported(fn)
					chosen[decl] = chosen[decl] || c.Effect.Has(notable) || c.Op == contract.Background
				}
			}
			return !chosen[decl]
		})
	}
	return chosen
}

// isGenerated reports whether fn is in a generated file, other than one of cgo,
// whose files are the user's own.
func isGenerated(pass *analysis.Pass, fn *ssa.Function) bool {
	file := fileOf(pass, fn.Pos())
	return file == nil || ast.IsGenerated(file) && pass.Fset.Position(fn.Pos()).Filename == pass.Fset.File(fn.Pos()).Name()
}
