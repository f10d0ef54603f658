package latewrite

import (
	_ "embed"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the latewrite rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if r.Cancel == nil {
			continue
		}
		for e := range r.After(r.Cancel, sim.Call, sim.Store) {
			if e.G == r.Cancel.G || e.G.Start == nil || e.G.Managed || e.G.Start.Index > r.Cancel.Index {
				continue
			}
			checkResponse(pass, r, e)
			checkVariable(pass, r, e)
		}
		checkSignal(pass, r)
	}
}

// checkResponse reports e if it uses the ResponseWriter after the handler has returned.
func checkResponse(pass *model.Pass, r *sim.Run, e *sim.Event) {
	if e.Kind != sim.Call || e.Effect.Has(contract.Pure) || r.Cancel.G != r.Main() || !r.CanceledBefore(r.Return) || e.Index < r.Return.Index || r.MayJoin(r.Return) {
		return
	}
	for _, w := range r.Root.Params {
		if contract.IsResponseWriter(w.Type) && slices.ContainsFunc(e.Args, func(arg *sim.Value) bool { return arg.Holds(w) && !disabled(r, arg) }) {
			pass.Report(e.Outer().Pos(), "this goroutine can use the ResponseWriter after the handler has returned on cancel, which corrupts a response or panics; "+
				"wait for the goroutine, or have it pass its result to the handler",
				model.At(e.G.Start, "the goroutine starts"),
				model.Canceled(r.Cancel),
				model.At(r.Return, "the handler returns without waiting for it"),
				model.At(e, "the goroutine uses the ResponseWriter"))
		}
	}
}

// disabled reports whether the handler changes the wrapper of its
// ResponseWriter after the cancel, as it would to turn later writes away.
func disabled(r *sim.Run, wrapper *sim.Value) bool {
	return !wrapper.Outside && sim.Any(r.Between(r.Cancel, r.Return, sim.Store, sim.Call), func(e *sim.Event) bool {
		return len(e.Args) > 0 && e.Args[0].Within(wrapper)
	})
}

// checkVariable reports write if it races with a step of the cancel path. It
// reports one write for each goroutine and function, since one repair serves them all.
func checkVariable(pass *model.Pass, r *sim.Run, write *sim.Event) {
	for _, v := range written(write) {
		access := sim.Find(r.Between(r.Cancel, write), func(e *sim.Event) bool {
			// Nothing orders the two if the writer has not synchronized since.
			return e.G == r.Cancel.G && touches(e, v) && !sim.Any(r.Between(e, write), func(s *sim.Event) bool { return s.G == write.G && synchronizes(s) })
		})
		if access != nil && write.Locks == 0 && !r.MayJoin(access) && r.Abandons(write.G) && pass.First([2]any{write.G.Start.Instr, write.Frame.Fn}) {
			pass.Report(write.Pos(), "the cancel path uses this variable without waiting for the goroutine that writes it, which is a data race; "+
				"pass the result by a channel, or wait for the goroutine",
				model.At(write.G.Start, "the goroutine starts"),
				model.Canceled(r.Cancel),
				model.At(access, "the cancel path uses the variable"),
				model.At(write, "the goroutine writes it, with no synchronization between the two"))
		}
	}
}

// written returns the variables that e writes.
func written(e *sim.Event) []*sim.Value {
	if e.Kind == sim.Store {
		return e.Args[:1]
	}
	var args []*sim.Value
	switch {
	case !e.Effect.Has(contract.Borrows) || len(e.Args) == 0:
	case e.Effect.Has(contract.Reads):
		args = e.Args[1:] // a stream may be closed while it is read
	case e.Effect.Has(contract.Fills):
		last := e.Args[len(e.Args)-1]
		args = append([]*sim.Value{last}, last.Items()...)
	case contract.Method(e.Args[0].Type, "Write") != nil: // such as a buffer
		args = e.Args[:1]
	}
	return slices.DeleteFunc(slices.Clone(args), func(v *sim.Value) bool {
		_, local := v.Root().Source.(*ssa.Alloc)
		return !local || v.Outside || len(v.Items()) > 0
	})
}

func touches(e *sim.Event, v *sim.Value) bool {
	switch e.Kind {
	case sim.Load, sim.Store:
		return e.Args[0].Within(v) || v.Field != nil && v.Within(e.Args[0]) && !v.Outside || e.Args[0] == v
	case sim.Call:
		return e.Effect.Has(contract.Borrows) && slices.Contains(e.Args, v)
	case sim.Return: // of the slice or map that v is an element of
		return e.Frame.Entry == nil && v.Field == nil && slices.Contains(e.Args, v.Owner)
	}
	return false
}

func synchronizes(e *sim.Event) bool {
	inSync := strings.HasPrefix(strings.TrimPrefix(e.Name, "golang.org/x/"), "sync")
	return e.Kind == sim.Send || e.Kind == sim.Receive || e.Kind == sim.Call && (e.Checks() || inSync)
}

// checkSignal reports a field that is read once a context in the same struct is
// done, where the context's parent can end it before the field is written.
func checkSignal(pass *model.Pass, r *sim.Run) {
	done := r.Cancel
	if done.Kind != sim.Receive || done.Ctx == nil || done.Ctx.Value == nil || done.Ctx.Value.Field == nil {
		return
	}
	class := pass.Aliases.Of(done.Ctx.Value.Source)
	for read := range r.After(done) {
		if read.G != done.G || synchronizes(read) {
			return
		}
		if read.Kind != sim.Load || read.Locks > 0 || read.Args[0].Field == nil || read.Args[0].Root() != done.Ctx.Value.Root() {
			continue
		}
		var writes []*ssa.Store
		for v := read.Args[0]; v.Field != nil; v = v.Owner { // the field, and those that it is a part of
			writes = append(writes, pass.Aliases.Stores[v.Field]...)
		}
		for _, write := range writes {
			if made := signaledAfter(pass, write, class); made != nil {
				pass.Report(write.Pos(), "a reader waits for this write by a context that its parent can also end, so after a cancel the two are a data race; "+
					"signal with a channel that only the writer closes, or guard the field with a lock",
					model.Step{Pos: made.Pos(), Message: "the context that signals completion has a parent that can be canceled"},
					model.Canceled(done),
					model.At(read, "the reader reads the field, with no lock"),
					model.Step{Pos: write.Pos(), Message: "the writer writes it, and only then cancels the context"})
			}
		}
	}
}

// signaledAfter returns the call that made a context of the class, if its
// parent can end and its cancel function is called just after write.
func signaledAfter(pass *model.Pass, write *ssa.Store, class *alias.Class) *ssa.Call {
	instrs := write.Block().Instrs
	for _, instr := range instrs[slices.Index(instrs, ssa.Instruction(write)):] {
		stop, ok := instr.(*ssa.Call)
		if !ok || stop.Call.IsInvoke() {
			continue
		}
		for _, source := range pass.Aliases.Of(stop.Call.Value).Sources {
			made, ok := source.(*ssa.Call)
			if ok && slices.Contains(class.Sources, source) && len(made.Call.Args) > 0 && pass.Aliases.Of(made.Call.Args[0]).Foreign {
				return made
			}
		}
	}
	return nil
}
