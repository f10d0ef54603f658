package testutil

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// The kinds of [Failure].
const (
	kindAssertion = "assertion"
	kindPanic     = "panic"
	kindLeak      = "leak"
	kindDeadlock  = "deadlock"
	kindSlow      = "slow"
)

// A fault is what went wrong in one run.
type fault struct {
	kind, message string
	likeness      string // the same for runs that fail alike
}

// A recorder is the [testing.TB] of one run. A real failure inside a bubble
// would stop the whole test, so it keeps failures for later. What it does not
// override, such as Name and TempDir, is the real test's.
type recorder struct {
	testing.TB
	ctx context.Context // set before the scenario starts

	mu       sync.Mutex
	live     io.Writer // if not nil, takes the log as it is written
	log      strings.Builder
	fault    *fault // the first, since the rest tend to follow from it
	skipped  bool
	closed   bool // the verdict is in, and stragglers are ignored
	helpers  map[string]bool
	cleanups []func()
	checks   []func() // run last, when everything has had time to end
}

// recorderKey finds the recorder from its Context, even behind a wrapped TB.
type recorderKey struct{}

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
	r.record(fault{kind: kindAssertion, likeness: r.caller().String()})
}

func (r *recorder) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault != nil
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
	var pc [1]uintptr
	runtime.Callers(2, pc[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.helpers == nil {
		r.helpers = map[string]bool{}
	}
	r.helpers[frameAt(pc[0]).function] = true
}

func (r *recorder) Cleanup(fn func()) { r.push(&r.cleanups, fn) }

// Setenv and Chdir are the real test's, which refuses them if it is parallel. But
// it would undo them only at its own end, and the next run must start afresh.
func (r *recorder) Setenv(key, value string) {
	r.restoreLater(key)
	r.TB.Setenv(key, value)
}

func (r *recorder) Chdir(dir string) {
	old, err := os.Getwd()
	if err != nil {
		r.Fatal(err)
	}
	r.restoreLater("PWD")
	r.TB.Chdir(dir)
	r.undo(func() error { return os.Chdir(old) })
}

func (r *recorder) restoreLater(key string) {
	if old, ok := os.LookupEnv(key); ok {
		r.undo(func() error { return os.Setenv(key, old) })
	} else {
		r.undo(func() error { return os.Unsetenv(key) })
	}
}

func (r *recorder) undo(fn func() error) {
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

// pop returns the function pushed last, or nil.
func (r *recorder) pop(list *[]func()) (fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(*list); n > 0 {
		fn, *list = (*list)[n-1], (*list)[:n-1]
	}
	return fn
}

// caller returns the user's innermost frame that is not a helper's, or else the
// outermost that is. It returns nil if the user has no frame on this goroutine.
func (r *recorder) caller() (found *frame) {
	calls := callers(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range calls {
		if f.owner == user {
			if found = f; !r.helpers[f.function] {
				break
			}
		}
	}
	return found
}

// ownFrames matches the lines of testify's "Error Trace" that lie below the scenario.
var ownFrames = regexp.MustCompile(`(?m)\n\t +\t+(` + regexp.QuoteMeta(belayRoot) +
	`(testutil/[a-z]+|internal/task/fault)\.go|.*runtime/asm_\w+\.s):\d+$`)

func (r *recorder) print(text string) {
	text = ownFrames.ReplaceAllString(strings.TrimSuffix(text, "\n"), "")
	text = strings.ReplaceAll(text, "\n", "\n    ") + "\n"
	if f := r.caller(); f != nil {
		text = f.String() + ": " + text
	}
	_, _ = io.WriteString(r.Output(), text) // it does not fail
}

// record keeps f if it is the first fault. A run that was slow and then never
// finished is better described by the latter.
func (r *recorder) record(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed && (r.fault == nil || r.fault.kind == kindSlow && f.kind == kindDeadlock) {
		r.fault = &f
	}
}

// close ends the recording. The fields that hold the verdict change no more.
func (r *recorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

type logWriter recorder

// maxLog bounds the log that is kept of one run.
const maxLog = 64 << 10

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed:
	case w.live != nil:
		return w.live.Write(p)
	case w.log.Len() > maxLog:
		// The end of a log is the part that says what went wrong.
		tail := w.log.String()[w.log.Len()-maxLog/2:]
		_, tail, _ = strings.Cut(tail, "\n")
		w.log.Reset()
		w.log.WriteString("...\n" + tail)
		fallthrough
	default:
		w.log.Write(p)
	}
	return len(p), nil
}
