// Package latewrite reports a write by a goroutine that the cancel path has not
// waited for.
//
// A goroutine uses an http.ResponseWriter after the handler may have returned,
// or assigns a variable that the cancel path also reads or writes. Telling a
// goroutine to stop is not the same as waiting for it.
//
// Wrong:
//
//	go func() { err = work(); close(done) }()
//	select {
//	case <-done:
//	case <-ctx.Done():
//		err = ctx.Err()
//	}
//
// Right:
//
//	done := make(chan error, 1)
//	go func() { done <- work() }()
//	select {
//	case err = <-done:
//	case <-ctx.Done():
//		err = ctx.Err()
//	}
//
// Not reported: joined goroutines, results passed by channel, variables touched
// only after the completion signal, and access under a lock.
package latewrite
