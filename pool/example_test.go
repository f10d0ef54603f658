package pool_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

// However many requests arrive, at most two compute at once.
func ExampleDo() {
	p := pool.New(pool.Config{Workers: 2})
	defer p.Close()

	sum, err := pool.Do(context.Background(), p, func(context.Context) ([32]byte, error) {
		return sha256.Sum256([]byte("belay")), nil
	})
	fmt.Printf("%x %v\n", sum[:4], err)
	// Output: 7f72937a <nil>
}

// The limit is the same as with Do, but the work stays on the caller's goroutine.
func ExampleInline() {
	p := pool.New(pool.Config{Workers: 2})
	defer p.Close()

	sum, err := pool.Inline(context.Background(), p, func(context.Context) ([32]byte, error) {
		return sha256.Sum256([]byte("belay")), nil
	})
	fmt.Printf("%x %v\n", sum[:4], err)
	// Output: 7f72937a <nil>
}

func ExampleSubmit() {
	ctx := context.Background()
	p := pool.New(pool.Config{})
	defer p.Close()

	t, err := pool.Submit(ctx, p, func(context.Context) (string, error) { return "thumbnail", nil })
	if err != nil {
		fmt.Println(err)
		return
	}
	defer t.Stop()

	fmt.Println("the caller goes on")
	fmt.Println(t.Await(ctx))
	// Output:
	// the caller goes on
	// thumbnail <nil>
}

// The pool has one slot and the long job never ends, yet the short one runs.
func ExampleYield() {
	ctx := context.Background()
	p := pool.New(pool.Config{Workers: 1})
	defer p.Close()

	long, _ := pool.Submit(ctx, p, func(ctx context.Context) (sum [32]byte, err error) {
		for {
			sum = sha256.Sum256(sum[:])
			if err := pool.Yield(ctx); err != nil {
				return sum, err
			}
		}
	})
	defer long.Stop()

	fmt.Println(pool.Do(ctx, p, func(context.Context) (string, error) { return "short job", nil }))
	// Output: short job <nil>
}

// A job that waits for other jobs of its pool gives up its slot meanwhile.
func ExampleBlocking() {
	p := pool.New(pool.Config{Workers: 1})
	defer p.Close()

	square := func(ctx context.Context, n int) (int, error) {
		return pool.Do(ctx, p, func(context.Context) (int, error) { return n * n, nil })
	}
	fmt.Println(pool.Do(context.Background(), p, func(ctx context.Context) ([]int, error) {
		return pool.Blocking(ctx, func(ctx context.Context) ([]int, error) {
			return future.Map(ctx, []int{1, 2, 3}, 3, square)
		})
	}))
	// Output: [1 4 9] <nil>
}

// The jobs of a one-worker pool share a map without a lock.
func Example_eventLoop() {
	ctx := context.Background()
	loop := pool.New(pool.Config{Workers: 1})
	defer loop.Close()

	counts := map[string]int{}
	for _, page := range []string{"to be", "or not", "to be"} {
		_, err := pool.Submit(ctx, loop, future.Void(func(ctx context.Context) error {
			text, err := pool.Blocking(ctx, func(context.Context) (string, error) {
				return page, nil // a download, say; other jobs run meanwhile
			})
			for word := range strings.FieldsSeq(text) {
				counts[word]++
			}
			return err
		}))
		if err != nil {
			fmt.Println(err)
		}
	}
	err := loop.Shutdown(ctx)
	fmt.Println(counts, err)
	// Output: map[be:2 not:1 or:1 to:2] <nil>
}

// The visitor's job came last, but does not wait for all of the crawler's.
func ExampleWithClient() {
	ctx := context.Background()
	p := pool.New(pool.Config{Workers: 1})
	defer p.Close()

	release := occupySlot(p)
	for _, client := range []string{"crawler", "crawler", "crawler", "visitor"} {
		_, _ = pool.Submit(pool.WithClient(ctx, client), p, func(context.Context) (int, error) {
			return fmt.Println(client)
		})
	}
	release()
	_ = p.Shutdown(ctx)
	// Output:
	// crawler
	// visitor
	// crawler
	// crawler
}

// A pool for each kind of work: a slow download cannot hold up a computation.
func ExamplePool() {
	compute, downloads := pool.New(pool.Config{}), pool.New(pool.Config{Workers: 1})
	defer compute.Close()
	defer downloads.Close()

	defer occupySlot(downloads)()
	fmt.Println(pool.Do(context.Background(), compute, func(context.Context) (int, error) { return 6 * 7, nil }))
	// Output: 42 <nil>
}

// The only slot is taken, so the queued job runs when a second one is added.
func ExamplePool_Resize() {
	ctx := context.Background()
	p := pool.New(pool.Config{Workers: 1})
	defer p.Close()

	defer occupySlot(p)()
	queued, _ := pool.Submit(ctx, p, func(context.Context) (string, error) { return "done", nil })
	fmt.Println(p.Stats().Queued, "queued")
	p.Resize(2)
	fmt.Println(queued.Await(ctx))
	// Output:
	// 1 queued
	// done <nil>
}

// Jobs get a grace period, and those still running after it are canceled.
func ExamplePool_Shutdown() {
	p := pool.New(pool.Config{})
	endless, _ := pool.Submit(context.Background(), p, future.Void(func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}))

	grace, stop := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer stop()
	fmt.Println(p.Shutdown(grace))
	fmt.Println(endless.Await(context.Background()))
	// Output:
	// context deadline exceeded
	// {} context canceled: pool: closed
}

// With Shed, a full queue refuses a job at once: a server can answer 503.
func ExampleConfig_shed() {
	ctx := context.Background()
	p := pool.New(pool.Config{Workers: 1, Queue: 1, Shed: true})
	defer p.Close()

	defer occupySlot(p)()
	for range 2 {
		_, err := pool.Submit(ctx, p, func(context.Context) (int, error) { return 0, nil })
		fmt.Println("overloaded:", errors.Is(err, pool.ErrOverloaded))
	}
	s := p.Stats()
	fmt.Println(s.Running, "running,", s.Queued, "queued,", s.Rejected, "rejected")
	// Output:
	// overloaded: false
	// overloaded: true
	// 1 running, 1 queued, 1 rejected
}

func ExampleStall() {
	stalls := make(chan pool.Stall)
	p := pool.New(pool.Config{
		StallAfter: 10 * time.Millisecond,
		OnStall:    func(s pool.Stall) { stalls <- s },
	})
	defer p.Close()

	defer occupySlot(p)()
	s := <-stalls
	fmt.Println("the stack names the culprit:", strings.Contains(string(s.Stack), "occupySlot"))
	// Output: the stack names the culprit: true
}

// occupySlot starts a job that keeps its slot until release is called.
func occupySlot(p *pool.Pool) (release func()) {
	released := make(chan struct{})
	_, _ = pool.Submit(context.Background(), p, func(context.Context) (int, error) {
		<-released
		return 0, nil
	})
	return func() { close(released) }
}
