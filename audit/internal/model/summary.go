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
type summary struct{ Funcs []*Func }

func (*summary) AFact() {}

func (s *summary) String() string { return "summary of " + s.Funcs[0].Key }

// maxSummary bounds the instructions in a summary.
const maxSummary = 500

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
		p.pass.ExportObjectFact(obj, &summary{funcs})
	}
}

// load makes the summary of fn available, and reports whether it has one.
func (p *Package) load(fn *types.Func) bool {
	var s summary
	if !p.importing || fn.Pkg() == nil || fn.Pkg() == p.pass.Pkg || !p.pass.ImportObjectFact(fn, &s) {
		return false
	}
	for _, body := range s.Funcs {
		p.funcs[body.Key], p.foreign[body] = body, true
	}
	return true
}

// referent returns the body of the function that in names, if there is one.
func (p *Package) referent(in *Instr) *Func {
	if in.Op == Closure || (in.Op == Call || in.Op == Go) && in.Callee == 0 {
		return p.funcs[in.Name]
	}
	return nil
}
