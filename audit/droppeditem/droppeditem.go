package droppeditem

import (
	_ "embed"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the droppeditem rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if !r.CanceledBefore(r.Return) || r.Cancel.G != r.Main() || f.Exits() {
			continue
		}
		canceled := model.Canceled(r.Cancel)
		for e := range r.All(sim.Receive, sim.Store, sim.Call) {
			if e.G != r.Main() || e.Index >= r.Cancel.Index {
				continue
			}
			if item := taken(f, r, e); item != nil && isPending(r, e, item) && !delivers(r, e, item) && isDeliveredElsewhere(f, e) {
				pass.Report(r.Return.Pos(), "this return on cancel drops an item that was taken for good, so it is lost; deliver it, put it back or return it",
					model.At(e, "an item is taken"), canceled, model.At(r.Return, "the function returns, and has not passed the item on"))
			} else if skipsFlush(f, r, e) {
				pass.Report(r.Return.Pos(), "this return on cancel skips the flush, so what has been written is lost; flush first, or defer the flush",
					model.At(e, "data goes into the buffer"), canceled, model.At(r.Return, "the function returns without a flush"))
			}
		}
	}
}

// taken returns the item that e takes for good from something that outlives the call, or nil.
func taken(f *sim.Function, r *sim.Run, e *sim.Event) *sim.Value {
	switch {
	case e.Kind == sim.Receive:
		if len(e.Results) > 0 && e.Args[0].Given() && !e.Args[0].IsTimer() {
			return e.Results[0]
		}
	case e.Kind == sim.Store: // of what is left of a slice
		if rest := e.Args[1]; e.Args[0].Given() && rest.Owner != nil && rest.Owner.Within(e.Args[0]) && isReslice(rest) {
			return rest.Owner
		}
	case e.Receiver() != nil && e.Receiver().Given() && len(e.Results) > 0 && e.Succeeded() != nil && e.InLoop() && len(e.Args) <= 2:
		// A call takes the item for good if the function asks for item after
		// item, and never tells the source that it is done with one.
		offered := slices.ContainsFunc(r.Cancel.Cases, func(c sim.Case) bool { return c.Sent == e.Results[0] })
		if offered && (len(e.Args) == 1 || e.Ctx != nil) && !f.Does(func(_ *sim.Run, later *sim.Event) bool {
			return later.Kind == sim.Call && later.Receiver() != nil && later.Instr != e.Instr && later.Receiver().Source == e.Receiver().Source && len(later.Args) > 1
		}) {
			return e.Results[0]
		}
	}
	return nil
}

func isReslice(v *sim.Value) bool {
	slice, ok := v.Source.(*ssa.Slice)
	return ok && slice.Low != nil
}

// carries reports whether v holds item, a part of it, or something computed from it.
func carries(v, item *sim.Value) bool {
	return v.Find(func(held *sim.Value) bool {
		return held.Origin(func(o *sim.Value) bool { return o == item }) != nil && (held.Within(item) && !isReslice(held) || held.Owner == nil)
	}) != nil
}

// isPending reports whether the function still has the item at the cancel: it
// has not gone back for another, or it has gathered the item for later.
func isPending(r *sim.Run, take *sim.Event, item *sim.Value) bool {
	if take.Kind == sim.Store && !slices.ContainsFunc(r.Cancel.Cases, func(c sim.Case) bool { return c.Sent != nil && carries(c.Sent, item) }) {
		return false
	}
	again := r.Cancel.Instr == take.Instr || sim.Any(r.Between(take, r.Cancel, sim.Repeat), func(e *sim.Event) bool { return take.In(e.Frame) != nil })
	return !again || sim.Any(r.Between(take, r.Cancel, sim.Call, sim.Store), func(e *sim.Event) bool {
		return e.Calls("append") && carries(e.Args[1], item) || e.Kind == sim.Store && e.Args[0].Field == nil && e.Args[0].Owner != nil && carries(e.Args[0].Owner, item)
	})
}

// delivers reports whether a step after take passes the item on.
func delivers(r *sim.Run, take *sim.Event, item *sim.Value) bool {
	return sim.Any(r.After(take, sim.Call, sim.Send, sim.Store, sim.Return), func(e *sim.Event) bool {
		switch {
		case e.Kind == sim.Return && e != r.Return, e.Kind == sim.Store && (!e.Args[0].Given() || !r.CanceledBefore(e)):
			return false
		case e.Kind == sim.Call && (e.Effect.Has(contract.Pure) && !r.CanceledBefore(e) || e.Calls("append")):
			return false
		}
		return slices.ContainsFunc(e.Args, func(arg *sim.Value) bool {
			return !arg.Given() && carries(arg, item) || arg.Within(item) && e.Kind != sim.Store
		})
	})
}

// isDeliveredElsewhere reports whether some run passes on the item that the same step takes.
func isDeliveredElsewhere(f *sim.Function, take *sim.Event) bool {
	return take.Kind != sim.Receive || f.Does(func(r *sim.Run, e *sim.Event) bool {
		return e.Instr == take.Instr && e.Pos() == take.Pos() && len(e.Results) > 0 && delivers(r, e, e.Results[0])
	}) || sim.Any(take.Stack(), func(e *sim.Event) bool { return e.InnermostLoop() != nil }) && gathersForCall(f, take)
}

// gathersForCall reports whether the function passes on a slice that it has
// appended to, on a path that needs more items than a run gathers.
func gathersForCall(f *sim.Function, take *sim.Event) bool {
	for _, fn := range append([]*ssa.Function{f.SSA}, f.SSA.AnonFuncs...) {
		for call := range model.Instrs[*ssa.Call](fn) {
			if _, builtin := call.Call.Value.(*ssa.Builtin); !builtin && slices.ContainsFunc(call.Call.Args, func(arg ssa.Value) bool {
				slice, ok := arg.Type().Underlying().(*types.Slice)
				return ok && types.Identical(slice.Elem(), take.Results[0].Type)
			}) {
				return true
			}
		}
	}
	return false
}

// skipsFlush reports whether e writes to a buffer of the function's own that other runs flush, and this one does not.
func skipsFlush(f *sim.Function, r *sim.Run, e *sim.Event) bool {
	flushes := func(e *sim.Event) bool { return e.Calls("bufio.Writer.Flush") }
	return strings.HasPrefix(e.Name, "bufio.Writer.Write") && e.Args[0].Made != nil && !e.Args[0].Escaped() && !sim.Any(r.After(e), flushes) &&
		f.Does(func(_ *sim.Run, e *sim.Event) bool { return flushes(e) })
}
