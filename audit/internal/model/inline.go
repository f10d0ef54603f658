package model

import "slices"

// The bounds on inlining. Literals are exempt from the first two.
const (
	maxDepth  = 5
	maxNodes  = 2500
	maxRounds = 4
)

func newFlow(p *Package, fn *Func) *Flow {
	f := &Flow{pkg: p, cancels: map[[2]*Node]*Cancel{}}
	f.joined, f.rejoined, f.forestalled = map[[2]*Node]bool{}, map[[2]*Node]bool{}, map[[2]*Node]bool{}
	f.Root = f.newFrame(fn, nil, nil, nil)
	f.startThread(f.Root, Main)
	// Each round of inlining can reveal the targets of more dynamic calls.
	done := 0
	for range maxRounds {
		for ; done < len(f.frames); done++ {
			f.inlineAll(f.frames[done], f.inlineStatic)
		}
		f.index()
		for _, frame := range f.frames[:done] {
			f.inlineAll(frame, f.inlineDynamic)
		}
		if done == len(f.frames) && !f.addCallbacks() {
			break
		}
	}
	f.index()
	return f
}

func (f *Flow) newFrame(fn *Func, site, closure *Node, args []*Node) *Frame {
	frame := &Frame{Func: fn, Site: site, flow: f, closure: closure, args: args, nodes: make([]Node, len(fn.Instrs))}
	if site != nil {
		frame.Thread, frame.depth, site.Body = site.Frame.Thread, site.Frame.depth+1, frame
	}
	links := 0
	for i := range fn.Instrs {
		links += len(fn.Instrs[i].Operands) + len(fn.Instrs[i].Succs)
	}
	arena := make([]*Node, 0, links)
	resolve := func(ids []int32) []*Node {
		start := len(arena)
		for _, id := range ids {
			arena = append(arena, &frame.nodes[id])
		}
		return slices.Clip(arena[start:])
	}
	for i := range fn.Instrs {
		in := &fn.Instrs[i]
		frame.nodes[i] = Node{Instr: in, Frame: frame, Args: resolve(in.Operands), Next: resolve(in.Succs)}
	}
	f.frames = append(f.frames, frame)
	f.size += len(fn.Instrs)
	return frame
}

func (f *Flow) startThread(frame *Frame, kind ThreadKind) {
	frame.Thread = &Thread{kind, frame}
	f.Threads = append(f.Threads, frame.Thread)
}

func (f *Flow) inlineAll(frame *Frame, inline func(*Node)) {
	for i := range frame.nodes {
		if n := &frame.nodes[i]; (n.Op == Call || n.Op == Go) && n.Body == nil {
			inline(n)
		}
	}
}

func (f *Flow) inlineStatic(n *Node) {
	if n.Callee == 0 && !n.Logs() {
		f.inline(n, f.pkg.funcs[n.Name], nil, n.Args, Main)
	} else if callee := n.Target(); callee != nil && callee.Op == Closure {
		f.inline(n, f.pkg.funcs[callee.Name], callee, n.Args, Main)
	}
}

func (f *Flow) inlineDynamic(n *Node) {
	switch kind, runs := n.runsLastArg(); {
	case n.Callee != 0:
		if callee := n.Target().Origin(); callee != nil && callee.Op == Closure {
			if fn := f.pkg.funcs[callee.Name]; fn != nil {
				f.inline(n, fn, callee, n.Args, Main)
			} else { // now known by name, at least
				static := *n.Instr
				static.Name, static.Callee = callee.Name, 0
				n.Instr = &static
			}
		}
	case runs:
		if callee := n.Args[len(n.Args)-1].Origin(); callee != nil && callee.Op == Closure {
			f.inline(n, f.pkg.funcs[callee.Name], callee, nil, kind)
		}
	case n.Method && n.Args[0].Type.Is(Abstract) && !n.Args[0].Type.Is(Context) && !n.Logs():
		f.inline(n, f.pkg.method(n), nil, n.Args, Main)
	}
}

// runsLastArg recognizes the library calls that run the function given them.
func (n *Node) runsLastArg() (ThreadKind, bool) {
	if len(n.Args) == 0 || !n.Args[len(n.Args)-1].Type.Is(Function) {
		return Main, false
	}
	switch {
	case n.Calls("time.AfterFunc"):
		return OnTimer, true
	case n.Calls("context.AfterFunc"):
		return OnCancel, true
	case n.Calls("sync.Once.Do", "singleflight.Group.Do"):
		return Main, true
	}
	return Goroutine, n.Calls("singleflight.Group.DoChan") || n.Method && n.Named("Go", "TryGo")
}

// inline makes fn the body of site: a new thread of the given kind or, for
// Main, a part of the site's own.
func (f *Flow) inline(site *Node, fn *Func, closure *Node, args []*Node, kind ThreadKind) {
	literal := closure != nil && len(closure.Args) > 0
	if fn == nil || f.size > 4*maxNodes || !literal && (site.Frame.depth >= maxDepth || f.size+len(fn.Instrs) > maxNodes) {
		return
	}
	for caller := range site.Stack() {
		if caller.Frame.Func == fn && caller.Frame.closure == closure {
			return
		}
	}
	frame := f.newFrame(fn, site, closure, args)
	if site.Op == Go && kind == Main {
		kind = Goroutine
	}
	if kind != Main {
		f.startThread(frame, kind)
		return
	}
	for ret := range frame.Returns() {
		ret.Next = site.Next
	}
	site.Next = []*Node{frame.Entry()}
}

// addCallbacks inlines the literals that nothing in the flow is seen to call,
// and reports whether there were any.
func (f *Flow) addCallbacks() bool {
	before := len(f.frames)
	for _, n := range f.byOp[Call] {
		if n.Body == nil && len(n.Args) == 1 && n.Args[0].Op == Closure {
			if fn := f.pkg.funcs[n.Args[0].Name]; fn != nil && fn.Yield {
				f.inlineRange(n, fn)
			}
		}
	}
	for _, n := range f.byOp[Closure] {
		if !slices.ContainsFunc(f.frames, func(frame *Frame) bool { return frame.closure == n }) {
			f.inline(n, f.pkg.funcs[n.Name], n, nil, Callback)
		}
	}
	return len(f.frames) > before
}

// inlineRange makes a loop of a range over an opaque function.
func (f *Flow) inlineRange(site *Node, body *Func) {
	after := site.Next
	if f.inline(site, body, site.Args[0], nil, Main); site.Body == nil {
		return
	}
	site.Next = append(site.Next, after...)
	for ret := range site.Body.Returns() {
		if !ret.Args[0].IsZero() {
			ret.Next = []*Node{site}
		}
	}
}

// runs reports whether the flow calls or starts fn where it is written.
func (f *Flow) runs(fn *Func) bool {
	return slices.ContainsFunc(f.frames, func(frame *Frame) bool {
		return frame.Func == fn && frame.Site != nil && frame.Thread.Kind != Callback && frame.closure != nil &&
			(frame.Site.Frame == frame.closure.Frame || !fn.takesContext())
	})
}

func (fn *Func) takesContext() bool {
	return slices.ContainsFunc(fn.Instrs, func(in Instr) bool { return in.Op == Param && in.Type.Is(Context|Request) })
}
