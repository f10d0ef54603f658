package future

import (
	"context"
	"iter"

	"github.com/belay/belay/internal/arg"
)

// Map calls fn on each element of in, on at most limit goroutines, and returns
// the results in the same order. The first error cancels the other calls and is
// returned with a nil slice. The results so far are then dropped, so Map is for
// values that need no cleanup; for others, see [Fanout.All].
//
// The calls start in roughly the order of in. They share one context, which ends
// when Map returns. Panics are passed on as in [Run].
//
// # Cancel safety
//
// When ctx ends, Map makes no more calls, cancels those under way and waits for
// them. It never returns a partial result.
func Map[S, T any](ctx context.Context, in []S, limit int, fn func(context.Context, S) (T, error)) ([]T, error) {
	arg.Positive("future.Map", "limit", limit)
	arg.NotNil("future.Map", "fn", fn == nil)
	out := make([]T, len(in))
	indexes := newIndexAllocator(len(in), min(limit, len(in)))
	err := Run(ctx, func(_ context.Context, s *Scope) error {
		for worker := range indexes.blocks {
			started := s.Go(func(ctx context.Context) (err error) {
				for err == nil {
					i, ok := indexes.take(&indexes.blocks[worker])
					if !ok {
						break
					}
					if err = s.err(); err == nil {
						out[i], err = fn(ctx, in[i])
					}
				}
				return err
			})
			if !started {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Each calls fn on each value of in, at most limit at a time. The first error
// cancels the other calls and is returned.
//
// in runs on the caller's goroutine, and is asked for a value only when there is
// room for it. Each cannot interrupt in, not even after an error; for an input
// that waits, use stream.Map. The calls share one context, which ends when Each
// returns. Panics are passed on as in [Run].
//
// # Cancel safety
//
// When ctx ends, Each takes no more values, cancels the calls under way and
// waits for them. Every value that it took from in has been given to fn, if need
// be with a context that was already done.
func Each[S any](ctx context.Context, in iter.Seq[S], limit int, fn func(context.Context, S) error) error {
	arg.NotNil("future.Each", "in", in == nil)
	arg.Positive("future.Each", "limit", limit)
	arg.NotNil("future.Each", "fn", fn == nil)
	return Run(ctx, func(ctx context.Context, s *Scope) error {
		// The value being taken has a place of its own, so busy holds one less.
		busy := make(chan struct{}, limit-1)
		for v := range in {
			s.tasks.tryAdd() // cannot fail while body runs, and v must reach fn
			go s.run(func(ctx context.Context) error {
				if err := fn(ctx, v); err != nil {
					return err // keeps its place: this error ends the loop
				}
				select {
				case <-busy:
				case <-ctx.Done():
				}
				return nil
			})
			select {
			case busy <- struct{}{}:
			case <-ctx.Done():
			}
			if err := s.err(); err != nil {
				return err
			}
		}
		// in may have ended early because it saw the cancel.
		return s.err()
	})
}
