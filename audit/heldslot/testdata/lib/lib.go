package lib

import (
	"context"
	"time"

	"github.com/belay/belay/cancel"
)

func Nap(ctx context.Context) (int, error) { return 0, cancel.Sleep(ctx, time.Second) }
