package model

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/sim"
)

// A Pass is the check of one package by one rule.
type Pass struct {
	*sim.Program

	pass    *analysis.Pass
	found   []*analysis.Diagnostic
	lines   map[token.Pos]*analysis.Diagnostic // by the start of the line
	skipped skipError
	seen    map[any]bool
}

// A Step is a step of a witness.
type Step = analysis.RelatedInformation

// At returns the step of a witness at e, which may be nil.
func At(e *sim.Event, message string) Step {
	if e == nil {
		return Step{}
	}
	return Step{Pos: e.Pos(), Message: message}
}

// Canceled returns the step of a witness at which e notices a cancel.
func Canceled(e *sim.Event) Step {
	switch {
	case e == nil:
		return Step{}
	case e.Ctx == nil:
		return At(e, "the timer fires, and this case is chosen")
	case e.Kind == sim.Receive:
		return At(e, Ending(e.Ctx)+", and this receive from Done goes ahead")
	case e.Op == contract.Err:
		return At(e, Ending(e.Ctx)+", and this check sees it")
	case e.Op == contract.Advance:
		return At(e, Ending(e.Ctx)+", so "+Callee(e)+" reports false")
	}
	return At(e, Ending(e.Ctx)+", so "+Callee(e)+" fails"+Assumption(e))
}

// Ending says how ctx ends.
func Ending(ctx *sim.Context) string {
	if ctx.Source().HasDeadline() {
		return "the context's deadline passes"
	}
	return "the context is canceled"
}

// Assumption returns a remark for a call whose effects are taken from its
// signature, and "" for any other.
func Assumption(e *sim.Event) string {
	if e.Effect.Has(contract.Assumed) {
		return " (going by its signature, as its code is out of sight)"
	}
	if e.Effect.Has(contract.Relays) {
		return " (going by the signature of a call in it, whose code is out of sight)"
	}
	return ""
}

// Callee returns the name by which a message refers to the function that e calls.
func Callee(e *sim.Event) string {
	switch {
	case e.Callee != nil:
		return e.Callee.Name()
	case e.Target != nil && e.Target.Field != nil:
		return e.Target.Field.Name()
	}
	return "this call"
}

// Unsure is the category of a finding that rests on a guess. A default audit leaves it out.
const Unsure = "unsure"

// Report reports a finding at pos, unless the rule has one on that line
// already. It leaves out the steps of the witness that have no position, and
// returns the finding, or nil.
func (p *Pass) Report(pos token.Pos, message string, witness ...Step) *analysis.Diagnostic {
	return p.ReportAs(true, pos, message, witness...)
}

// ReportAs is like [Pass.Report], but the finding is [Unsure] unless sure is set.
// A sure finding replaces an unsure one on its line.
func (p *Pass) ReportAs(sure bool, pos token.Pos, message string, witness ...Step) *analysis.Diagnostic {
	file := p.pass.Fset.File(pos)
	if file == nil {
		return nil
	}
	line := file.LineStart(file.PositionFor(pos, false).Line)
	d := p.lines[line]
	if d == nil {
		d = new(analysis.Diagnostic)
		p.lines[line], p.found = d, append(p.found, d)
	} else if !sure || d.Category != Unsure {
		return nil
	}
	witness = slices.DeleteFunc(witness, func(s Step) bool { return !s.Pos.IsValid() })
	for i := range witness {
		witness[i].Pos = p.start(witness[i].Pos)
	}
	*d = analysis.Diagnostic{Pos: p.start(pos), Message: message, Related: witness}
	if !sure {
		d.Category, d.Message = Unsure, Unsure+": "+message
	}
	return d
}

// First reports whether the rule has not asked about key before. It lets a rule
// report one mistake once, when many runs show it in different places.
func (p *Pass) First(key any) bool {
	seen := p.seen[key]
	p.seen[key] = true
	return !seen
}

// start returns the start of the call or the send statement whose operator is at pos, or else pos.
func (p *Pass) start(pos token.Pos) token.Pos {
	for _, node := range p.Syntax(pos) {
		switch node := node.(type) {
		case *ast.CallExpr:
			if node.Lparen == pos {
				return node.Pos()
			}
		case *ast.SendStmt:
			if node.Arrow == pos {
				return node.Pos()
			}
		}
	}
	return pos
}

// Suggest gives the finding d, which may be nil, the fix of replacing the text from pos to end.
func Suggest(d *analysis.Diagnostic, message string, pos, end token.Pos, text string) {
	if d != nil {
		d.SuggestedFixes = []analysis.SuggestedFix{{Message: message, TextEdits: []analysis.TextEdit{{Pos: pos, End: end, NewText: []byte(text)}}}}
	}
}

// Syntax returns the syntax around pos, innermost first.
func (p *Pass) Syntax(pos token.Pos) []ast.Node {
	file := fileOf(p.pass, pos)
	if file == nil {
		return nil
	}
	path, _ := astutil.PathEnclosingInterval(file, pos, pos+1)
	return path
}

// Enclosing returns the innermost node of type N around pos, and the nodes around that.
func Enclosing[N ast.Node](p *Pass, pos token.Pos) (node N, outer []ast.Node) {
	path := p.Syntax(pos)
	for i, n := range path {
		if node, ok := n.(N); ok {
			return node, path[i+1:]
		}
	}
	return node, nil
}

// Fset returns the file set of the package.
func (p *Pass) Fset() *token.FileSet { return p.pass.Fset }

// Files returns the syntax of the package.
func (p *Pass) Files() []*ast.File { return p.pass.Files }

// Info returns the type information of the package.
func (p *Pass) Info() *types.Info { return p.pass.TypesInfo }

func fileOf(pass *analysis.Pass, pos token.Pos) *ast.File {
	for _, file := range pass.Files {
		if file.FileStart <= pos && pos < file.FileEnd {
			return file
		}
	}
	return nil
}

// Instrs returns the instructions of fn that have type I.
func Instrs[I ssa.Instruction](fn *ssa.Function) iter.Seq[I] {
	return func(yield func(I) bool) {
		for _, b := range fn.Blocks {
			for _, instr := range b.Instrs {
				if match, ok := instr.(I); ok && !yield(match) {
					return
				}
			}
		}
	}
}
