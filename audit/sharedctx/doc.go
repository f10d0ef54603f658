// Package sharedctx reports work for many callers that runs on one caller's
// context.
//
// Work under singleflight or a long-lived sync.Once uses the context of whoever
// came first. That caller's cancel then fails the others, or is remembered for
// good.
//
// Wrong:
//
//	v, err, _ := c.flight.Do(key, func() (any, error) {
//		return c.load(ctx, key)
//	})
//
// Right:
//
//	v, err, _ := c.flight.Do(key, func() (any, error) {
//		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
//		defer stop()
//		return c.load(ctx, key)
//	})
//
// Not reported: a detached or root context, a cache that keeps only successes,
// a Once that is local to one call, keeps no result or shuts something down,
// callers that try again, and the reading of values.
//
// Unsure, and so shown only on request: a sync.Once that keeps nothing but an error.
package sharedctx
