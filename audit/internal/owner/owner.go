// Package owner finds the values of Belay that a function makes, and then
// neither releases nor hands on.
package owner

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/effect"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

// operators holds the functions that close the streams that they are given.
var operators = []string{"Map", "MapUnordered", "Filter", "Merge", "Batch", "Until"}

// A Resource is a value that somebody must release.
type Resource struct {
	Made  *sim.Event // the call that gives it
	Value *sim.Value
	// Released reports whether a step releases the value, or makes that needless.
	Released func(*sim.Event) bool
}

// Methods returns a test for a call of one of the named methods of v.
func Methods(v *sim.Value, names ...string) func(*sim.Event) bool {
	return func(e *sim.Event) bool {
		return e.Receiver() != nil && e.Receiver().Within(v) && slices.Contains(names, e.Callee.Name())
	}
}

// Report reports the resource with the given message if the run does not release it. It
// returns the finding, or nil.
func (res Resource) Report(pass *model.Pass, f *sim.Function, r *sim.Run, message string) *analysis.Diagnostic {
	var end model.Step
	switch {
	case sim.Any(r.After(res.Made), res.releases) || res.staysInCallee():
		return nil
	case res.inUnreleasedField(pass, r):
		end = model.At(res.Made, "it is kept in a field through which nothing in the package releases it")
	case res.Value.Escaped() && !res.replaced(r):
		return nil
	case res.replaced(r):
		end = model.At(res.Made, "the next round of the loop replaces it")
	case r.Return == nil || f.Exits():
		return nil
	default:
		end = model.At(r.Return, "the function returns, and has neither released it nor handed it on")
	}
	return pass.Report(res.Made.Outer().Pos(), message, model.At(res.Made, "it is made here"), end)
}

// releases reports whether e releases the value, or gives it to an operator that will.
func (res Resource) releases(e *sim.Event) bool {
	if e.Kind == sim.Call && contract.TypeName(res.Value.Type) == "belay/stream.Stream" && slices.Contains(operators, strings.TrimPrefix(e.Name, "belay/stream.")) {
		return slices.ContainsFunc(e.Args, func(arg *sim.Value) bool {
			return arg == res.Value || arg.Literal() == nil && slices.Contains(arg.Items(), res.Value)
		})
	}
	if e.Kind == sim.Branch && e.Guessed && res.Made.Err() != nil { // unknown code judges the error, so there may be no value
		return e.Args[0].Made != nil && e.Args[0].Made.Op != contract.ErrorsIs && e.Args[0].Made.Takes(res.Made.Err())
	}
	return res.Released(e)
}

// staysInCallee reports whether a helper makes the value and does not return
// it. That is judged in the helper's own runs.
func (res Resource) staysInCallee() bool {
	call := res.Made.Outer()
	return call != res.Made && (call.Body == nil || call.Body.Return == nil || !call.Body.Return.Takes(res.Value))
}

// replaced reports whether a loop makes the value again, and keeps the old one nowhere.
func (res Resource) replaced(r *sim.Run) bool {
	again := sim.Find(r.After(res.Made, sim.Call), func(e *sim.Event) bool { return e.Instr == res.Made.Instr && e.Frame == res.Made.Frame })
	return again != nil && r.Return == nil && !sim.Any(r.After(res.Made), func(e *sim.Event) bool {
		return e.Kind == sim.Defer || e.Kind == sim.Go || !strings.HasPrefix(e.Name, "belay/") && e.Kind != sim.Branch && e.Takes(res.Value)
	})
}

// inUnreleasedField reports whether the value is kept in a field that the package
// only ever lends to Belay.
func (res Resource) inUnreleasedField(pass *model.Pass, r *sim.Run) bool {
	store := sim.Find(r.After(res.Made, sim.Store), func(e *sim.Event) bool { return e.Args[1] == res.Value && e.Args[0].Field != nil })
	if store == nil || !res.Made.Frame.Own() {
		return false
	}
	class := pass.Aliases.OfField(store.Args[0].Field)
	return !class.Leaked && !slices.ContainsFunc(class.Calls, func(call ssa.CallInstruction) bool {
		callee := effect.Callee(call.Common())
		return callee == nil || slices.Contains(operators, callee.Name()) || res.Released(&sim.Event{Callee: callee, Args: []*sim.Value{res.Value}})
	})
}
