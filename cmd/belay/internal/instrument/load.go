// Package instrument finds the await points in the user's packages, and rewrites
// copies of their files so that a context hears of each one. The go command
// builds the copies through an overlay, so no file of the user's changes.
//
// An await point is a place where code can notice that its context was canceled.
package instrument

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/gotest"
)

// A Program is the user's code among the packages that the tests build. The
// user's code is that of the main modules.
type Program struct {
	Fset  *token.FileSet
	Files map[string]*File // by absolute path

	// Named lists the packages that the command line names, sorted by import
	// path. Those that do not build are left out.
	Named []*Package

	// Errors holds what the go command said of the packages that do not build.
	Errors []string

	listed  map[string]*Package // by import path, with the test variant in brackets
	users   map[string]bool     // the import paths of the user's packages
	overlay map[string]string   // the user's own, with absolute paths
	added   map[string][]byte   // new files, by absolute path
}

// A Package is what go list says of a package.
//
// x/tools/go/packages would do this, but for a package with cgo it gives the
// generated files, and it is the user's that must be rewritten.
type Package struct {
	ImportPath, Name, Dir, Export, ForTest string
	GoFiles, CgoFiles, EmbedFiles, Deps    []string
	ImportMap                              map[string]string
	DepOnly                                bool
	Module                                 *Module // nil for a list of files
	Error                                  *struct{ Pos, Err string }
}

// A Module is what go list says of a module.
type Module struct {
	Path, Dir, GoVersion string
	Main                 bool
}

const listedFields = "ImportPath,Name,Dir,Export,ForTest,GoFiles,CgoFiles,EmbedFiles,Deps,ImportMap,DepOnly,Module,Error"

// path returns the import path, without the test variant.
func (p *Package) path() string {
	path, _, _ := strings.Cut(p.ImportPath, " [")
	return path
}

// LooseFiles is the import path of a package that is given as a list of files.
const LooseFiles = "command-line-arguments"

// isTestMain reports whether p is the main package that go test generates.
func (p *Package) isTestMain() bool {
	return p.Name == "main" && len(p.GoFiles) == 1 && filepath.IsAbs(p.GoFiles[0])
}

func (p *Package) isUsers() bool {
	return !p.isTestMain() && (p.Module != nil && p.Module.Main || strings.HasPrefix(p.ImportPath, LooseFiles))
}

// Load parses and type-checks the packages that inv names, their tests, and the
// user's packages that they import.
func Load(ctx context.Context, inv *gotest.Invocation) (*Program, error) {
	prog := &Program{
		Fset:   token.NewFileSet(),
		Files:  map[string]*File{},
		listed: map[string]*Package{},
		users:  map[string]bool{},
		added:  map[string][]byte{},
	}
	users, err := prog.list(ctx, inv)
	if err != nil {
		return nil, err
	}
	if prog.overlay, err = readOverlay(inv); err != nil {
		return nil, err
	}

	// A package with its tests comes first, and then the plain one has nothing new.
	slices.SortStableFunc(users, func(a, b *Package) int { return cmp.Compare(len(b.GoFiles), len(a.GoFiles)) })
	for _, p := range users {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := prog.read(p); err != nil {
			return nil, err
		}
	}
	for _, p := range users {
		for _, name := range p.EmbedFiles {
			if f := prog.Files[filepath.Join(p.Dir, name)]; f != nil {
				f.embedded = true
			}
		}
	}
	return prog, nil
}

// list runs go list, and returns those of the user's packages that build.
func (prog *Program) list(ctx context.Context, inv *gotest.Invocation) (users []*Package, err error) {
	// go list stamps main packages with version control information, and fails
	// on them if git refuses the repository. go test does neither.
	args := slices.Concat([]string{"-e", "-export", "-deps", "-test", "-json=" + listedFields}, inv.BuildFlags, []string{"-buildvcs=false"})
	if name := inv.Value("overlay"); name != "" {
		args = append(args, "-overlay="+name)
	}
	out, err := inv.Output(ctx, "list", slices.Concat(args, []string{"--"}, inv.Packages)...)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(Package)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		prog.listed[p.ImportPath] = p
		switch {
		case p.Error != nil:
			if text := strings.TrimSpace(strings.TrimPrefix(p.Error.Pos+": "+p.Error.Err, ": ")); !slices.Contains(prog.Errors, text) {
				prog.Errors = append(prog.Errors, text)
			}
		case p.isUsers() && (p.Export != "" || len(p.GoFiles)+len(p.CgoFiles) == 0): // it may have only tests
			users = append(users, p)
			prog.users[p.path()] = true
			if !p.DepOnly && p.ForTest == "" {
				prog.Named = append(prog.Named, p)
			}
		}
	}
	slices.SortFunc(prog.Named, func(a, b *Package) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	return users, nil
}

// FilesOfTest returns the user's files that go into the test binary of p.
func (prog *Program) FilesOfTest(p *Package) (files []*File) {
	main := prog.listed[p.ImportPath+".test"]
	if main == nil {
		return nil
	}
	for _, path := range main.Deps {
		dep := prog.listed[path]
		if dep == nil {
			continue
		}
		for _, name := range slices.Concat(dep.GoFiles, dep.CgoFiles) {
			if f := prog.Files[filepath.Join(dep.Dir, name)]; f != nil {
				files = append(files, f)
			}
		}
	}
	return files
}

// read adds those of p's files that are new to the program.
func (prog *Program) read(p *Package) error {
	var all []*ast.File
	var fresh []*File
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		path := filepath.Join(p.Dir, name)
		f := prog.Files[path]
		if f == nil {
			source, err := os.ReadFile(cmp.Or(prog.overlay[path], path))
			if err != nil {
				return err
			}
			syntax, err := parser.ParseFile(prog.Fset, path, source, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			f = &File{Path: path, ImportPath: p.path(), Syntax: syntax, prog: prog, module: p.Module, source: source}
			prog.Files[path] = f
			fresh = append(fresh, f)
		}
		all = append(all, f.Syntax)
	}
	if len(fresh) == 0 {
		return nil
	}
	pkg, info, err := prog.check(p, all)
	if err != nil {
		return err
	}
	for _, f := range fresh {
		f.Types, f.Info = pkg, info
	}
	return nil
}

func (prog *Program) check(p *Package, files []*ast.File) (*types.Package, *types.Info, error) {
	imports := importer.ForCompiler(prog.Fset, "gc", func(path string) (io.ReadCloser, error) {
		dep := prog.listed[cmp.Or(p.ImportMap[path], path)]
		if dep == nil {
			return nil, os.ErrNotExist
		}
		return os.Open(dep.Export)
	})
	info := &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Instances:  map[*ast.Ident]types.Instance{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Implicits:  map[ast.Node]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
	config := types.Config{Importer: imports, FakeImportC: true, Error: func(error) {}}
	pkg, err := config.Check(p.path(), prog.Fset, files, info)
	// The compiler accepted this package. With cgo, there are errors because
	// nothing is known of package C here.
	if err != nil && len(p.CgoFiles) == 0 {
		return nil, nil, err
	}
	return pkg, info, nil
}
