package model

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A summary is the fact exported for a function: its reduced body, then those
// of its literals and nearest callees. Importers inline it like their own code.
type summary struct{ Code []byte }

func (*summary) AFact() {}

func (s *summary) String() string { return "summary of " + s.decode()[0].Key }

// The bounds on the instructions in a summary, and in one that is kept although
// it has nothing to do with waiting.
const (
	maxSummary   = 500
	smallSummary = 60
)

// byContract matches the libraries that are known by what they promise, rather
// than by how they keep the promise.
var byContract = regexp.MustCompile(`^golang\.org/x/(sync|sys|time)/|/belay/(cancel|future|select|stream|pool|middleware|testutil|internal)\b`)

// summarized reports whether the package exports summaries.
func summarized(pass *analysis.Pass) bool {
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	standard := !strings.Contains(first, ".") && (pass.Module == nil || slices.Contains([]string{"", "std", "cmd"}, pass.Module.Path))
	return !standard && pass.Pkg.Name() != "main" && !byContract.MatchString(pass.Pkg.Path())
}

func (p *Package) export() {
	for obj, fn := range p.exported {
		if len(fn.Instrs) > maxSummary {
			continue
		}
		funcs, size := []*Func{fn}, len(fn.Instrs)
		for i := 0; i < len(funcs); i++ {
			for j := range funcs[i].Instrs {
				callee := p.referent(&funcs[i].Instrs[j])
				if callee != nil && size+len(callee.Instrs) <= maxSummary && !slices.Contains(funcs, callee) {
					funcs, size = append(funcs, callee), size+len(callee.Instrs)
				}
			}
		}
		if size <= smallSummary || slices.ContainsFunc(funcs, (*Func).concurrent) {
			p.pass.ExportObjectFact(obj, encode(funcs))
		}
	}
}

// concurrent reports whether fn starts, waits for or can cancel anything.
func (fn *Func) concurrent() bool {
	return slices.ContainsFunc(fn.Instrs, func(in Instr) bool {
		return in.Op == Go || in.Op == Param && in.Type.Is(Function) || in.Type.Is(Context|Chan|Request|Response) ||
			in.Op == Call && (in.Verb() == "Sleep" || in.Verb() == "Wait")
	})
}

// load makes the summary of fn available, and reports whether it has one.
func (p *Package) load(fn *types.Func) bool {
	if !p.importing || fn.Pkg() == nil || fn.Pkg() == p.pass.Pkg {
		return false
	}
	var s summary
	if !p.loaded[fn] && p.pass.ImportObjectFact(fn, &s) {
		p.loaded[fn] = true
		for _, body := range s.decode() {
			p.funcs[body.Key] = body
			p.foreign[body] = true
		}
	}
	return p.loaded[fn]
}

// referent returns the body of the function that in names, if there is one.
func (p *Package) referent(in *Instr) *Func {
	if in.Op == Closure || (in.Op == Call || in.Op == Go) && in.Callee == 0 {
		return p.funcs[in.Name]
	}
	return nil
}
