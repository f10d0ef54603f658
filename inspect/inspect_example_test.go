package inspect_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
)

func ExampleTasks() {
	defer inspect.Start()()

	release := make(chan struct{})
	upload := future.Go(context.Background(), future.Named("upload", func(context.Context) (int, error) {
		<-release // ignores its context
		return 0, nil
	}))
	upload.Abort(nil)

	for _, task := range inspect.Tasks() {
		fmt.Println(task.Name, "is overdue:", task.Overdue > 0)
	}
	close(release)
	upload.Stop()
	// Output: upload is overdue: true
}

func ExampleObserve() {
	defer inspect.Observe(func(_ context.Context, task inspect.Task) (context.Context, func(error)) {
		fmt.Println(task.Name, "started")
		return nil, func(err error) { fmt.Println(task.Name, "ended:", err) }
	})()

	_ = future.Run(context.Background(), func(_ context.Context, s *future.Scope) error {
		s.GoNamed("charge", func(context.Context) error { return errors.New("card declined") })
		return nil
	})
	// Output:
	// charge started
	// charge ended: card declined
}
