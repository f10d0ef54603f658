// Package testutil finds leaked goroutines, and cancels your code at every await
// point to see what breaks. An await point is a place where code can notice that
// its context is canceled: a call that can wait, or a call of the context's Done
// or Err method.
//
// [Main] checks a whole package for leaks, and [NoLeaks] checks one test that
// uses real I/O. [Run] runs a [Scenario] in virtual time. [Explore] runs it again
// for each await point, and cancels its context there. [Resumes] uses Explore to
// check that a sequence loses no value to a cancel.
//
// [Chunks], [NewListener] and [Ledger] replace a slow peer, a network and a
// resource that must be closed. [Pending] and [Ready] check whether a future, a
// queue or another select source has a result.
//
// Scenarios that use a real server need [RealTime]. With a [Proxy] in front of
// the server, [Through] also cancels before and after each request.
//
// # Await points
//
// Explore sees these await points, on any goroutine:
//
//   - every Belay call that can wait, if it is given the scenario's context or
//     one derived from it;
//   - [Point], the pauses in [Chunks], and the dial function of [NewListener];
//   - calls of Done and Err on the scenario's context itself, except those made
//     by Belay or by package context.
//
// Under the "belay test" command, it also sees calls of Done and Err on derived
// contexts in your module, and each call that passes a context to code outside
// your module.
//
// An await point is named by its site: the innermost line of your own code that
// led to it. On a goroutine that runs none of your code, the site is the line
// that called Explore.
//
// # Environment
//
// BELAY_POINT makes Explore repeat one run, and make no other. Each failure
// prints a command that sets it. The Go scheduler may order goroutines
// differently in the repeated run.
//
// BELAY_TRACE=1 prints the BELAY_POINT of each run before the run starts. If a
// panic on one of the scenario's goroutines ends the process, the last such line
// names the run.
//
// BELAY_PATIENCE is how long, in real time, a run may wait for a mutex or for
// real I/O before it fails as hung. The default is 3s. The limits for a run that
// stays busy without finishing are multiples of it, as are those under
// RealTime.
package testutil
