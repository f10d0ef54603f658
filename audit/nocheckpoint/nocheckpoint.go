package nocheckpoint

import (
	_ "embed"
	"go/ast"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule nocheckpoint.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	if !f.Root.HasContext() {
		return
	}
	steps := f.All(model.Call, model.Binary, model.Store, model.Load, model.Send, model.Recv, model.Select)
	var seen []*model.Loop
	for _, n := range steps {
		loop := n.Loop()
		if loop == nil || n.Frame != loop.Head.Frame || !n.Frame.Own() || !n.Local() || slices.Contains(seen, loop) {
			continue
		}
		seen = append(seen, loop)
		if slices.ContainsFunc(loop.Exits(), bounds) || checked(loop, steps) {
			continue
		}
		if stmt := statement(n); stmt != nil {
			pass.FlagAt(stmt.Pos(), "this loop has no bound and never checks the context, so it goes on computing after a cancel; return ctx.Err() from it once that is not nil")
		}
	}
}

// statement returns the for statement that repeats n, unless that is a range.
func statement(n *model.Node) *ast.ForStmt {
	path := n.Syntax()
	for i, node := range path {
		switch node := node.(type) {
		case *ast.ForStmt:
			if i == 0 || path[i-1] != node.Init {
				return node
			}
		case *ast.RangeStmt:
			if i > 0 && path[i-1] == node.Body {
				return nil
			}
		}
	}
	return nil
}

// checked reports whether a step of the loop may see the cancellation.
func checked(loop *model.Loop, steps []*model.Node) bool {
	return slices.ContainsFunc(steps, func(n *model.Node) bool {
		switch {
		case !loop.Has(n):
			return false
		case n.Op == model.Send, n.Op == model.Recv, n.Op == model.Select:
			return true
		}
		return n.Opaque() && !n.Logs() && (n.Context() != nil || n.Type.Is(model.Fails) || n.Target() != nil ||
			n.Method && n.Args[0].Type.Is(model.Abstract) && !strings.HasPrefix(n.Name, "hash.") && !strings.HasPrefix(n.Name, "io.") ||
			strings.HasPrefix(n.Name, "sync") || strings.HasPrefix(n.Name, "time.") || strings.HasPrefix(n.Name, model.Belay) && n.Method)
	})
}

// bounds reports whether the way out of a loop is at the end of a count, a
// collection, a list or an iterator.
func bounds(exit *model.Node) bool {
	if exit.Op != model.Branch {
		return false
	}
	return slices.ContainsFunc(exit.Args[0].Origins(), func(cond *model.Node) bool {
		switch cond.Op {
		case model.OK:
			return true
		case model.Binary:
			return slices.ContainsFunc(cond.Args, func(v *model.Node) bool {
				return v.Type.Is(model.Nilable) || counts(v) || slices.ContainsFunc(v.Origins(), measures)
			})
		}
		return cond.Op == model.Extract || measures(cond)
	})
}

// measures reports whether v tells how much of some input is left.
func measures(v *model.Node) bool {
	call := v.Maker()
	return call.Named("len", "Len", "Next", "Scan", "More", "HasNext", "Valid", "Empty") ||
		call.Op == model.Call && (strings.HasPrefix(call.Name, "strings.") || strings.HasPrefix(call.Name, "bytes.Index"))
}

// counts reports whether v goes up or down step by step.
func counts(v *model.Node) bool {
	if v.Op == model.Binary && (v.Name == "+" || v.Name == "-") {
		v = v.Args[0]
	}
	return slices.ContainsFunc(v.Origins(), func(o *model.Node) bool {
		return o.Op == model.Binary && slices.Contains([]string{"+", "-", ">>", "<<"}, o.Name) && o.Args[0].Is(v)
	})
}
