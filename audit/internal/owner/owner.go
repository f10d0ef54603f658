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

// A Duty is a value that somebody must release.
type Duty struct {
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

// Report reports the duty with the given message if the run neglects it. It
// returns the finding, or nil.
func (d Duty) Report(pass *model.Pass, f *sim.Function, r *sim.Run, message string) *analysis.Diagnostic {
	var end model.Step
	switch {
	case sim.Any(r.After(d.Made), d.settles) || d.staysInCallee():
		return nil
	case d.inDeadField(pass, r):
		end = model.At(d.Made, "it is kept in a field through which nothing in the package releases it")
	case d.Value.Escaped() && !d.replaced(r):
		return nil
	case d.replaced(r):
		end = model.At(d.Made, "the next round of the loop replaces it")
	case r.Return == nil || f.Exits():
		return nil
	default:
		end = model.At(r.Return, "the function returns, and has neither released it nor handed it on")
	}
	return pass.Report(d.Made.Outer().Pos(), message, model.At(d.Made, "it is made here"), end)
}

// settles reports whether e releases the value, or gives it to an operator that will.
func (d Duty) settles(e *sim.Event) bool {
	if e.Kind == sim.Call && contract.TypeName(d.Value.Type) == "belay/stream.Stream" && slices.Contains(operators, strings.TrimPrefix(e.Name, "belay/stream.")) {
		return slices.ContainsFunc(e.Args, func(arg *sim.Value) bool {
			return arg == d.Value || arg.Literal() == nil && slices.Contains(arg.Items(), d.Value)
		})
	}
	if e.Kind == sim.Branch && e.Guessed && d.Made.Err() != nil { // unknown code judges the error, so there may be no value
		return e.Args[0].Made != nil && e.Args[0].Made.Op != contract.ErrorsIs && e.Args[0].Made.Takes(d.Made.Err())
	}
	return d.Released(e)
}

// staysInCallee reports whether a helper makes the value and does not return
// it. That is judged in the helper's own runs.
func (d Duty) staysInCallee() bool {
	call := d.Made.Outer()
	return call != d.Made && (call.Body == nil || call.Body.Return == nil || !call.Body.Return.Takes(d.Value))
}

// replaced reports whether a loop makes the value again, and keeps the old one nowhere.
func (d Duty) replaced(r *sim.Run) bool {
	again := sim.Find(r.After(d.Made, sim.Call), func(e *sim.Event) bool { return e.Instr == d.Made.Instr && e.Frame == d.Made.Frame })
	return again != nil && r.Return == nil && !sim.Any(r.After(d.Made), func(e *sim.Event) bool {
		return e.Kind == sim.Defer || e.Kind == sim.Go || !strings.HasPrefix(e.Name, "belay/") && e.Kind != sim.Branch && e.Takes(d.Value)
	})
}

// inDeadField reports whether the value is kept in a field that the package
// only ever lends to Belay.
func (d Duty) inDeadField(pass *model.Pass, r *sim.Run) bool {
	store := sim.Find(r.After(d.Made, sim.Store), func(e *sim.Event) bool { return e.Args[1] == d.Value && e.Args[0].Field != nil })
	if store == nil || !d.Made.Frame.Own() {
		return false
	}
	class := pass.Aliases.OfField(store.Args[0].Field)
	return !class.Leaked && !slices.ContainsFunc(class.Calls, func(call ssa.CallInstruction) bool {
		callee := effect.Callee(call.Common())
		return callee == nil || slices.Contains(operators, callee.Name()) || d.Released(&sim.Event{Callee: callee, Args: []*sim.Value{d.Value}})
	})
}
