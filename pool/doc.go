// Package pool is a worker pool in which long jobs do not hold up short ones,
// nor one client the others.
//
// A [Pool] has a fixed number of slots and a bounded queue. [Do] runs a job and
// returns its result; [Submit] returns a task to await later. A full queue makes
// them wait or, with [Config].Shed, fails a job with [ErrOverloaded]. Under
// [WithClient], clients take turns, so a flood from one delays only itself.
//
// # Long jobs
//
// A job holds a slot whenever it runs. There are three ways to keep a long one
// from being in the way:
//
//   - Partition it. [Yield] gives way once the job has used its slice.
//   - Offload it. [Blocking] runs a function without the slot.
//   - Separate it. Give computation and blocking I/O a pool each.
//
// [Config].OnStall reports a job that does none of these, with its stack.
//
// New jobs and those coming back from Yield or Blocking take turns, so the job
// at the head of the queue waits about one slice, however many long jobs there
// are. A job that has started no longer counts against the queue. How many are
// under way at once, paused in Yield or Blocking, is the caller's to bound.
//
// # An event loop
//
// A pool of one worker runs one job at a time, and each job sees all that those
// before it wrote. So its jobs share state without locks. That state can change
// only across a call to Yield or Blocking, and a function passed to Blocking
// must not touch it.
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
// Every wait other than Yield and Blocking keeps the slot. A job that waited for
// another job of the same pool could thus wait for ever, so Do refuses it with
// [ErrNested]. Wrap such a fan-out in Blocking, and that includes awaiting or
// stopping a task from Submit, which the pool cannot see.
//
// A job's context ends when the job returns. Submit a follow-up job under
// [context.WithoutCancel]. That context keeps the one it came from in memory, so
// an endless chain of follow-ups should start each from a long-lived context.
//
// Only a job's own goroutine may give up its slot. In a Belay task started from
// a job, as outside any job, Yield is a plain checkpoint and Blocking just calls.
// The pool cannot recognize a goroutine from a bare go statement or an errgroup:
// it is a mistake to call Yield or Blocking there while the job holds its slot.
package pool
