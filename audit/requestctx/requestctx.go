package requestctx

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the requestctx rule.
var Analyzer = model.Rule(doc, check)

const message = "this background work uses the request's context, which is canceled when the handler returns, so it is cut short; " +
	"give it context.WithoutCancel(ctx) with a timeout of its own"

func check(pass *model.Pass, f *model.Flow) {
	if !handles(f) {
		return
	}
	for _, n := range f.All(model.Call, model.Go, model.Send, model.Recv, model.Store) {
		if start := background(n); start != nil && !awaited(start, n) {
			pass.Flag(n.Top(), message)
		}
	}
}

// handles reports whether the flow is that of an HTTP handler.
func handles(f *model.Flow) bool {
	if w := f.Root.Param(model.Response); w != nil && w.Type.Is(model.Abstract) && f.Root.Param(model.Request) != nil {
		return true
	}
	return f.Any(func(n *model.Node) bool { // a framework's handler
		return n.Type.Is(model.Request) && (n.Op == model.Load && n.Args[0].Name == "github.com/gin-gonic/gin.Context.Request" || n.Calls("v4.Context.Request"))
	}, model.Load, model.Call)
}

func ofRequest(ctx *model.Node) bool {
	if ctx == nil || ctx.Request() == nil {
		return false
	}
	return ctx.Request().Given() || ctx.Request().Calls("v4.Context.Request")
}

// carries reports whether v holds the request's context, other than in a
// literal that does not heed it.
func carries(v *model.Node) bool {
	return slices.ContainsFunc(v.Contents(), func(o *model.Node) bool {
		if o.Op == model.Closure {
			return o.Body != nil && o.Body.Thread.Does(func(n *model.Node) bool { return ofRequest(n.Work()) }, model.Call)
		}
		return o.Type.Is(model.Context) && ofRequest(o) && !v.Type.Is(model.Function|model.Request)
	})
}

// background returns the handler's step by which n lets the request's context
// reach work that is not done on the spot, or nil.
func background(n *model.Node) *model.Node {
	main := n.Flow().Threads[0]
	switch kind := n.Thread().Kind; {
	case n.Op == model.Go && ofRequest(n.Work()):
		return n.In(main)
	case kind == model.Goroutine || kind == model.OnTimer:
		if ofRequest(n.Work()) && !accompanies(n) || ofRequest(n.Watches()) && delays(n) {
			return n.In(main)
		}
	case kind != model.Main:
	case n.Op == model.Send && n.Args[0].Given() && carries(n.Args[1]),
		n.Op == model.Store && n.Args[0].Given() && n.Args[1].Calls("builtin.append") && carries(n.Args[1]):
		return n
	case n.Opaque() && n.Says("submit", "enqueue", "schedule", "async", "background", "later", "spawn", "push", "queue", "defer"):
		if slices.ContainsFunc(n.Args, func(arg *model.Node) bool { return !arg.Type.Is(model.Context) && carries(arg) }) {
			return n
		}
	}
	return nil
}

// delays reports whether the Done case n cuts short a pause before some work.
func delays(n *model.Node) bool {
	return n.IsCase() && n.Loop() == nil && slices.ContainsFunc(n.Select().Args, func(c *model.Node) bool {
		return c.Expires() && c.Reaches(func(m *model.Node) bool { return m.Opaque() && !m.Logs() && !m.Deferred })
	})
}

// accompanies reports whether n is in an endless loop, as of a heartbeat, that
// relies on the request's end to stop it.
func accompanies(n *model.Node) bool {
	return n.Loop() != nil && !n.Loop().Finite() && n.Thread().Does(func(m *model.Node) bool { return ofRequest(m.Watches()) }, model.Recv)
}

// awaited reports whether the handler, after start, waits for the work n or for
// the end of the request.
func awaited(start, n *model.Node) bool {
	return start.Reaches(func(m *model.Node) bool {
		if m.Waits() || m.Op == model.Recv && (m.Select() == nil || m.Select().Name != "default") {
			return m.Joins(n) || n.Thread().Kind == model.Main || ofRequest(m.Watches()) || m.Args[0].Given() && m.Op == model.Recv
		}
		// The handler may be consuming what the goroutine produces.
		return m.Opaque() && slices.ContainsFunc(m.Args, func(arg *model.Node) bool { return arg.From("io.Pipe") }) ||
			m.Named("ServeHTTP") && m.Context() == nil
	})
}
