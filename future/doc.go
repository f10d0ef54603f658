// Package future runs functions concurrently, in such a way that every goroutine
// has an owner and no result is lost.
//
// A [Func] is work that has not been started. A [Future] is a result that may not
// be available yet.
//
//	To do this                                  use
//	start one function and await it later       Go, Task
//	run a group and wait for all of it          Run
//	own a service's background work             NewScope
//	gather results, or take the first           All, Settle, Race, Any, Fanout
//	work through many items, a few at a time    Map, Each
//	handle results as they finish               Set
//	share one run among callers                 Flight, Lazy
//	limit the time, or try again                Timeout, Retry
//	name a task for inspect and cancel.Why      Named, Scope.GoNamed
//	supply a result yourself                    Promise
//
// Every call that takes a context and can wait is an await point: it fails at once
// if the context is done, and has no effect if it is canceled while it waits. The
// documentation of package cancel has the full contract. A call that runs
// functions, such as [Run] or [Race], cancels them when its context ends and then
// waits for them, so it returns only as soon as they do.
//
// # Ownership of results
//
// A caller that receives a value owns it. If several callers await one value, they
// must agree on which of them owns it. A value that nobody will receive is passed
// to its discard hook, exactly once: see [Task.OnDiscard] and [Fanout]. The
// functions that have no hook are for values that need no cleanup.
//
// # Panics
//
// Where a caller is certain to be waiting ([Run], [Map], [Each], [Flight], [Lazy],
// and the combinators [All], [Settle], [Race] and [Any]), a panic cancels the
// other functions at once. When they have returned, the caller panics with a
// [*PanicError]. Elsewhere ([Go], [NewScope], [Set]) a panic crashes the program,
// as it does in any goroutine, unless you use [Recover] or [RecoverPanics]. A
// function that calls [runtime.Goexit] is treated as having returned an error.
package future
