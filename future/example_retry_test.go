package future_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func ExampleRetry() {
	errBusy, attempts := errors.New("server busy"), 0
	fetch := func(context.Context) (string, error) {
		if attempts++; attempts < 3 {
			return "", errBusy
		}
		return "the page", nil
	}

	backoff := future.Backoff{
		Attempts: 5,
		First:    time.Millisecond,
		If:       func(err error) bool { return errors.Is(err, errBusy) || errors.Is(err, context.DeadlineExceeded) },
		OnRetry:  func(err error, _ time.Duration) { fmt.Println("retrying after:", err) },
	}
	fmt.Println(future.Retry(backoff, future.Timeout(time.Minute, fetch))(context.Background()))
	// Output:
	// retrying after: server busy
	// retrying after: server busy
	// the page <nil>
}

func ExampleNamed() {
	price := func(context.Context) (int, error) { return 0, errors.New("no such item") }
	stock := func(ctx context.Context) (int, error) {
		<-ctx.Done()
		fmt.Println(cancel.Why(ctx))
		return 0, ctx.Err()
	}
	_, _ = future.All(context.Background(), stock, future.Named("price", price))
	// Output: task failed (price): no such item
}
