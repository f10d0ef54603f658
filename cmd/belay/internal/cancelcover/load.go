package cancelcover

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
	"go/version"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A program is the user's code among the packages that the tests build.
type program struct {
	fset    *token.FileSet
	listed  map[string]*listedPackage // by import path, with the test variant in brackets
	users   map[string]bool           // import paths in the main modules
	named   []string                  // those of them that the command line names, sorted
	files   map[string]*file          // by path
	overlay map[string]string         // the user's own, with absolute paths
}

// A listedPackage is what go list says of a package.
//
// x/tools/go/packages would do this, but for a package with cgo it gives the
// generated files, and it is the user's that must be rewritten.
type listedPackage struct {
	ImportPath, Name, Dir, Export, ForTest string
	GoFiles, CgoFiles, EmbedFiles          []string
	ImportMap                              map[string]string
	DepOnly                                bool
	Module                                 *struct {
		Main      bool
		GoVersion string
	}
}

const listedFields = "ImportPath,Name,Dir,Export,ForTest,GoFiles,CgoFiles,EmbedFiles,ImportMap,DepOnly,Module"

// path returns the import path, without the test variant.
func (p *listedPackage) path() string {
	path, _, _ := strings.Cut(p.ImportPath, " [")
	return path
}

// looseFiles is the import path of a package given as a list of files.
const looseFiles = "command-line-arguments"

// isUsers tells whether p is in a main module, and is not a test's generated main.
func (p *listedPackage) isUsers() bool {
	if p.Name == "main" && len(p.GoFiles) == 1 && filepath.IsAbs(p.GoFiles[0]) {
		return false
	}
	return p.Module != nil && p.Module.Main || strings.HasPrefix(p.ImportPath, looseFiles)
}

// A file is one of the user's source files.
type file struct {
	path     string
	pkg      string // import path
	source   []byte
	syntax   *ast.File
	generics bool // its version of the language has them
	embedded bool // the program holds its text, so that must not change
	sites    []*site
}

func (f *file) isTest() bool { return strings.HasSuffix(f.path, "_test.go") }

func load(ctx context.Context, inv *invocation) (*program, error) {
	out, err := inv.output(ctx, "env", "-json", "GOFLAGS")
	if err != nil {
		return nil, err
	}
	var env struct{ GOFLAGS string }
	if err := json.Unmarshal(out, &env); err != nil {
		return nil, fmt.Errorf("reading the output of go env: %w", err)
	}
	inv.inherit(env.GOFLAGS)

	args := slices.Concat([]string{"-e", "-export", "-deps", "-test", "-json=" + listedFields}, inv.build)
	if name := inv.values["overlay"]; name != "" {
		args = append(args, "-overlay="+name)
	}
	out, err = inv.output(ctx, "list", slices.Concat(args, []string{"--"}, inv.packages)...)
	if err != nil {
		return nil, err
	}
	prog := &program{
		fset:   token.NewFileSet(),
		listed: map[string]*listedPackage{},
		users:  map[string]bool{},
		files:  map[string]*file{},
	}
	if prog.overlay, err = readOverlay(inv); err != nil {
		return nil, err
	}

	var users []*listedPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(listedPackage)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		prog.listed[p.ImportPath] = p
		// A package that does not build is left for go test to report.
		if p.isUsers() && p.Export != "" {
			users = append(users, p)
			prog.users[p.path()] = true
			if !p.DepOnly && p.ForTest == "" {
				prog.named = append(prog.named, p.ImportPath)
			}
		}
	}
	slices.Sort(prog.named)

	// A package with its tests comes first, and then the plain one has nothing new.
	slices.SortStableFunc(users, func(a, b *listedPackage) int { return cmp.Compare(len(b.GoFiles), len(a.GoFiles)) })
	for _, p := range users {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := prog.analyze(p); err != nil {
			return nil, err
		}
	}
	for _, p := range users {
		for _, name := range p.EmbedFiles {
			if f := prog.files[filepath.Join(p.Dir, name)]; f != nil {
				f.embedded = true
			}
		}
	}
	return prog, nil
}

// analyze finds the sites in those of p's files that are new.
func (prog *program) analyze(p *listedPackage) error {
	var all []*ast.File
	var fresh []*file
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		path := filepath.Join(p.Dir, name)
		f := prog.files[path]
		if f == nil {
			source, err := os.ReadFile(cmp.Or(prog.overlay[path], path))
			if err != nil {
				return err
			}
			syntax, err := parser.ParseFile(prog.fset, path, source, parser.SkipObjectResolution)
			if err != nil {
				return fmt.Errorf("%w (is belay built with an older Go than this code needs?)", err)
			}
			f = &file{path: path, pkg: p.path(), source: source, syntax: syntax}
			f.generics = p.Module == nil || version.Compare("go"+cmp.Or(p.Module.GoVersion, "1.16"), "go1.18") >= 0
			prog.files[path] = f
			fresh = append(fresh, f)
		}
		all = append(all, f.syntax)
	}
	if len(fresh) == 0 {
		return nil
	}
	info, err := prog.check(p, all)
	if err != nil {
		return err
	}
	for _, f := range fresh {
		prog.findSites(f, info)
	}
	return nil
}

func (prog *program) check(p *listedPackage, files []*ast.File) (*types.Info, error) {
	imports := importer.ForCompiler(prog.fset, "gc", func(path string) (io.ReadCloser, error) {
		dep := prog.listed[cmp.Or(p.ImportMap[path], path)]
		if dep == nil {
			return nil, os.ErrNotExist
		}
		return os.Open(dep.Export)
	})
	info := &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
	config := types.Config{Importer: imports, FakeImportC: true, Error: func(error) {}}
	// The compiler took this package. With cgo, errors come of C being unknown here.
	if _, err := config.Check(p.path(), prog.fset, files, info); err != nil && len(p.CgoFiles) == 0 {
		return nil, fmt.Errorf("%w (is belay built with an older Go than this code needs?)", err)
	}
	return info, nil
}
