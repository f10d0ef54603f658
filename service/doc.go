// Package service runs the long-lived parts of a program. It starts them in order,
// restarts those that fail, and stops them in reverse order within a time limit.
// If one does not stop, the error names the stuck task and the line where it waits.
//
// Each part is a [Component]. List a component after those that it uses, so that
// it starts after them and stops before them. Pass the list to [Main] in a
// program, or to [Run] in a test. [HTTP] makes a component of an HTTP server.
//
// # Stopping
//
// A component stops in up to three steps:
//
//  1. Its context ends. It should take no more work, and finish what it has.
//  2. When its grace period is over, the context from [Hard] ends. It should give
//     up that work and return.
//  3. If it has still not returned after [Config.StuckAfter], it is stuck. Run
//     leaves it running, stops the others, and returns a [*StuckError].
//
// Everything here works inside a testing/synctest bubble, except for Main and
// [TCP], which use the operating system.
package service
