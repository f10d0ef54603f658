// Package registry keeps the list of running tasks that package inspect shows. While
// inspect is off, each function below costs one atomic load and allocates nothing.
//
// # Listing a job
//
// Call [Track] in the exported function, on the user's goroutine, and run its result in
// place of the user's function:
//
//	d := &doWork[T]{fn: registry.Track(fn)}
//
// The job is listed while that function runs, under the context that it is given. Nothing
// has to be undone if it never runs.
//
// # Listing a worker
//
// Call [Describe] in the exported function, and keep the result, which is nil while
// inspect is off. On each worker's own goroutine, call [Origin.Run], and give the user's
// code the context that Run passes in:
//
//	m.origin = registry.Describe(fn) // or registry.DescribeAs("stream.Merge")
//	...
//	err := m.origin.Run(ctx, func(ctx context.Context) error { ... })
//
// Both forms tell the observers, and both clean up after a panic or a Goexit, which they
// do not stop.
//
// # Finding the tasks beneath a context
//
// [ID] gives the task that a context belongs to. The tasks beneath it are those of
// inspect.Tasks whose chain of parents leads to that ID.
//
// # Recording why a context ended
//
// That works whether inspect is on or off; see package why. Declare a why.Note, and
// end a task.Context with AbortFor(cause, note) in place of Abort(cause). In place of
// context.WithCancelCause use a why.Context, with Init(parent) and Cancel(cause, note).
// In a Close, use note.Here() or CancelHere to add the user's line. On a hot path use
// [Located], which adds it only while inspect is on.
package registry
