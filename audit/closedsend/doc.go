// Package closedsend reports a close on the cancel path while a goroutine may
// still send.
//
// A send on a closed channel panics, even in a select that also watches
// ctx.Done().
//
// Wrong:
//
//	defer close(done)
//	go func() { done <- work() }()
//	select {
//	case err := <-done:
//		return err
//	case <-ctx.Done():
//		return ctx.Err()
//	}
//
// Right:
//
//	go func() {
//		defer close(done)
//		done <- work()
//	}()
//
// Not reported: a close by the only sender, a close after the senders are
// joined, and a channel that nobody sends on.
package closedsend
