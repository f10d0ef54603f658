package cases

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

func stopped(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

func helper[T any](ctx context.Context, xs []T, use func(T)) (n int, err error) {
	for _, x := range xs {
		if stopped(ctx) {
			break
		}
		use(x)
		n++
	}
	return n, nil // want "looks complete"
}

func condition(ctx context.Context, n int, use func(int)) error {
	for i := 0; i < n && ctx.Err() == nil; i++ {
		use(i)
	}
	return nil // want "looks complete"
}

func askedAfterwards(ctx context.Context, n int, use func(int)) error {
	for i := 0; i < n && !stopped(ctx); i++ {
		use(i)
	}
	return ctx.Err()
}

func gathers(ctx context.Context, in <-chan int) (all []int, err error) {
	for {
		select {
		case n, ok := <-in:
			if !ok {
				return all, nil
			}
			all = append(all, n)
		case <-ctx.Done():
			return all, nil // want "looks complete"
		}
	}
}

func serves(ctx context.Context, in <-chan int, use func(int)) error {
	for {
		select {
		case n, ok := <-in:
			if !ok {
				return nil
			}
			use(n)
		case <-ctx.Done():
			return nil
		}
	}
}

func timer(in <-chan int, n int) (sum int, err error) {
	limit := time.After(time.Second)
	for range n {
		select {
		case v := <-in:
			sum += v
		case <-limit:
			return sum, nil // want "looks complete"
		}
	}
	return sum, nil
}

func swallowed(ctx context.Context, next func(context.Context) error) error {
	for {
		err := next(ctx)
		if err == io.EOF {
			return nil
		}
		if errors.Is(err, context.Canceled) {
			return nil // want "looks complete"
		}
	}
}

func saysSo(ctx context.Context, xs []int) (sum int, whole bool, err error) {
	for _, x := range xs {
		if stopped(ctx) {
			return sum, false, nil
		}
		sum += x
	}
	return sum, true, nil
}

func ranges(ctx context.Context, seq iter.Seq[int], use func(int)) error {
	for n := range seq {
		if ctx.Err() != nil {
			break
		}
		use(n)
	}
	return nil // want "looks complete"
}

func count(rows *sql.Rows) (n int) {
	for rows.Next() {
		n++
	}
	return n
}

func cursor(ctx context.Context, db *sql.DB) (int, error) {
	rows, err := db.QueryContext(ctx, "")
	if err != nil {
		return 0, err
	}
	return count(rows), nil // want "Err"
}

func first(ctx context.Context, db *sql.DB) (bool, error) {
	rows, err := db.QueryContext(ctx, "")
	if err != nil {
		return false, err
	}
	for rows.Next() {
		return true, nil
	}
	return false, rows.Err()
}

func fed(ctx context.Context, xs []int) (sum int, err error) {
	out := make(chan int)
	go func() {
		defer close(out)
		for _, x := range xs {
			select {
			case out <- x:
			case <-ctx.Done():
				return
			}
		}
	}()
	for x := range out {
		sum += x
	}
	return sum, nil // want "looks complete"
}

func worker(ctx context.Context, xs []int, use func(int)) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		for _, x := range xs {
			if ctx.Err() != nil {
				return nil // want "looks complete"
			}
			use(x)
		}
		return nil
	})
	return g.Wait()
}

func retried(ctx context.Context, try func(context.Context) error) (err error) {
	for range 3 {
		if err = try(ctx); err == nil {
			return nil
		}
	}
	return err
}

func idles(in <-chan int, busy func() int) error {
	for {
		select {
		case <-in:
		case <-time.After(time.Minute):
			if busy() == 0 {
				return nil
			}
		}
	}
}

func walks(ctx context.Context, walk func(func(string) bool)) (n int, err error) {
	walk(func(string) bool {
		n++
		return ctx.Err() == nil
	})
	return n, nil // what walk makes of false is not known
}

func walksAndAsks(ctx context.Context, walk func(func(string) bool)) (n int, err error) {
	walk(func(string) bool {
		n++
		return !stopped(ctx)
	})
	return n, ctx.Err()
}

func bareReturn(in <-chan int, n int, limit *time.Timer) (sum int, err error) {
gather:
	for range n {
		select {
		case v := <-in:
			sum += v
		case <-limit.C:
			break gather
		}
	}
	return // want "looks complete"
}

func calleesBusiness(ctx context.Context, use func(int)) error { return condition(ctx, 3, use) }

func quorum(ctx context.Context, votes <-chan bool, n, need int) error {
	got := 0
	for range n {
		select {
		case <-votes:
			got++
		case <-ctx.Done():
			if got >= need {
				return nil
			}
			return ctx.Err()
		}
	}
	return nil
}

func returnsTheRest(ctx context.Context, xs []int) (sum int, rest []int, err error) {
	for i, x := range xs {
		if stopped(ctx) {
			return sum, xs[i:], nil
		}
		sum += x
	}
	return sum, nil, nil
}

func pages(ctx context.Context, fetch func(string) ([]int, string)) (all []int, err error) {
	for token := ""; ctx.Err() == nil; {
		page, next := fetch(token)
		all = append(all, page...)
		if token = next; token == "" {
			break
		}
	}
	return all, nil // want "looks complete"
}

func stream(ctx context.Context, xs []int) <-chan int {
	out := make(chan int)
	go func() {
		defer close(out)
		for _, x := range xs {
			select {
			case out <- x:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

func generator(ctx context.Context, xs []int, use func(int)) error {
	for x := range stream(ctx, xs) {
		use(x)
	}
	return nil // want "looks complete"
}

func generatorAndAsks(ctx context.Context, xs []int, use func(int)) error {
	for x := range stream(ctx, xs) {
		use(x)
	}
	return ctx.Err()
}

func each(ctx context.Context, xs []int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, x := range xs {
			if ctx.Err() != nil || !yield(x) {
				return
			}
		}
	}
}

func iterator(ctx context.Context, xs []int) (sum int, err error) {
	for x := range each(ctx, xs) {
		sum += x
	}
	return sum, nil // want "looks complete"
}

func lines(ctx context.Context, open func(context.Context) (*http.Response, error)) (n int, err error) {
	resp, err := open(ctx)
	if err != nil {
		return 0, err
	}
	for s := bufio.NewScanner(resp.Body); s.Scan(); {
		n++
	}
	return n, nil // want "Err"
}

func serviceRounds(ctx context.Context, xs []int, tick <-chan time.Time, use func(int)) error {
	for range tick {
		for _, x := range xs {
			if stopped(ctx) {
				return nil
			}
			use(x)
		}
	}
	return nil
}

func dispatcher(ctx context.Context, xs []int, use func(int)) error {
	var g errgroup.Group
	for _, x := range xs {
		if ctx.Err() != nil {
			break
		}
		g.Go(func() error { use(x); return nil })
	}
	return g.Wait() // want "looks complete"
}

func sumsUntilClosed(ctx context.Context, in <-chan int) (sum int, err error) {
	for {
		select {
		case v, ok := <-in:
			if !ok {
				return sum, nil
			}
			sum += v
		case <-ctx.Done():
			return sum, nil // want "looks complete"
		}
	}
}
