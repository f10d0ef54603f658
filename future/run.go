package future

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// Run calls body with a new [Scope] and its context, on the caller's goroutine,
// and then waits for all the scope's tasks, including those that tasks start. It
// returns the scope's error.
//
// If body returns an error, Run cancels the tasks and returns that error, whatever
// the options. The error is joined to any earlier failures, unless it only reports
// the cancellation that one of them caused.
//
// A panic in body or in a task cancels the other tasks. Once they have returned,
// Run panics with a [*PanicError]. With [RecoverPanics], the panic is a failure
// instead.
//
// # Cancel safety
//
// If ctx is already done, body is not called. If it ends later, Run cancels the
// tasks and waits for them. If nothing failed, it then returns ctx's error if a
// task was refused or returned that error, and nil if all the work succeeded anyway.
//
// Run recognizes a cancellation only by an error that matches the context's error
// or its cause. Some packages report one in their own way: os/exec returns "signal:
// killed", and gRPC returns a status. Run treats such an error as a failure and
// returns it in place of ctx's error. To avoid that, pass the error through
// [cancel.Wrap], as the ForeignCancellation example does.
func Run(ctx context.Context, body func(context.Context, *Scope) error, opts ...Option) error {
	arg.NotNil("future.Run", "body", body == nil)
	return runScope("future.Run", ctx, 0, body, opts...)
}

// runScope implements the function named call. work is the value for Scope.work.
func runScope(call string, ctx context.Context, work uintptr, body func(context.Context, *Scope) error, opts ...Option) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	s, bodyCtx := newScope(call, ctx, opts)
	s.inRun, s.work = true, work
	var err error
	s.entry.Enter(func() { err = s.runBody(bodyCtx, body) })

	s.mu.Lock()
	failure := s.failed.err()
	s.mu.Unlock()
	switch {
	case err == nil && failure == nil && s.incomplete.Load():
		return await.Err(ctx)
	case await.Is(err, failure): // body returned a task's failure
		return err
	case await.Is(failure, err):
		return failure
	}
	return join(failure, err)
}

// runBody calls body and then waits for the tasks, even if body panics. It returns
// body's error, unless that error is one of the scope's failures or was caused by
// one.
func (s *Scope) runBody(ctx context.Context, body func(context.Context, *Scope) error) (err error) {
	defer func() {
		s.tasks.close(draining)
		<-s.tasks.empty.Chan()
		s.entry.Remove()
		s.life.Cancel(nil, scopeFinished)
		if s.panicked != nil { // no lock is needed, since the tasks have finished
			panic(s.panicked)
		}
	}()
	task.Guard(
		func() { err = s.bodyReturned(body(ctx, s)) },
		func(recovered any) {
			var p *PanicError
			if p, err = abnormalExit(recovered); p != nil && !s.opts.recoverPanics {
				s.keepPanic(p, bodyFailed)
			}
			s.life.Cancel(err, bodyFailed)
		},
	)
	return err
}

// bodyReturned cancels the tasks if body failed, and returns the result of runBody.
func (s *Scope) bodyReturned(err error) error {
	if err == nil {
		return nil
	}
	err = await.AddCause(s.parent, err)
	ended := s.life.Err()
	isOnlyCancellation := ended != nil && await.Is(err, ended) && await.IsOnlyCancellation(&s.life, err)

	s.mu.Lock()
	defer s.mu.Unlock()
	if isOnlyCancellation {
		if len(s.failed.kept) > 0 && await.Is(context.Cause(&s.life), s.failed.kept[0]) {
			// Callers tend to ignore errors that match context.Canceled, so a real failure
			// must not be joined to the cancellation that it caused.
			return nil
		}
		return await.AddCause(&s.life, err)
	}
	s.life.Cancel(err, bodyFailed)
	if len(s.failed.kept) == 0 {
		s.failed.add(err) // recorded as the first failure, so that those it causes are dropped
		return nil
	}
	return err
}
