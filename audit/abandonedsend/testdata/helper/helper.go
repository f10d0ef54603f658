package helper

import (
	"testing"
	"time"
)

func Within(t *testing.T, f func() int) {
	done := make(chan int)
	go func() { done <- f() }() // want "^unsure: nobody"
	select {
	case <-done:
	case <-time.After(time.Second):
		t.Error("too slow")
	}
}
