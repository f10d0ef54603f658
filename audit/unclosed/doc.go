// Package unclosed reports a scope, set, pool, reader, writer, listener, stream or
// permit that is not always closed or released.
//
// Each of these owns goroutines, a connection or room in a queue until then. A
// writer that is not shut down may never send what it accepted, and a queue does
// not end while one of its permits is out.
//
// Wrong:
//
//	permit, err := q.Reserve(ctx)
//	if err != nil {
//		return err
//	}
//	v, err := build(ctx)
//	if err != nil {
//		return err
//	}
//	permit.Send(v)
//
// Right:
//
//	permit, err := q.Reserve(ctx)
//	if err != nil {
//		return err
//	}
//	defer permit.Release()
//	v, err := build(ctx)
//	if err != nil {
//		return err
//	}
//	permit.Send(v)
//
// Not reported: a value that is returned, handed to other code, or kept in a field
// through which it can be closed; a stream given to an operator, which closes it;
// a reader of memory; the streams of FromChan, Lines and Frames, which hold
// nothing until they are polled; whatever is open when main returns.
package unclosed
