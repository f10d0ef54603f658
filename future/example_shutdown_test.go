package future_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

// Shutdown waits for a task that ignores its context. A program that must exit on
// time waits for Shutdown in a task, and abandons that task when the time is up.
func ExampleScope_Shutdown() {
	stuck := make(chan struct{})
	defer close(stuck)
	s := future.NewScope(context.Background())
	s.Go(func(context.Context) error {
		<-stuck
		return nil
	})

	grace, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	limit, stop := cancel.Shield(grace, 10*time.Millisecond) // time for the tasks to react to the cancel
	defer stop()

	shutdown := future.Go(context.Background(), future.Void(func(context.Context) error { return s.Shutdown(grace) }))
	defer shutdown.Abandon()
	_, err := shutdown.Await(limit)
	fmt.Println(err)
	// Output: context canceled: cancel: grace period expired
}

// Packages such as os/exec and gRPC report a cancellation with an error of their
// own. The task wraps it, so that Run does not take it for a failure.
func ExampleRun_foreignCancellation() {
	runCommand := func(ctx context.Context) error { // as exec.CommandContext(ctx, name).Run does
		<-ctx.Done()
		return errors.New("signal: killed")
	}

	ctx, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	err := future.Run(ctx, func(_ context.Context, s *future.Scope) error {
		s.Go(func(ctx context.Context) error {
			return cancel.Wrap(ctx, runCommand(ctx))
		})
		return nil
	})
	fmt.Println(err)
	// Output: context deadline exceeded
}
