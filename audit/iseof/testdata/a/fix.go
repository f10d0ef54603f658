package a

import (
	"context"
	"errors"
	"io"

	"github.com/belay/belay/stream"
)

func direct(ctx context.Context, s *stream.Stream[int], r *stream.Reader) error {
	if _, err := s.Next(ctx); errors.Is(err, io.EOF) { // want "passes for a clean end"
		return nil
	}
	if _, err := r.ReadLine(ctx); err != nil && !errors.Is(err, io.EOF) { // want "clean end"
		return err
	}
	return errors.New("more")
}
