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
// Not reported: waits in the goroutines and tasks that a job starts, and the jobs
// of a pool that the package is not seen to make with one worker or with as many
// as there are processors. Another pool may limit how many waits there are at
// once, and Blocking would lift that limit.
package heldslot
