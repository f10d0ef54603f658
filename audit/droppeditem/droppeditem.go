package droppeditem

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the droppeditem rule.
var Analyzer = model.Rule(doc, check)

const (
	dropped   = "this return on cancel drops an item that was taken for good, so it is lost; deliver it, put it back or report it first"
	unflushed = "this return on cancel skips the flush, so what was written is lost; flush first, or defer the flush"
)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Recv, model.Call, model.Store) {
		if n.Thread().Kind > model.Goroutine {
			continue
		}
		if item := taken(n); item != nil && n.Reaches((*model.Node).MayCancel) && surfaces(n, item) {
			uses := func(m *model.Node) bool { return delivers(m, item) }
			trace(pass, n, uses, batched(item), dropped)
		} else if n.Calls("bufio.NewWriter", "bufio.NewWriterSize", "csv.NewWriter") && (!n.Escapes() || gathers(n)) {
			trace(pass, n, func(m *model.Node) bool { return m.Named("Flush") && m.Takes(n) }, true, unflushed)
		}
	}
}

// surfaces reports whether the item comes into the hands of the flow's own code.
func surfaces(take, item *model.Node) bool {
	call := take.Top()
	return call == take || call.Thread() != take.Thread() ||
		slices.ContainsFunc(call.Results(), func(v *model.Node) bool { return v.Is(item) || v.Type.Is(model.Slice) && v.Holds(item) }) ||
		batched(item)
}

// batched reports whether the item is added to a collection of the flow's own.
func batched(item *model.Node) bool {
	return item.Flow().Any(func(n *model.Node) bool {
		if n.Op == model.Store {
			return n.Name == "map" && !n.Args[0].Given() && (carries(n.Args[1], item) || carries(n.Args[2], item))
		}
		return n.Calls("builtin.append") && carries(n.Args[1], item)
	}, model.Call, model.Store)
}

// gathers reports whether the writer w is fed from a channel that outlives the call.
func gathers(w *model.Node) bool {
	return w.Flow().Any(func(n *model.Node) bool { return n.Thread() == w.Thread() && taken(n) != nil }, model.Recv) &&
		!w.Flow().Any(func(n *model.Node) bool { return n.Publishes(w) }, model.Return, model.Store, model.Send)
}

// taken returns the item that n removes from a source that outlives the flow.
func taken(n *model.Node) *model.Node {
	switch n.Op {
	case model.Recv:
		event := n.Type.Is(model.Signal|model.Error|model.Bool) || n.Type.Name == "time.Time" || n.Type.Name == "os.Signal"
		if n.Args[0].Given() && !event && n.Acquires() == nil && !isReply(n) {
			return n
		}
	case model.Call:
		item := n.Results()[0]
		pops := n.Method && n.Says("pop", "lpop", "rpop", "dequeue", "take", "shift", "claim", "drain") ||
			n.Calls("container/list.List.Remove", "container/heap.Pop")
		if pops && n.Args[0].Given() && item.Type.Traits != 0 && !item.Type.Is(model.Fails|model.Bool) {
			return item
		}
	case model.Store:
		return detached(n)
	}
	return nil
}

// isReply reports whether the flow has itself sent a request for what n receives.
func isReply(n *model.Node) bool {
	return slices.ContainsFunc(n.Args[0].Origins(), func(o *model.Node) bool {
		return o.Op == model.MakeChan || o.Says("reply", "response", "resp", "ack")
	})
}

// detached returns the head or the whole of a slice that the store n cuts
// from a field, as in "x := q.items[0]; q.items = q.items[1:]".
func detached(n *model.Node) *model.Node {
	field, rest := n.Args[0], n.Args[1]
	if field.Op != model.Field || !rest.Type.Is(model.Slice) || !field.Given() || !rest.IsZero() && !reslices(rest, field) {
		return nil
	}
	return n.Guard(func(g *model.Node) bool {
		if g != rest && g.Frame == n.Frame && reslices(g, field) {
			return true
		}
		if g.Op != model.Load || g.Frame != n.Frame {
			return false
		}
		if rest.IsZero() {
			return g.Args[0].Is(field)
		}
		return g.Args[0].Name == "[]" && g.Args[0].Args[0].Is(rest)
	})
}

func reslices(v, field *model.Node) bool {
	return v.Op == model.Copy && v.Type.Is(model.Slice) && v.Args[0].Op == model.Load && v.Args[0].Args[0].Is(field)
}

// carries reports whether v holds the item, a part of it, or something made from it.
func carries(v, item *model.Node) bool {
	return v.Holds(item) || slices.ContainsFunc(v.Contents(), func(o *model.Node) bool {
		if o.Op == model.Content || o.Op == model.Field {
			return slices.ContainsFunc(item.Origins(), o.PartOf)
		}
		made := o.Op == model.Binary || o.Maker().Op == model.Call && !o.Calls("builtin.len")
		return made && !o.Type.Is(model.Bool|model.Error) && o.Maker().Takes(item)
	})
}

// delivers reports whether n hands the item, or a batch with it, to someone.
func delivers(n, item *model.Node) bool {
	carries := func(v *model.Node) bool { return carries(v, item) }
	switch n.Op {
	case model.Send:
		return slices.ContainsFunc(n.Args, carries)
	case model.Store:
		return slices.ContainsFunc(n.Args[0].Origins(), (*model.Node).Outside) && slices.ContainsFunc(n.Args, carries)
	case model.Return:
		return n.Exits() && slices.ContainsFunc(n.Args, carries)
	case model.Go, model.Call:
		hands := n.Started() != nil || n.Calls("builtin.close") || n.Opaque() && !n.Logs() && !converts(n)
		return hands && (slices.ContainsFunc(n.Args, carries) || n.Callee != 0 && carries(n.Target()))
	}
	return false
}

// converts reports whether n makes a value from its arguments and no more.
func converts(n *model.Node) bool {
	return n.Callee == 0 && !n.Method && n.Context() == nil && n.Type.Traits != 0 && !n.Type.Is(model.Error)
}

// trace reports each return that a cancel leads to while a delivery is owed.
func trace(pass *model.Pass, from *model.Node, delivers func(*model.Node) bool, lasts bool, message string) {
	if !from.Reaches(delivers) {
		return // it is never owed to anyone
	}
	var failure *model.Node
	if from.Op == model.Call {
		failure = from.Result(model.Error)
	}
	// A delivery that is conditional, as on the batch's length, still counts.
	covered, exits := map[*model.Cancel]bool{}, map[*model.Node][]*model.Cancel{}
	from.Walk(func(n *model.Node, p *model.Path) bool {
		c := p.Cancel
		switch {
		case n == from, n.Empty(from):
			return false
		case delivers(n), c != nil && n.Logs() && slices.ContainsFunc(n.Args, func(v *model.Node) bool { return carries(v, from.Results()[0]) }):
			covered[c] = true
			return false
		case c == nil:
			// An item that is not kept for later was passed over on purpose.
			if loop := n.Opens(); loop != nil && loop.Has(from) {
				return lasts
			}
			// A loop over the items has delivered them by the time it ends.
			loop := n.Prev[0].Loop()
			return loop == nil || loop.Has(n) || loop.Has(from) || !loop.Does(delivers)
		case n.Exits() && p.Forced(n) && !c.Source.Under(from) && c.Source.Top() != from.Top():
			exits[n] = append(exits[n], c)
		}
		return true
	}, failure)
	for _, ret := range from.Flow().All(model.Return) {
		if slices.ContainsFunc(exits[ret], func(c *model.Cancel) bool { return !covered[c] }) {
			pass.FlagFrom(ret, message, from, "taken here")
		}
	}
}
