package stream_test

import (
	"context"
	"fmt"

	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

func ExampleQueue() {
	ctx := context.Background()
	jobs := stream.NewQueue[string](2)
	fmt.Println(jobs.Send(ctx, "resize"), jobs.TrySend("upload"), jobs.TrySend("notify"))

	// Anyone may close a queue. Senders get an error, and receivers the rest.
	jobs.Close()
	fmt.Println(jobs.Send(ctx, "notify"))
	for range 3 {
		job, err := jobs.Next(ctx)
		fmt.Printf("%q %v\n", job, err)
	}
	// Output:
	// <nil> <nil> stream: queue full
	// stream: closed
	// "resize" <nil>
	// "upload" <nil>
	// "" EOF
}

// Moving a value between queues cannot drop it, wherever the cancel lands,
// because the room is there before the value is taken.
func ExampleQueue_Reserve() {
	move := func(ctx context.Context, from, to *stream.Queue[string]) error {
		p, err := to.Reserve(ctx)
		if err != nil {
			return err
		}
		defer p.Release()
		v, err := from.Next(ctx)
		if err != nil {
			return err
		}
		p.Send(v)
		return nil
	}

	ctx := context.Background()
	inbox, outbox := stream.NewQueue[string](1), stream.NewQueue[string](1)
	_ = inbox.TrySend("hello")
	fmt.Println(move(ctx, inbox, outbox), inbox.Len(), outbox.Len())
	// Output: <nil> 0 1
}

// A job goes to whichever queue has room.
func ExampleQueue_Permits() {
	busy, idle := stream.NewQueue[string](1), stream.NewQueue[string](1)
	_ = busy.TrySend("an earlier job")

	send := func(p *stream.Permit[string], err error) error {
		if err == nil {
			p.Send("job")
		}
		return err
	}
	err := sel.Select(context.Background(), sel.On(busy.Permits(), send), sel.On(idle.Permits(), send))
	fmt.Println(err, busy.Len(), idle.Len())
	// Output: <nil> 1 1
}
