package a

import (
	"context"
	"time"

	"github.com/belay/belay/cancel"
)

func work(ctx context.Context) error { return ctx.Err() }

func blank(ctx, other context.Context) error {
	ctx, _ = cancel.Merge(ctx, other) // want "cancel function of cancel.Merge is not always called"
	return work(ctx)
}

func earlyReturn(ctx context.Context) error {
	ctx, stop := cancel.Shield(ctx, time.Second) // want "cancel.Shield is not always called"
	if err := work(ctx); err != nil {
		return err
	}
	stop()
	return nil
}

func grace(ctx context.Context) (context.Context, context.CancelFunc) {
	return cancel.Shield(ctx, time.Second)
}

func throughHelper(ctx context.Context) error {
	ctx, _ = grace(ctx) // want "not always called"
	return work(ctx)
}

func inLiteral(ctx context.Context) {
	defer func() {
		ctx, _ := cancel.Shield(ctx, time.Second) // want "not always called"
		work(ctx)
	}()
}

type leaky struct {
	ctx    context.Context
	unused context.CancelFunc
}

func (l *leaky) init(a, b context.Context) {
	l.ctx, l.unused = cancel.Merge(a, b) // want "not always called"
}

type tidy struct {
	ctx  context.Context
	stop context.CancelFunc
}

func (t *tidy) init(a, b context.Context) { t.ctx, t.stop = cancel.Merge(a, b) }
func (t *tidy) close()                    { t.stop() }

func deferred(ctx context.Context) error {
	ctx, stop := grace(ctx)
	defer stop()
	return work(ctx)
}

func inGoroutine(a, b context.Context) {
	ctx, stop := cancel.Merge(a, b)
	go func() {
		defer stop()
		work(ctx)
	}()
}

func handedOn(a, b context.Context) context.Context {
	ctx, stop := cancel.Merge(a, b)
	time.AfterFunc(time.Second, stop)
	return ctx
}
