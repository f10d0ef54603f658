// Package orphanresource reports a resource that an abandoned goroutine
// acquires and nobody releases.
//
// A goroutine opens a connection or file, or takes a lock, for a waiter that
// leaves on cancel. A buffered channel lets the goroutine end, but the resource
// still leaks.
//
// Wrong:
//
//	go func() { opened <- dial() }()
//	select {
//	case conn := <-opened:
//		return conn, nil
//	case <-ctx.Done():
//		return nil, ctx.Err()
//	}
//
// Right:
//
//	case <-ctx.Done():
//		go func() { (<-opened).Close() }()
//		return nil, ctx.Err()
//
// Not reported: a late result that either side releases, a resource that never
// leaves the goroutine, and a result that needs no release.
package orphanresource
