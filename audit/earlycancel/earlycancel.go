package earlycancel

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the earlycancel rule.
var Analyzer = model.Rule(doc, check)

const message = "this cancels the context before the stream opened under it has been read, so the read fails part way; " +
	"read the stream first, or cancel when it is closed"

func check(pass *model.Pass, f *model.Flow) {
	for _, open := range f.All(model.Call) {
		stream := open.Stream()
		if stream == nil {
			continue
		}
		for _, cancel := range f.All(model.Call) {
			if open.Work().Derives(ends(cancel)) && early(open, stream, cancel) {
				pass.Flag(cancel, message)
			}
		}
	}
}

// ends returns the context that n cancels, or nil.
func ends(n *model.Node) *model.Node {
	if n.Calls("errgroup.Group.Wait") {
		if g := n.Args[0].Origin(); g != nil && g.Maker().Calls("errgroup.WithContext") {
			return g.Maker().Result(model.Context)
		}
	}
	return n.Cancels()
}

// early reports whether the stream, opened with success, can meet the cancel
// before it is finished with and then be read or handed on.
func early(open, stream, cancel *model.Node) (found bool) {
	start := open.In(cancel.Thread())
	if start == nil || !model.Meet(cancel, open) && !cancel.Frame.Own() {
		return false
	}
	unread, kept := false, false
	start.Walk(func(n *model.Node, p *model.Path) bool {
		if n == cancel && p.Cancel == nil {
			unread = true
		}
		kept = kept || n.Op != model.Return && n.Publishes(stream) && n.Op == model.Store && n.Precedes(cancel) && cancel.Deferred
		// A callee that finishes it on some condition is given the benefit of the doubt.
		return n != cancel && n != open && !p.IsZero(stream) && !finishes(n, stream) &&
			(cancel.Under(n) || !n.Leads(func(m *model.Node) bool { return finishes(m, stream) }))
	}, open.Result(model.Error))
	if !unread || cancel.Guard(func(g *model.Node) bool { return g.Cancel() != nil }) != nil {
		return false
	}
	cancel.Walk(func(n *model.Node, p *model.Path) bool {
		if t := n.Started(); t != nil && t.Does(func(m *model.Node) bool { return reads(m, stream) }, model.Call) {
			found = true
		}
		// A call's stream is canceled and then read on purpose, to learn how it ended.
		meant := n.Says("recv") && n.Frame == cancel.Frame
		found = found || reads(n, stream) && !meant || n.Op == model.Send && n.Publishes(stream) ||
			n.Exits() && !failed(n, p) && (kept && !open.Reaches(func(m *model.Node) bool { return finishes(m, stream) }) ||
				n.Frame.Site == nil && p.Returns(n, stream))
		return !found && n != open && !finishes(n, stream)
	}, open.Result(model.Error))
	return found
}

func failed(ret *model.Node, p *model.Path) bool {
	if len(ret.Args) == 0 {
		return false
	}
	last := ret.Args[len(ret.Args)-1]
	truth, _ := p.Truth(last)
	return truth && last.Type.Is(model.Error)
}

// finishes reports whether n closes, exhausts or replaces the stream.
func finishes(n, stream *model.Node) bool {
	if n.Op == model.Store {
		field := n.Args[0]
		return field.Name == "net/http.Response.Body" && field.Args[0].Is(stream) && !n.Args[1].Holds(stream)
	}
	return n.Opaque() && n.Takes(stream) &&
		(n.Named("Close", "ReadAll", "Copy", "Commit", "Rollback", "Wait", "Run", "Output", "CombinedOutput", "CloseAndRecv", "DumpResponse") ||
			n.Calls("database/sql.Row.Scan") || n.Unseen())
}

func reads(n, stream *model.Node) bool {
	if from, _ := n.Reads(); from != nil {
		return from.Holds(stream)
	}
	return n.Opaque() && n.Method && n.Args[0].Is(stream) &&
		n.Named("Next", "Commit", "Exec", "ExecContext", "Query", "QueryContext", "Send", "Run", "Start", "Wait", "Output")
}
