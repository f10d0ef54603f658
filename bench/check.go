package main

import "fmt"

// A trial that fails or computes the wrong thing has no figure worth printing,
// and may be on any goroutine, so these panic.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("wrong result: got %v, want %v", got, want))
	}
}
