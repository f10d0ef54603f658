//go:build go1.27

package cases

import "context"

func (b *box[T]) convert[U any](f func(T) U) U { return f(b.value) }

func genericMethods(ctx context.Context) {
	b := &box[int]{2}
	positive := b.convert[bool]
	if b.convert(func(n int) int { return n + 1 }) != 3 || !positive(func(n int) bool { return n > 0 }) {
		impossible()
	}
	possible()
}
