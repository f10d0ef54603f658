package latewrite

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the latewrite rule.
var Analyzer = model.Rule(doc, check)

const (
	lateResponse = "the handler can return on cancel while this goroutine still uses its ResponseWriter, which can panic or corrupt another response; " +
		"wait for the goroutine, or have it send the result to the handler"
	race = "the cancel path uses this variable without waiting for the goroutine that writes it, which is a data race; " +
		"pass the result on a channel"
)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call, model.Store) {
		if n.Thread().Kind != model.Goroutine {
			continue
		}
		if responds(n) {
			n.Unjoined(func(at *model.Node, _ *model.Path) bool {
				if at.Exits() && at.Thread().Kind == model.Main {
					pass.Flag(n.Top(), lateResponse)
				}
				return true
			})
		} else if place := written(n); place != nil && n.Local() && !synchronized(n) {
			follow := n.Abandoned
			if place.Op == model.Alloc && place.Frame.Own() {
				follow = n.Unjoined
			}
			follow(func(at *model.Node, p *model.Path) bool {
				if at == place.Base() { // a new variable for the next round
					return false
				}
				// A field that others share may have a protocol of its own.
				if touches(at, place) && (!place.Outside() || p.Forced(at) && at.Frame.Own() && competes(p.Cancel, n)) {
					pass.FlagFrom(n, race, at, "used here after the cancel")
				}
				return true
			})
		}
	}
}

// competes reports whether c is the alternative to a wait for n.
func competes(c *model.Cancel, n *model.Node) bool {
	return c.Source.Op == model.Select && slices.ContainsFunc(c.Source.Args, func(other *model.Node) bool { return other.Joins(n) })
}

// responds reports whether n uses the handler's ResponseWriter with no guard.
func responds(n *model.Node) bool {
	if !n.Opaque() || n.Logs() || n.Locked() {
		return false
	}
	return slices.ContainsFunc(n.Args, func(arg *model.Node) bool {
		return !guarded(arg) && slices.ContainsFunc(arg.Contents(), func(w *model.Node) bool { return w.Type.Is(model.Response) && w.Given() })
	})
}

// guarded reports whether v is a wrapper that the handler can shut off.
func guarded(v *model.Node) bool {
	o := v.Origin()
	return o != nil && !o.Given() && o.Flow().Any(func(n *model.Node) bool {
		return n.Method && n.Named("Lock", "Store", "CompareAndSwap", "Swap") &&
			slices.ContainsFunc(n.Args[0].Origins(), func(field *model.Node) bool { return field.Base() == o })
	}, model.Call)
}

// written returns the place that n assigns, if that is older than its goroutine.
func written(n *model.Node) *model.Node {
	var target *model.Node
	switch {
	case n.Op == model.Store:
		target = n.Args[0]
	case isBuffer(n) && strings.HasPrefix(n.Verb(), "Write"), n.Calls("fmt.Fprintf", "fmt.Fprint", "fmt.Fprintln", "io.Copy", "io.WriteString"):
		if o := n.Args[0].Origin(); o != nil && (o.Type.Name == "bytes.Buffer" || o.Type.Name == "strings.Builder") {
			target = o
		}
	case n.Calls("json.Unmarshal", "json.Decoder.Decode"):
		target = n.Args[1]
	}
	if target == nil {
		return nil
	}
	if place := target.Origin(); place != nil && place.Base().In(n.Thread()) == nil {
		return place
	}
	return nil
}

func isBuffer(n *model.Node) bool {
	return n.Op == model.Call && (strings.HasPrefix(n.Name, "bytes.Buffer.") || strings.HasPrefix(n.Name, "strings.Builder."))
}

func synchronized(n *model.Node) bool {
	for at := range n.Stack() {
		if at.Calls("sync.Once.Do") {
			return true
		}
	}
	return n.Locked()
}

// touches reports whether n reads or writes the place, or returns what has it.
func touches(n, place *model.Node) bool {
	switch {
	case n.Op == model.Load || n.Op == model.Store || isBuffer(n):
		return slices.ContainsFunc(n.Args[0].Origins(), func(other *model.Node) bool {
			return within(place, other) || within(other, place)
		})
	case n.Exits():
		return slices.ContainsFunc(n.Args, func(result *model.Node) bool {
			return result.Type.Is(model.Nilable) && result.Origin() == place.Base() && !place.Outside()
		})
	}
	return false
}

func within(part, whole *model.Node) bool {
	for part != whole && part.Op == model.Field {
		part = part.Args[0]
	}
	return part == whole
}
