package closedsend

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the closedsend rule.
var Analyzer = model.Rule(doc, check)

const message = "this close runs on cancel while a goroutine may still send on the channel, which panics; " +
	"leave the close to the sender, or wait for the senders first"

func check(pass *model.Pass, f *model.Flow) {
	for _, closing := range f.All(model.Call) {
		// A callee that closes under a lock has a protocol of its own.
		if !closing.Calls("builtin.close") || !closing.Frame.Own() && closing.Locked() {
			continue
		}
		ch := closing.Args[0]
		if ch.Origin() == nil {
			continue // one of many, with senders that cannot be told apart
		}
		if slices.ContainsFunc(ch.Ops(model.Send), func(send *model.Node) bool { return races(closing, send) }) || racesElsewhere(closing) {
			pass.Flag(closing, message)
		}
	}
}

// races reports whether a cancel can bring on the close before the send.
func races(closing, send *model.Node) (found bool) {
	if send.Thread() == closing.Thread() || send.Thread().Kind == model.Main && closing.Thread().Kind != model.OnCancel || send.Locked() {
		return false
	}
	if closing.Thread().Kind == model.OnCancel {
		return !closing.Thread().Does(func(n *model.Node) bool { return n.Joins(send) }, model.Recv, model.Call)
	}
	start := send.In(closing.Thread())
	if start == nil {
		start = closing.Thread().Frame.Entry()
		receives := closing.Thread().Does(func(n *model.Node) bool { return n.Receives(closing.Args[0]) }, model.Recv)
		if site := closing.Thread().Frame.Site; !receives && site.Frame != send.Thread().Frame.Site.Frame {
			return false // whoever starts the two may keep them apart
		}
	}
	if send.Thread().Kind == model.Callback && (closing.InDefer() == nil || len(closing.Args[0].Ops(model.Recv)) == 0 || unhooked(start, closing)) {
		return false
	}
	once := closing.Args[0].Traffic() == 1
	start.Walk(func(n *model.Node, p *model.Path) bool {
		if n.Joins(send) && (once || !n.Receives(closing.Args[0]) || p.Cancel != nil && n.Loop() != nil) {
			return false
		}
		if p.Collects(n, send) {
			return false
		}
		if n == closing && p.Cancel != nil && model.Meet(closing, send, p.Cancel.At) {
			found = found || p.Forestalls(send) || !send.Awaited() || p.Forced(n) && start.Op == model.Entry
		}
		return !found
	})
	return found
}

// unhooked reports whether a callback that sends may be withdrawn in time.
func unhooked(start, closing *model.Node) bool {
	return !closing.Thread().Does(func(n *model.Node) bool { return n.Receives(closing.Args[0]) && n.IsCase() }, model.Recv) ||
		start.Reaches(func(n *model.Node) bool { return n.Opaque() && n.Cleans() && n.Cancels() == nil && n.Precedes(closing) })
}

// racesElsewhere reports whether a receiver closes, on cancel, a field that
// other functions of the package send on with no lock.
func racesElsewhere(closing *model.Node) (found bool) {
	ch := closing.Args[0]
	unguarded := slices.ContainsFunc(ch.Remote(), func(send model.RemoteSend) bool { return !send.Locked })
	own := slices.ContainsFunc(ch.Origins(), func(o *model.Node) bool { return o.Op == model.MakeChan })
	if !unguarded || closing.Locked() && !own ||
		!closing.Thread().Does(func(n *model.Node) bool { return n.Receives(ch) }, model.Recv) {
		return false
	}
	closing.Thread().Frame.Entry().Walk(func(n *model.Node, p *model.Path) bool {
		found = found || n == closing && p.Cancel != nil && p.Cancel.Interrupts(ch)
		joins := p.Cancel != nil && (n.Waits() || n.Op == model.Recv && !n.IsCase() && n.Watches() == nil)
		return !found && !joins
	})
	return found
}
