package task

import (
	"errors"
	"runtime/debug"
)

// ErrGoexit is the error of a function that called [runtime.Goexit].
var ErrGoexit = errors.New("future: task called runtime.Goexit")

// Guard calls fn. If fn does not return, Guard calls broke: with the recovered
// value after a panic, and with nil after a [runtime.Goexit], which then goes on
// ending the goroutine.
//
// broke runs on top of fn's frames, so [Caught] and [Crash] show their stack.
func Guard(fn func(), onAbnormalExit func(recovered any)) {
	returned := false
	defer func() {
		if !returned {
			onAbnormalExit(recover())
		}
	}()
	fn()
	returned = true
}

// Caught wraps a value from [Guard] in a future.PanicError, which this package
// cannot import and so takes as P. A panic that is being passed on keeps its
// first stack.
func Caught[P ~struct {
	Value any
	Stack []byte
}](recovered any) *P {
	if p, ok := recovered.(*P); ok && p != nil {
		return p
	}
	return &P{Value: recovered, Stack: debug.Stack()}
}

// Crash lets a panic from [Guard] go on like any goroutine's, and returns after
// a Goexit. Call it before waking anyone, who might end the program first.
func Crash(recovered any) {
	if recovered != nil {
		panic(recovered)
	}
}
