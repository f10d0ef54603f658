// Package sel is select as a function: over channels, futures, queues, streams
// and timers, with guards and priorities. Select is a keyword, so import it as
//
//	import sel "github.com/belay/belay/select"
//
// Exactly one case takes effect, and the losers lose nothing. The winner's
// handler runs on the caller's goroutine, after every other wait is withdrawn,
// and its error is the result. The call's own context beats every case. No
// goroutine is started.
//
// A case that carries no value may have a nil handler. A [Case] holds no state:
// build it once and reuse it, and a select that finds a case ready allocates
// nothing. To select on a type of your own, make it a [Source].
//
// Every wait keeps the contract in the documentation of package cancel.
package sel
