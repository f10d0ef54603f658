package a

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

func done(err error) bool {
	return errors.Is(err, io.EOF) // want "clean end"
}

type worker struct{ in *stream.Queue[int] }

func (w *worker) next(ctx context.Context) (int, error) { return w.in.Next(ctx) }

func (w *worker) throughHelpers(ctx context.Context) bool {
	_, err := w.next(ctx)
	return done(err)
}

func mixed(ctx context.Context, set *future.Set[int], other func() error) bool {
	_, err := set.Next(ctx)
	if err == nil {
		err = other()
	}
	return errors.Is(err, io.EOF) // want "clean end"
}

func ranged(ctx context.Context, s *stream.Stream[int]) {
	for _, err := range s.All(ctx) {
		if errors.Is(err, io.EOF) { // want "clean end"
			return
		}
	}
}

func selected(ctx context.Context, s *stream.Stream[int]) error {
	return sel.Loop(ctx, sel.On(s, func(_ int, err error) error {
		if errors.Is(err, io.EOF) == true { // want "clean end"
			return sel.ErrBreak
		}
		return err
	}))
}

func innocent(ctx context.Context, s *stream.Stream[int], r io.Reader, f *future.Future[int]) bool {
	_, err := s.Next(ctx)
	_, plain := r.Read(nil)
	_, work := f.Await(ctx)
	return err == io.EOF || errors.Is(err, context.Canceled) || errors.Is(plain, io.EOF) || errors.Is(work, io.EOF) ||
		errors.Is(fmt.Errorf("next: %w", err), io.EOF)
}
