package earlycancel

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the earlycancel rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for open := range r.All(sim.Call) {
			stop := open.Ctx.End()
			if r.Cancel != nil || !open.Effect.Has(contract.Streams) || len(open.Results) == 0 || open.Succeeded() == nil ||
				stop == nil || stop.Target == nil || stop.G != open.G || stop.Index < open.Index {
				continue
			}
			if use := useAfter(r, open, stop); use != nil {
				pass.Report(stop.Pos(), "this cancels the context before the stream opened under it has been read, so the read fails part way; "+
					"read the stream first, or cancel when it is closed",
					model.At(open, model.Callee(open)+" returns a stream that lasts only as long as its context"+model.Assumption(open)),
					model.At(stop, "the context is canceled"),
					model.At(use, "the stream, which has not been read, is used or handed on"))
			}
		}
	}
}

// useAfter returns the first step that reads or hands on the stream that open
// returns, if the stream's context has ended by then.
func useAfter(r *sim.Run, open, stop *sim.Event) *sim.Event {
	stream := open.Results[0]
	var kept *sim.Event // a step that leaves the stream where it outlives the function
	for e := range r.After(open, sim.Call, sim.Store, sim.Send, sim.Return) {
		switch {
		case e.Kind == sim.Store && e.Args[0].Within(stream) && !e.Args[1].Holds(stream) && e.Args[0].Field != nil && contract.IsStream(e.Args[0].Field.Type()):
			return nil // its body is replaced
		case e.Kind == sim.Store:
			if e.Args[0].Given() && e.Args[1].Holds(stream) {
				kept = e
			}
		case !e.Takes(stream), e.Kind == sim.Return && e != r.Return, e.Effect.Has(contract.Pure):
		case e.Kind == sim.Call && e.Effect.Has(contract.Borrows) && len(e.Results) == 1 && e.Results[0].Holds(stream): // a wrapper
		case e.Kind == sim.Call && contract.IsRelease(e.Callee), e.Index < stop.Index:
			return nil
		case e.G != open.G && !stop.IsDeferred() && e.G.Start != nil && e.G.Start.Index < stop.Index:
			return nil // the cancel is meant to stop the goroutine that reads it
		case e.Kind == sim.Return && e.Err() != nil && e.Err().NonZero():
			return nil
		case e.Kind == sim.Call && !stop.IsDeferred() && !e.Effect.Has(contract.Borrows) && len(e.Args) == 1:
			return nil // it may wait for the stream's end, which the cancel is meant to bring about
		default:
			return e
		}
	}
	if r.Return == nil || !stop.IsDeferred() {
		return nil
	}
	return kept
}
