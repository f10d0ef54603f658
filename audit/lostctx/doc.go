// Package lostctx reports work that runs on a root context although the
// caller's is in scope.
//
// The caller waits for work that was given context.Background or context.TODO,
// directly or in a helper, so its cancel and deadline have no effect.
//
// Wrong:
//
//	func (s *Store) Price(ctx context.Context, id int) (int, error) {
//		return s.fetch(context.Background(), id)
//	}
//
// Right:
//
//	return s.fetch(ctx, id)
//
// Not reported: a default for a nil context, cleanup, shared or background work
// that must outlive the caller, and a root context that is linked back to the
// caller's.
package lostctx
