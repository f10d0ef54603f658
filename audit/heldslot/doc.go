// Package heldslot reports a sleep or a network wait in a pool's job, outside
// pool.Blocking.
//
// A job holds its slot while it waits, so other jobs queue behind a worker that
// does nothing. On a pool of one worker they all do.
//
// Wrong:
//
//	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
//		page, err := download(ctx, url)
//		return countWords(page), err
//	})
//
// Right:
//
//	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
//		page, err := pool.Blocking(ctx, func(ctx context.Context) ([]byte, error) {
//			return download(ctx, url)
//		})
//		return countWords(page), err
//	})
//
// Not reported: waits in the goroutines and tasks that a job starts. If a pool is
// there to bound such waits, holding the slot is the point: say so in a
// //belay:ignore comment.
package heldslot
