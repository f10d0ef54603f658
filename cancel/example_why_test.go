package cancel_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func ExampleWhy() {
	_ = future.Run(context.Background(), func(ctx context.Context, s *future.Scope) error {
		s.GoNamed("billing", func(context.Context) error { return errors.New("connection refused") })
		<-ctx.Done()
		fmt.Println(cancel.Why(ctx))
		return nil
	})
	// Output: task failed (billing): connection refused
}

func ExampleWrap() {
	runCommand := func(ctx context.Context) error { // as exec.CommandContext(ctx, name).Run does
		<-ctx.Done()
		return errors.New("signal: killed")
	}

	s := future.NewScope(context.Background())
	s.Go(func(ctx context.Context) error {
		err := cancel.Wrap(ctx, runCommand(ctx))
		fmt.Println("task:", err)
		return err
	})
	fmt.Println("Close:", s.Close())
	// Output:
	// task: context canceled: future: closed: signal: killed
	// Close: <nil>
}
