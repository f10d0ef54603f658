package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/middleware"
)

type Message struct{ Text string }

func ExampleCompose() {
	logged := func(ctx context.Context, m *Message, next middleware.Next) error {
		fmt.Printf("got %q\n", m.Text)
		err := next(ctx)
		fmt.Println("result:", err)
		return err
	}
	trimmed := func(ctx context.Context, m *Message, next middleware.Next) error {
		if m.Text = strings.TrimSpace(m.Text); m.Text == "" {
			return errors.New("empty message")
		}
		return next(ctx)
	}
	store := func(_ context.Context, m *Message, _ middleware.Next) error {
		fmt.Printf("stored %q\n", m.Text)
		return nil
	}

	handle := middleware.Compose(logged, trimmed, store)
	_ = handle(context.Background(), &Message{" hello "}, nil)
	_ = handle(context.Background(), &Message{" "}, nil)
	// Output:
	// got " hello "
	// stored "hello"
	// result: <nil>
	// got " "
	// result: empty message
}

func ExampleStack() {
	var stack middleware.Stack[*Message]
	stack.Use(func(ctx context.Context, m *Message, next middleware.Next) error {
		defer func() { fmt.Println(m.Text) }()
		return next(ctx)
	})
	_ = stack.Run(context.Background(), &Message{"before"})

	// Use is safe at any time, also while other goroutines are in Run.
	stack.Use(func(ctx context.Context, m *Message, next middleware.Next) error {
		m.Text = strings.ToUpper(m.Text)
		return next(ctx)
	})
	_ = stack.Run(context.Background(), &Message{"after"})
	// Output:
	// before
	// AFTER
}

// A layer can call next only once. To retry, it takes the inner chain as an
// argument and calls that, which starts a new run each time.
func ExampleNext_retry() {
	retry := func(inner middleware.Func[*Message]) middleware.Func[*Message] {
		return func(ctx context.Context, m *Message, next middleware.Next) error {
			err := inner(ctx, m, nil)
			if err != nil {
				err = inner(ctx, m, nil)
			}
			if err != nil {
				return err
			}
			return next(ctx)
		}
	}
	attempts := 0
	flaky := func(context.Context, *Message, middleware.Next) error {
		if attempts++; attempts == 1 {
			return errors.New("try again")
		}
		return nil
	}

	err := middleware.Compose(retry(middleware.Compose(flaky)))(context.Background(), &Message{}, nil)
	fmt.Println(attempts, err)
	// Output: 2 <nil>
}
