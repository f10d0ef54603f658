// Package model is what the cancellation rules know about a program.
//
// Each function that can matter is reduced from SSA to a [Func]. Those that
// are exported travel to other packages as facts. A [Flow] is one function
// with its callees, literals, deferred calls and goroutines inlined into a
// single graph of [Node]s, so a rule sees through helpers without knowing of
// them. A rule asks three kinds of question:
//
//   - where a value comes from ([Node.Origins], [Node.Holds], [Node.Lineage]);
//   - what a step does ([Node.Work], [Node.Joins], [Node.Acquires]);
//   - what can happen after a step, and whether a cancel led there ([Node.Walk]).
//
// Every search is bounded. A call that is not inlined is opaque, and is judged
// by its name and types.
package model

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"
)

// Analyzer builds the model of a package. It reports nothing.
var Analyzer = &analysis.Analyzer{
	Name:       "belaymodel",
	Doc:        "model contexts, goroutines, channels and cancel paths for other analyzers",
	Run:        run,
	ResultType: reflect.TypeFor[*Package](),
	FactTypes:  []analysis.Fact{new(summary)},
}

// A Package is the result of [Analyzer].
type Package struct {
	pass      *analysis.Pass
	importing bool // facts can be read, which ends when Analyzer returns
	funcs     map[string]*Func
	loaded    map[*types.Func]bool
	foreign   map[*Func]bool
	exported  map[*types.Func]*Func
	decls     []*Func
	sole      map[string]string // the one type that implements each private interface

	mu     sync.Mutex // held while a rule runs, as flows cache their answers
	ready  func()     // builds the flows, once
	flows  []*Flow
	fields map[string]*Usage
}

func run(pass *analysis.Pass) (any, error) {
	p := &Package{pass: pass, funcs: map[string]*Func{}, foreign: map[*Func]bool{}, exported: map[*types.Func]*Func{}}
	p.loaded = map[*types.Func]bool{}
	build := sync.OnceFunc(p.build)
	// A package that neither gives nor takes summaries is built only if a rule
	// asks, which spares the standard library when it is a mere dependency.
	if gives := summarized(pass); gives || pass.Pkg.Name() == "main" || strings.Contains(pass.Pkg.Path(), ".") {
		p.importing = true
		build()
		p.importing = false
		if gives {
			p.export()
		}
	}
	p.ready = sync.OnceFunc(func() {
		build()
		p.indexFields()
		p.indexInterfaces()
		for _, fn := range p.decls {
			p.addFlows(fn, nil)
		}
	})
	return p, nil
}

// addFlows gives fn a flow of its own unless the flow around it runs it, and
// does the same for its literals.
func (p *Package) addFlows(fn *Func, around *Flow) {
	if (around == nil || !around.runs(fn)) && p.cancelable(fn, maxRelay) {
		around = newFlow(p, fn)
		p.flows = append(p.flows, around)
	}
	for _, literal := range fn.literals {
		p.addFlows(literal, around)
	}
}

// cancelable reports whether a context or select is within depth calls of fn.
func (p *Package) cancelable(fn *Func, depth int) bool {
	for i := range fn.Instrs {
		in := &fn.Instrs[i]
		if in.Op == Select && len(in.Operands) > 1 || in.Type.Is(Context|Request) || in.Op == Call && strings.HasPrefix(in.Name, Belay) {
			return true
		}
		if callee := p.referent(in); callee != nil && depth > 0 && p.cancelable(callee, min(depth-1, 1)) {
			return true
		}
	}
	return false
}

// Rule returns an analyzer that calls check for each flow of a package. Its
// name and documentation come from doc, the text of the rule's doc.go.
func Rule(doc string, check func(*Pass, *Flow)) *analysis.Analyzer {
	file, err := parser.ParseFile(token.NewFileSet(), "doc.go", doc, parser.ParseComments|parser.PackageClauseOnly)
	if err != nil {
		panic(err)
	}
	name := file.Name.Name
	return &analysis.Analyzer{
		Name:     name,
		Doc:      strings.TrimSpace(summaryLine(strings.TrimPrefix(file.Doc.Text(), "Package "+name+" reports"))),
		URL:      "https://pkg.go.dev/github.com/belay/belay/audit/" + name,
		Requires: []*analysis.Analyzer{Analyzer},
		Run: func(pass *analysis.Pass) (any, error) {
			p := pass.ResultOf[Analyzer].(*Package)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.ready()
			rule := &Pass{Pass: pass, reported: map[token.Pos]bool{}}
			for _, f := range p.flows {
				check(rule, f)
			}
			return nil, nil
		},
	}
}

// summaryLine makes the first paragraph one line in the manner of go vet.
func summaryLine(text string) string {
	first, rest, _ := strings.Cut(text, "\n\n")
	return "report" + strings.TrimSuffix(strings.ReplaceAll(first, "\n", " "), ".") + "\n\n" + rest
}

// A Pass is the run of one rule over one package.
type Pass struct {
	*analysis.Pass
	reported map[token.Pos]bool
}

// Flag reports a finding at n, unless the rule has one on that line already.
func (p *Pass) Flag(n *Node, message string, fixes ...analysis.SuggestedFix) {
	p.FlagAt(n.Pos(), message, fixes...)
}

// FlagFrom is like [Pass.Flag], and also points to the other end of the bad path.
func (p *Pass) FlagFrom(n *Node, message string, from *Node, note string) {
	p.flag(analysis.Diagnostic{Pos: n.Pos(), Message: message, Related: []analysis.RelatedInformation{{Pos: from.Pos(), Message: note}}})
}

// FlagAt is like [Pass.Flag] for a position.
func (p *Pass) FlagAt(pos token.Pos, message string, fixes ...analysis.SuggestedFix) {
	p.flag(analysis.Diagnostic{Pos: pos, Message: message, SuggestedFixes: fixes})
}

func (p *Pass) flag(d analysis.Diagnostic) {
	file := p.Fset.File(d.Pos)
	if file == nil {
		return
	}
	if line := file.LineStart(file.PositionFor(d.Pos, false).Line); !p.reported[line] {
		p.reported[line] = true
		p.Report(d)
	}
}

// Syntax returns the syntax around n, innermost first, or nil if n comes from
// another package.
func (n *Node) Syntax() (path []ast.Node) {
	if !n.Local() {
		return nil
	}
	ast.Inspect(n.Frame.Func.syntax, func(s ast.Node) bool {
		if s == nil || n.pos < s.Pos() || s.End() <= n.pos {
			return false
		}
		path = append(path, s)
		return true
	})
	slices.Reverse(path)
	return path
}

// Fix returns the suggestion to replace the text from pos to end.
func Fix(message string, pos, end token.Pos, text string) []analysis.SuggestedFix {
	return []analysis.SuggestedFix{{Message: message, TextEdits: []analysis.TextEdit{{Pos: pos, End: end, NewText: []byte(text)}}}}
}
