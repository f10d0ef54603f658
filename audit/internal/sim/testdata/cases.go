// Package cases calls possible where a run must get to, and impossible where none may.
package cases

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

var possible, impossible func()

func integersAndFlags(ctx context.Context, n int, on bool) {
	if n > 3 && on {
		if n < 2 || !on {
			impossible()
		}
		possible()
	}
	sum := 0
	for i := range 4 {
		sum += i
	}
	if sum != 6 {
		impossible()
	}
}

func defersRunInReverseAndOnlyIfReached(ctx context.Context, armed bool) {
	step := 0
	defer func() {
		if armed && step != 1 || !armed && step != 0 {
			impossible()
		}
		possible()
	}()
	if armed {
		defer func() { step++ }()
	}
}

type pair struct {
	left, right int
	inner       struct{ ready chan int }
}

func structsAreCopied(ctx context.Context) {
	a := pair{left: 1}
	a.inner.ready = make(chan int, 1)
	b := a
	b.left = 2
	b.inner.ready <- 7
	if a.left != 1 || b.right != 0 || <-a.inner.ready != 7 {
		impossible()
	}
	possible()
}

func aCancelLasts(ctx context.Context, work func(context.Context) error) {
	child, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	<-ctx.Done()
	if err := work(child); err == nil || errors.Is(err, io.EOF) {
		impossible()
	}
	if work(context.WithoutCancel(child)) == nil {
		possible()
	}
}

func aDeadlineSparesTheParent(ctx context.Context) {
	child, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	if <-child.Done(); ctx.Err() == nil {
		possible()
	}
}

func aCancelCanFallBetweenTwoSteps(ctx context.Context) {
	var left atomic.Bool
	go func() {
		if ctx.Err() == nil && left.Load() {
			possible()
		}
	}()
	<-ctx.Done()
	left.Store(true)
}

func waitsAreReal(ctx context.Context) {
	var wg sync.WaitGroup
	done := false
	wg.Go(func() { done = true })
	if wg.Wait(); !done {
		impossible()
	}
	possible()
	<-make(chan int)
	impossible()
}

func whatEscapesIsUnknown(ctx context.Context, give func(chan int, *bool)) {
	ch, flag := make(chan int), false
	give(ch, &flag)
	if <-ch; flag {
		possible()
	}
}

func unknownJudgesOfTheCancelEndTheRun(ctx context.Context, transient func(error) bool) {
	<-ctx.Done()
	if transient(ctx.Err()) {
		impossible()
	}
}

type box[T any] struct{ value T }

func (b *box[T]) get() T { return b.value }

func genericsAndMethodValues(ctx context.Context) {
	var getter interface{ get() int } = &box[int]{5}
	if get := getter.get; get() != 5 {
		impossible()
	}
	possible()
}
