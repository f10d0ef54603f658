package abandonedread

import (
	_ "embed"
	"go/token"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the abandonedread rule.
var Analyzer = model.Rule(doc, check)

const (
	repair = "; interrupt the read and wait for it, or keep its result for the next call"

	lateFill = "this read is left pending when the waiter returns on cancel, so it writes to a buffer that is no longer its own" + repair
	stolen   = "this read is left pending when the waiter returns on cancel, so it takes input meant for the stream's next reader" + repair
)

func check(pass *model.Pass, f *model.Flow) {
	for _, read := range f.All(model.Call) {
		if read.Thread().Kind != model.Goroutine {
			continue
		}
		stream, buffers := read.Reads()
		if stream == nil || kept(read) {
			continue
		}
		borrowed := slices.ContainsFunc(buffers, foreign)
		if !borrowed && (read.Loop() != nil && repeats(read) || exhausts(read, stream) || closes(read, stream)) {
			continue
		}
		read.Abandoned(func(n *model.Node, _ *model.Path) bool {
			switch {
			case borrowed && n.Exits():
				pass.Flag(read, lateFill)
			case borrowed:
			case n.Op == model.Call && n.Says("close", "kill", "shutdown", "abort") || stream.Ends(n):
				return false
			case n.Exits() && outlives(stream, n) && !closedByCaller(stream), n == read.Thread().Frame.Site && !fresh(stream, n):
				pass.Flag(read, stolen)
			}
			return true
		})
	}
}

// kept reports whether a later call can still collect the result of the read.
func kept(read *model.Node) bool {
	return read.Thread().Does(func(n *model.Node) bool {
		return (n.Op == model.Send || n.Calls("builtin.close")) && (n.Args[0].Given() || n.Args[0].Escapes() ||
			read.Flow().Any(func(m *model.Node) bool { return m.Publishes(n.Args[0]) }, model.Store))
	}, model.Send, model.Call)
}

// repeats reports whether the goroutine delivers one value after another, as
// the long-lived owner of a stream does.
func repeats(read *model.Node) bool {
	return read.Thread().Does(func(n *model.Node) bool {
		return read.Loop().Has(n) && (n.Op == model.Send || n.Opaque() && n != read && !n.Logs())
	}, model.Send, model.Call)
}

// exhausts reports whether the read was to take the rest of a stream that
// nothing in sight keeps, so that there is no next reader.
func exhausts(read, stream *model.Node) bool {
	return (read.Named("ReadAll") || strings.HasPrefix(read.Verb(), "Copy") && !read.Named("CopyN")) &&
		!slices.ContainsFunc(stream.Origins(), func(o *model.Node) bool { return o.Op == model.Content && o.Name == "os.Stdin" })
}

// closes reports whether the reading goroutine closes a stream of its own. To
// close a wrapper may leave open the reader that was given to it.
func closes(read, stream *model.Node) bool {
	lent := slices.ContainsFunc(stream.Contents(), func(o *model.Node) bool { return o.Given() && o.Type.Is(model.Reader) })
	return !lent && read.Thread().Does(func(n *model.Node) bool {
		return n.Deferred && n.Method && n.Named("Close") && n.Args[0].Is(stream)
	}, model.Call)
}

// foreign reports whether the buffer is someone else's, or goes back to a pool.
func foreign(buffer *model.Node) bool {
	return slices.ContainsFunc(buffer.Contents(), func(o *model.Node) bool {
		if o.From("sync.Pool.Get") || o.Base().Calls("sync.Pool.Get") {
			return o.Flow().Any(func(n *model.Node) bool { return n.Calls("sync.Pool.Put") && n.Thread().Kind == model.Main }, model.Call)
		}
		return o.Given() && !o.Type.Is(model.Basic)
	})
}

func outlives(stream, exit *model.Node) bool {
	return slices.ContainsFunc(stream.Contents(), func(o *model.Node) bool { return o.Given() && !o.Type.Is(model.Basic|model.Slice) }) || exit.Takes(stream)
}

// closedByCaller reports whether a private function's stream is a field that
// its callers go on to close.
func closedByCaller(stream *model.Node) bool {
	f, field := stream.Flow(), stream.Origin()
	callers := f.Callers()
	if token.IsExported(f.Root.Verb()) || len(callers) == 0 || field == nil || field.Op != model.Content {
		return false
	}
	return slices.ContainsFunc(callers, func(caller *model.Flow) bool {
		return caller.Any(func(n *model.Node) bool {
			return n.Method && n.Named("Close") && n.Args[0].Origin() != nil && n.Args[0].Origin().Name == field.Name
		}, model.Call)
	})
}

// fresh reports whether each start of the goroutine has a stream of its own.
func fresh(stream, start *model.Node) bool {
	return start.Loop() == nil || slices.ContainsFunc(stream.Origins(), func(o *model.Node) bool {
		return o.Thread() != start.Thread() || start.Loop().Has(o) || o.Name == "[]"
	})
}
