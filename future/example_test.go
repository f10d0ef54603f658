package future_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

// replies, fails and hangs stand in for calls to other services.
func replies(text string) future.Func[string] {
	return func(context.Context) (string, error) { return text, nil }
}

func fails(reason string) future.Func[string] {
	return func(context.Context) (string, error) { return "", errors.New(reason) }
}

func hangs(ctx context.Context) (string, error) { return "", cancel.Sleep(ctx, time.Hour) }

func ExampleGo() {
	ctx := context.Background()
	profile := future.Go(ctx, replies("Ada"))
	defer profile.Stop()
	ads := future.Go(ctx, hangs)
	defer ads.Stop() // no goroutine outlives this function

	fmt.Println(profile.Await(ctx))
	// Output: Ada <nil>
}

func ExampleTask_Abort() {
	ctx := context.Background()
	search := future.Go(ctx, hangs)
	defer search.Stop()

	search.Abort(errors.New("the query changed"))
	_, err := search.Await(ctx)
	fmt.Println(errors.Is(err, future.ErrAborted))
	fmt.Println(err)
	// Output:
	// true
	// future: task aborted: context canceled: the query changed
}

func ExampleTask_OnDiscard() {
	dial := future.Go(context.Background(), replies("connection 1")).
		OnDiscard(func(conn string) { fmt.Println("closing", conn) })
	dial.Stop() // nobody awaited it
	// Output: closing connection 1
}

func ExamplePromise() {
	reply := future.NewPromise[string]()
	fmt.Println(reply.Resolve("pong"), reply.Reject(errors.New("too late")))
	fmt.Println(reply.Await(context.Background()))
	// Output:
	// true false
	// pong <nil>
}

func ExampleRun() {
	err := future.Run(context.Background(), func(_ context.Context, s *future.Scope) error {
		s.Go(func(ctx context.Context) error {
			<-ctx.Done()
			fmt.Println("stopping:", context.Cause(ctx))
			return ctx.Err()
		})
		s.Go(func(context.Context) error { return errors.New("port in use") })
		return nil
	})
	fmt.Println(err)
	// Output:
	// stopping: port in use
	// port in use
}

func ExampleSpawn() {
	err := future.Run(context.Background(), func(ctx context.Context, s *future.Scope) error {
		name := future.Spawn(s, replies("Ada"))
		orders := future.Spawn(s, func(context.Context) (int, error) { return 3, nil })

		who, err := name.Await(ctx)
		if err != nil {
			return err
		}
		count, err := orders.Await(ctx)
		fmt.Println(who, "has", count, "orders")
		return err
	})
	fmt.Println(err)
	// Output:
	// Ada has 3 orders
	// <nil>
}

func ExampleNewScope() {
	ctx := context.Background()
	background := future.NewScope(ctx, future.OnError(func(err error) { fmt.Println("log:", err) }))
	background.Go(func(context.Context) error { return errors.New("mail bounced") })

	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	fmt.Println(background.Shutdown(ctx))
	// Output:
	// log: mail bounced
	// <nil>
}

func ExampleTimeout() {
	_, err := future.Timeout(time.Millisecond, hangs)(context.Background())
	fmt.Println(err)
	// Output: context deadline exceeded
}

func ExampleRecover() {
	plugin := func(context.Context) (string, error) { panic("bad plugin") }
	_, err := future.Recover(plugin)(context.Background())
	if p, ok := errors.AsType[*future.PanicError](err); ok {
		fmt.Println(p.Value)
	}
	// Output: bad plugin
}

func ExampleAll() {
	ctx := context.Background()
	fmt.Println(future.All(ctx, replies("header"), replies("body")))
	fmt.Println(future.All(ctx, hangs, fails("not found")))
	// Output:
	// [header body] <nil>
	// [] not found
}

func ExampleSettle() {
	for _, r := range future.Settle(context.Background(), replies("up"), fails("refused")) {
		fmt.Printf("%d %q %v\n", r.Index, r.Value, r.Err)
	}
	// Output:
	// 0 "up" <nil>
	// 1 "" refused
}

func ExampleRace() {
	fmt.Println(future.Race(context.Background(), hangs, replies("from the cache")))
	// Output: from the cache <nil>
}

func ExampleAny() {
	fmt.Println(future.Any(context.Background(), fails("refused"), replies("from the mirror")))
	// Output: from the mirror <nil>
}

// A hedged dial: the second address is tried only if the first is slow.
func ExampleFanout() {
	slow := func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "IPv6", nil // connected just as it lost
	}
	hedged := future.Fanout[string]{
		Stagger: time.Millisecond,
		Discard: func(conn string) { fmt.Println("closing", conn) },
	}
	fmt.Println(hedged.Any(context.Background(), slow, replies("IPv4")))
	// Output:
	// closing IPv6
	// IPv4 <nil>
}

func ExampleMap() {
	parse := func(_ context.Context, s string) (int, error) { return strconv.Atoi(s) }
	fmt.Println(future.Map(context.Background(), []string{"3", "1", "2"}, 2, parse))
	// Output: [3 1 2] <nil>
}

func ExampleEach() {
	files := slices.Values([]string{"a.txt", "b.exe", "c.txt"})
	fmt.Println(future.Each(context.Background(), files, 2, func(_ context.Context, name string) error {
		if name == "b.exe" {
			return errors.New("cannot upload " + name)
		}
		return nil
	}))
	// Output: cannot upload b.exe
}

// A quorum: two acknowledgements of three are enough.
func ExampleSet() {
	ctx := context.Background()
	writes := future.NewSet[string](ctx)
	defer writes.Close()
	writes.Go(replies("ack"))
	writes.Go(hangs)
	writes.Go(replies("ack"))
	writes.Seal()

	for acks := 0; acks < 2; {
		r, err := writes.Next(ctx)
		if err == io.EOF {
			fmt.Println("no quorum")
		}
		if err != nil {
			return
		}
		if r.Err == nil {
			acks++
		}
	}
	fmt.Println("quorum, with", writes.Len(), "still running")
	// Output: quorum, with 1 still running
}

func ExampleFlight() {
	var loads future.Flight[string, string]
	load := func(ctx context.Context) (string, error) {
		// Concurrent calls with this key share one query.
		return loads.Do(ctx, "user:1", replies("Ada"))
	}
	fmt.Println(future.All(context.Background(), load, load, load))
	// Output: [Ada Ada Ada] <nil>
}

func ExampleLazy() {
	attempts := 0
	config := future.NewLazy(func(context.Context) (string, error) {
		if attempts++; attempts == 1 {
			return "", errors.New("not reachable")
		}
		return "loaded on attempt " + strconv.Itoa(attempts), nil
	})
	for range 3 {
		text, err := config.Await(context.Background())
		fmt.Printf("%q %v\n", text, err)
	}
	// Output:
	// "" not reachable
	// "loaded on attempt 2" <nil>
	// "loaded on attempt 2" <nil>
}
