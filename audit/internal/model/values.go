package model

import "slices"

// values holds what is known of the memory of a flow.
//
// A place is an Alloc, a Global, a Field of some origin, or a pointer from
// outside. Equal places are the same node. A struct is identified with the
// place that holds it, and all elements of a slice or map share one place.
type values struct {
	interned map[placeKey]*Node
	stores   map[string][]*Node // by the field written, or "" if not plainly a field
	inside   map[*Node][]*Node  // the values stored in or below an origin
}

type placeKey struct {
	op   Op
	base *Node
	name string
}

// A valueCache holds the answers already given about a node.
type valueCache struct {
	origins, sources, contents, lineage, stores []*Node

	work    *Node
	traffic int
	escapes bool

	hasOrigins, hasSources, hasStores, hasWork, hasTraffic, hasEscapes bool
}

const maxOrigins = 16

func (n *Node) cached() *valueCache {
	if n.cache == nil {
		n.cache = new(valueCache)
	}
	return n.cache
}

func (f *Flow) intern(op Op, base *Node, name string, t Type) *Node {
	key := placeKey{op, base, name}
	if f.interned[key] == nil {
		if f.interned == nil {
			f.interned = map[placeKey]*Node{}
		}
		n := &Node{Instr: &Instr{Op: op, Name: name, Type: t}, Frame: f.Root}
		if base != nil {
			n.Args = []*Node{base}
		}
		n.cache = &valueCache{hasSources: true, sources: []*Node{n}}
		f.interned[key] = n
	}
	return f.interned[key]
}

// IsZero reports whether n is a constant nil, false or other zero value.
func (n *Node) IsZero() bool { return n.Op == Const && n.Name == "" }

// Origins returns where the value of n may have been made, looking through
// calls, variables, fields, closures and channels. Nil is left out.
func (n *Node) Origins() []*Node {
	c := n.cached()
	if c.hasOrigins {
		return c.origins
	}
	c.hasOrigins = true // an address that depends on itself adds nothing
	var origins []*Node
	for seen, i := []*Node{n}, 0; i < len(seen) && i < 16*maxOrigins && len(origins) < maxOrigins; i++ {
		for _, s := range seen[i].sources() {
			if s == seen[i] && (!s.IsZero() || s.Type.Is(Basic)) {
				origins = append(origins, s)
			} else if !slices.Contains(seen, s) {
				seen = append(seen, s)
			}
		}
	}
	c.origins = origins
	return origins
}

// Origin returns the origin of n if it has just one, or nil.
func (n *Node) Origin() *Node {
	if origins := n.Origins(); len(origins) == 1 {
		return origins[0]
	}
	return nil
}

// Is reports whether n and m may be the same value.
func (n *Node) Is(m *Node) bool { return overlap(n.Origins(), m.Origins()) }

func overlap(a, b []*Node) bool {
	return slices.ContainsFunc(a, func(n *Node) bool { return n.Op != Const && slices.Contains(b, n) })
}

// From reports whether the value may be a result of a call to one of the names.
func (n *Node) From(names ...string) bool {
	return slices.ContainsFunc(n.Origins(), func(o *Node) bool { return o.Maker().Calls(names...) })
}

// sources returns the values that n may be a copy of, or n if it is an origin.
func (n *Node) sources() []*Node {
	c := n.cached()
	if !c.hasSources {
		c.hasSources = true
		if c.sources = n.findSources(); c.sources == nil {
			c.sources = []*Node{n}
		}
	}
	return c.sources
}

func (n *Node) findSources() (sources []*Node) {
	f := n.Flow()
	switch n.Op {
	case Param, FreeVar:
		if bound := n.bound(); bound != nil {
			return []*Node{bound}
		}
	case Copy, Phi:
		return slices.DeleteFunc(slices.Clone(n.Args), func(m *Node) bool { return m == n })
	case Global:
		return []*Node{f.intern(Global, nil, n.Name, n.Type)}
	case Field:
		for _, base := range n.Args[0].Origins() {
			sources = append(sources, f.intern(Field, base, n.Name, n.Type))
		}
	case Load:
		for _, place := range n.Args[0].Origins() {
			if n.Type.Is(Struct) {
				sources = append(sources, place)
			} else {
				sources = append(sources, place.loaded(n, n.Type, 0)...)
			}
		}
	case Recv:
		if ch := n.Args[0].Origin(); ch != nil && ch.Op == MakeChan {
			for _, send := range ch.Ops(Send) {
				sources = append(sources, send.Args[1])
			}
		}
	case Extract:
		return n.Args[0].returned(n.Index)
	case Call:
		if n.Calls("builtin.append") {
			return n.Args
		}
		if n.Calls("net/http.Request.Context") {
			return n.Args[0].requestContexts(n.Type)
		}
		return n.returned(0)
	}
	return sources
}

// bound returns the argument or captured variable that n stands for, or nil.
func (n *Node) bound() *Node {
	if n.Op == Param && n.Index < len(n.Frame.args) {
		return n.Frame.args[n.Index]
	}
	if c := n.Frame.closure; n.Op == FreeVar && c != nil && n.Index < len(c.Args) {
		return c.Args[n.Index]
	}
	return nil
}

func (n *Node) returned(i int) (values []*Node) {
	if n.Body != nil && n.Started() == nil {
		for ret := range n.Body.Returns() {
			if i < len(ret.Args) {
				values = append(values, ret.Args[i])
			}
		}
	}
	return values
}

// loaded returns what the place n may hold when at runs, or ever if at is nil.
func (n *Node) loaded(at *Node, t Type, depth int) (values []*Node) {
	stores, initial := n.Stores(), true
	if at != nil && at.order != 0 && n.Name != element && (len(stores) > 1 || len(stores) == 1 && n.Outside()) {
		stores, initial = at.reaching(stores)
	}
	for _, store := range stores {
		values = append(values, store.Args[1])
	}
	if initial && n.Op == Field && depth < 3 { // the struct may have been assigned whole
		for _, whole := range n.Args[0].wholes(0) {
			values = append(values, n.Flow().intern(Field, whole, n.Name, n.Type).loaded(nil, t, depth+1)...)
		}
	}
	if values == nil || initial && n.Outside() {
		values = append(values, n.Flow().intern(Content, n, n.Name, t))
	}
	return values
}

// wholes returns the structs that are copied to the place n.
func (n *Node) wholes(depth int) (wholes []*Node) {
	for _, store := range n.Stores() {
		wholes = append(wholes, store.Args[1].Origins()...)
	}
	if n.Op == Field && depth < 2 {
		for _, outer := range n.Args[0].wholes(depth + 1) {
			wholes = append(wholes, n.Flow().intern(Field, outer, n.Name, n.Type))
		}
	}
	return slices.DeleteFunc(wholes, func(w *Node) bool { return w == n || w.Op == Const })
}

// reaching returns the stores that n may see, and whether it may see none.
func (n *Node) reaching(stores []*Node) (found []*Node, initial bool) {
	seen := make([]bool, len(n.Flow().steps)+1)
	for todo := []*Node{n}; len(todo) > 0; {
		at := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if seen[at.order] {
			continue
		}
		seen[at.order] = true
		if at.Op == Store && slices.Contains(stores, at) {
			found = append(found, at)
			continue
		}
		initial = initial || at.order == 1
		todo = append(todo, at.Prev...)
	}
	for _, store := range stores {
		// A callback may run after the function around it has gone on.
		later := n.Thread().Kind == Callback && store.Thread() != n.Thread() && !seen[store.order] && store.order > n.order
		if later || n.In(store.Thread()) == nil {
			found = append(found, store)
		}
	}
	return found, initial
}

// Stores returns the steps that assign to the place n.
func (n *Node) Stores() []*Node {
	f, c := n.Flow(), n.cached()
	if c.hasStores {
		return c.stores
	}
	if f.stores == nil {
		f.stores = map[string][]*Node{}
		for _, store := range f.byOp[Store] {
			name := ""
			if store.Args[0].Op == Field {
				name = store.Args[0].Name
			}
			f.stores[name] = append(f.stores[name], store)
		}
	}
	candidates := f.stores[""]
	if n.Op == Field {
		candidates = slices.Concat(candidates, f.stores[n.Name])
	}
	var stores []*Node
	settled := true
	for _, store := range candidates {
		addr := store.Args[0]
		if addr == n || addr.Op != Alloc && slices.Contains(addr.Origins(), n) {
			stores = append(stores, store)
		}
		settled = settled && (addr.Op == Alloc || len(addr.Origins()) > 0)
	}
	c.stores, c.hasStores = stores, settled
	return stores
}
