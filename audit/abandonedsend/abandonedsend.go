package abandonedsend

import (
	_ "embed"
	"go/ast"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the abandonedsend rule.
var Analyzer = model.Rule(doc, check)

const message = "nobody receives this send once the receiver has left on cancel, so the goroutine never ends; " +
	"give the channel room for every send, or select on a signal that fires when the receiver leaves"

func check(pass *model.Pass, f *model.Flow) {
	for _, ch := range f.All(model.MakeChan) {
		checkReply(pass, ch)
	}
	for _, send := range f.All(model.Send) {
		ch := send.Args[0].Origin()
		if send.Thread().Kind != model.Goroutine || ch == nil || !private(ch) {
			continue
		}
		capacity, known := ch.Capacity()
		if !known || ch.Traffic() <= capacity {
			continue
		}
		traffic := ch.Traffic()
		var threads []*model.Thread
		for _, recv := range ch.Ops(model.Recv) {
			if !slices.Contains(threads, recv.Thread()) {
				threads = append(threads, recv.Thread())
			}
		}
		stays := func(t *model.Thread) bool { return !leaves(t, send, ch, traffic-capacity) }
		if len(threads) > 0 && !slices.ContainsFunc(threads, stays) {
			pass.Flag(send, message, buffer(send, ch, traffic)...)
		}
	}
}

// checkReply reports the sends by which other functions answer on ch, an
// unbuffered channel that the flow hands out and can stop waiting on.
func checkReply(pass *model.Pass, ch *model.Node) {
	receives := ch.Ops(model.Recv)
	if capacity, known := ch.Capacity(); !known || capacity > 0 || len(receives) != 1 || !receives[0].IsCase() || receives[0].Thread() != ch.Thread() {
		return
	}
	left := false
	receives[0].Select().Walk(func(n *model.Node, p *model.Path) bool {
		if p.Cancel != nil && p.Cancel.Source == receives[0].Select() && n.Exits() && !p.Returns(n, ch) {
			left = true
		}
		return !left && n != receives[0] && (p.Cancel == nil || !n.Opaque() || n.Logs() || !n.Takes(ch))
	})
	for _, send := range ch.Remote() {
		if left && send.Plain {
			pass.FlagAt(send.Pos, message)
		}
	}
}

// private reports whether all the receivers of ch are in the flow.
func private(ch *model.Node) bool {
	if ch.Op == model.MakeChan {
		return !ch.Escapes()
	}
	return ch.Op == model.Content && ch.Flow().Confines(ch.Name)
}

// leaves reports whether t can end on cancel while the send is still to come.
func leaves(t *model.Thread, send, ch *model.Node, excess int) (left bool) {
	if t == send.Thread() || !t.Does((*model.Node).MayCancel, model.Recv, model.Call) || t.Kind != model.Main && t.Kind != model.Goroutine {
		return false
	}
	start := send.In(t)
	if start == nil {
		start = t.Frame.Entry()
	}
	start.Walk(func(n *model.Node, p *model.Path) bool {
		switch {
		case n.Receives(ch):
			return p.Cancel == nil && excess > 1 && !drained(n)
		case n == ch, n.Calls("builtin.close") && watches(send, n.Args[0]):
			return false
		case p.Cancel == nil:
			return true
		case n.Joins(send), p.Collects(n, send), rescues(send, n, p):
			return false
		}
		if c := p.Cancel; n.Exits() && p.Forestalls(send) && model.Meet(send, ch, c.At) && (c.Kind != model.Failed || excess == 1) {
			left = left || p.Forced(n) || c.At.Frame == n.Frame || c.Interrupts(ch)
		}
		return !left
	})
	return left
}

// drained reports whether n is a receive that nothing competes with.
func drained(n *model.Node) bool { return !n.IsCase() && n.Loop() == nil }

// watches reports whether the send is in a select that also receives from quit.
func watches(send, quit *model.Node) bool {
	return send.IsCase() && slices.ContainsFunc(send.Select().Args, func(c *model.Node) bool { return c.Receives(quit) })
}

// rescues reports whether another case of the send's select is, or may be,
// ready once the receiver has taken the step n.
func rescues(send, n *model.Node, p *model.Path) bool {
	sel := send.Select()
	return sel != nil && (sel.Name == "default" || slices.ContainsFunc(sel.Args, func(c *model.Node) bool {
		if c == send {
			return false
		}
		if ctx := c.Watches(); ctx != nil {
			outlasts := p.Cancel.Kind == model.Timer || p.Cancel.Ctx.Derives(ctx) && p.Cancel.Kind == model.Done
			return !outlasts || p.Ended(ctx) || ctx.Derives(n.Cancels())
		}
		quit := c.Args[0].Origin()
		return quit == nil || quit.Op != model.MakeChan || quit.Escapes() || n.Flow().Any(func(m *model.Node) bool {
			return (m == n || m.Thread() != n.Thread()) && (m.Closes(quit) || m.Op == model.Send && m.Args[0].Is(quit))
		}, model.Call, model.Send)
	}))
}

// buffer suggests room for a lone send. That is safe unless the value needs
// release, or the sender goes on to rely on its having been received.
func buffer(send, ch *model.Node, traffic int) []analysis.SuggestedFix {
	busy := send.Reaches(func(n *model.Node) bool { return n.Op == model.Call && !n.Deferred || n.Op == model.Store })
	closable := slices.ContainsFunc(send.Args[1].Contents(), func(v *model.Node) bool { return v.Type.Is(model.Closer) })
	if traffic != 1 || send.IsCase() || ch.Op != model.MakeChan || busy || closable {
		return nil
	}
	for _, syntax := range ch.Syntax() {
		if call, ok := syntax.(*ast.CallExpr); ok && call.Pos() == ch.Pos() && len(call.Args) == 1 {
			return model.Fix("Give the channel room for the send", call.Args[0].End(), call.Args[0].End(), ", 1")
		}
	}
	return nil
}
