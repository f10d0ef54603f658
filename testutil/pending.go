package testutil

import (
	"testing"
	"testing/synctest"

	sel "github.com/belay/belay/select"
)

// Pending checks that src has no result yet. It waits until every other goroutine
// is blocked, and then stops the test if src has a value or an error. No virtual
// time passes.
//
// Pending and [Ready] work only in virtual time, not under [RealTime], and only
// one goroutine at a time may call them.
func Pending[T any](t testing.TB, src sel.Source[T]) {
	t.Helper()
	switch v, ok, err := pollWhenIdle(t, src); {
	case err != nil:
		t.Fatalf("want no result yet, but got the error: %v", err)
	case ok:
		t.Fatalf("want no result yet, but got %s", formatValue(v))
	}
}

// Ready checks that src has a value, and takes and returns it. It waits until
// every other goroutine is blocked, and then stops the test if src has no result
// or has an error. No virtual time passes.
func Ready[T any](t testing.TB, src sel.Source[T]) T {
	t.Helper()
	v, ok, err := pollWhenIdle(t, src)
	switch {
	case err != nil:
		t.Fatalf("want a value, but got the error: %v", err)
	case !ok:
		t.Fatal("want a value, but everything has settled and there is none")
	}
	return v
}

// pollWhenIdle polls src once every other goroutine is blocked, and reports
// whether it had a result. It polls again for as long as src asks it to, since a
// poll may itself start the work that produces the result.
func pollWhenIdle[T any](t testing.TB, src sel.Source[T]) (v T, ok bool, err error) {
	t.Helper()
	if !inBubble() {
		t.Fatal("Pending and Ready need virtual time: call them under testutil.Run or testutil.Explore, without RealTime")
	}
	const maxPolls = 10_000
	synctest.Wait()
	for range maxPolls {
		v, wait, err := src.Poll()
		if wait == nil {
			return v, true, err
		}
		synctest.Wait()
		select {
		case <-wait:
		default:
			return v, false, nil
		}
	}
	t.Fatalf("the source never settles: it asked to be polled again %d times in a row", maxPolls)
	return v, false, nil
}
