package service

import (
	"context"
	"log/slog"

	"github.com/belay/belay/internal/why"
)

// Stopping returns a context that ends when ctx's component is told to stop, or
// when its Run has returned. A handler that would otherwise never finish, such as
// one that streams events, uses it to learn of a shutdown.
//
// ctx is the context of a component, or one derived from it, such as that of a
// request to an [HTTP] component. The result has ctx's values, but not its deadline
// or cancellation; to have both, use cancel.Merge. It needs no cleanup. If ctx
// belongs to no component, Stopping returns ctx.
func Stopping(ctx context.Context) context.Context {
	if a, ok := attemptOf(ctx); ok {
		return withValues(a.stopping, ctx)
	}
	return ctx
}

// Hard returns a context that ends when the grace period of ctx's component is
// over, or when its Run has returned. In the first case, the cause matches
// cancel.ErrGraceExpired. A component uses it for work that a stop should not
// interrupt. It may call Hard at any time, since the grace period starts only when
// the component is told to stop.
//
// As with [Stopping], the result has ctx's values, but not its deadline or
// cancellation. If ctx belongs to no component, Hard returns ctx.
func Hard(ctx context.Context) context.Context {
	if a, ok := attemptOf(ctx); ok {
		return withValues(a.hard, ctx)
	}
	return ctx
}

// An attempt is one call of a component's Run. Its contexts have no values.
type attempt struct {
	stopping, hard context.Context
	log            *slog.Logger
}

type attemptKey struct{}

func attemptOf(ctx context.Context) (*attempt, bool) {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	return a, ok
}

// withValues returns a context that ends with ctx, and looks for a value first in
// values and then in ctx. Unlike cancel.Merge it registers nothing with ctx, so
// there is nothing to release.
func withValues(ctx, values context.Context) context.Context {
	return &valuesCtx{ctx, context.WithoutCancel(values)}
}

type valuesCtx struct {
	context.Context
	values context.Context
}

// Value leaves the lookups that ask why a context ended to the embedded context.
// One is that of package why. The other is that of context.Cause, to which
// WithoutCancel answers nil.
func (c *valuesCtx) Value(key any) any {
	if key != (why.Key{}) {
		if v := c.values.Value(key); v != nil {
			return v
		}
	}
	return c.Context.Value(key)
}

// String keeps fmt from reading the contexts' fields, which would be a data race.
func (c *valuesCtx) String() string { return "service.Component" }
