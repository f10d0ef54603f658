package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/destel/rill"

	"github.com/belay/belay/stream"
)

func itemsLost() lossRow {
	return lossRow{
		name:     "Pipeline items lost",
		scenario: "Four workers take items from a queue, and the consumer fails on the 20th; an item is lost if it is neither consumed nor given back",
		usual:    approach{"a select around each send", stopPipelines(usualPipeline)},
		library:  approach{"rill", stopPipelines(rillPipeline)},
		careful:  approach{"draining after the cancel", stopPipelines(drainedPipeline)},
		belay:    approach{"Map and OnDiscard", stopPipelines(belayPipeline)},
	}
}

// A pipeline passes items from queue through work to consume, until consume fails.
// It returns once all of its goroutines have exited.
type pipeline func(ctx context.Context, queue <-chan int, consume func(int) error, giveBack func(int))

func work(_ context.Context, item int) (int, error) { return item, nil }

func stopPipelines(run pipeline) func(context.Context, int) (int, int) {
	const queued, wanted = 200, 20
	errEnough := errors.New("enough")
	return func(ctx context.Context, n int) (lost, of int) {
		var accounted atomic.Int64
		for range n {
			queue := make(chan int, queued)
			for item := range queued {
				queue <- item
			}
			close(queue)
			consumed := 0
			run(ctx, queue, func(int) error {
				accounted.Add(1)
				if consumed++; consumed >= wanted {
					time.Sleep(time.Millisecond) // as when a write times out
					return errEnough
				}
				return nil
			}, func(int) { accounted.Add(1) })
			of += queued - len(queue)
		}
		return of - int(accounted.Load()), of
	}
}

// takeWhileLive calls fn with each item that it takes before ctx ends.
func takeWhileLive(ctx context.Context, queue <-chan int, fn func(int)) {
	for ctx.Err() == nil {
		select {
		case item, ok := <-queue:
			if !ok {
				return
			}
			fn(item)
		case <-ctx.Done():
		}
	}
}

func usualPipeline(ctx context.Context, queue <-chan int, consume func(int) error, _ func(int)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := make(chan int)
	for range streamWorkers {
		workers.Go(func() {
			takeWhileLive(ctx, queue, func(item int) {
				select {
				case out <- must(work(ctx, item)):
				case <-ctx.Done():
				}
			})
		})
	}
	for item := range out {
		if consume(item) != nil {
			return
		}
	}
}

func rillPipeline(ctx context.Context, queue <-chan int, consume func(int) error, _ func(int)) {
	ctx, scope := rill.WithContext(ctx)
	in := rill.Generate(func(send func(int), _ func(error)) { takeWhileLive(ctx, queue, send) })
	out := rill.OrderedMap(in, streamWorkers, func(item int) (int, error) { return work(ctx, item) })
	_ = rill.ForEach(out, 1, consume, scope)
}

func drainedPipeline(ctx context.Context, queue <-chan int, consume func(int) error, giveBack func(int)) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := make(chan int)
	go func() {
		defer close(out)
		splitAmong(streamWorkers, streamWorkers, func(int) {
			takeWhileLive(ctx, queue, func(item int) { out <- must(work(ctx, item)) })
		})
	}()
	for item := range out {
		if ctx.Err() != nil {
			giveBack(item)
		} else if consume(item) != nil {
			stop()
		}
	}
}

func belayPipeline(ctx context.Context, queue <-chan int, consume func(int) error, giveBack func(int)) {
	out := stream.Map(ctx, stream.FromChan(queue).OnDiscard(giveBack), streamWorkers, work).OnDiscard(giveBack)
	for item, err := range out.All(ctx) {
		if consume(must(item, err)) != nil {
			break
		}
	}
	check(out.Close())
}
