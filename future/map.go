package future

import (
	"context"
	"iter"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/registry"
)

// Map calls fn on each element of in, on at most limit goroutines, and returns the
// results in the same order. The first error cancels the other calls, and Map
// returns it with a nil slice. The other results are then dropped, so Map is for
// values that need no cleanup. For other values, see [Fanout.All].
//
// The calls start in roughly the order of in. They share one context, which ends
// when Map returns. A panic is handled as in [Run].
//
// # Cancel safety
//
// When ctx ends, Map makes no more calls, cancels those in progress and waits for
// them. It never returns a partial result.
func Map[S, T any](ctx context.Context, in []S, limit int, fn func(context.Context, S) (T, error)) ([]T, error) {
	arg.Positive("future.Map", "limit", limit)
	arg.NotNil("future.Map", "fn", fn == nil)
	out := make([]T, len(in))
	indexes := newIndexAllocator(len(in), min(limit, len(in)))
	err := runScope("future.Map", ctx, registry.Code(fn), func(_ context.Context, s *Scope) error {
		for worker := range indexes.blocks {
			if s.admit() != nil {
				break
			}
			s.startWorker(func(ctx context.Context) (err error) {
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
// The iterator runs on the caller's goroutine, and is asked for a value only when
// fewer than limit calls are in progress. Each cannot interrupt the iterator, even
// after an error; for an input that blocks, use stream.Map. The calls share one
// context, which ends when Each returns. A panic is handled as in [Run].
//
// # Cancel safety
//
// When ctx ends, Each takes no more values, cancels the calls in progress and
// waits for them. Every value that it has taken from the iterator is passed to fn,
// even if the context is already done by then.
func Each[S any](ctx context.Context, in iter.Seq[S], limit int, fn func(context.Context, S) error) error {
	arg.NotNil("future.Each", "in", in == nil)
	arg.Positive("future.Each", "limit", limit)
	arg.NotNil("future.Each", "fn", fn == nil)
	return runScope("future.Each", ctx, registry.Code(fn), func(ctx context.Context, s *Scope) error {
		// The value that the iterator is producing counts toward the limit, so busy has
		// room for one less.
		busy := make(chan struct{}, limit-1)
		for v := range in {
			s.tasks.tryAdd() // cannot fail while body runs, and v must reach fn
			s.startWorker(func(ctx context.Context) error {
				if err := fn(ctx, v); err != nil {
					return err // no need to free a place in busy: this error ends the loop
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
		// The iterator may have stopped early because it saw the cancellation.
		return s.err()
	})
}

// startWorker starts a task of Map or Each that s.tasks has already counted.
func (s *Scope) startWorker(fn func(context.Context) error) {
	if registry.On() {
		go s.run(fn, "", s.list(fn, "", ""))
	} else {
		go s.run(fn, "", nil)
	}
}
