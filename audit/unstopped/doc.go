// Package unstopped reports a task of future.Go that is not always stopped.
//
// The caller of future.Go owns the task. A canceled Await leaves the work alone,
// so without Stop the task outlives the function that started it, and its discard
// hook never runs.
//
// Wrong:
//
//	t := future.Go(ctx, fetch)
//	return t.Await(ctx)
//
// Right:
//
//	t := future.Go(ctx, fetch)
//	defer t.Stop()
//	return t.Await(ctx)
//
// Not reported: a task that is abandoned, seen to have finished, returned or
// handed to other code; the tasks of a scope, set or pool, which own them.
package unstopped
