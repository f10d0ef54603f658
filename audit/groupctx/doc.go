// Package groupctx reports the use of an errgroup's context after its Wait.
//
// The context from errgroup.WithContext is canceled when Wait returns, even if
// all went well.
//
// Wrong:
//
//	g, ctx := errgroup.WithContext(ctx)
//	g.Go(func() error { return build(ctx) })
//	if err := g.Wait(); err != nil {
//		return err
//	}
//	return publish(ctx)
//
// Right:
//
//	g, building := errgroup.WithContext(ctx)
//	g.Go(func() error { return build(building) })
//	if err := g.Wait(); err != nil {
//		return err
//	}
//	return publish(ctx)
//
// Not reported: the parent context, a variable assigned anew from another
// group, another group's Wait, and the reading of values.
package groupctx
