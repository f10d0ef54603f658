// Package arg panics on a programmer's mistake, in one wording for all of
// Belay. Each call names the function, with its package, and the argument.
package arg

import "fmt"

// NotNil panics if isNil is true. It takes the comparison, not the value,
// because a nil function inside an interface is no longer nil.
func NotNil(call, name string, isNil bool) {
	if isNil {
		panic(call + ": " + name + " is nil")
	}
}

// Positive panics if n is below 1.
func Positive[N ~int | ~int64](call, name string, n N) {
	if n < 1 {
		panic(fmt.Sprintf("%s: %s must be positive, not %v", call, name, n))
	}
}

// NotNegative panics if n is below 0. It is for settings whose zero has a meaning.
func NotNegative[N ~int | ~int64](call, name string, n N) {
	if n < 0 {
		panic(fmt.Sprintf("%s: %s must not be negative, but is %v", call, name, n))
	}
}
