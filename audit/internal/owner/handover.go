package owner

import (
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

// The functions of Belay that take charge of something. All others only borrow.
var (
	// An operator closes its sources, and nothing that its function captures.
	operators = []string{"stream.Map", "stream.MapUnordered", "stream.Filter", "stream.Merge", "stream.Batch", "stream.Until"}
	// A carrier gives a value to whoever receives it.
	carriers = []string{"stream.Queue.Send", "stream.Queue.TrySend", "stream.Permit.Send", "future.Promise.Resolve", "select.Send"}
)

// HandsOn reports whether n gives v to code that may take charge of it.
func HandsOn(n, v *model.Node) bool {
	switch {
	case n.Opaque() && among(operators, n.Name):
		return v.Type.Name == model.Belay+"stream.Stream" &&
			slices.ContainsFunc(n.Args, func(arg *model.Node) bool { return !arg.Type.Is(model.Function) && arg.Holds(v) })
	case n.Opaque():
		return !n.Logs() && !borrows(n.Name) && n.Takes(v)
	case n.Op == model.Send:
		return n.Args[1].Holds(v)
	}
	return n.Exits() && n.Takes(v) || n.Publishes(v)
}

// borrows reports whether the named function is one of Belay's that uses what
// it is given and leaves the release to its caller.
func borrows(name string) bool {
	return strings.HasPrefix(name, model.Belay) && !among(operators, name) && !among(carriers, name)
}

func among(functions []string, name string) bool {
	name, ours := strings.CutPrefix(name, model.Belay)
	return ours && slices.Contains(functions, name)
}
