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
