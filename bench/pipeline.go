package main

import (
	"context"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/destel/rill"

	"github.com/belay/belay/stream"
)

const (
	queueCapacity = 128
	streamWorkers = 4
)

func pipelineRows() []row {
	queue := func(name string, pairs int) row {
		return row{name: name, belay: throughQueue(pairs), peers: []peer{{"channel in a select", throughChannel(pairs)}}}
	}
	return append([]row{
		queue("Queue of 128, 1 sender and 1 receiver", 1),
		queue("Queue of 128, 4 senders and 4 receivers", 4),
		{name: "Ordered stream.Map, 4 workers", belay: orderedMap, peers: []peer{{"rill.OrderedMap", orderedMapRill}}},
	}, broadcastRows()...)
}

// exchange starts the given number of senders, which send n values in total, and
// the same number of receivers, which count them.
func exchange(n, pairs int, send func(n int), finish func(), receive func() int) {
	var received atomic.Int64
	var receivers sync.WaitGroup
	for range pairs {
		receivers.Go(func() { received.Add(int64(receive())) })
	}
	splitAmong(n, pairs, send)
	finish()
	receivers.Wait()
	expect(received.Load(), int64(n))
}

func throughQueue(pairs int) trial {
	return func(ctx context.Context, _ *meter, n int) {
		q := stream.NewQueue[int](queueCapacity)
		exchange(n, pairs, func(n int) {
			for range n {
				check(q.Send(ctx, 1))
			}
		}, q.Close, func() (sum int) {
			for {
				v, err := q.Next(ctx)
				if err == io.EOF {
					return sum
				}
				sum += must(v, err)
			}
		})
	}
}

func throughChannel(pairs int) trial {
	return func(ctx context.Context, _ *meter, n int) {
		ch := make(chan int, queueCapacity)
		exchange(n, pairs, func(n int) {
			for range n {
				select {
				case ch <- 1:
				case <-ctx.Done():
					return
				}
			}
		}, func() { close(ch) }, func() (sum int) {
			for {
				select {
				case v, ok := <-ch:
					if !ok {
						return sum
					}
					sum += v
				case <-ctx.Done():
					return sum
				}
			}
		})
	}
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); {
			i++
		}
	}
}

func orderedMap(ctx context.Context, _ *meter, n int) {
	out := stream.Map(ctx, stream.FromSeq(upTo(n)), streamWorkers, double)
	next := 0
	for v, err := range out.All(ctx) {
		expect(must(v, err), 2*next)
		next++
	}
	check(out.Close())
	expect(next, n)
}

func orderedMapRill(ctx context.Context, _ *meter, n int) {
	out := rill.OrderedMap(rill.FromSeq(upTo(n), nil), streamWorkers, func(v int) (int, error) { return double(ctx, v) })
	next := 0
	for result := range out {
		expect(must(result.Value, result.Error), 2*next)
		next++
	}
	expect(next, n)
}
