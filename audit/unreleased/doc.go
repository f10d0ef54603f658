// Package unreleased reports a cancel path that keeps what the function took.
//
// A function takes a lock, a token, a connection or a place in a table of
// waiters. It then returns on cancel, or on the error of a call that was given
// the context, without undoing that or passing on ownership.
//
// Wrong:
//
//	s.mu.Lock()
//	if err := s.save(ctx); err != nil {
//		return err
//	}
//	s.mu.Unlock()
//
// Right:
//
//	s.mu.Lock()
//	defer s.mu.Unlock()
//	return s.save(ctx)
//
// Not reported: a release by defer or by a callee, paths on which the
// acquisition failed, and ownership handed to the caller.
package unreleased
