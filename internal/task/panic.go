package task

import (
	"errors"
	"runtime/debug"
)

// ErrGoexit is the error of a function that called [runtime.Goexit].
var ErrGoexit = errors.New("future: task called runtime.Goexit")

// Guard calls fn. If fn panics, Guard calls onAbnormalExit with the recovered
// value. If fn calls [runtime.Goexit], Guard calls onAbnormalExit with nil, and
// the goroutine then continues to exit.
//
// fn's frames are still on the stack while onAbnormalExit runs, so [AsPanicError] and
// [Repanic] show where the panic happened.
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

// AsPanicError wraps a value from [Guard] in a future.PanicError. This package cannot
// import that type, so the caller supplies it as P. A value that is already a
// PanicError is returned unchanged, and so keeps its original stack.
func AsPanicError[P ~struct {
	Value any
	Stack []byte
}](recovered any) *P {
	if p, ok := recovered.(*P); ok && p != nil {
		return p
	}
	return &P{Value: recovered, Stack: debug.Stack()}
}

// Repanic resumes a panic that [Guard] recovered, and does nothing after a Goexit.
// Call it before waking other goroutines, which might otherwise end the program
// before the panic is printed.
func Repanic(recovered any) {
	if recovered != nil {
		panic(recovered)
	}
}
