package web

import (
	"errors"
	"net/http"
	"slices"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// ErrSent is returned by a writer that is used after its response has ended.
// Under [Timeout], the request's body returns it too.
var ErrSent = errors.New("web: response already sent")

// An Error is a failure that may be shown to the client. It may be wrapped in
// other errors. The client receives only its Message, as plain text.
type Error struct {
	Status  int    // the response's status; 500 is used if it is not a final HTTP status
	Message string // the response's body; the status's standard text is used if it is empty
}

// Error returns the text that the client receives.
func (e *Error) Error() string {
	if e != nil && e.Message != "" {
		return e.Message
	}
	return http.StatusText(e.status())
}

// status returns the status to send. A nil e represents any failure that the
// client may not see, and has status 500.
func (e *Error) status() int {
	if e != nil && isFinal(e.Status) {
		return e.Status
	}
	return http.StatusInternalServerError
}

// isFinal reports whether status is valid and not informational.
func isFinal(status int) bool { return status >= http.StatusOK && status <= 999 }

// catch calls fn and returns its error, or its panic as a [*future.PanicError].
func catch(fn func() error) (err error) {
	task.Guard(
		func() { err = fn() },
		func(recovered any) { err = task.AsPanicError[future.PanicError](recovered) },
	)
	return err
}

// isAbort reports whether err is a panic with [http.ErrAbortHandler].
func isAbort(err error) bool {
	p, ok := await.AsType[*future.PanicError](err)
	return ok && await.Is(p, http.ErrAbortHandler)
}

// onlyWraps reports whether err is known, or wraps it and no other failure. A panic
// with known as its value is another failure.
func onlyWraps(err, known error) bool {
	if err == nil || known == nil {
		return false
	}
	if sameValue(err, known) {
		return true
	}
	if !await.Is(err, known) {
		return false
	}
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case *future.PanicError:
		return false
	case interface{ Unwrap() error }:
		return onlyWraps(await.Unwrap(err), known)
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(e.Unwrap(), func(inner error) bool { return !onlyWraps(inner, known) })
	}
	return true
}
