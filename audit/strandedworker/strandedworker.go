package strandedworker

import (
	_ "embed"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the strandedworker rule.
var Analyzer = model.Rule(doc, check)

const message = "nobody sends on or closes this channel once the context has ended, so the goroutine never ends; select on the context's Done too"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Receive, sim.Blocked) {
			if e.G.Start == nil || !e.MayBlock() || slices.ContainsFunc(e.Cases, func(c sim.Case) bool {
				return c.Sent != nil || c.Chan.DoneOf() != nil || c.Chan.IsTimer()
			}) {
				continue
			}
			starts := model.At(e.G.Start, "the goroutine starts")
			switch {
			case e.G.Start.Calls("belay/stream.New"):
				if len(e.Cases) == 1 && e.Cases[0].Chan.Shared() && !watchesContext(e) {
					pass.Report(e.Pos(), "this receive ignores the context that stream.New gives its function, so Close waits for the next value, perhaps forever; "+
						"use stream.FromChan, or select on the context's Done too",
						model.At(e.G.Start, "Close cancels the function's context, and waits for the function"), model.At(e, "the function stays in this receive"))
				}
			case e.G.Managed:
			case e.Kind == sim.Blocked && r.CanceledBefore(r.Return) && !f.Exits() && endsWithoutCancel(f, r, e):
				pass.Report(e.Pos(), message, starts, model.Canceled(r.Cancel),
					model.At(r.Return, "the function returns without closing the channel"), model.At(e, "this receive blocks forever"))
			case e.InLoop() && !stopsOnRequest(f, e) && !takesBack(r, e):
				if watched := ownerEnds(pass, f.SSA, e); watched != nil {
					pass.Report(e.Pos(), message, starts,
						model.Step{Pos: watched.Pos(), Message: "the value that it belongs to gives up when its context ends"},
						model.At(e, "no code closes this channel, so this receive blocks forever"))
				}
			}
		}
	}
}

// watchesContext reports whether the channel of e may be one that a call with the context has made.
func watchesContext(e *sim.Event) bool {
	made := e.Cases[0].Chan.Made
	return made != nil && made.Ctx != nil
}

// endsWithoutCancel reports whether the goroutine that is stuck at e is stuck
// only because of the cancel: in the other runs, the goroutine that noticed it
// goes on to a send or close that it skips in this one.
func endsWithoutCancel(f *sim.Function, canceled *sim.Run, e *sim.Event) bool {
	return f.Does(func(r *sim.Run, other *sim.Event) bool {
		return r.Cancel == nil && other.Instr == e.Instr && other.Kind == sim.Receive && other.Peer != nil &&
			other.Peer.G.SameStart(canceled.Cancel.G) && other.G.Stuck == nil && !other.G.Cut &&
			!sim.Any(canceled.After(canceled.Cancel), func(later *sim.Event) bool {
				return later.G == canceled.Cancel.G && later.Instr == other.Peer.Instr
			})
	})
}

// takesBack reports whether e receives a token that its own goroutine has sent.
func takesBack(r *sim.Run, e *sim.Event) bool {
	return sim.Any(r.All(sim.Send), func(send *sim.Event) bool { return send.G == e.G && send.Index < e.Index && e.Offers(send.Args[0]) })
}

// stopsOnRequest reports whether some value that e receives ends the goroutine at once.
func stopsOnRequest(f *sim.Function, e *sim.Event) bool {
	return f.Does(func(r *sim.Run, other *sim.Event) bool {
		return other.Instr == e.Instr && len(other.Results) > 0 && !other.G.Cut && other.G.Stuck == nil && !sim.Any(r.After(other), func(later *sim.Event) bool {
			return later.G == other.G && (later.Kind == sim.Repeat || later.Kind == sim.Call && !later.IsDeferred() && later.Err() != nil)
		})
	})
}

// ownerEnds returns a call of Done or Err on the context of the struct that fn makes
// or is a method of, if the channels of e are fields of it that nobody closes.
func ownerEnds(pass *model.Pass, fn *ssa.Function, e *sim.Event) (watched ssa.CallInstruction) {
	owners := slices.Collect(fn.Signature.Results().Variables())
	if recv := fn.Signature.Recv(); recv != nil {
		owners = append(owners, recv)
	}
	for _, v := range owners {
		var classes []*alias.Class
		for _, field := range alias.Fields(v.Type()) {
			class := pass.Aliases.OfField(field)
			classes = append(classes, class)
			for _, call := range class.Calls {
				op := pass.Effects.OfCall(call.Common()).Op
				if contract.IsContext(field.Type()) && (op == contract.Done || op == contract.Err) && alias.ReadsField(call.Common().Value, field) {
					watched = call
				}
			}
		}
		if watched != nil && !slices.ContainsFunc(e.Cases, func(c sim.Case) bool {
			class := pass.Aliases.Of(c.Chan.Source)
			return !slices.Contains(classes, class) || class.Open() || len(class.Closes) > 0
		}) {
			return watched
		}
	}
	return nil
}
