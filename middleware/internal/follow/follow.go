// Package follow lets package web keep its Context up to date at every layer,
// also at those inside a Compose, which an App never sees.
package follow

import "context"

// A Follower hears of each step of a chain that runs under a context which holds
// it at [Key]. Its methods must not block.
type Follower[C any] interface {
	// Enter precedes a layer that will run under ctx.
	Enter(ctx context.Context, c C)

	// Leave precedes the return to a layer that runs under ctx, with the error
	// that it will get from next. A panic counts as an error.
	Leave(ctx context.Context, c C, err error)
}

// Key is the context key of a [Follower].
type Key[C any] struct{}
