package silentcancel

import (
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

// source returns the call, given a context, that opened the cursor's input.
func source(cursor *model.Node) *model.Node {
	for _, o := range cursor.Contents() {
		if call := o.Maker(); call.Work() != nil && !call.Work().Endless() {
			return call
		}
	}
	return nil
}

func uncheckedCursor(next *model.Node) bool {
	cursor := next.Args[0]
	return next.Loop() != nil && source(cursor) != nil && !next.Reaches(func(n *model.Node) bool {
		return n.Polls() != nil && !next.Loop().Has(n) || n.Named("Err") && n.Takes(cursor) || n.Unseen() && n.Takes(cursor) || n.Publishes(cursor)
	})
}

// checkFeeder reports a function that gathers what a goroutine produces, when
// that goroutine stops on cancel and nobody asks the context why.
func checkFeeder(pass *model.Pass, t *model.Thread) {
	f := t.Frame.Entry().Flow()
	var cut *model.Node
	if t.Kind != model.Goroutine || !t.Does(func(n *model.Node) bool {
		c := n.Cancel()
		if c != nil && c.Kind <= model.Checked && c.Ctx != nil && c.Ctx.Callers() &&
			c.Source.Loop() != nil && c.Source.Loop().Finite() && !c.Source.Loop().Has(n) {
			cut = n
		}
		return cut != nil
	}, model.Recv, model.Branch) {
		return
	}
	if f.Any(func(n *model.Node) bool {
		return n.Polls() != nil && n != cut.Cancel().Source || n.Thread().Kind == model.Main && n.Heeds() != nil
	}, model.Call, model.Recv) {
		return
	}
	for _, wait := range f.All(model.Recv, model.Call) {
		if wait.Thread().Kind == model.Main && wait.Joins(cut) && !wait.Type.Is(model.Error) {
			wait.Walk(func(n *model.Node, p *model.Path) bool {
				ranged := func(g *model.Node) bool { return g.Op == model.OK && g.Loop() != nil }
				if n.Exits() && silent(n, p) && (wait.Waits() || n.Guard(ranged) != nil) {
					pass.Flag(n, cutShort)
				}
				return true
			})
		}
	}
}

// checkVisitor reports a function whose callback answers a cancel by ending a
// traversal, or skipping the rest of it, in a way that is no error.
func checkVisitor(pass *model.Pass, t *model.Thread) {
	visitor := t.Frame.Site
	f := visitor.Flow()
	i := slices.IndexFunc(f.All(model.Call), func(n *model.Node) bool {
		return n.Opaque() && n.Says("walk", "range", "each", "visit", "iterate", "ascend", "descend", "inspect") && slices.ContainsFunc(n.Args, visitor.Is)
	})
	if t.Kind != model.Callback || i < 0 {
		return
	}
	traversal, quiet := f.All(model.Call)[i], false
	t.Frame.Entry().Walk(func(n *model.Node, p *model.Path) bool {
		if n.Exits() && len(n.Args) == 1 && n.Args[0].Op == model.Binary && n.Args[0].Args[0].Polls() != nil {
			quiet = true // as in "return ctx.Err() == nil"
		}
		if p.Cancel == nil || p.Cancel.Kind > model.Checked {
			return true
		}
		if n.Exits() && len(n.Args) == 1 {
			v := p.Value(n.Args[0])
			quiet = quiet || p.IsZero(v) || v.Op == model.Load && v.Args[0].Says("skip")
		}
		return n.Op != model.Store || n.Args[0].Op != model.FreeVar // noted for the caller
	})
	if !quiet {
		return
	}
	traversal.Walk(func(n *model.Node, p *model.Path) bool {
		if n.Exits() && silent(n, p) {
			pass.Flag(n, cutShort)
		}
		return n.Heeds() == nil
	}, traversal)
}
