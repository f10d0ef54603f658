package fix

import (
	"context"
	"os"
)

func lone(ctx context.Context, f func() int) int {
	out := make(chan int)
	go func() { out <- f() }() // want "never ends"
	select {
	case n := <-out:
		return n
	case <-ctx.Done():
		return 0
	}
}

// Room for the send would trade the goroutine's leak for the file's.
func closable(ctx context.Context, f func() *os.File) *os.File {
	out := make(chan *os.File)
	go func() { out <- f() }() // want "never ends"
	select {
	case file := <-out:
		return file
	case <-ctx.Done():
		return nil
	}
}
