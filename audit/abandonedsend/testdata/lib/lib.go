package lib

import (
	"context"
)

func Async[T any](f func() T) <-chan T {
	out := make(chan T)
	go func() { out <- f() }()
	return out
}

func Leaky(ctx context.Context, f func() int) int {
	select {
	case n := <-Async(f):
		return n
	case <-ctx.Done():
		return 0
	}
}
