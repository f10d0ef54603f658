// Package iseof reports errors.Is(err, io.EOF) on the error of a stream, queue,
// reader or set.
//
// The error of a canceled wait matches the context's cause, and a cause can be
// anything, io.EOF from some other connection included. Then a wait that was cut
// short looks like a clean end. The end itself is always the bare io.EOF.
//
// Wrong:
//
//	v, err := s.Next(ctx)
//	if errors.Is(err, io.EOF) {
//		return nil
//	}
//
// Right:
//
//	v, err := s.Next(ctx)
//	if err == io.EOF {
//		return nil
//	}
//
// Not reported: errors from other sources, and ones that the caller has wrapped.
package iseof
