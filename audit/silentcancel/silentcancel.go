package silentcancel

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the silentcancel rule.
var Analyzer = model.Rule(doc, check)

const (
	cutShort  = "this returns a nil error after a cancel has cut the work short, so a partial result looks complete; return ctx.Err()"
	unchecked = "a cancel ends this iteration as if it were complete, and the error returned is nil; return the iterator's Err()"
)

func check(pass *model.Pass, f *model.Flow) {
	if !f.Any((*model.Node).MayCancel, model.Call, model.Recv) {
		return
	}
	for _, t := range f.Threads {
		if t.Kind > model.Goroutine || !t.Frame.Own() || !t.Does(func(n *model.Node) bool { return n.Frame == t.Frame && errorOf(n) != nil }, model.Return) {
			continue
		}
		t.Frame.Entry().Walk(func(n *model.Node, p *model.Path) bool {
			if c := p.Cancel; c != nil && n.Exits() && (p.Forced(n) || breaks(c, n)) && silent(n, p) && !tells(n, p) && cuts(c, n) && !reportedAbove(t) {
				pass.FlagFrom(n, cutShort, c.At, "canceled here")
			}
			// A callee that answers a cancel with nil is judged by itself.
			return p.Cancel == nil || n.Op != model.Return || n.Frame.Own() || !p.Cancel.At.Under(n.Frame.Site) || !silent(n, p)
		})
	}
	for _, next := range f.All(model.Call) {
		if next.Opaque() && next.Method && next.Named("Next", "Scan") && next.Type.Is(model.Bool) && next.Args[0].Type.Is(model.Cursor) && uncheckedCursor(next) {
			next.Walk(func(n *model.Node, p *model.Path) bool {
				if n.Exits() && silent(n, p) && model.Meet(next, source(next.Args[0])) {
					pass.Flag(n, unchecked)
				}
				return true
			}, next)
		}
	}
	for _, t := range f.Threads[1:] {
		checkFeeder(pass, t)
		checkVisitor(pass, t)
	}
}

func errorOf(ret *model.Node) *model.Node {
	if len(ret.Args) == 0 || !ret.Args[len(ret.Args)-1].Type.Is(model.Error) {
		return nil
	}
	return ret.Args[len(ret.Args)-1]
}

// silent reports whether ret returns a nil error, or that of a group whose
// members know nothing of the cancel.
func silent(ret *model.Node, p *model.Path) bool {
	err := errorOf(ret)
	if err != nil && p.Cancel != nil && p.Value(err).Calls("errgroup.Group.Wait") {
		return !ret.Flow().Any(func(n *model.Node) bool { return n.Heeds() != nil && p.Value(err).Joins(n) }, model.Call, model.Recv)
	}
	return err != nil && p.IsZero(err)
}

// tells reports whether another result can say that the work is incomplete.
func tells(ret *model.Node, p *model.Path) bool {
	if len(ret.Args) > 2 && slices.ContainsFunc(ret.Args[:len(ret.Args)-1], func(r *model.Node) bool {
		return r.Type.Is(model.Bool) || r != ret.Args[0] && !p.IsZero(r)
	}) || settled(p.Cancel, ret) {
		return true
	}
	// The cancel path may note the fact, or the error, somewhere.
	return p.Cancel.At.Reaches(func(n *model.Node) bool {
		if n.Op != model.Store && n.Op != model.Send || !p.Cancel.At.Dominates(n) {
			return false
		}
		v := n.Args[1]
		return n.Args[0].Op == model.Field && n.Args[0].Name != "[]" && v.Op == model.Const && v.Type.Is(model.Basic) ||
			v.Type.Is(model.Error) && !v.IsZero() && (n.Args[0].Op == model.Field || n.Op == model.Send)
	})
}

// settled reports whether the cancel path returns nil only once it has found
// that the work done so far is enough, and an error otherwise.
func settled(c *model.Cancel, ret *model.Node) bool {
	test := ret.Guard(func(g *model.Node) bool { return g.Op == model.Branch })
	if test == nil || test == c.At || !c.At.Dominates(test) || test.Cancel() != nil {
		return false
	}
	cond := test.Args[0]
	return cond.Op != model.Binary || !cond.Args[1].IsZero() // having something is not having all
}

// cuts reports whether the cancel leaves finite work undone.
func cuts(c *model.Cancel, ret *model.Node) bool {
	loop := c.Source.Loop()
	if c.Kind == model.Failed && c.At.Frame != ret.Frame {
		return false
	}
	if loop == nil {
		return c.Kind <= model.Checked && c.Ctx != nil && c.Source.Work() == nil && skips(c, ret)
	}
	if c.Kind == model.Failed && (loop.Has(c.At) || !c.At.Frame.Own()) {
		return false // a failure that is passed over by design
	}
	for ; loop != nil; loop = loop.Outer {
		if loop.Outer != nil && !finite(loop.Outer, ret) {
			return false // one round of a service
		}
		if finite(loop, ret) {
			return c.Kind != model.Timer || loop.Finite() && !bounded(loop) && (c.Kind != model.Timer || !loop.Has(c.At))
		}
	}
	return false
}

// skips reports whether a cancel outside any loop takes the place of a result
// that the function would have waited for.
func skips(c *model.Cancel, ret *model.Node) bool {
	return len(ret.Args) > 1 && c.At.Dominates(ret) && c.At.Frame == ret.Frame && !ret.Args[0].Type.Is(model.Bool) &&
		c.Source.Op == model.Select && c.Source.Name != "default"
}

// finite reports whether the loop has an end of its own.
func finite(loop *model.Loop, ret *model.Node) bool {
	return loop.Finite() || slices.ContainsFunc(loop.Exits(), func(exit *model.Node) bool {
		if exit.Op != model.Branch || exit.Fails() != nil || exit.Cancel() != nil {
			return false
		}
		if cond := exit.Args[0]; cond.Op == model.OK { // a channel's end, in a function that gathers
			return len(ret.Args) > 1
		}
		return exit.Frame == ret.Frame && exit.Reaches(func(n *model.Node) bool { return n.Exits() && errorOf(n) != nil && errorOf(n).Origins() == nil }) &&
			(len(ret.Args) > 1 || exhausted(exit))
	})
}

// bounded recognizes a batch that is full or timed out, either being normal.
func bounded(loop *model.Loop) bool {
	return slices.ContainsFunc(loop.Exits(), func(exit *model.Node) bool {
		return exit.Op == model.Branch && exit.Args[0].Op == model.Binary && exit.Args[0].Args[0].Calls("builtin.len")
	})
}

// reportedAbove reports whether t is a worker whose starter checks the context,
// or that stops because a sibling in its group has an error to report.
func reportedAbove(t *model.Thread) bool {
	site := t.Frame.Site
	return site != nil && (site.Op == model.Go || site.Reaches(func(n *model.Node) bool { return n.Polls() != nil }) ||
		site.Flow().Any(func(n *model.Node) bool { return n.Polls() != nil && n.Thread() != t }, model.Call))
}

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
		if c != nil && c.Kind <= model.Checked && c.Ctx != nil && c.Ctx.Callers() && c.Source.Loop() != nil && c.Source.Loop().Finite() && !c.Source.Loop().Has(n) {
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
				if n.Exits() && silent(n, p) && n.Guard(func(g *model.Node) bool { return g.Loop() != nil && g.Op == model.OK }) != nil || n.Exits() && silent(n, p) && wait.Waits() {
					pass.Flag(n, cutShort)
				}
				return true
			})
		}
	}
}

// exhausted reports whether the branch has found the end of some input.
func exhausted(exit *model.Node) bool {
	return slices.ContainsFunc(exit.Args[0].Args, func(v *model.Node) bool {
		return v.IsZero() && v.Type.Is(model.Basic) || v.Op == model.Load && v.Args[0].Says("eof", "done")
	})
}

// breaks reports whether the cancel leaves a loop of the function that returns.
func breaks(c *model.Cancel, ret *model.Node) bool {
	loop := c.Source.Loop()
	return loop != nil && !loop.Has(c.At) && c.At.Frame == ret.Frame && c.Kind <= model.Timer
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
