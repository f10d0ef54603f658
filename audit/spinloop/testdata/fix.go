package cases

import (
	"context"
)

func last(ctx context.Context, jobs chan int) {
	for {
		select {
		case <-jobs:
		case <-ctx.Done():
			break // want "goes on"
		}
	}
}

// A return would skip what follows the loop.
func notLast(ctx context.Context, jobs chan int) {
	for range 10 {
		select {
		case <-jobs:
		case <-ctx.Done():
			break // want "goes on"
		}
	}
	close(jobs)
}
