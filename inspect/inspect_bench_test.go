package inspect_test

import (
	"context"
	"sync"
	"testing"

	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
)

// offAndOn runs op as two benchmarks, with inspect off and on.
func offAndOn(b *testing.B, op func(context.Context)) {
	loop := func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			op(b.Context())
		}
	}
	b.Run("off", loop)
	defer inspect.Start()()
	b.Run("on", loop)
}

func BenchmarkGoAwaitStop(b *testing.B) {
	offAndOn(b, func(ctx context.Context) {
		t := future.Go(ctx, func(context.Context) (int, error) { return 1, nil })
		_, _ = t.Await(ctx)
		t.Stop()
	})
}

func BenchmarkRunWith1000Tasks(b *testing.B) {
	offAndOn(b, func(ctx context.Context) {
		_ = future.Run(ctx, func(_ context.Context, s *future.Scope) error {
			for range 1000 {
				s.Go(func(context.Context) error { return nil })
			}
			return nil
		})
	})
}

func BenchmarkAllOfFour(b *testing.B) {
	one := func(context.Context) (int, error) { return 1, nil }
	offAndOn(b, func(ctx context.Context) { _, _ = future.All(ctx, one, one, one, one) })
}

func BenchmarkListing100000Tasks(b *testing.B) {
	defer inspect.Start()()
	s := future.NewScope(b.Context())
	defer s.Close()
	var started sync.WaitGroup
	for range 100_000 {
		started.Add(1)
		s.Go(func(ctx context.Context) error {
			started.Done()
			<-ctx.Done()
			return nil
		})
	}
	started.Wait()
	b.ReportAllocs()
	for b.Loop() {
		inspect.Tasks()
	}
}
