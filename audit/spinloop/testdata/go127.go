//go:build go1.27

package cases

import "context"

type pump[T any] struct{ in chan T }

func (p *pump[T]) each[U any](ctx context.Context, use func(T) U) {
	for {
		select {
		case v := <-p.in:
			use(v)
		case <-ctx.Done(): // want "the loop goes on"
		}
	}
}

func instantiatesTwice(ctx context.Context, a *pump[int], b *pump[string]) {
	go a.each(ctx, func(int) bool { return true })
	go b.each(ctx, func(s string) string { return s })
}
