package docs_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

// A component runs until its context ends, and calls ready once others may use it.
type component func(ctx context.Context, ready func()) error

func runInOrder(ctx context.Context, components ...component) (err error) {
	app := cancel.NewToken(ctx)
	defer app.Cancel(nil)
	for _, run := range components {
		s := future.NewScope(context.WithoutCancel(ctx))
		defer func() { err = errors.Join(err, s.Close()) }()

		ready := future.NewPromise[bool]()
		s.Go(func(ctx context.Context) error {
			defer app.Cancel(nil) // when one component ends, stop the others
			return run(ctx, func() { ready.Resolve(true) })
		})
		if _, err := ready.Await(app); err != nil {
			return cancel.Check(ctx)
		}
	}
	<-app.Done()
	return nil
}

func TestComponentsStopInReverseWhereverTheCancelFalls(t *testing.T) {
	errCrash := errors.New("crashed")
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		events := make(chan int, 6)
		numbered := func(n int, lifetime time.Duration) component {
			return func(ctx context.Context, ready func()) error {
				events <- n
				defer func() { events <- -n }()
				time.Sleep(time.Second)
				ready()
				if err := cancel.Sleep(ctx, lifetime); err != nil {
					return err
				}
				return errCrash
			}
		}
		err := runInOrder(ctx, numbered(1, time.Hour), numbered(2, time.Hour), numbered(3, time.Minute))
		assert.True(t, errors.Is(err, errCrash) || ctx.Err() != nil)

		var got []int
		for len(events) > 0 {
			got = append(got, <-events)
		}
		n := len(got) / 2
		assert.Equal(t, slices.Concat([]int{1, 2, 3}[:n], []int{-3, -2, -1}[3-n:]), got)
	})
}
