package main

import "fmt"

// These functions panic, because a trial that fails or computes a wrong result has
// no figure worth printing, and may be running on any goroutine.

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
