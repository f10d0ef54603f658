// Package abandonedread reports a read that is left pending when its waiter
// returns.
//
// A goroutine reads from a stream, and the waiter returns on cancel. The read
// goes on: it fills a buffer that the caller has taken back, or takes the input
// meant for the next reader.
//
// Wrong:
//
//	go func() { _, err := conn.Read(buf); done <- err }()
//	select {
//	case err := <-done:
//		return err
//	case <-ctx.Done():
//		return ctx.Err()
//	}
//
// Right:
//
//	case <-ctx.Done():
//		conn.SetReadDeadline(time.Now())
//		<-done
//		return ctx.Err()
//
// Not reported: a read that is interrupted and joined, a result kept for the
// next call, one long-lived reader, and a private buffer on a stream that is
// closed for good or read under a lock.
package abandonedread
