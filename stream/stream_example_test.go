package stream_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

func ExampleStream() {
	ctx := context.Background()
	words := stream.FromSeq(strings.FieldsSeq("on belay climb on"))
	long := stream.Filter(words, func(w string) bool { return len(w) > 2 })
	loud := stream.Map(ctx, long, 4, func(_ context.Context, w string) (string, error) {
		return strings.ToUpper(w), nil
	})
	defer loud.Close() // closes the whole chain

	for w, err := range loud.All(ctx) {
		fmt.Println(w, err)
	}
	// Output:
	// BELAY <nil>
	// CLIMB <nil>
}

// Any call that takes a value or nothing can be a stream, and so a case of a select.
func ExampleNew() {
	ctx := context.Background()
	pages := []string{"first page", "second page"}
	s := stream.New(ctx, func(context.Context) (string, error) {
		if len(pages) == 0 {
			return "", io.EOF
		}
		page := pages[0]
		pages = pages[1:]
		return page, nil
	})
	defer s.Close()

	_ = sel.Loop(ctx,
		sel.Every(time.Minute, func() error { fmt.Println("still waiting"); return nil }),
		sel.On(s, func(page string, err error) error { fmt.Printf("%q %v\n", page, err); return nil }),
	)
	// Output:
	// "first page" <nil>
	// "second page" <nil>
	// "" EOF
}

func ExampleMap() {
	ctx := context.Background()
	fields := stream.FromSeq(strings.FieldsSeq("1 2 three")).
		OnDiscard(func(field string) { fmt.Println("not processed:", field) })
	numbers := stream.Map(ctx, fields, 2, func(_ context.Context, field string) (int, error) {
		return strconv.Atoi(field)
	})
	defer numbers.Close()

	for n, err := range numbers.All(ctx) {
		fmt.Println(n, err)
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 0 strconv.Atoi: parsing "three": invalid syntax
	// not processed: three
}

func ExampleMapUnordered() {
	ctx := context.Background()
	hosts := stream.FromSeq(slices.Values([]string{"slow", "fast"}))
	slowMayAnswer := make(chan struct{})
	replies := stream.MapUnordered(ctx, hosts, 2, func(_ context.Context, host string) (string, error) {
		if host == "slow" {
			<-slowMayAnswer
		}
		return "reply from " + host, nil
	})
	defer replies.Close()

	fmt.Println(replies.Next(ctx))
	close(slowMayAnswer)
	fmt.Println(replies.Next(ctx))
	// Output:
	// reply from fast <nil>
	// reply from slow <nil>
}

func ExampleFilter() {
	files := stream.FromSeq(slices.Values([]string{"a.go", "notes.txt", "b.go"}))
	code := stream.Filter(files, func(name string) bool { return strings.HasSuffix(name, ".go") })
	defer code.Close()

	for name, err := range code.All(context.Background()) {
		fmt.Println(name, err)
	}
	// Output:
	// a.go <nil>
	// b.go <nil>
}

func ExampleBatch() {
	rows := make(chan int, 4)
	for row := range 4 {
		rows <- row
	}
	batches := stream.Batch(stream.FromChan(rows), 3, 100*time.Millisecond)
	defer batches.Close()

	ctx := context.Background()
	fmt.Println(batches.Next(ctx)) // by size
	fmt.Println(batches.Next(ctx)) // by time
	// Output:
	// [0 1 2] <nil>
	// [3] <nil>
}

func ExampleMerge() {
	s := stream.Merge(stream.FromSeq(strings.FieldsSeq("a1 a2 a3")), stream.FromSeq(strings.FieldsSeq("b1")))
	defer s.Close()

	for v, err := range s.All(context.Background()) {
		fmt.Println(v, err)
	}
	// Output:
	// a1 <nil>
	// b1 <nil>
	// a2 <nil>
	// a3 <nil>
}

// The end of the intake flushes the batch that was being filled.
func ExampleUntil() {
	intake, stop := context.WithCancel(context.Background())
	defer stop()
	events := stream.FromSeq(func(yield func(int) bool) {
		for n := 1; yield(n); n++ {
			if n == 4 {
				stop() // as a signal would
			}
		}
	})
	batches := stream.Batch(stream.Until(intake, events), 3, 0)
	defer batches.Close()

	for batch, err := range batches.All(context.Background()) {
		fmt.Println(batch, err)
	}
	// Output:
	// [1 2 3] <nil>
	// [4 5] <nil>
}

// Values that were taken from the channel, and that the consumer never got, go
// back to it.
func ExampleStream_OnDiscard() {
	jobs := make(chan string, 2)
	jobs <- "resize"
	jobs <- "upload"
	taken := stream.FromChan(jobs).OnDiscard(func(job string) { jobs <- job })
	batches := stream.Batch(taken, 10, 0)

	if _, wait, _ := batches.Poll(); wait != nil {
		fmt.Println("no batch yet; jobs left:", len(jobs))
	}
	fmt.Println(batches.Close(), <-jobs, <-jobs)
	// Output:
	// no batch yet; jobs left: 0
	// <nil> resize upload
}

// The same chain is closed with three undelivered values in it: two results of Map,
// and one input that Map's function has not finished.
func ExampleStream_Close() {
	closeWith := func(sourceHook, mapHook, batchHook bool) {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		words := stream.FromSeq(strings.FieldsSeq("one two slow"))
		started := make(chan struct{})
		upper := stream.Map(ctx, words, 1, func(ctx context.Context, word string) (string, error) {
			if word == "slow" {
				close(started)
				<-ctx.Done()
			}
			return strings.ToUpper(word), ctx.Err()
		})
		batches := stream.Batch(upper, 10, 0)
		if sourceHook {
			words.OnDiscard(func(word string) { fmt.Println("  source's hook:", word) })
		}
		if mapHook {
			upper.OnDiscard(func(word string) { fmt.Println("  Map's hook:", word) })
		}
		if batchHook {
			batches.OnDiscard(func(batch []string) { fmt.Println("  Batch's hook:", batch) })
		}

		// Pull until the function is working on "slow".
		pull, stopPull := context.WithCancel(ctx)
		go func() { <-started; stopPull() }()
		_, _ = batches.Next(pull)
		fmt.Println("  Close:", batches.Close())
	}

	fmt.Println("A value goes to the hook of the stream that produced it.")
	closeWith(true, true, true)
	fmt.Println("If that stream has none, it goes to the next hook, here in a batch.")
	closeWith(true, false, true)
	fmt.Println("It never goes past a Map, so Close counts the input.")
	closeWith(false, true, true)
	// Output:
	// A value goes to the hook of the stream that produced it.
	//   Map's hook: ONE
	//   Map's hook: TWO
	//   source's hook: slow
	//   Close: <nil>
	// If that stream has none, it goes to the next hook, here in a batch.
	//   source's hook: slow
	//   Batch's hook: [ONE TWO]
	//   Close: <nil>
	// It never goes past a Map, so Close counts the input.
	//   Map's hook: ONE
	//   Map's hook: TWO
	//   Close: stream: 1 undelivered value reached no OnDiscard hook
}
