package future

import "github.com/belay/belay/internal/arg"

// An Option changes how a [Scope] treats failures.
type Option func(*options)

type options struct {
	keepGoing     bool
	recoverPanics bool
	onError       func(error)
}

// KeepGoing makes failures cancel nothing. The scope's error joins the first 100
// and counts the rest.
func KeepGoing() Option { return func(o *options) { o.keepGoing = true } }

// OnError hands each failure to fn at once. The failure cancels nothing and is
// not kept, which suits a scope that lives as long as a server. It overrides
// [KeepGoing].
//
// fn runs on the goroutine of the task that failed, before that task counts as
// finished, so several calls may run at once. It may call Cancel, but not Close
// or Shutdown.
func OnError(fn func(error)) Option {
	arg.NotNil("future.OnError", "fn", fn == nil)
	return func(o *options) { o.onError = fn }
}

// RecoverPanics makes a panic a failure of type [*PanicError].
func RecoverPanics() Option { return func(o *options) { o.recoverPanics = true } }
