package a

import (
	"context"

	"github.com/belay/belay/future"
)

func awaited(ctx context.Context) (int, error) {
	t := future.Go(ctx, work) // want "task is not always stopped"
	return t.Await(ctx)
}

func awaitFails(ctx context.Context) error {
	t := future.Go(ctx, work).OnDiscard(func(int) {}) // want "task is not always stopped"
	if _, err := t.Await(ctx); err != nil {
		return err
	}
	return nil
}
