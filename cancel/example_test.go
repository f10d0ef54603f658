package cancel_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/cancel"
)

func ExampleCheck() {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)

	for page := 1; ; page++ {
		if err := cancel.Check(ctx); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println("indexed page", page)
		if page == 2 {
			stop(errors.New("disk full"))
		}
	}
	// Output:
	// indexed page 1
	// indexed page 2
	// context canceled: disk full
}

func ExampleSleep() {
	ctx, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	fmt.Println(cancel.Sleep(ctx, time.Hour))
	// Output: context deadline exceeded
}

func ExampleToken() {
	server := cancel.NewToken(context.Background())
	alice, bob := server.Child(), server.Child()

	alice.Cancel(errors.New("logged out"))
	fmt.Println(alice.Canceled(), bob.Canceled())

	server.Cancel(errors.New("restarting"))
	fmt.Println(cancel.Check(alice))
	fmt.Println(cancel.Check(bob))
	// Output:
	// true false
	// context canceled: logged out
	// context canceled: restarting
}

// A request ends when its client leaves or when the server does.
func ExampleMerge() {
	request := context.Background()
	server := cancel.NewToken(context.Background())

	ctx, stop := cancel.Merge(request, server)
	defer stop()

	server.Cancel(errors.New("restarting"))
	fmt.Println(cancel.Check(ctx))
	// Output: context canceled: restarting
}

// A rollback often has to run just when the context that it would use has ended.
func ExampleShield() {
	rollback := func(ctx context.Context) error { return cancel.Sleep(ctx, time.Millisecond) }

	ctx, stop := context.WithCancel(context.Background())
	stop()
	fmt.Println("unshielded:", rollback(ctx))

	ctx, stop = cancel.Shield(ctx, time.Minute)
	defer stop()
	fmt.Println("shielded:", rollback(ctx))
	// Output:
	// unshielded: context canceled
	// shielded: <nil>
}

func ExampleMutex() {
	var mu cancel.Mutex
	if err := mu.Lock(context.Background()); err != nil {
		return
	}
	defer mu.Unlock()

	impatient, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	fmt.Println(mu.Lock(impatient))
	// Output: context deadline exceeded
}
