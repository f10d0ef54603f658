// Package pool provides a worker pool in which long jobs do not delay short ones,
// and one client's jobs do not delay those of the others.
//
// A [Pool] has a bounded queue and a fixed number of slots. A job needs a slot in
// order to run. [Do] runs a job and returns its result; [Submit] returns a task to
// await later. When the queue is full they wait for room or, with [Config].Shed, a
// job fails with [ErrOverloaded]. With [WithClient], clients take turns, so a
// client that submits too many jobs delays only its own.
//
// Every call that takes a context and can wait is an await point: it fails at once
// if the context is done, and its documentation says under "Cancel safety" what a
// later cancellation does. The documentation of package cancel has the full
// contract.
//
// # Long jobs
//
// There are three ways to keep a long job from delaying the others:
//
//   - Divide it. [Yield] lets other jobs run once this one has used its time
//     slice.
//   - Release the slot. [Blocking] runs a function without it.
//   - Use separate pools, such as one for computation and one for blocking I/O.
//
// [Config].OnStall reports a job that does none of these, with its stack.
//
// New jobs alternate with those that are resuming after Yield or Blocking, so the
// job at the head of the queue waits for about one time slice, however many long
// jobs there are. A job that has started does not count toward the queue's limit.
// The pool does not limit the number of jobs that are paused in Yield or Blocking.
//
// # An event loop
//
// A pool of one worker runs one job at a time, and each job sees everything that
// earlier jobs wrote. So its jobs can share state without locks. Another job can
// change that state only during a call to Yield or Blocking. A function passed to
// Blocking must not use the state.
//
// # Worker goroutines
//
// Jobs take turns on the same goroutines. Each runs under the profiler labels of
// its context (see [runtime/pprof.Do]). A job that changes its goroutine in some
// way, as [runtime.LockOSThread] and [runtime/pprof.SetGoroutineLabels] do, must
// undo that before it returns.
//
// # Jobs that start jobs
//
// A job keeps its slot during every wait other than Yield and Blocking. A job that
// waited for another job of the same pool could therefore wait forever, so Do
// returns [ErrNested] in that case. Make such calls inside Blocking. Do the same
// when a job awaits or stops a task from Submit, or waits for a [future.Flight] or
// [future.Lazy] whose function uses the pool. The pool cannot detect those waits.
//
// A job's context ends when the job returns, so use [context.WithoutCancel] to
// submit a follow-up job. That keeps the original context in memory, so in an
// endless chain of follow-up jobs, submit each with a long-lived context instead.
//
// Only a job's own goroutine may release its slot. In a Belay task that a job
// started, as outside any job, Yield only checks the context and Blocking only
// calls the function. The pool cannot recognize a goroutine started by a go
// statement or an errgroup. It is a mistake to call Yield or Blocking on such a
// goroutine while the job holds its slot.
package pool
