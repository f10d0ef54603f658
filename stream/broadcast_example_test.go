package stream_test

import (
	"context"
	"fmt"
	"io"

	"github.com/belay/belay/stream"
)

func ExampleBroadcast() {
	ctx := context.Background()
	prices := stream.NewBroadcast[int](2)
	slow := prices.Subscribe()
	defer slow.Close()

	for price := 100; price < 105; price++ {
		_ = prices.Send(price) // it fails only after Close
	}
	prices.Close()

	for {
		switch price, err := slow.Next(ctx); {
		case err == io.EOF:
			return
		case err != nil:
			fmt.Println(err)
		default:
			fmt.Println(price)
		}
	}
	// Output:
	// stream: subscriber fell behind and missed 3 values
	// 103
	// 104
}

func ExampleWatch() {
	ctx := context.Background()
	logLevel := stream.NewWatch("info")
	levels := logLevel.Subscribe()
	defer levels.Close()
	fmt.Println(levels.Next(ctx))

	logLevel.Store("warn")
	logLevel.Store("debug")
	fmt.Println(levels.Next(ctx))
	// Output:
	// info <nil>
	// debug <nil>
}
