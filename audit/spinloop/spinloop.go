package spinloop

import (
	_ "embed"
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the spinloop rule.
var Analyzer = model.Rule(doc, check)

const (
	ignored = "the loop goes on after this cancel, so it runs hot or keeps working; return, or break to a label on the loop"
	retried = "once the context ends this call fails at once and the loop tries again forever; return when ctx.Err() is not nil"
)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Recv, model.Branch) {
		if c := n.Cancel(); c != nil && c.Ctx != nil && !disabled(n) && !asksWhy(c) {
			judge(pass, c)
		}
	}
	// The test of an error leaves no branch if both ways just go round again.
	for _, test := range f.All(model.Binary) {
		if call := test.Args[0].Maker(); test.Args[0].Type.Is(model.Error) && call.Work() != nil && !call.Work().Endless() &&
			!f.Any(func(n *model.Node) bool { return n.Cancel() != nil && n.Cancel().Source == call }, model.Branch) {
			judge(pass, &model.Cancel{Kind: model.Failed, At: test, Source: call, Ctx: call.Work()})
		}
	}
}

// disabled reports whether n receives from a variable that is set to nil somewhere.
func disabled(n *model.Node) bool {
	ch := n.Args[0]
	return n.Op == model.Recv && ch.Op == model.Load && slices.ContainsFunc(ch.Args[0].Origins(), func(place *model.Node) bool {
		return slices.ContainsFunc(place.Stores(), func(store *model.Node) bool { return store.Args[1].IsZero() })
	})
}

// asksWhy reports whether c only looks at the error of a Done that has fired.
func asksWhy(c *model.Cancel) bool {
	return c.Kind == model.Checked && c.At.Guard(func(g *model.Node) bool {
		return g.Watches() != nil && g.Watches().Is(c.Ctx) && g.Loop() == c.At.Loop()
	}) != nil
}

// judge reports c if one of the loops around it goes on regardless.
func judge(pass *model.Pass, c *model.Cancel) {
	n := c.At
	for loop := c.Source.Loop(); loop != nil; loop = loop.Outer {
		ctx := lasting(c, loop)
		if ctx == nil || !model.Meet(n, loop.Head) {
			continue
		}
		again, works, leaves := follow(c, ctx, loop)
		b := futileBreak(n)
		switch {
		case !again:
			continue
		case leaves && (c.Kind == model.Failed || n.Frame != loop.Head.Frame || loop != c.Source.Loop()):
		case c.Kind == model.Failed && n.Flow().Any(func(m *model.Node) bool { return loop.Has(m) && m.Watches() != nil }, model.Recv):
			// The Done case is the place to report.
		case c.Kind == model.Failed:
			pass.FlagAt(jump(n), retried)
		case b != nil:
			pass.FlagAt(b.Pos(), ignored, leave(n, b)...)
		case !leaves, loop.Finite() && works && !sparesOthers(n, loop) && !onlyOmits(n):
			pass.FlagAt(jump(n), ignored)
		}
	}
}

// lasting returns the context of c that stays ended from round to round, or nil.
func lasting(c *model.Cancel, loop *model.Loop) *model.Node {
	renewed := func(o *model.Node) bool {
		return loop.Has(o) || o.Op == model.Content && (o.Name == "[]" || loop.Finite() && inElement(o) || loop.Has(o.Base()) || len(o.Args[0].Stores()) > 0)
	}
	if !slices.ContainsFunc(c.Ctx.Origins(), renewed) {
		return c.Ctx
	}
	for _, o := range c.Ctx.Lineage() {
		if c.Kind == model.Failed && !renewed(o) && !o.Endless() {
			return o
		}
	}
	return nil
}

// inElement reports whether o is an element of a collection, or a part of one.
func inElement(o *model.Node) bool {
	return (o.Op == model.Content || o.Op == model.Field) && (o.Name == "[]" || inElement(o.Args[0]))
}

// movesOn reports whether the loop exchanges ctx for another, as one does that
// stops in phases.
func movesOn(loop *model.Loop, ctx *model.Node) bool {
	return loop.Does(func(n *model.Node) bool { return n.Op == model.Phi && n.Is(ctx) && len(n.Origins()) > 1 })
}

// follow reports whether, once ctx has ended, the loop can come round to c
// again, do other work, and end for some other reason than a failure of that work.
func follow(c *model.Cancel, ctx *model.Node, loop *model.Loop) (again, works, leaves bool) {
	start := c.At
	if c.Kind != model.Done {
		start = c.Source
	}
	start.WalkCanceled(ctx, func(n *model.Node, _ *model.Path) bool {
		switch {
		case n == start:
			again = true
		case c.Source.Op == model.Select && slices.ContainsFunc(c.Source.Args, func(other *model.Node) bool { return n.Closes(other.Args[0]) }):
			return false // another case is ready from now on
		case n.Opaque() && n.Says("must", "check", "assert", "require", "fatal", "die") &&
			slices.ContainsFunc(n.Args, func(arg *model.Node) bool { return arg.Type.Is(model.Error) }):
			return false // it does not return from an error
		case !loop.Has(n):
			leaves = leaves || n.Fails() == nil || c.Kind == model.Failed || c.At.Frame != loop.Head.Frame || movesOn(loop, ctx)
			return false
		case n.Opaque() && !n.Logs() && n.Heeds() == nil && n.Context() == nil && !n.Cleans():
			works = works || !c.At.Dominates(n) && !n.Dominates(c.Source) || c.Source.Name == "default" && !c.At.Dominates(n)
		}
		return true
	})
	return again, works, leaves
}

// sparesOthers reports whether a bounded loop skips its work after the cancel,
// and so ends at once.
func sparesOthers(n *model.Node, loop *model.Loop) bool {
	return n.Op == model.Branch && loop.Finite() && n.Flow().Any(func(m *model.Node) bool { return n.Dominates(m) && loop.Has(m) }, model.Store, model.Move)
}

// onlyOmits reports whether the cancel n does no more than pass by the body of
// an "if ctx.Err() == nil": that much, not the loop, was meant to stop.
func onlyOmits(n *model.Node) bool {
	return n.Op == model.Branch && n.Index == 0 && n.Args[0].Name == "==" && !n.Flow().Any(n.Dominates, model.Call)
}

// clause returns the statements that run on the cancel n.
func clause(n *model.Node) []ast.Stmt {
	for _, syntax := range n.Syntax() {
		switch s := syntax.(type) {
		case *ast.CommClause:
			return s.Body
		case *ast.CaseClause:
			return s.Body
		case *ast.IfStmt:
			return s.Body.List
		case *ast.BlockStmt:
			return nil
		}
	}
	return nil
}

// jump returns the position of the break or continue that ends the clause of
// n, or else that of n.
func jump(n *model.Node) token.Pos {
	if body := clause(n); len(body) > 0 {
		if b, ok := body[len(body)-1].(*ast.BranchStmt); ok {
			return b.Pos()
		}
	}
	return n.Pos()
}

// futileBreak returns the plain break that ends the select case n, or nil.
func futileBreak(n *model.Node) *ast.BranchStmt {
	if body := clause(n); len(body) > 0 && n.IsCase() {
		if b, ok := body[len(body)-1].(*ast.BranchStmt); ok && b.Tok == token.BREAK && b.Label == nil {
			return b
		}
	}
	return nil
}

// leave suggests a return for the break, where the loop is the last statement
// of a function with no results, and so the two mean the same.
func leave(n *model.Node, b *ast.BranchStmt) []analysis.SuggestedFix {
	var loop ast.Node
	for _, syntax := range n.Syntax() {
		var signature *ast.FuncType
		var body *ast.BlockStmt
		switch s := syntax.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if loop == nil {
				loop = s
			}
		case *ast.FuncDecl:
			signature, body = s.Type, s.Body
		case *ast.FuncLit:
			signature, body = s.Type, s.Body
		}
		if body != nil && signature.Results == nil && body.List[len(body.List)-1] == loop {
			return model.Fix("Return instead", b.Pos(), b.End(), "return")
		} else if body != nil {
			break
		}
	}
	return nil
}
