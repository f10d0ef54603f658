package main

import (
	"context"
	"os"

	"github.com/belay/belay/stream"
)

func main() {
	stream.NewReader(os.Stdin).ReadLine(context.Background())
	prompt(context.Background())
}

func prompt(ctx context.Context) {
	stream.NewReader(os.Stdin).ReadLine(ctx) // want "reader"
}
