package abandonedread

import (
	"cmp"
	_ "embed"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the abandonedread rule.
var Analyzer = model.Rule(doc, check)

const advice = "; interrupt the read and wait for it, or keep its result for the next call"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if r.Cancel == nil || f.Exits() || r.Interrupted() {
			continue
		}
		for read := range r.After(r.Cancel, sim.Call) {
			if !read.Effect.Has(contract.Reads) || len(read.Args) == 0 || !r.Abandons(read.G) || keepsResult(r) {
				continue
			}
			next := sim.Find(r.Between(r.Cancel, read, sim.Call), func(e *sim.Event) bool {
				return e.Effect.Has(contract.Reads) && e.G != read.G && e.Args[0] == read.Args[0]
			})
			returned := r.Return != nil && r.Return.Index < read.Index && !r.MayJoin(r.Return)
			var harm string
			switch {
			case returned && slices.ContainsFunc(read.Args[1:], isBorrowed):
				harm = "writes to memory that is no longer its own"
			case read.InLoop(), read.Locks > 0: // one goroutine owns the stream, or readers take turns
			case next != nil, returned && staysOpen(r, read) && !pass.Aliases.Private(f.SSA): // else the callers may close it
				harm = "takes bytes from the next reader"
			}
			if harm != "" {
				pass.Report(read.Pos(), "this read is left pending when its waiter leaves on cancel, and then "+harm+advice,
					model.At(read.G.Start, "the reading goroutine starts"),
					model.Canceled(r.Cancel),
					model.At(cmp.Or(next, r.Return), "the waiter goes on without waiting for the read"),
					model.At(read, "the read completes later, and "+harm))
			}
		}
	}
}

// keepsResult reports whether a later call can still collect the result.
func keepsResult(r *sim.Run) bool {
	return slices.ContainsFunc(r.Cancel.Cases, func(c sim.Case) bool { return c.Chan.Escaped() && c.Chan.DoneOf() == nil && !c.Chan.IsTimer() })
}

// isBorrowed reports whether v is memory of the caller's or of a pool's.
func isBorrowed(v *sim.Value) bool {
	return v.Find(func(v *sim.Value) bool {
		if v.Type == nil || v.Owner != nil && v.Field != nil && v.Source == nil {
			return false
		}
		switch v.Type.Underlying().(type) {
		case *types.Slice, *types.Pointer, *types.Interface:
			_, isParam := v.Root().Source.(*ssa.Parameter)
			return v.Given() && isParam && v.Field == nil && v.Origin(func(o *sim.Value) bool { return o.Field != nil }) == nil || v.Root().Made.Calls("sync.Pool.Get")
		}
		return false
	}) != nil
}

// staysOpen reports whether read is from a stream that was there before the
// function, and that the run neither closes nor interrupts.
func staysOpen(r *sim.Run, read *sim.Event) bool {
	if read.Calls("fmt.Scan", "fmt.Scanf", "fmt.Scanln") {
		return true
	}
	stream := read.Args[0].Find((*sim.Value).Given)
	return stream != nil && !sim.Any(r.All(sim.Call), func(e *sim.Event) bool {
		recv := e.Receiver()
		if recv == nil || e.Effect.Has(contract.Reads|contract.Pure) || !recv.Given() || recv.Root() != stream.Root() {
			return false
		}
		return contract.IsRelease(e.Callee) || e.G != read.G && r.CanceledBefore(e) && e.Op == contract.None
	})
}
