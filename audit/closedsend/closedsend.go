package closedsend

import (
	_ "embed"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the closedsend rule.
var Analyzer = model.Rule(doc, check)

const message = "this close runs on cancel while a goroutine may still send on the channel, which panics; " +
	"leave the close to the sender, or wait for the senders first"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for closed := range r.All(sim.Close) {
			noticed := r.Noticed(closed.G)
			if noticed == nil || noticed.Index > closed.Index || closed.G.Managed {
				continue
			}
			if send := lateSend(pass, f, r, noticed, closed); send.IsValid() {
				pass.Report(closed.Pos(), message,
					model.Canceled(noticed),
					model.At(closed, "the channel is closed, with no wait for the sender"),
					model.Step{Pos: send, Message: "another goroutine sends on it, and panics"})
			}
		}
	}
}

// lateSend returns the position of a send that can follow the close, if there is one.
func lateSend(pass *model.Pass, f *sim.Function, r *sim.Run, noticed, closed *sim.Event) token.Pos {
	ch := closed.Args[0]
	if send := sim.Find(r.After(closed, sim.Send), (*sim.Event).Panics); send != nil && send.Args[0] == ch {
		// A lock may be a part of a protocol that is kept out of sight.
		if send.G != closed.G && !send.G.Managed && closed.Locks == 0 && !r.MayJoin(closed) && !send.Args[1].FromServe() {
			return send.Pos()
		}
		return token.NoPos
	}

	// The sender may be another function, if this one is the receiver and has waited for nobody.
	waits := func(e *sim.Event) bool {
		return e.G == closed.G && (e.MayBlock() || e.Effect.Has(contract.Joins) || e.Kind == sim.Stop)
	}
	receives := slices.ContainsFunc(noticed.Cases, func(c sim.Case) bool { return c.Chan == ch && c.Sent == nil })
	if !ch.Shared() || !receives || sim.Any(r.Between(noticed, closed), waits) {
		return token.NoPos
	}
	for _, send := range pass.Aliases.Of(ch.Source).Sends {
		followed := f.Does(func(_ *sim.Run, e *sim.Event) bool { return e.Frame.Fn == send.Instr.Parent() })
		if !followed && !recovers(pass, send.Instr.Parent()) && (closed.Locks == 0 || afterUnlock(pass, send.Instr)) {
			return send.Pos
		}
	}
	return token.NoPos
}

// afterUnlock reports whether send comes just after its function has released a lock.
func afterUnlock(pass *model.Pass, send ssa.Instruction) (unlocked bool) {
	for _, b := range send.Parent().DomPreorder() {
		for _, instr := range b.Instrs {
			if instr == send {
				return unlocked
			}
			if call, ok := instr.(*ssa.Call); ok && b.Dominates(send.Block()) {
				op := pass.Effects.OfCall(&call.Call).Op
				unlocked = op == contract.Unlock || unlocked && op != contract.Lock
			}
		}
	}
	return false
}

// recovers reports whether a panic in fn may be recovered: by a literal in it,
// or by the function that fn, being a literal, is given to.
func recovers(pass *model.Pass, fn *ssa.Function) bool {
	if fn.Parent() != nil && !pass.Aliases.Private(fn) {
		return true
	}
	for _, literal := range fn.AnonFuncs {
		for call := range model.Instrs[*ssa.Call](literal) {
			if builtin, ok := call.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "recover" {
				return true
			}
		}
	}
	return false
}
