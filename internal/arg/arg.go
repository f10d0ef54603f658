// Package arg checks arguments. It panics on a programmer's mistake, with messages
// of the same form throughout Belay. In each function, call is the name of the
// function being checked, with its package, and name is the name of the argument.
package arg

import "fmt"

// NotNil panics if isNil is true. It takes the result of the comparison instead of
// the value, because an interface that holds a nil function is not nil.
func NotNil(call, name string, isNil bool) {
	if isNil {
		panic(call + ": " + name + " is nil")
	}
}

// Positive panics if n is less than 1.
func Positive[N ~int | ~int64](call, name string, n N) {
	if n < 1 {
		panic(fmt.Sprintf("%s: %s must be positive, not %v", call, name, n))
	}
}

// NotNegative panics if n is less than 0. It is for settings in which 0 has a
// meaning.
func NotNegative[N ~int | ~int64](call, name string, n N) {
	if n < 0 {
		panic(fmt.Sprintf("%s: %s must not be negative, but is %v", call, name, n))
	}
}
