package lostctx

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the lostctx rule.
var Analyzer = model.Rule(doc, check)

const message = "the caller waits for work that runs on a root context, so its cancel and deadline are ignored; " +
	"pass down the context that is in scope"

func check(pass *model.Pass, f *model.Flow) {
	if !f.Root.HasContext() || model.Cleanup(f.Root.Verb()) && f.Root.Param(model.Context) == nil {
		return
	}
	for _, n := range f.All(model.Call, model.Recv) {
		ctx := n.Work()
		if ctx == nil {
			ctx = n.Watches()
		}
		if ctx == nil || constructs(n) {
			continue
		}
		roots := ctx.Roots()
		if len(roots) == 0 || slices.ContainsFunc(roots, func(o *model.Node) bool { return !o.Calls("context.Background", "context.TODO") }) {
			continue
		}
		if root := roots[0]; !closes(ctx) && inSight(root) && waitedFor(n) && !mustFinish(n) && !linked(ctx) && !kept(ctx) {
			pass.Flag(root.Top(), message)
		}
	}
}

// constructs reports whether the call only keeps its context for later.
func constructs(n *model.Node) bool {
	return n.Op == model.Call && n.Type.Is(model.Abstract) && !n.Type.Is(model.Fails|model.Reader)
}

// inSight reports whether this flow is the nearest to root that has a context.
func inSight(root *model.Node) bool {
	for at := range root.Stack() {
		if !at.Frame.Own() && at.Frame.Param(model.Context|model.Request) != nil {
			return false
		}
	}
	return root.Guard(func(g *model.Node) bool { // a default for nil
		return g.Nil() != nil && g.Nil().Type.Is(model.Context)
	}) == nil
}

// waitedFor reports whether the function cannot return until n has finished.
func waitedFor(n *model.Node) bool {
	if n.Thread().Kind == model.Main {
		return true
	}
	return n.Thread().Kind == model.Goroutine && n.Flow().Any(func(wait *model.Node) bool {
		return wait.Thread().Kind == model.Main && wait.Joins(n) && !wait.IsCase()
	}, model.Recv, model.Call)
}

// mustFinish reports whether n is cleanup or shared work.
func mustFinish(n *model.Node) bool {
	for at := range n.Stack() {
		if at.Deferred || at.Says("finish") || at.Calls("sync.Once.Do", "singleflight.Group.Do", "singleflight.Group.DoChan") {
			return true
		}
		// A delete that follows no other work is the function's main job.
		windsUp := model.Cleanup(at.Verb()) && !at.Says("delete", "remove", "del")
		if windsUp || at.Cleans() && n.Guard(func(g *model.Node) bool { return g.Work() != nil }) != nil {
			return true
		}
	}
	return n.Flow().Any(func(g *model.Node) bool {
		c := g.Cancel()
		if g.Fails() != nil && g.Dominates(n) && c != nil {
			return true
		}
		return c != nil && c.Kind <= model.Checked && c.Ctx != nil && c.Ctx.Callers() && g.Precedes(n)
	}, model.Recv, model.Branch)
}

// linked reports whether something else is set to cancel ctx.
func linked(ctx *model.Node) bool {
	return slices.ContainsFunc(ctx.Lineage(), func(o *model.Node) bool {
		stop := o.Maker().Result(model.Function)
		if o.Op != model.Extract || stop == nil {
			return false
		}
		return stop.Escapes() || o.Flow().Any(func(n *model.Node) bool {
			return n.Cancels() == o && (n.Thread() != o.Thread() || n.Guard(func(g *model.Node) bool { return g.Watches() != nil }) != nil)
		}, model.Call)
	})
}

// kept reports whether ctx, or a stream opened under it, outlives the call.
func kept(ctx *model.Node) bool {
	f := ctx.Flow()
	return f.Any(func(n *model.Node) bool {
		if n.Op != model.Call {
			return n.Publishes(ctx)
		}
		stream := n.Stream()
		return stream != nil && n.Work().Is(ctx) && f.Any(func(m *model.Node) bool { return m.Publishes(stream) }, model.Store)
	}, model.Store, model.Return, model.Call)
}

// closes reports whether ctx was made to bound a cleanup.
func closes(ctx *model.Node) bool {
	return ctx.Flow().Any(func(n *model.Node) bool {
		return n.Says("close", "shutdown") && n.Context() != nil && n.Context().Is(ctx)
	}, model.Call)
}
