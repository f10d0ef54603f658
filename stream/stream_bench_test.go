package stream_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/stream"
)

// Every benchmark runs under b.Context(), which is live and can be canceled.

func benchmarkPairs(b *testing.B, pairs int, send, receive func()) {
	b.ReportAllocs()
	var wg sync.WaitGroup
	for range pairs {
		for _, op := range []func(){send, receive} {
			wg.Go(func() {
				for range b.N / pairs {
					op()
				}
			})
		}
	}
	wg.Wait()
}

func BenchmarkQueue(b *testing.B) {
	for _, pairs := range []int{1, 4} {
		b.Run(fmt.Sprintf("%dx%[1]d/Queue", pairs), func(b *testing.B) {
			ctx, q := b.Context(), stream.NewQueue[int](128)
			benchmarkPairs(b, pairs, func() { _ = q.Send(ctx, 1) }, func() { _, _ = q.Next(ctx) })
		})
		b.Run(fmt.Sprintf("%dx%[1]d/channel", pairs), func(b *testing.B) {
			ctx, ch := b.Context(), make(chan int, 128)
			benchmarkPairs(b, pairs, func() {
				select {
				case ch <- 1:
				case <-ctx.Done():
				}
			}, func() {
				select {
				case <-ch:
				case <-ctx.Done():
				}
			})
		})
	}
}

func benchmarkStream[T any](b *testing.B, name string, build func(context.Context) *stream.Stream[T]) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		ctx := b.Context()
		s := build(ctx)
		defer s.Close()
		for b.Loop() {
			if _, err := s.Next(ctx); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkStream(b *testing.B) {
	type ints = *stream.Stream[int]
	ones := func(ctx context.Context) ints {
		return stream.New(ctx, func(context.Context) (int, error) { return 1, nil })
	}
	seq := func(context.Context) ints { s, _ := countingStream(); return s }
	benchmarkStream(b, "New", ones)
	benchmarkStream(b, "FromSeq", seq)
	for name, mapOf := range mapKinds {
		benchmarkStream(b, name+"/4", func(ctx context.Context) ints { return mapOf(ctx, seq(ctx), 4, timesTen) })
	}
	benchmarkStream(b, "Batch/100", func(ctx context.Context) *stream.Stream[[]int] {
		return stream.Batch(ones(ctx), 100, time.Second)
	})
	for _, n := range []int{10, 1000} {
		benchmarkStream(b, fmt.Sprint("Merge/", n), func(ctx context.Context) ints {
			inputs := make([]ints, n)
			for i := range inputs {
				inputs[i] = ones(ctx)
			}
			return stream.Merge(inputs...)
		})
	}
}
