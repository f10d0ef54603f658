// Package sel provides the select statement as a function. It selects over
// channels, futures, queues, streams and timers, with conditions and priorities.
// Since select is a keyword, import it as
//
//	import sel "github.com/belay/belay/select"
//
// Exactly one case takes effect, and is said to win. The other cases consume and
// send nothing. The winner's handler runs on the caller's goroutine, after the
// call has stopped waiting for the other cases, and the call returns the handler's
// error. If the call's own context is done, no case wins. No goroutine is started.
//
// A case that carries no value may have a nil handler. A [Case] holds no state, so
// it can be built once and reused. A select with reused cases does not allocate if
// one of them is ready. To select on a type of your own, make it a [Source].
//
// [Select] and each round of [Loop] are await points: they fail at once if the
// context is done, and have no effect if they are canceled while they wait. The
// documentation of package cancel has the full contract.
package sel
