// Package pool provides a worker pool in which long jobs do not delay short ones,
// and one client's jobs do not delay those of the others.
//
// A [Pool] has a bounded queue and a number of slots, which [Pool.Resize] can
// change. A job needs a slot in order to run. [Do] runs a job and returns its
// result, [Inline] does the same on the caller's own goroutine, and [Submit]
// returns a task to await later. When the queue is full they wait for room or, with
// [Config].Shed, a job fails with [ErrOverloaded]. With [WithClient], clients take
// turns, so a client that submits too many jobs delays only its own.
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
// Package inspect lists each job from when its function starts until it returns,
// including the time that it is paused. [future.Named] gives a job of Do or Submit
// a name there. Queued jobs are not listed; [Pool.Stats] counts them.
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
// The jobs of Do and Submit take turns on the same goroutines. A job that changes
// its goroutine in some way, as [runtime.LockOSThread] and
// [runtime/pprof.SetGoroutineLabels] do, must undo that before it returns.
//
// Once any job has had profiler labels in its context (see [runtime/pprof.Do]),
// each job runs under the labels of its own context. Until then, a worker keeps the
// labels of the goroutine that started it. Go cannot read a goroutine's labels, so
// there are two limits:
//
//   - Labels that are on the caller's goroutine but not in its context do not reach
//     its job, and may stay on a worker that runs other callers' jobs. Pass on the
//     context that pprof.Do gives you.
//   - testutil.NoLeaks finds goroutines by such a label. In a pool whose jobs have
//     had labels, it misses the workers and the goroutines that their jobs start.
//     testutil.Run and testutil.Main still find them.
//
// Neither applies to the function passed to Inline.
//
// # Jobs that start jobs
//
// A job keeps its slot during every wait other than Yield and Blocking. A job that
// waited for another job of the same pool could therefore wait forever, so Do
// and Inline return [ErrNested] in that case. Make such calls inside Blocking.
//
// Do the same when a job awaits or stops a task from Submit, or waits for a
// [future.Flight] or [future.Lazy] whose function uses the pool, even if that job
// started the run. The pool cannot detect those waits, so there is no ErrNested.
// If such jobs hold every slot, they wait until their contexts end or
// [Config].MaxWait has passed. OnStall shows where they are waiting.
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
