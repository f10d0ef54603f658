// Package silentcancel reports a nil error from work that a cancel cut short.
//
// Finite work stops early on cancel and returns a nil error, so a partial
// result looks complete. A loop over rows that never asks for their Err has the
// same fault.
//
// Wrong:
//
//	for _, file := range files {
//		if ctx.Err() != nil {
//			break
//		}
//		index(file)
//	}
//	return nil
//
// Right:
//
//	if err := ctx.Err(); err != nil {
//		return err
//	}
//
// Not reported: a service loop whose normal end is a cancel, incompleteness
// that is reported in another result, and an early answer that is already
// certain.
package silentcancel
