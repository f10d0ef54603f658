package lib

import (
	"context"

	"github.com/belay/belay/future"
)

func Start(ctx context.Context) *future.Task[int] {
	return future.Go(ctx, func(context.Context) (int, error) { return 1, nil })
}

func Finish(t *future.Task[int]) { t.Stop() }
