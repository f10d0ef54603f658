// Package cancel provides small tools for working with cancellation: checkpoints
// ([Check], [Sleep]), contexts ([Token], [Merge], [Shield]) and a lock whose wait
// can be canceled ([Mutex]). [Why] says who ended a context, and [Wrap] marks another
// package's error as a cancellation.
//
// # The contract
//
// An await point is a call that checks its context and may then wait, and so a
// place where a cancellation can take effect. Every call in Belay that takes a
// context and can wait is an await point, and they all behave the same way:
//
//   - The context is the first argument. If it is already done, the call fails,
//     even if it could have finished at once.
//   - A canceled wait has no effect, so the call can be repeated with another
//     context. A wait that has taken effect returns its result, even if the
//     context ended in the meantime.
//   - The error from a canceled wait matches both ctx.Err() and [context.Cause]
//     under [errors.Is]. If the context has no separate cause, the error is
//     ctx.Err() itself.
//
// A variable named cancel would hide this package, so Belay's code and examples
// call a cancel function stop.
package cancel
