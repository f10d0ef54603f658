// Package blockingop reports a wait that the function's context cannot end.
//
// A function that has a context sleeps, uses a channel with no way out, or
// waits for a group: itself, in a helper, or in a goroutine that it joins.
// Checking the context beforehand does not help.
//
// Wrong:
//
//	time.Sleep(backoff)
//
// Right:
//
//	select {
//	case <-time.After(backoff):
//	case <-ctx.Done():
//		return ctx.Err()
//	}
//
// Not reported: a select with Done, a timer or a default, an operation that
// cannot block, a join of work that the same cancel ends, Mutex.Lock, Once.Do,
// singleflight, and goroutines that nobody waits for.
package blockingop
