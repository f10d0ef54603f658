// Package nodiscard reports closable results that are raced or spawned with no
// discard hook.
//
// A race can have several successes, All and Map drop theirs when one function
// fails, and a task can finish just as it is stopped. Without a hook, nobody
// closes those values.
//
// Wrong:
//
//	return future.Any(ctx, dialPrimary, dialBackup)
//
// Right:
//
//	dialer := future.Fanout[net.Conn]{Discard: func(c net.Conn) { c.Close() }}
//	return dialer.Any(ctx, dialPrimary, dialBackup)
//
// A task takes its hook from OnDiscard. A set has none: its Close returns the
// results that were not taken, and the caller closes them.
//
// Not reported: results that need no closing, or that existed before the call;
// Settle, which returns every result; a task that is handed to other code, or
// awaited under a context that cannot end.
package nodiscard
