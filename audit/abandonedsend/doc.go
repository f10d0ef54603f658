// Package abandonedsend reports a goroutine that is left sending to a receiver
// that has gone.
//
// A goroutine sends on a channel with no room for the value, and the only
// receiver can leave when a context ends or a timer fires. The goroutine then
// never ends.
//
// Wrong:
//
//	reply := make(chan int)
//	go func() { reply <- compute() }()
//	select {
//	case n := <-reply:
//		return n, nil
//	case <-ctx.Done():
//		return 0, ctx.Err()
//	}
//
// Right:
//
//	reply := make(chan int, 1)
//
// Not reported: capacity for every send, a send in a select that also watches a
// context or the receiver's leaving, a signal by close, a cancel path that
// still receives, a channel that unknown code can reach, and a goroutine that is
// left as the program ends: on a signal, at a prompt, or with the result of a
// server's Serve. Of several sends on one channel, one is reported.
//
// Unsure, and so shown only on request: the send of an error that the cancel does
// not bring about, and a send in a package that imports testing.
package abandonedsend
