// Package cancel has the small tools for working with cancellation:
// checkpoints ([Check], [Sleep]), contexts ([Token], [Merge], [Shield]) and a
// lock whose wait can be canceled ([Mutex]).
//
// # The contract
//
// Every call in Belay that can wait is an await point, and behaves alike:
//
//   - It takes a context first. If that context is already done, the call
//     fails, even when it could have finished at once.
//   - A canceled wait has no effect, and the same call with a live context
//     carries on. A wait that took effect returns its result, even if the
//     context ended meanwhile.
//   - Its cancellation error matches both ctx.Err() and [context.Cause] under
//     [errors.Is]. With no distinct cause, it is ctx.Err() itself.
//
// A variable named cancel would hide this package, so Belay's code and examples
// call a cancel function stop.
package cancel
