package inject

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/instrument"
	"github.com/belay/belay/cmd/belay/internal/report"
	"github.com/belay/belay/internal/stack"
)

// A position is a line of a file, whose name is absolute.
type position struct {
	file string
	line int
}

func positionOf(f stack.Frame) position { return position{filepath.FromSlash(f.File), f.Line} }

func (p position) remark(message string) report.Remark {
	return report.AtLine(p.file, p.line, message)
}

// A source is what the command knows of the user's code without running it. It
// does not change once [newSource] has returned.
type source struct {
	prog    *instrument.Program
	sites   map[string]*site      // by name
	entries map[string]*entry     // by name
	tests   map[string][]testFunc // by directory
	support map[string]bool       // the files that are test code, whatever their names
}

// A site is an await point.
type site struct {
	position
	pos         token.Pos
	name, label string
	pkg         string
	index       int // in the order of the source
}

type testFunc struct {
	name     string
	hasEntry bool // in its own body
}

// newSource instruments prog, which must name at least one package in a module.
func newSource(prog *instrument.Program, race bool) (*source, error) {
	src := &source{
		prog:    prog,
		sites:   map[string]*site{},
		entries: map[string]*entry{},
		tests:   map[string][]testFunc{},
		support: map[string]bool{},
	}
	agentPath, err := addAgent(prog, prog.Named[0].Module)
	if err != nil {
		return nil, err
	}
	for path, f := range prog.Files {
		src.support[path] = isTestSupport(f)
	}
	prog.MarkSites(instrument.Options{Race: race, NoExplorer: true})
	for _, path := range slices.Sorted(maps.Keys(prog.Files)) {
		f := prog.Files[path]
		for _, s := range slices.SortedFunc(slices.Values(f.Sites), func(a, b *instrument.Site) int { return cmp.Compare(a.Pos, b.Pos) }) {
			src.sites[s.Name] = &site{src.position(s.Pos), s.Pos, s.Name, s.Label, f.ImportPath, len(src.sites)}
		}
		src.rewrite(f, agentPath)
	}
	return src, nil
}

func (src *source) position(pos token.Pos) position {
	at := src.prog.Fset.Position(pos)
	return position{filepath.FromSlash(at.Filename), at.Line}
}

// An owner says whose code a file or a frame is.
type owner int

const (
	foreignCode owner = iota // the standard library, a dependency or the agent
	testCode                 // the user's tests, fakes and test helpers
	moduleCode               // the rest of the user's code
)

var (
	supportPackage = regexp.MustCompile(`(^|/)(\w*(mock|fake|stub)\w*|test(s|ing|data|utils?|helpers?|support|lib|kit)?|\w*test(server|client|helpers?)|\w+test(utils?|ing)?)(/|$)`)
	endsInTest     = regexp.MustCompile(`(at|back|con|la|pro|grea|fas)test`) // ordinary words
	supportFile    = regexp.MustCompile(`(^|_)(mock|fake|stub|test[^i]|testing)|(mock|fake|stub)s?\.go$`)
	supportType    = regexp.MustCompile(`\.\(?\*?([mM]ock|[fF]ake|[sS]tub)([A-Z]|\)|\.)`)
)

// isTestSupport reports whether f is a test, a fake or a helper for tests. Fakes
// are known only by convention, so this goes by names too. A wrong guess can
// hide a finding, but never causes one.
func isTestSupport(f *instrument.File) bool {
	return f.IsTest() ||
		supportPackage.MatchString(endsInTest.ReplaceAllString(f.PathInModule(), "word")) ||
		supportFile.MatchString(filepath.Base(f.Path)) ||
		slices.ContainsFunc(f.Syntax.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"testing"` })
}

func (src *source) fileOwner(file string) owner {
	switch isSupport, isUsers := src.support[file]; {
	case !isUsers:
		return foreignCode
	case isSupport:
		return testCode
	}
	return moduleCode
}

func (src *source) owner(f stack.Frame) owner {
	owner := src.fileOwner(positionOf(f).file)
	switch {
	case instrument.IsHelper(f.Function):
		return foreignCode
	case owner == moduleCode && supportType.MatchString(f.Function):
		return testCode
	}
	return owner
}

func (src *source) isModules(obj types.Object) bool {
	return src.fileOwner(src.position(obj.Pos()).file) == moduleCode
}

// functionName returns the name of a frame's function without the directory of
// its package: "pool.(*Pool).Get".
func functionName(f stack.Frame) string {
	name := strings.ReplaceAll(f.Function, "[...]", "")
	return name[strings.LastIndexByte(name, '/')+1:]
}
