// Package testutil finds leaked goroutines, and cancels your code at every await
// point to see what breaks.
//
// [Main] checks a whole package for leaks, and [NoLeaks] one test with real I/O.
// [Run] runs a [Scenario] in virtual time. [Explore] runs it again for each
// await point, and cancels its context there; [Resumes] does so for a sequence
// that must lose nothing. [Chunks], [NewListener] and [Ledger] stand in for slow
// peers, networks and resources. [Pending] and [Ready] check a source.
//
// # Await points
//
// The explorer sees, on any goroutine:
//
//   - every Belay call that can wait, under its context or one derived from it;
//   - [Point], the gaps in [Chunks], and the dial of [NewListener];
//   - calls of Done and Err on the very context that it handed out, other than
//     those made by Belay or by package context.
//
// Under "belay test" it also sees Done and Err on derived contexts in your
// module, and each call that hands a context to code outside it.
//
// A point is named by the innermost line of your own code that led to it. On a
// goroutine that runs none of your code, that is the call of Explore.
//
// # Environment
//
// BELAY_POINT makes the explorer replay one run, as far as the Go scheduler lets
// it. Each failure prints the command.
//
// BELAY_TRACE=1 prints each point before its run. A panic on a goroutine that
// the scenario started ends the process, and the last line then names the run.
//
// BELAY_PATIENCE is how long, in real time, a run may be stuck on a mutex or on
// real I/O before it counts as hung. The default is 3s. The limits for a run that
// is busy and never ends are multiples of it.
package testutil
