// Package errtest has legal error values on which careless code panics. Only
// tests import it.
package errtest

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
)

type (
	sliceError   []string
	mapError     map[string]int
	funcError    func() string
	floatError   float64
	arrayError   [1]error
	wrapperError struct{ err error }
	opaqueError  struct{ err error }
	pointerError struct{ errs []error }
	phantomError struct {
		_    [0]pointerError // reflect.Value.Comparable overlooks this, but == panics
		code int
	}
)

func (sliceError) Error() string   { return "slice" }
func (mapError) Error() string     { return "map" }
func (e funcError) Error() string  { return e() }
func (floatError) Error() string   { return "float" }
func (arrayError) Error() string   { return "array" }
func (wrapperError) Error() string { return "wrapper" }
func (opaqueError) Error() string  { return "opaque" }
func (phantomError) Error() string { return "phantom" }

func (e wrapperError) Unwrap() error       { return e.err }
func (e opaqueError) Is(target error) bool { return errors.Is(e.err, target) }

func (e *pointerError) Error() string        { return e.errs[0].Error() }
func (e *pointerError) Unwrap() []error      { return e.errs }
func (e *pointerError) Is(target error) bool { return errors.Is(e.errs[0], target) }
func (e *pointerError) As(target any) bool   { return errors.As(e.errs[0], target) }

// Unusual returns, by name, errors that cannot be compared, that differ from
// themselves, or whose methods panic.
func Unusual() map[string]error {
	slice := sliceError{"a"}
	return map[string]error{
		"slice":                   slice,
		"nil slice":               sliceError(nil),
		"map":                     mapError{"a": 1},
		"function":                funcError(func() string { return "function" }),
		"NaN":                     floatError(math.NaN()),
		"slice in a struct":       wrapperError{slice},
		"slice in two structs":    wrapperError{wrapperError{sliceError{"b"}}},
		"slice in an array":       arrayError{slice},
		"Is method that compares": opaqueError{wrapperError{sliceError{"c"}}},
		"empty array of slices":   phantomError{code: 1},
		"empty array in a struct": wrapperError{phantomError{code: 2}},
		"nil pointer":             (*fs.PathError)(nil),
		"nil pointer with Is":     (*pointerError)(nil),
		"nil pointer to a struct": (*wrapperError)(nil),
		"wrapped nil pointer":     fmt.Errorf("open: %w", (*fs.PathError)(nil)),
	}
}
