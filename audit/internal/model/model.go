// Package model connects the rules to the simulator.
//
// A rule is a function that is given the runs of one function at a time, from
// package sim, and reports the runs that show its kind of bug. The run is the
// witness: each step in it can happen, in that order.
package model

import (
	"cmp"
	"fmt"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/effect"
	"github.com/belay/belay/audit/internal/sim"
)

// Analyzer passes on the effects of a package's functions. It reports nothing.
var Analyzer = &analysis.Analyzer{
	Name:       "belaymodel",
	Doc:        "model contexts, goroutines, channels and cancel paths for other analyzers",
	Run:        run,
	ResultType: reflect.TypeFor[findings](),
	FactTypes:  []analysis.Fact{new(effect.Fact)},
}

// findings returns each rule's finished check of one package, by the rule's name.
//
// The runs of a package are too many to keep, so the first call checks all the
// rules at once, a function at a time. A package that is only a dependency is
// never simulated.
type findings func() map[string]*Pass

type rule struct {
	name  string
	check func(*Pass, *sim.Function)
}

// rules holds the rules that are linked into the program. It does not change
// after initialization.
var rules []rule

// Rule returns an analyzer that calls check for each function of a package that
// may have to do with cancellation. Its name and documentation come from doc,
// the text of the rule's doc.go. Call it only during initialization.
func Rule(doc string, check func(*Pass, *sim.Function)) *analysis.Analyzer {
	file, err := parser.ParseFile(token.NewFileSet(), "doc.go", doc, parser.ParseComments|parser.PackageClauseOnly)
	if err != nil {
		panic(err)
	}
	name := file.Name.Name
	rules = append(rules, rule{name, check})
	summary, rest, _ := strings.Cut(strings.TrimPrefix(file.Doc.Text(), "Package "+name+" reports"), "\n\n")
	return &analysis.Analyzer{
		Name:     name,
		Doc:      "report" + strings.TrimSuffix(strings.ReplaceAll(summary, "\n", " "), ".") + "\n\n" + strings.TrimSpace(rest),
		URL:      "https://pkg.go.dev/github.com/belay/belay/audit/" + name,
		Requires: []*analysis.Analyzer{Analyzer},
		Run: func(pass *analysis.Pass) (any, error) {
			checked := pass.ResultOf[Analyzer].(findings)()[name]
			for _, d := range checked.found {
				pass.Report(*d)
			}
			if len(checked.skipped) > 0 {
				return nil, checked.skipped
			}
			return nil, nil
		},
	}
}

func run(pass *analysis.Pass) (any, error) {
	effects := effect.NewTable(pass)
	if !isStandard(pass) && pass.Pkg.Name() != "main" {
		prog, _ := build(pass, mayHaveEffects(pass, effects))
		effects.Use(prog)
		effects.Export(pass)
	}
	return findings(sync.OnceValue(func() map[string]*Pass { return check(pass, effects) })), nil
}

// isStandard reports whether the package is one of the standard library, which
// is known only by its contracts.
func isStandard(pass *analysis.Pass) bool {
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	return !strings.Contains(first, ".") && (pass.Module == nil || pass.Module.Path == "" || pass.Module.Path == "std" || pass.Module.Path == "cmd")
}

func check(pass *analysis.Pass, effects *effect.Table) map[string]*Pass {
	prog, fns := build(pass, nil)
	effects.Use(prog)
	program := sim.NewProgram(effects, alias.New(pass.Pkg, fns))
	passes := map[string]*Pass{}
	for _, r := range rules {
		passes[r.name] = &Pass{Program: program, pass: pass, lines: map[token.Pos]*analysis.Diagnostic{}, seen: map[any]bool{}}
	}
	followed := map[*ssa.Function]bool{}
	for _, fn := range fns {
		// A literal is best judged in the runs of the function around it, which come first.
		if fn.Parent() != nil && followed[fn] || !program.Concurrent(fn) && !program.Concurrent(cmp.Or(fn.Parent(), fn)) || isGenerated(pass, fn) {
			continue
		}
		explore := sync.OnceValue(func() *sim.Function { // if it panics, it does so for each rule
			f := program.Explore(fn)
			for _, r := range f.Runs {
				for e := range r.All(sim.Enter) {
					followed[e.Body.Fn] = followed[e.Body.Fn] || e.Body.Own() && !e.G.Managed
				}
			}
			return f
		})
		for _, r := range rules {
			p := passes[r.name]
			p.skipOnPanic(fn, func() { r.check(p, explore()) })
		}
	}
	return passes
}

// skipOnPanic calls check, and notes that fn was skipped if that panics. Code
// that the simulator was not made for then costs the findings in one function.
func (p *Pass) skipOnPanic(fn *ssa.Function, check func()) {
	defer func() {
		if v := recover(); v != nil {
			p.skipped = append(p.skipped, fmt.Sprintf("skipped %s after an internal error: %v", fn, v))
		}
	}()
	check()
}

// A skipError has a line for each function that a rule could not check.
type skipError []string

func (e skipError) Error() string { return strings.Join(e, "\n") }

// Skipped tells a driver that the rule's findings in other functions stand.
func (e skipError) Skipped() []string { return e }
