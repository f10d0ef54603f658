// Package droppeditem reports an item that is taken for good and then lost on
// cancel.
//
// An item is taken from a queue or channel that outlives the call, or gathered
// for a later flush. The cancel path neither delivers it, puts it back nor
// reports it. Returning ctx.Err() does not bring it back.
//
// Wrong:
//
//	job := queue.Pop()
//	select {
//	case workers <- job:
//	case <-ctx.Done():
//		return ctx.Err()
//	}
//
// Right:
//
//	case <-ctx.Done():
//		queue.PushFront(job)
//		return ctx.Err()
//
// Not reported: items put back or flushed, also by a deferred call, items
// removed only after delivery, ticks, the caller's own input, and a reply to
// the request being abandoned.
package droppeditem
