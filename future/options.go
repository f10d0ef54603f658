package future

import "github.com/belay/belay/internal/arg"

// An Option changes how a [Scope] treats failures.
type Option func(*options)

type options struct {
	keepGoing     bool
	recoverPanics bool
	onError       func(error)
}

// KeepGoing keeps a failure from canceling the other tasks. The scope's error
// joins the first 100 failures and gives the number of the rest.
func KeepGoing() Option { return func(o *options) { o.keepGoing = true } }

// OnError makes the scope call fn with each failure as it happens. The failure
// does not cancel the other tasks and is not stored, which suits a scope that
// lives as long as a server. OnError overrides [KeepGoing].
//
// fn runs on the goroutine of the task that failed, before that task counts as
// finished, so several calls may run at once. It may call Cancel, but not Close
// or Shutdown.
func OnError(fn func(error)) Option {
	arg.NotNil("future.OnError", "fn", fn == nil)
	return func(o *options) { o.onError = fn }
}

// RecoverPanics turns a panic into a failure of type [*PanicError].
func RecoverPanics() Option { return func(o *options) { o.recoverPanics = true } }
