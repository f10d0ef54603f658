package cases

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

type queue[T any] struct {
	items []T
	in    chan T
}

func (q *queue[T]) next() (v T, ok bool) {
	if len(q.items) == 0 {
		return v, false
	}
	v = q.items[0]
	q.items = q.items[1:]
	return v, true
}

func (q *queue[T]) undo(v T) { q.items = append([]T{v}, q.items...) }

func send[T any](ctx context.Context, out chan<- T, v T) error {
	select {
	case out <- v:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *queue[T]) sliced(ctx context.Context, out chan<- T) error {
	v, ok := q.next()
	if !ok {
		return nil
	}
	if err := send(ctx, out, v); err != nil {
		return err // want "drops an item"
	}
	return nil
}

func (q *queue[T]) putBack(ctx context.Context, out chan<- T) error {
	v, ok := q.next()
	if !ok {
		return nil
	}
	if err := send(ctx, out, v); err != nil {
		q.undo(v)
		return err
	}
	return nil
}

func (q *queue[T]) checkedTooLate(ctx context.Context) (zero T, _ error) {
	v := <-q.in
	if err := ctx.Err(); err != nil {
		return zero, err // want "drops an item"
	}
	return v, nil
}

func (q *queue[T]) paced(ctx context.Context, wait func(context.Context) error, use func(T)) error {
	for v := range q.in {
		if err := wait(ctx); err != nil {
			return err // want "drops an item"
		}
		use(v)
	}
	return nil
}

func (q *queue[T]) collect(n int, d time.Duration) (batch []T, _ error) {
	for len(batch) < n {
		select {
		case v := <-q.in:
			batch = append(batch, v)
		case <-time.After(d):
			return nil, os.ErrDeadlineExceeded // want "drops an item"
		}
	}
	return batch, nil
}

func (q *queue[T]) collectSome(ctx context.Context, n int) (batch []T, _ error) {
	for len(batch) < n {
		select {
		case v := <-q.in:
			batch = append(batch, v)
		case <-ctx.Done():
			return batch, ctx.Err()
		}
	}
	return batch, nil
}

type batcher struct {
	lines []string
	sink  func([]string)
}

func (b *batcher) add(s string) { b.lines = append(b.lines, s) }
func (b *batcher) flush()       { b.sink(b.lines); b.lines = nil }

func localBatcher(ctx context.Context, in <-chan string, tick <-chan time.Time, sink func([]string)) {
	b := &batcher{sink: sink}
	for {
		select {
		case s := <-in:
			b.add(s)
		case <-tick:
			b.flush()
		case <-ctx.Done():
			return // want "drops an item"
		}
	}
}

func (b *batcher) run(ctx context.Context, in <-chan string, tick <-chan time.Time) {
	for {
		select {
		case s := <-in:
			b.add(s)
		case <-tick:
			b.flush()
		case <-ctx.Done():
			return // want "drops an item"
		}
	}
}

func (b *batcher) runAndFlush(ctx context.Context, in <-chan string, tick <-chan time.Time) {
	defer b.flush()
	for {
		select {
		case s := <-in:
			b.add(s)
		case <-tick:
			b.flush()
		case <-ctx.Done():
			return
		}
	}
}

func buffered(ctx context.Context, in <-chan string, to io.Writer) error {
	w := bufio.NewWriter(to)
	for {
		select {
		case s, ok := <-in:
			if !ok {
				return w.Flush()
			}
			w.WriteString(s)
		case <-ctx.Done():
			return ctx.Err() // want "skips the flush"
		}
	}
}

func filtered(ctx context.Context, in <-chan int, use func(int)) {
	for {
		select {
		case n := <-in:
			if n > 0 {
				use(n)
			}
		case <-ctx.Done():
			return
		}
	}
}

func ticks(ctx context.Context, t *time.Ticker, out chan<- time.Time) error {
	return send(ctx, out, <-t.C)
}

func ownInput(ctx context.Context, xs []int, out chan<- int) error {
	for _, x := range xs {
		if err := send(ctx, out, x); err != nil {
			return err
		}
	}
	return nil
}

func reported(ctx context.Context, in <-chan int, out chan<- int) error {
	n := <-in
	if err := send(ctx, out, n); err != nil {
		return fmt.Errorf("item %d is undelivered: %w", n, err)
	}
	return nil
}

func (q *queue[T]) inLoop(ctx context.Context, out chan<- T) error {
	for {
		v, ok := q.next()
		if !ok {
			return nil
		}
		if err := send(ctx, out, v); err != nil {
			return err // want "drops an item"
		}
	}
}

func (q *queue[T]) cut(n int) []T {
	head := q.items[:n]
	q.items = q.items[n:]
	return head
}

func (q *queue[T]) several(ctx context.Context, out chan<- T) error {
	for _, v := range q.cut(8) {
		if err := send(ctx, out, v); err != nil {
			return err // want "drops an item"
		}
	}
	return nil
}

func (q *queue[T]) copies(ctx context.Context, out chan<- T) error {
	for _, v := range append([]T(nil), q.items...) {
		if err := send(ctx, out, v); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue[T]) removedAfterDelivery(ctx context.Context, out chan<- T) error {
	for len(q.items) > 0 {
		if err := send(ctx, out, q.items[0]); err != nil {
			return err
		}
		q.items = q.items[1:]
	}
	return nil
}

func latestOnly(ctx context.Context, in <-chan int, out chan<- int) {
	latest := 0
	for {
		select {
		case latest = <-in:
		case out <- latest:
		case <-ctx.Done():
			return
		}
	}
}

func summed(ctx context.Context, in <-chan string, tick <-chan time.Time, flush func(map[string]int)) {
	counts := map[string]int{}
	for {
		select {
		case k := <-in:
			counts[k]++
		case <-tick:
			flush(counts)
			counts = map[string]int{}
		case <-ctx.Done():
			return // want "drops an item"
		}
	}
}

func flushIsDeadCleanup(ctx context.Context, in <-chan int, flush func(context.Context, []int) error) error {
	var batch []int
	for {
		select {
		case n := <-in:
			batch = append(batch, n)
		case <-ctx.Done():
			return flush(ctx, batch)
		}
	}
}

func (q *queue[T]) window(ctx context.Context, next func() T, use func([]T)) {
	for {
		q.items = append(q.items, next())
		q.items = q.items[1:]
		if ctx.Err() != nil {
			return
		}
		use(q.items)
	}
}
