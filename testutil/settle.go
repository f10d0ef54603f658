package testutil

import (
	"testing"
	"testing/synctest"

	sel "github.com/belay/belay/select"
)

// Pending stops the test if src has a result once everything has settled, that
// is, once every other goroutine is blocked. No virtual time passes.
//
// Like [Ready], it works only in a [Scenario] or a synctest bubble, and on one
// goroutine at a time.
func Pending[T any](t testing.TB, src sel.Source[T]) {
	t.Helper()
	switch v, ok, err := pollSettled(t, src); {
	case err != nil:
		t.Fatalf("want no result yet, but got the error: %v", err)
	case ok:
		t.Fatalf("want no result yet, but got %s", show(v))
	}
}

// Ready takes the value that src has once everything has settled. It stops the
// test if there is none, or if the result is an error. No virtual time passes.
func Ready[T any](t testing.TB, src sel.Source[T]) T {
	t.Helper()
	v, ok, err := pollSettled(t, src)
	switch {
	case err != nil:
		t.Fatalf("want a value, but got the error: %v", err)
	case !ok:
		t.Fatal("want a value, but everything has settled and there is none")
	}
	return v
}

// pollSettled polls for as long as src says that it is worth it, since a poll
// may itself start the work that gives a result.
func pollSettled[T any](t testing.TB, src sel.Source[T]) (v T, ok bool, err error) {
	t.Helper()
	if self().bubble == 0 {
		t.Fatal("Pending and Ready need virtual time: call them under testutil.Run or testutil.Explore")
	}
	const most = 10_000
	synctest.Wait()
	for range most {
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
	t.Fatalf("the source never settles: it asked to be polled again %d times in a row", most)
	return v, false, nil
}
