package sel_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
)

// A timer that wins costs the other cases nothing.
func ExampleSelect() {
	ctx := context.Background()
	reply := future.NewPromise[string]()
	cases := []sel.Case{
		sel.On(reply, func(text string, err error) error {
			fmt.Println("got", text)
			return err
		}).Priority(1),
		sel.After(time.Millisecond, func() error { return errors.New("no reply yet") }),
	}

	fmt.Println(sel.Select(ctx, cases...))
	reply.Resolve("pong")
	fmt.Println(sel.Select(ctx, cases...))
	// Output:
	// no reply yet
	// got pong
	// <nil>
}

// The loop ends by itself when its last input does.
func ExampleLoop() {
	sales := make(chan int, 3)
	sales <- 5
	sales <- 12
	sales <- 25
	close(sales)

	total := 0
	err := sel.Loop(context.Background(),
		sel.Recv(sales, func(amount int, _ bool) error {
			total += amount
			return nil
		}),
		sel.Every(time.Minute, func() error {
			fmt.Println("so far:", total)
			return nil
		}),
	)
	fmt.Println(total, err)
	// Output: 42 <nil>
}

func ExampleCase_If() {
	jobs := make(chan string, 3)
	jobs <- "a"
	jobs <- "b"
	jobs <- "c"

	var batch []string
	err := sel.Loop(context.Background(),
		sel.Recv(jobs, func(job string, _ bool) error {
			batch = append(batch, job)
			return nil
		}).If(func() bool { return len(batch) < 2 }),
		sel.Default(func() error { return sel.ErrBreak }),
	)
	fmt.Println(batch, len(jobs), err)
	// Output: [a b] 1 <nil>
}

func ExampleCase_Priority() {
	chat, alarms := make(chan string, 1), make(chan string, 1)
	chat <- "lunch?"
	alarms <- "fire!"

	show := func(text string, _ bool) error {
		_, err := fmt.Println(text)
		return err
	}
	for range 2 {
		if err := sel.Select(context.Background(), sel.Recv(chat, show), sel.Recv(alarms, show).Priority(1)); err != nil {
			return
		}
	}
	// Output:
	// fire!
	// lunch?
}

func ExampleSend() {
	events := make(chan string, 1)
	for _, event := range []string{"first", "second"} {
		err := sel.Select(context.Background(),
			sel.Send(events, event, nil),
			sel.Default(func() error { return errors.New("no room") }),
		)
		fmt.Println(event, err)
	}
	// Output:
	// first <nil>
	// second no room
}
