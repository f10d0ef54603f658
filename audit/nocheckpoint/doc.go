// Package nocheckpoint reports a loop that computes without a bound and never
// looks at the context in scope.
//
// Nothing can end such a loop early. It keeps a processor, and in a pool a slot,
// long after its caller has gone.
//
// Wrong:
//
//	for nonce := 0; ; nonce++ {
//		if solves(nonce) {
//			return nonce, nil
//		}
//	}
//
// Right:
//
//	for nonce := 0; ; nonce++ {
//		if err := ctx.Err(); err != nil { // in a pool's job, pool.Yield(ctx)
//			return 0, err
//		}
//		if solves(nonce) {
//			return nonce, nil
//		}
//	}
//
// Not reported: a loop that counts, or walks a collection, list or iterator; one
// that uses a context, itself or through a helper; one that waits, does I/O or
// calls unknown code, any of which may see the cancellation.
package nocheckpoint
