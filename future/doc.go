// Package future runs functions concurrently, so that every goroutine has an
// owner and no result goes missing.
//
// A [Func] is work not yet started. A [Future] is a result to come.
//
//	To do this                                  use
//	start one function and await it later       Go, Task
//	run a group and wait for all of it          Run
//	own background work for a service's life    NewScope
//	gather results, or take the first           All, Settle, Race, Any, Fanout
//	work through many items, a few at a time    Map, Each
//	handle results as they finish               Set
//	share one run among callers                 Flight, Lazy
//	deliver a result by hand                    Promise
//
// Every wait keeps the contract in the documentation of package cancel. A call
// that runs functions, such as [Run] or [Race], cancels them when its context
// ends and then waits for them: it is as prompt as they are.
//
// # Ownership of results
//
// Receiving a value makes you its owner, and several awaiters of one value must
// agree on one. A value that nobody will receive goes to its discard hook,
// exactly once: see [Task.OnDiscard] and [Fanout]. The forms without a hook are
// for values that need no cleanup.
//
// # Panics
//
// Where a caller is certain to be waiting ([Run], the combinators, [Flight] and
// [Lazy]), a panic cancels the siblings at once, and when they have returned the
// caller panics with a [*PanicError]. Elsewhere ([Go], [NewScope], [Set]) it
// crashes the program like a panic in any goroutine, unless you opt in to
// [Recover] or [RecoverPanics]. A function that calls [runtime.Goexit] has
// failed with an error.
package future
