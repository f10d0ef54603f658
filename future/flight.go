package future

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A Flight shares one run of a function among concurrent callers that have the
// same key. Canceling one caller never causes another to fail. A Flight keeps
// nothing once a run is over.
//
// The zero value is ready to use. A Flight must not be copied after first use.
type Flight[K comparable, T any] struct {
	mu   sync.Mutex
	runs map[K]*sharedRun[T] // guarded by mu
}

// A sharedRun is one run of a function. It is in the map from its start until the
// function has returned or its key is forgotten.
//
//  1. Some caller is waiting for it all that time, because the last to leave waits
//     until it is over. So it has an owner, and its result or panic is received.
//  2. Once callers has dropped to 0, it is being canceled and no caller may join
//     it.
type sharedRun[T any] struct {
	parent  task.SharedContext
	ctx     task.Context
	callers int // guarded by the Flight's mu
	done    await.Latch

	value    T // these three do not change once done is set
	err      error
	panicked *PanicError
}

// Do runs fn and returns its result. If a run for key is already in progress, Do
// waits for that run and returns its result instead. All the callers get the same
// value, and must agree on who owns it. If fn panics, each of them panics with a
// [*PanicError].
//
// The run has the first caller's context values, including its pool client and
// profiler labels, but not its deadline or cancellation. fn must not call Do with
// the same key, because it would wait for itself.
//
// The run is not part of any caller's pool job, so a pool cannot tell that a job is
// waiting for it. If fn uses a pool, a job of that pool must call Do inside
// pool.Blocking, or the two may wait for each other forever.
//
// # Cancel safety
//
// A canceled caller returns at once, and the run continues for the others. The
// last caller is an exception: it cancels the run and waits for it. That caller
// gets the run's result, unless the result only reports the cancellation. A caller
// that arrives during this wait also waits, and then starts a new run.
func (f *Flight[K, T]) Do(ctx context.Context, key K, fn Func[T]) (T, error) {
	arg.NotNil("future.Flight.Do", "fn", fn == nil)
	return f.do(ctx, key, fn, fn)
}

// do is Do for a run that takes its name from the function namedAfter.
func (f *Flight[K, T]) do(ctx context.Context, key K, fn, namedAfter Func[T]) (T, error) {
	var zero T
	if err := await.Check(ctx); err != nil {
		return zero, err
	}
	run, joined := f.join(ctx, key, fn, namedAfter)
	for !joined { // each iteration waits out one run that all its callers have left
		_ = await.Wait(ctx, run.done.Chan())
		if err := await.Err(ctx); err != nil {
			return zero, err
		}
		run, joined = f.join(ctx, key, fn, namedAfter)
	}

	canceled := await.Wait(ctx, run.done.Chan())
	if canceled != nil {
		if !f.leave(run) {
			return zero, canceled
		}
		run.ctx.AbortFor(canceled, &why.Note{What: "last caller left", After: new(why.Of(ctx))})
		<-run.done.Chan()
	}
	switch {
	case run.panicked != nil:
		panic(run.panicked)
	case canceled != nil && (await.IsOnlyCancellation(&run.ctx, run.err) || await.IsOnlyCancellation(ctx, run.err)):
		return zero, canceled
	case canceled != nil:
		return run.value, await.AddCause(&run.ctx, run.err)
	}
	return run.value, run.err
}

// Forget makes the next call of [Flight.Do] with key start a new run, even if one is
// in progress. Call it when that run's result is known to be out of date. The run is
// not canceled, and the callers that are waiting for it still get its result.
func (f *Flight[K, T]) Forget(key K) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.runs, key)
}

// join adds a caller to the run for key, starting a run if there is none. If the
// run is being canceled, join returns it and false, without adding the caller.
func (f *Flight[K, T]) join(ctx context.Context, key K, fn, namedAfter Func[T]) (*sharedRun[T], bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run := f.runs[key]; run != nil {
		if run.callers == 0 {
			return run, false
		}
		run.callers++
		return run, true
	}
	run := &sharedRun[T]{callers: 1}
	run.parent.Init(ctx)
	run.ctx.Init(&run.parent)
	if key == key { //nolint:gocritic // A NaN could never be found or deleted.
		if f.runs == nil {
			f.runs = make(map[K]*sharedRun[T])
		}
		f.runs[key] = run
	}
	if registry.On() {
		fn = registry.Bind(registry.Add(&run.ctx, registry.NameOf(namedAfter).At(why.CallSite(3))), fn)
	}
	go f.run(key, run, fn)
	return run, true
}

// leave removes a caller from run, and reports whether it was the last.
func (f *Flight[K, T]) leave(run *sharedRun[T]) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	run.callers--
	return run.callers == 0
}

func (f *Flight[K, T]) run(key K, run *sharedRun[T], fn Func[T]) {
	defer func() {
		_, _ = run.ctx.End(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.runs[key] == run { // after Forget, the key may have a newer run
			delete(f.runs, key)
		}
		run.done.Set()
	}()
	task.Guard(
		func() { run.value, run.err = fn(&run.ctx) },
		func(recovered any) { run.panicked, run.err = abnormalExit(recovered) },
	)
}
