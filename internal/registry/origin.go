package registry

import (
	"context"

	"github.com/belay/belay/internal/why"
)

// An Origin is the name of a task, and the place where the user asked for it.
type Origin struct {
	Name string
	Site string // if empty, the task takes its parent's

	Named      bool // the user gave the name
	Component  bool // the task is a component of a service
	wrapsNamed bool // the task's function will call Claim
}

// At returns the origin of a task with the name n that is started at site.
func (n Name) At(site string) Origin {
	if n.Given == "" || n.Inner {
		return Origin{Name: n.Func, Site: site}
	}
	return Origin{Name: n.Given, Named: true, Site: site, wrapsNamed: true}
}

// Describe returns the origin of workers that will call the function fn, or nil while
// inspect is off.
func Describe(fn any) *Origin {
	if !On() {
		return nil
	}
	return new(NameAt(Code(fn)).At(why.CallSite(2)))
}

// DescribeAs is like [Describe], for workers that have no function of the user's to be
// named after.
func DescribeAs(name string) *Origin {
	if !On() {
		return nil
	}
	return &Origin{Name: name, Site: why.CallSite(2)}
}

// Run calls fn on this goroutine, and lists it as a task under ctx until it returns. If o
// is nil, or inspect is off, it only calls fn.
func (o *Origin) Run(ctx context.Context, fn func(context.Context) error) error {
	if o == nil {
		return fn(ctx)
	}
	return Add(ctx, *o).Run(ctx, fn)
}

// Track returns a function that calls fn, and lists it as a task while it runs. While
// inspect is off it returns fn.
func Track[T any](fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	if !On() {
		return fn
	}
	origin := NameOf(fn).At(why.CallSite(2))
	return func(ctx context.Context) (T, error) { return Call(Add(ctx, origin), ctx, fn) }
}

// Bind returns a function that calls fn as the task e, and must be called once. It is for
// a task that is certain to run, and so can be listed before its goroutine starts.
func Bind[T any](e *Entry, fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) { return Call(e, ctx, fn) }
}
