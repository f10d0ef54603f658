// Package strayyield reports pool.Yield or pool.Blocking called under a job's
// context from a goroutine that the job started.
//
// Both give up the job's slot, and only the job's own goroutine may do that. From
// another, they let a second job run in a slot that the first is still using. A
// task of package future has a context of its own, under which both are safe.
//
// Wrong:
//
//	var wg sync.WaitGroup
//	wg.Go(func() { err = crunch(ctx) }) // crunch calls pool.Yield
//	wg.Wait()
//
// Right:
//
//	t := future.Go(ctx, future.Void(crunch))
//	defer t.Stop()
//	_, err = t.Await(ctx)
//
// Not reported: a context that is not known to be a job's; a goroutine that
// submits a job of its own, and yields there.
package strayyield
