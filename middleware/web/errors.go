package web

import (
	"errors"
	"log"
	"net/http"
	"slices"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// ErrSent is the error of using a writer, or under [Timeout] a request's body,
// when the response is over.
var ErrSent = errors.New("web: response already sent")

// An Error is a failure that the client may hear about. It may be wrapped; the
// client gets only its Message, as plain text.
type Error struct {
	Status  int    // 500 if it is not a final HTTP status
	Message string // the status's standard text if empty
}

// Error returns the text that the client gets.
func (e *Error) Error() string {
	if e != nil && e.Message != "" {
		return e.Message
	}
	return http.StatusText(e.status())
}

// status is 500 for a nil e, which stands for any failure that is not public.
func (e *Error) status() int {
	if e != nil && isFinal(e.Status) {
		return e.Status
	}
	return http.StatusInternalServerError
}

// isFinal tells whether net/http takes status as the end of the headers.
func isFinal(status int) bool { return status >= http.StatusOK && status <= 999 }

// catch calls fn and turns its panic into a [*future.PanicError].
func catch(fn func() error) (err error) {
	task.Guard(
		func() { err = fn() },
		func(recovered any) { err = task.Caught[future.PanicError](recovered) },
	)
	return err
}

// isAbort tells whether err is a panic with [http.ErrAbortHandler].
func isAbort(err error) bool {
	p, ok := errors.AsType[*future.PanicError](err)
	return ok && errors.Is(p, http.ErrAbortHandler)
}

// repeats tells whether err says what known does and nothing else. It may wrap
// known, but not join it to another failure, and not be a panic with it.
func repeats(err, known error) bool {
	if known == nil || !await.Is(err, known) {
		return false
	}
	if alike(err, known) {
		return true
	}
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case *future.PanicError:
		return false
	case interface{ Unwrap() error }:
		return repeats(err.Unwrap(), known)
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(inner error) bool { return !repeats(inner, known) })
	}
	return true
}

// logf logs where the server of r does.
func logf(r *http.Request, format string, args ...any) {
	logger := log.Default()
	if s, _ := r.Context().Value(http.ServerContextKey).(*http.Server); s != nil && s.ErrorLog != nil {
		logger = s.ErrorLog
	}
	logger.Printf(format, args...)
}
