// Package inspect shows what is running in a live process, and what is stuck.
//
// It is off until [Start] or [Observe] is called, and until then costs one atomic load for
// each task. While it is on, a task that does nothing costs two to four times as much.
// Nothing is kept of a task that has finished.
//
// [Tasks] lists the tasks, [Write] prints them as a tree, and [Handler] serves that tree
// as a web page. [Observe] reports each task as it starts and ends, for tracing and
// metrics.
//
// # What is listed
//
//   - Each function that package future runs: those of Go, Spawn, a scope, a set, a
//     combinator, a Flight and a Lazy, and the workers of Map and Each. It has the name of
//     its function, or the one given to future.Named or GoNamed.
//   - Each scope, under the name of the call that made it, such as "future.Run". One from
//     future.NewScope has no stack, and is listed until it is closed or shut down.
//   - Each call under future.Timeout or web.Timeout, so that it shows as overdue when its
//     time is up.
//   - Each running pool job, and each stream worker.
//
// A goroutine started with a go statement is not listed. The tasks that it starts appear
// beneath the task whose context it was given.
//
// # Overdue tasks
//
// A task is overdue when its context has ended and it is still running. For a moment that
// is normal. A task that stays overdue is waiting for something without its context, and
// its stack shows where.
//
// # Tests and profiles
//
// Inspect sets no profiler labels, and keeps no goroutine running. It works inside a
// synctest bubble. The list belongs to the whole process, so it includes the tasks of
// parallel tests. The times of a task are meaningful only in its own bubble.
package inspect
