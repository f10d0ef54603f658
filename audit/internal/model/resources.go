package model

import (
	"slices"
	"strings"
)

// A Resource is something that a step acquires and that must be given back.
type Resource struct {
	Kind  ResourceKind
	At    *Node
	Value *Node // the handle, lock, channel or table
	Entry *Node // what is put in the table, or taken from the channel
}

// A ResourceKind is a noun for a kind of resource.
type ResourceKind string

// The kinds of resource.
const (
	Handle ResourceKind = "resource"
	Lock   ResourceKind = "lock"
	Token  ResourceKind = "token"
	Place  ResourceKind = "table entry"
)

// Acquires returns what n acquires, or nil.
func (n *Node) Acquires() *Resource {
	switch n.Op {
	case Call:
		return n.callAcquires()
	case Send:
		if n.semaphore(Recv) {
			return &Resource{Kind: Token, At: n, Value: n.Args[0]}
		}
	case Recv:
		if n.semaphore(Send) {
			return &Resource{Kind: Token, At: n, Value: n.Args[0], Entry: n}
		}
	case Store:
		table := n.Args[0]
		if n.Name != "map" {
			if !n.Args[1].Calls("builtin.append") || table.Op != Field {
				return nil
			}
		} else {
			table = table.Args[0]
		}
		if table.Given() && n.enlists(n.Args[1]) {
			return &Resource{Kind: Place, At: n, Value: table, Entry: n.Args[1]}
		}
	}
	return nil
}

func (n *Node) callAcquires() *Resource {
	switch {
	case !n.Opaque() || n.Deferred:
		return nil
	case n.Method && n.Named("Lock", "RLock", "TryLock") && n.Result(Closer|Function) == nil:
		return &Resource{Kind: Lock, At: n, Value: n.Args[0]}
	case n.Method && n.Named("Acquire", "TryAcquire") && len(n.Results()) == 1 && (n.Type.Is(Error|Bool) || n.Type.Traits == 0):
		return &Resource{Kind: Token, At: n, Value: n.Args[0]}
	case n.Calls("container/list.List.PushBack", "container/list.List.PushFront") && n.Args[0].Given() && n.enlists(n.Args[1]):
		return &Resource{Kind: Place, At: n, Value: n.Args[0], Entry: n.Args[1]}
	}
	if n.Calls("sync.Map.Store", "sync.Map.LoadOrStore") && n.Args[0].Given() && n.enlists(n.Args[2]) {
		return &Resource{Kind: Place, At: n, Value: n.Args[0], Entry: n.Args[2]}
	}
	if v := n.Results()[0]; n.lends(v) {
		return &Resource{Kind: Handle, At: n, Value: v}
	}
	v := n.Result(Closer)
	if v == nil && n.Says("acquire", "lock", "reserve", "borrow", "checkout", "lease") && !n.Says("with") {
		if v = n.Result(Function); v == nil && n.Method && n.Results()[0].Type.Is(Nilable) && !n.Results()[0].Type.Is(Error) {
			v = n.Results()[0]
		}
	}
	// What cannot fail is an accessor, as likely as not.
	opens := n.Type.Is(Fails) || n.Says("acquire", "lock", "open", "dial", "connect", "borrow", "checkout", "lease", "reserve")
	if v == nil || !opens || v.Type.Is(Context) || n.Says("pipe") {
		return nil
	}
	if slices.ContainsFunc(v.wrapped(), func(arg *Node) bool { return arg.Type.Is(Closer | Reader) }) {
		return nil
	}
	return &Resource{Kind: Handle, At: n, Value: v}
}

// lends reports whether the flow gives v back to the pool that n got it from.
func (n *Node) lends(v *Node) bool {
	return n.Method && v.Type.Is(Nilable|Struct) && !v.Type.Is(Error) && n.Says("get", "take", "acquire", "borrow", "checkout", "rent") &&
		!n.Calls("sync.Pool.Get") &&
		n.Flow().Any(func(back *Node) bool {
			return back.Method && len(back.Args) == 2 && back.Named("Put", "Release", "Return") && back.Args[0].Is(n.Args[0]) && back.Args[1].Is(v)
		}, Call)
}

// semaphore reports whether the channel operation n takes a token, which the
// opposite operation gives back.
func (n *Node) semaphore(opposite Op) bool {
	ch := n.Args[0]
	if capacity, known := ch.Capacity(); known && capacity == 0 || n.Op == Send && !ch.Type.Is(Signal) && n.Args[1].Op != Const || n.Watches() != nil {
		return false
	}
	o, others := ch.Origin(), ch.Ops(opposite)
	if n.Op == Recv && o != nil && o.Op == MakeChan && !slices.ContainsFunc(others, func(m *Node) bool { return m.Precedes(n) }) {
		return false // a new channel holds no token: this waits to be woken
	}
	if n.InDefer() != nil || slices.ContainsFunc(others, func(m *Node) bool { return m.Dominates(n) }) {
		return false // this is the giving back
	}
	if slices.ContainsFunc(others, func(m *Node) bool { return n.Dominates(m) && (n.Op == Send || ch.Type.Is(Signal) || m.Args[1].Is(n)) }) {
		return true
	}
	// The release may be another method's job.
	if o == nil || o.Op != Content || releaser(n.Frame.Func) {
		return false
	}
	if n.Op == Send {
		return o.Says("sem", "sema", "semaphore", "slots", "tokens", "permits", "limiter", "lock") || slices.ContainsFunc(ch.Usage().Receivers, releaser)
	}
	return n.Type.Is(Closer) && (o.Says("idle", "free", "pool", "conns") ||
		slices.ContainsFunc(ch.Usage().Sends, func(send RemoteSend) bool { return releaser(send.Func) }))
}

func releaser(fn *Func) bool {
	return Says(fn.Verb(), "release", "unlock", "put", "leave", "return", "checkin")
}

// enlists reports whether entry holds a new channel that the flow waits on.
func (n *Node) enlists(entry *Node) bool {
	return slices.ContainsFunc(entry.Contents(), func(ch *Node) bool {
		serves := func(m *Node) bool {
			return m.Op == Go && m.Takes(ch) || m.Thread().Kind == Goroutine && m.Thread() != n.Thread() && m.Closes(ch)
		}
		if ch.Op == MakeChan && n.Flow().Any(serves, Call, Go) {
			return false // the entry is a service that the flow starts, not a waiter
		}
		return ch.Op == MakeChan && slices.ContainsFunc(ch.Ops(Recv), func(recv *Node) bool {
			return recv.Args[0].Origin() == ch && n.Precedes(recv) // not one that other waiters share
		})
	})
}

// ReleasedBy reports whether n gives the resource back.
func (r *Resource) ReleasedBy(n *Node) bool {
	call := n.Op == Call || n.Op == Go
	switch r.Kind {
	case Handle:
		if call && n.Callee != 0 && (n.Target().Is(r.Value) || Cleanup(n.Verb()) && n.Target().Holds(r.Value)) {
			return true
		}
		if call && n.Callee != 0 && slices.ContainsFunc(n.Target().Origins(), func(o *Node) bool { return o.Maker() == r.At }) {
			return true // a function that came with it
		}
		return call && (n.Says("put", "return", "commit", "done", "recycle", "add", "push", "store", "checkin") || Cleanup(n.Verb())) &&
			(n.Takes(r.Value) || n.Method && slices.ContainsFunc(n.Args[0].Origins(), func(o *Node) bool { return o.Base() == r.Value }))
	case Place:
		if n.Op == Recv {
			return r.Entry.Holds(n.Args[0]) // served
		}
		if n.Op == Store {
			rewritten := n.Args[0].Is(r.Value) || n.Name == "map" && n.Args[0].Is(r.At.Args[0]) && !n.Args[1].Calls("builtin.append")
			return n != r.At && (rewritten || n.Args[0].Op == Field && n.Args[1].Op == Const && r.Entry.Holds(n.Args[0].Args[0]))
		}
		return n.Calls("builtin.delete", "builtin.clear") && r.same(n.Args[0]) || n.Opaque() && Cleanup(n.Verb()) && r.owner(n)
	}
	if n.Op == Send || n.Op == Recv {
		return r.At.Op != Call && n.Op != r.At.Op && r.same(n.Args[0])
	}
	if r.Entry != nil && call && Cleanup(n.Verb()) && n.Takes(r.Entry) {
		return true
	}
	if !n.Opaque() || len(n.Args) == 0 {
		return false
	}
	if strings.HasPrefix(n.Name, "sync.") {
		return n.Named("Unlock", "RUnlock") && r.same(n.Args[0])
	}
	return (n.Says("unlock", "release", "locked", "put") || n.Unseen()) && r.owner(n) ||
		r.Kind == Lock && slices.ContainsFunc(n.Args[1:], r.Value.Is) && r.Value.Origin() != nil && r.Value.Origin().Op == Field
}

// same reports whether v is the resource's lock or table, or the like field of
// some value that the flow cannot tell from its owner.
func (r *Resource) same(v *Node) bool {
	a, b := v.Origin(), r.Value.Origin()
	if v.Is(r.Value) || a == nil || b == nil {
		return true
	}
	distinct := a.Base() == b.Base() || a.Base().Op == Param && b.Base().Op == Param
	return a.Op == b.Op && a.Name == b.Name && a.Name != "" && !distinct
}

// owner reports whether the call n is given the resource or what it is part of.
func (r *Resource) owner(n *Node) bool {
	return slices.ContainsFunc(r.Value.Origins(), func(o *Node) bool {
		return n.Takes(o) || n.Takes(o.Base()) || slices.ContainsFunc(n.Args, func(arg *Node) bool { return slices.ContainsFunc(arg.Origins(), o.PartOf) })
	})
}

// Failure returns the error that is nil if the acquisition succeeded, or nil.
func (r *Resource) Failure() *Node {
	if r.At.Op != Call {
		return nil
	}
	return r.At.Result(Error)
}

// Missing reports whether the path has found that nothing was acquired.
func (r *Resource) Missing(p *Path) bool {
	return r.Kind == Handle && p.IsZero(r.Value) || r.At.Op == Call && r.At.Result(Bool) != nil && p.IsZero(r.At.Result(Bool))
}

// Bound reports whether the resource ends with the context that it was
// acquired under, as the rows of a query do.
func (r *Resource) Bound() bool { return r.Kind == Handle && r.At.Stream() != nil }

// Stream returns the result of the call n that works only for as long as the
// call's context lasts, or nil.
func (n *Node) Stream() *Node {
	if n.Work() == nil {
		return nil
	}
	for _, v := range n.Results() {
		switch v.Type.Name {
		case "net/http.Response", "database/sql.Rows", "database/sql.Row", "database/sql.Tx", "os/exec.Cmd", "io.ReadCloser", "io.Reader":
			return v
		}
		name := bare(v.Type.Name)
		if v.Type.Is(Cursor) && name == "Rows" || v.Type.Is(Reader) && !v.Type.Is(Closer) && Says(name, "stream", "client") {
			return v
		}
	}
	return nil
}
