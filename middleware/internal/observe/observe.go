// Package observe lets package web update its Context before and after every
// layer. That includes the layers inside a Compose, which an App cannot see.
package observe

import "context"

// An Observer is notified of each step of a chain whose context holds the
// Observer at [Key]. Its methods must not block.
type Observer[C any] interface {
	// Enter is called before a layer that will run under ctx.
	Enter(ctx context.Context, c C)

	// Leave is called once for each Enter, when the layer has finished with err.
	// A panic counts as an error. ctx is the context of the calling layer.
	Leave(ctx context.Context, c C, err error)

	// Skip is called in place of Enter and Leave when a layer does not run
	// because its context is done. Its arguments are like those of Leave.
	Skip(ctx context.Context, c C, err error)
}

// Key is the context key of an [Observer].
type Key[C any] struct{}

// CallerOnly makes Key a task.CallerKey, so that work shared by several requests does not
// report to the first one's observer.
func (Key[C]) CallerOnly() {}
