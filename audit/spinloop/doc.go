// Package spinloop reports a loop that sees a cancel and goes on.
//
// An ended context stays ended. A loop that meets it, by Done or as an error,
// and does not leave runs hot or keeps doing its work. A plain break in a
// select leaves only the select.
//
// Wrong:
//
//	for {
//		select {
//		case job := <-jobs:
//			run(job)
//		case <-ctx.Done():
//			break
//		}
//	}
//
// Right:
//
//	case <-ctx.Done():
//		return
//
// Not reported: a return or labeled break, a loop that counts its attempts or
// has any other way out after a failed call, a Done case that is disabled once
// it has fired, a loop that drains a channel until it is closed, and a bounded
// loop that guards one of its steps with "if ctx.Err() == nil".
//
// Unsure, and so shown only on request: a loop around a failing call whose code is
// out of sight.
package spinloop
