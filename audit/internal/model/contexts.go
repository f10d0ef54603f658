package model

import (
	"slices"
	"strings"
)

// requestContexts returns the contexts of the *http.Request n.
func (n *Node) requestContexts(t Type) (contexts []*Node) {
	for _, o := range n.Origins() {
		if call := o.Maker(); call.Op == Call && call.contextArg() != nil {
			contexts = append(contexts, call.contextArg())
		} else {
			contexts = append(contexts, n.Flow().intern(Content, o, "net/http.Request.ctx", t))
		}
	}
	return contexts
}

func (n *Node) contextArg() *Node {
	for _, arg := range n.Args {
		if arg.Type.Is(Context) {
			return arg
		}
	}
	return nil
}

// Context returns the context that the call n is given, by itself or in a
// request that it sends or serves, or nil.
func (n *Node) Context() *Node {
	if n.Op != Call && n.Op != Go {
		return nil
	}
	if ctx := n.contextArg(); ctx != nil {
		return ctx
	}
	if n.Named("Do", "RoundTrip", "ServeHTTP") || n.Callee != 0 && len(n.Args) == 2 && n.Args[0].Type.Is(Response) {
		for _, arg := range n.Args {
			if arg.Type.Is(Request) {
				if contexts := arg.requestContexts(Type{Traits: Context}); len(contexts) > 0 {
					return contexts[0]
				}
			}
		}
	}
	return nil
}

// Work returns the context that can cancel the opaque call n, or nil if there
// is none or the call only derives from it, detaches from it or reads its values.
func (n *Node) Work() *Node {
	if !n.Opaque() {
		return nil
	}
	c := n.cached()
	if !c.hasWork {
		c.hasWork = true
		if ctx := n.Context(); ctx != nil && !strings.HasPrefix(n.Name, "context.") && !n.Logs() && n.Result(Context|Request) == nil && !n.inspects() && !n.detaches() {
			c.work = ctx
		}
	}
	return c.work
}

// detaches reports whether n calls a function, kept from being inlined by the
// bounds, that uses its context only to make one that cannot be canceled.
func (n *Node) detaches() bool {
	if !n.Unseen() {
		return false
	}
	instrs := n.Flow().pkg.funcs[n.Name].Instrs
	isContext := func(i int32) bool { return instrs[i].Op == Param && instrs[i].Type.Is(Context|Request) }
	detached := false
	for _, in := range instrs {
		if slices.ContainsFunc(in.Operands, isContext) {
			if in.Op != Call || in.Name != "context.WithoutCancel" {
				return false
			}
			detached = true
		}
	}
	return detached
}

// inspects guesses from its name that the call only looks at its context.
func (n *Node) inspects() bool {
	if n.Says("from") && n.Says("context", "ctx") || n.Named("Err", "Cause") {
		return true
	}
	if n.Type.Is(Fails) { // such a function can still be one that explains an error
		return !n.Method && n.Callee == 0 && slices.ContainsFunc(n.Args, func(arg *Node) bool { return arg.Type.Is(Error) })
	}
	return !n.Says("row", "command") &&
		n.Says("from", "value", "values", "id", "with", "add", "inc", "count", "metric", "info", "error", "context", "ctx", "is", "has", "name", "user")
}

// Polls returns the context that n asks for its error, or nil.
func (n *Node) Polls() *Node {
	if n.Calls("context.Context.Err", "context.Cause") {
		return n.Args[0]
	}
	return nil
}

// Watches returns the context whose Done channel n receives from, or nil.
func (n *Node) Watches() *Node {
	if n.Op == Recv {
		for _, o := range n.Args[0].Origins() {
			if o.Calls("context.Context.Done") {
				return o.Args[0]
			}
			if o.Usage().MadeBy("context.Context.Done") {
				return o // the field stands for its context
			}
		}
	}
	return nil
}

// Heeds returns the context whose end changes what n does, or nil.
func (n *Node) Heeds() *Node {
	if ctx := n.Watches(); ctx != nil {
		return ctx
	}
	if ctx := n.Polls(); ctx != nil {
		return ctx
	}
	return n.Work()
}

// Parent returns the context that the origin n is derived from, or nil.
func (n *Node) Parent() *Node {
	call := n.Maker()
	if call.Op != Call || !n.Type.Is(Context) || call.Says("without", "detach", "detached", "background", "shield", "suppress", "uncancel", "disconnected") {
		return nil
	}
	return call.contextArg()
}

// Lineage returns the origins of the context n and of all its ancestors.
func (n *Node) Lineage() []*Node {
	c := n.cached()
	if c.lineage == nil {
		c.lineage = slices.Clone(n.Origins())
		for i := 0; i < len(c.lineage); i++ {
			if parent := c.lineage[i].Parent(); parent != nil {
				for _, o := range parent.Origins() {
					if !slices.Contains(c.lineage, o) {
						c.lineage = append(c.lineage, o)
					}
				}
			}
		}
	}
	return c.lineage
}

// Derives reports whether the context n may be ancestor or a child of it.
func (n *Node) Derives(ancestor *Node) bool {
	return n != nil && ancestor != nil && overlap(n.Lineage(), ancestor.Origins())
}

// Roots returns the contexts in n's lineage that have no parent.
func (n *Node) Roots() []*Node {
	return slices.DeleteFunc(slices.Clone(n.Lineage()), func(o *Node) bool { return o.Parent() != nil })
}

// Endless reports whether nothing can end the context n.
func (n *Node) Endless() bool {
	return !slices.ContainsFunc(n.Lineage(), func(o *Node) bool {
		if o.Parent() != nil {
			return o.Op == Extract // it comes with a cancel function
		}
		return o.Op != Alloc && o.Maker().contextArg() == nil && !o.Calls("context.Background", "context.TODO")
	})
}

// Request returns the *http.Request that the context n comes from, or nil.
func (n *Node) Request() *Node {
	for _, o := range n.Lineage() {
		if o.Op == Content && o.Name == "net/http.Request.ctx" {
			return o.Args[0]
		}
	}
	return nil
}

// Callers reports whether the context n comes from the flow's caller.
func (n *Node) Callers() bool {
	return n.Request() != nil && n.Request().Given() ||
		slices.ContainsFunc(n.Lineage(), func(o *Node) bool { return o.Op == Param && o.Frame.Site == nil })
}

// HasContext reports whether a context or request parameter is in scope.
func (fr *Frame) HasContext() bool {
	return fr.Func.inScope
}

// Cancels returns the context whose cancel function n calls, or nil.
func (n *Node) Cancels() *Node {
	if n.Op == Call && n.Callee != 0 {
		if o := n.Target().Origin(); o != nil && o.Op == Extract && strings.HasPrefix(o.Type.Name, "context.Cancel") {
			return o.Maker().Result(Context)
		}
	}
	return nil
}

// Expires reports whether n receives from a timer. Ticks reports the same of
// a ticker.
func (n *Node) Expires() bool { return n.clock("time.Timer.C", "After") }

// Ticks reports whether n receives from a ticker.
func (n *Node) Ticks() bool { return n.clock("time.Ticker.C", "Tick") }

func (n *Node) clock(field, verb string) bool {
	return n.Op == Recv && slices.ContainsFunc(n.Args[0].Origins(), func(o *Node) bool {
		return o.Op == Content && o.Name == field || o.Named(verb) ||
			verb == "After" && o.Op == Param && n.Type.Name == "time.Time" && o.Says("timeout", "deadline", "expired", "expiry", "limit")
	})
}
