// Package deadcleanup reports a cleanup that is given a context that has ended.
//
// An unlock, rollback, delete, final flush or shutdown is given a context that
// has certainly ended, or whose end is one of the reasons that the cleanup
// runs. It then fails just when it is needed.
//
// Wrong:
//
//	defer lease.Release(ctx)
//
// Right:
//
//	defer func() {
//		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
//		defer stop()
//		lease.Release(ctx)
//	}()
//
// Not reported: a detached or fresh context, a callee that ignores its context
// or closes a connection in any case, a call whose result is used, a retry, a
// fallback or an error reply, a call on the value that the context belongs to,
// a deferred call in main after its time limit, and the same operation as a
// function's main job.
//
// Unsure, and so shown only on request: a call of a function value; a Shutdown, a
// Close, a statement in a sql.Tx, or a call whose code is out of sight, if the
// context has ended on some paths only; and a call on an error path that has
// nothing in sight to undo. A call is sure again if it hands back what an earlier
// call on its receiver returned.
package deadcleanup
