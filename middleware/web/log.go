package web

import (
	"log"
	"net/http"
	"path"
	"reflect"
	"runtime"
	"strings"
)

// serverOf returns the server that received r, or nil.
func serverOf(r *http.Request) *http.Server {
	s, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	return s
}

// logf writes to the log of the server that received r.
func logf(r *http.Request, format string, args ...any) {
	logger := log.Default()
	if s := serverOf(r); s != nil && s.ErrorLog != nil {
		logger = s.ErrorLog
	}
	logger.Printf(format, args...)
}

// logMisuse logs a handler's misuse of its writer, as net/http's HTTP/1 server
// does. If the call were passed on, the server would name this package as the
// caller.
func logMisuse(r *http.Request, misuse string) {
	if r.ProtoMajor != 1 || serverOf(r) == nil {
		return
	}
	thisPackage := reflect.TypeFor[App]().PkgPath() + "."
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, thisPackage) && !strings.HasPrefix(frame.Function, "net/http.") {
			logf(r, "http: %s from %s (%s:%d)", misuse, frame.Function, path.Base(frame.File), frame.Line)
			return
		}
	}
}
