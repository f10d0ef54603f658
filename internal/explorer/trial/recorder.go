package trial

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/explorer/callsite"
)

// A recorder is the [testing.TB] that a scenario gets. It records failures
// instead of passing them on, because a real failure inside a bubble would stop
// the whole test. The methods that it does not override, such as Name and
// TempDir, are the real test's.
type recorder struct {
	testing.TB
	ctx    context.Context // set before the scenario starts
	output io.Writer       // likewise; if not nil, it is used instead of log

	mu          sync.Mutex // guards the fields below
	log         strings.Builder
	failure     *Failure
	skipped     bool
	finished    bool            // the result is final, so later failures and logs are dropped
	helpers     map[string]bool // the functions that called Helper
	cleanups    []func()
	finalChecks []func() // see CheckAtEnd
}

// recorderKey is the key of a recorder in its own Context. That finds the
// recorder even if the user has wrapped it in another TB.
type recorderKey struct{}

// CheckAtEnd arranges for check to be called at the end of the test t. In a
// trial, that is after the cleanups, once goroutines have had time to exit. In
// any other test, check is an ordinary cleanup.
func CheckAtEnd(t testing.TB, check func()) {
	t.Helper()
	if r, ok := t.Context().Value(recorderKey{}).(*recorder); ok {
		r.push(&r.finalChecks, check)
	} else {
		t.Cleanup(check)
	}
}

func (r *recorder) Context() context.Context { return r.ctx }

func (r *recorder) Log(args ...any)                 { r.print(fmt.Sprintln(args...)) }
func (r *recorder) Logf(format string, args ...any) { r.print(fmt.Sprintf(format, args...)) }
func (r *recorder) Output() io.Writer               { return (*logWriter)(r) }

func (r *recorder) Error(args ...any)                 { r.Log(args...); r.Fail() }
func (r *recorder) Errorf(format string, args ...any) { r.Logf(format, args...); r.Fail() }
func (r *recorder) Fatal(args ...any)                 { r.Log(args...); r.FailNow() }
func (r *recorder) Fatalf(format string, args ...any) { r.Logf(format, args...); r.FailNow() }
func (r *recorder) Skip(args ...any)                  { r.Log(args...); r.SkipNow() }
func (r *recorder) Skipf(format string, args ...any)  { r.Logf(format, args...); r.SkipNow() }

func (r *recorder) FailNow() { r.Fail(); runtime.Goexit() }

func (r *recorder) Fail() {
	r.record(Failure{Kind: Assertion, Signature: r.reportedFrame(callsite.Callers(1)).String()})
}

func (r *recorder) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure != nil
}

func (r *recorder) SkipNow() {
	r.mu.Lock()
	r.skipped = true
	r.mu.Unlock()
	runtime.Goexit()
}

func (r *recorder) Skipped() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.skipped
}

func (r *recorder) Helper() {
	caller := callsite.Caller(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.helpers == nil {
		r.helpers = map[string]bool{}
	}
	r.helpers[caller.Function] = true
}

func (r *recorder) Cleanup(fn func()) { r.push(&r.cleanups, fn) }

// Setenv calls the real test's Setenv, which panics if that test is parallel.
// The real test would undo the change only at its own end, so Setenv also undoes
// it at the end of the trial. Chdir does the same.
func (r *recorder) Setenv(key, value string) {
	r.restoreEnvAtCleanup(key)
	r.TB.Setenv(key, value)
}

func (r *recorder) Chdir(dir string) {
	old, err := os.Getwd()
	if err != nil {
		r.Fatal(err)
	}
	r.restoreEnvAtCleanup("PWD")
	r.TB.Chdir(dir)
	r.checkedCleanup(func() error { return os.Chdir(old) })
}

func (r *recorder) restoreEnvAtCleanup(key string) {
	if old, ok := os.LookupEnv(key); ok {
		r.checkedCleanup(func() error { return os.Setenv(key, old) })
	} else {
		r.checkedCleanup(func() error { return os.Unsetenv(key) })
	}
}

// checkedCleanup registers a cleanup whose error fails the trial.
func (r *recorder) checkedCleanup(fn func() error) {
	r.Cleanup(func() {
		if err := fn(); err != nil {
			r.Error(err)
		}
	})
}

func (r *recorder) push(list *[]func(), fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, fn)
}

// pop removes and returns the last function in list, or returns nil if it is empty.
func (r *recorder) pop(list *[]func()) (fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(*list); n > 0 {
		fn, *list = (*list)[n-1], (*list)[:n-1]
	}
	return fn
}

// record keeps only the first failure, since later ones usually follow from it.
// The exception is a trial that was slow and then never finished, which is
// better described as a deadlock.
func (r *recorder) record(f Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished && (r.failure == nil || r.failure.Kind == Slow && f.Kind == Deadlock) {
		r.failure = &f
	}
}

// finish stops recording, and returns the result.
func (r *recorder) finish() Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	return Result{Failure: r.failure, Skipped: r.skipped, Log: r.log.String()}
}
