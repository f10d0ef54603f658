package abandonedsend

import (
	_ "embed"
	"go/ast"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the abandonedsend rule.
var Analyzer = model.Rule(doc, check)

const message = "nobody receives this send once the receiver has left on cancel, so the goroutine never ends; " +
	"give the channel room for every send, or select on a signal that fires when the receiver leaves"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if r.Cancel == nil || !hasLeft(r.Main()) || f.Exits() || r.Interrupted() {
			continue
		}
		for _, g := range r.Goroutines[1:] {
			if g.Stuck != nil && !g.Managed && g.Start.Ctx == nil { // a library that is given the context may watch it
				checkStuck(pass, f, r, g.Stuck)
			}
		}
		checkRemote(pass, f, r)
	}
}

// hasLeft reports whether g has ended, or only waits for a group of others to end.
func hasLeft(g *sim.Goroutine) bool { return g.Stuck == nil || g.Stuck.Op == contract.Wait }

// checkStuck reports a send that never happens because its receiver has left.
// It reports one send for each channel, since one repair serves them all.
func checkStuck(pass *model.Pass, f *sim.Function, r *sim.Run, send *sim.Event) {
	for _, c := range send.Cases {
		if c.Sent == nil || c.Sent.FromServe() || readsStdin(r, send.G) || checksBetweenSends(r, send, c.Chan) {
			continue
		}
		for _, g := range r.Goroutines {
			left := r.Noticed(g)
			if g == send.G || !hasLeft(g) || left == nil || !wouldReceive(f, r, left, send, c.Chan) {
				continue
			}
			sure := !supportsTests(pass) && !needsAnotherFailure(r, send, c.Sent)
			if class := pass.Aliases.Of(c.Chan.Source); sure && !pass.First(class) || !sure && !pass.First([1]any{class}) {
				continue
			}
			d := pass.ReportAs(sure, c.Pos, message,
				model.At(send.G.Start, "the sending goroutine starts"),
				model.Canceled(left),
				model.At(left.Frame.Return, "the receiver returns, and nothing else can reach the channel"),
				model.Step{Pos: c.Pos, Message: "the channel has no room, so this send blocks forever"})
			suggestRoom(pass, d, send)
		}
	}
}

// supportsTests reports whether the package imports testing outside its own test
// files. A goroutine that it leaves then lasts only until a test binary exits.
func supportsTests(pass *model.Pass) bool {
	return slices.ContainsFunc(pass.Files(), func(file *ast.File) bool {
		return !strings.HasSuffix(pass.Fset().File(file.FileStart).Name(), "_test.go") &&
			slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"testing"` })
	})
}

// needsAnotherFailure reports whether send reports an error that has nothing to do
// with the cancel. It has to do with it if it comes from work under the context,
// or from something that is closed after the cancel. A loop's error is certain to come.
func needsAnotherFailure(r *sim.Run, send *sim.Event, err *sim.Value) bool {
	related := func(v *sim.Value) bool {
		return v.Made != nil && v.Made.G == send.G && contract.IsError(v.Type) && (v.Made.Ctx != nil || v.Made.InLoop()) ||
			sim.Any(r.After(r.Cancel, sim.Call), func(e *sim.Event) bool { return contract.IsRelease(e.Callee) && e.Receiver() == v })
	}
	return contract.IsError(err.Type) && err.NonZero() && err.Cause == nil && err.Find(func(v *sim.Value) bool { return v.Origin(related) != nil }) == nil
}

// readsStdin reports whether g reads standard input, as a prompt does. Its read
// lasts as long as the program, whatever becomes of the send.
func readsStdin(r *sim.Run, g *sim.Goroutine) bool {
	return sim.Any(r.All(sim.Call), func(e *sim.Event) bool {
		return e.G == g && (e.Calls("fmt.Scan", "fmt.Scanf", "fmt.Scanln") || slices.ContainsFunc(e.Args, func(v *sim.Value) bool { return v.Global() == "os.Stdin" }))
	})
}

// checksBetweenSends reports whether the channel has a buffer, and the sender
// looks at the canceled context in each round of its loop. It is then stuck only
// if the receiver had fallen behind at the moment of the cancel.
func checksBetweenSends(r *sim.Run, send *sim.Event, ch *sim.Value) bool {
	return ch.Buffered() && send.InLoop() && sim.Any(r.All(sim.Default, sim.Call), func(e *sim.Event) bool {
		return e.G == send.G && e.InLoop() && (e.Kind == sim.Default || e.Checks()) && r.Cancel.Ctx != nil && e.Watches(r.Cancel.Ctx.Source())
	})
}

// wouldReceive reports whether the goroutine that noticed the cancel at left
// would otherwise have received from ch what send sends.
func wouldReceive(f *sim.Function, r *sim.Run, left, send *sim.Event, ch *sim.Value) bool {
	if sim.Any(r.After(left, sim.Receive), func(e *sim.Event) bool { return e.Args[0] == ch }) {
		return false
	}
	return left.Offers(ch) || f.Does(func(other *sim.Run, e *sim.Event) bool {
		return !other.CanceledBefore(e) && e.Kind == sim.Receive && e.Peer != nil && e.Peer.Instr == send.Instr && e.G.SameStart(left.G)
	})
}

// checkRemote reports the sends of other functions on an unbuffered channel
// whose only receive has been given up for good.
func checkRemote(pass *model.Pass, f *sim.Function, r *sim.Run) {
	left := r.Cancel
	if r.Return == nil || left.G != r.Main() {
		return
	}
	for _, c := range left.Cases {
		ch, class := c.Chan, pass.Aliases.Of(c.Chan.Source)
		if c.Sent != nil || !ch.Shared() || class.Open() || r.Return.Takes(ch) && !ch.Outside || !unbuffered(class) ||
			slices.ContainsFunc(class.Receives, func(op alias.Op) bool { return op.Instr != left.Instr }) ||
			sim.Any(r.After(left, sim.Receive, sim.Default, sim.Close), func(e *sim.Event) bool { return e.Offers(ch) || e.Takes(ch) }) {
			continue
		}
		// A channel that the function did not make can be received from by a
		// later call, unless the context belongs to the same value.
		if ch.Outside && (left.InLoop() || left.Ctx == nil || left.Ctx.Source().Value == nil || left.Ctx.Source().Value.Root() != ch.Root()) {
			continue
		}
		for _, op := range class.Sends {
			_, plain := op.Instr.(*ssa.Send)
			if plain && (!ch.Outside || startedAsGoroutine(pass, op.Instr.Parent())) && !f.Does(func(_ *sim.Run, e *sim.Event) bool { return e.Instr == op.Instr }) && pass.First(class) {
				pass.ReportAs(!supportsTests(pass), op.Pos, message,
					model.Step{Pos: class.Sources[0].Pos(), Message: "the channel has no buffer"},
					model.Canceled(left),
					model.At(r.Return, "the channel's only receiver returns"),
					model.Step{Pos: op.Pos, Message: "this send blocks forever"})
			}
		}
	}
}

func unbuffered(class *alias.Class) bool {
	return len(class.Sources) > 0 && !slices.ContainsFunc(class.Sources, func(source ssa.Value) bool {
		made, ok := source.(*ssa.MakeChan)
		if !ok {
			return true
		}
		size, ok := made.Size.(*ssa.Const)
		return !ok || size.Int64() != 0
	})
}

func startedAsGoroutine(pass *model.Pass, fn *ssa.Function) bool {
	return slices.ContainsFunc(pass.Aliases.Callers[fn], func(call ssa.CallInstruction) bool {
		_, ok := call.(*ssa.Go)
		return ok
	})
}

// suggestRoom suggests a buffer for a lone send. That is safe unless the value
// needs release, or the sender goes on to rely on its having been received.
func suggestRoom(pass *model.Pass, d *analysis.Diagnostic, send *sim.Event) {
	c, block := send.Cases[0], send.Instr.Block()
	_, plain := send.Instr.(*ssa.Send)
	_, returns := block.Instrs[slices.Index(block.Instrs, send.Instr)+1].(*ssa.Return)
	made, _ := c.Chan.Source.(*ssa.MakeChan)
	if !plain || !returns || made == nil || send.Parent.Parent != send.G.Start || send.G.Start.InLoop() || send.G.Start.Frame.Fn != made.Parent() ||
		len(pass.Aliases.Of(made).Sends) != 1 || len(pass.Aliases.Callers[block.Parent()]) != 1 ||
		c.Sent.Find(func(v *sim.Value) bool { return v.Type != nil && contract.IsResource(v.Type) }) != nil {
		return
	}
	if call, _ := model.Enclosing[*ast.CallExpr](pass, made.Pos()); call != nil && len(call.Args) == 1 {
		model.Suggest(d, "Give the channel room for the send", call.Args[0].End(), call.Args[0].End(), ", 1")
	}
}
