package registry

import (
	"cmp"
	"context"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Name is what is known of a task's function.
//
// A function such as future.Timeout returns a closure, whose own name would say nothing,
// and Go has no way to look inside a closure. So such a wrapper accepts a *Name in place
// of a context. It then fills in the Name, and runs nothing. Only functions in a file
// that has called [DeclareWrappers] are ever called in that way.
type Name struct {
	context.Context // always nil

	Func  string // the name of the user's function, inside any wrappers
	Given string // the outermost name that the user gave, if any

	// Inner means that Given applies to a part of the task, such as each attempt of a
	// Retry, which gets an entry of its own.
	Inner bool
}

// String returns the name by which to report a failure.
func (n Name) String() string { return cmp.Or(n.Given, n.Func) }

// AsInner returns n with Inner set.
func (n Name) AsInner() Name {
	n.Inner = true
	return n
}

// NameOf returns the name of fn.
func NameOf[T any](fn func(context.Context) (T, error)) Name {
	f := funcAt(Code(fn))
	if !f.isWrapper {
		return Name{Func: f.name}
	}
	n := new(Name)
	_, _ = fn(n)
	return *n
}

// Code returns the address of the code of the function fn, for [NameAt].
func Code(fn any) uintptr { return reflect.ValueOf(fn).Pointer() }

// NameAt returns the name of the function whose code is at pc. It does not look inside
// wrappers.
func NameAt(pc uintptr) Name { return Name{Func: funcAt(pc).name} }

// wrapperFiles does not change after initialization.
var wrapperFiles []string

// DeclareWrappers declares that every function in the caller's file that can become a
// task is a wrapper, as described at [Name]. It must be called during initialization.
// Wrappers are recognized by their file because inlining changes a closure's name.
func DeclareWrappers() {
	_, file, _, _ := runtime.Caller(1)
	wrapperFiles = append(wrapperFiles, file)
}

// Rename lists the tasks that run fn under name, for a function of Belay's whose own name
// would mean nothing to the user. It must be called during initialization. fn must not be
// a closure, of which inlining makes copies.
func Rename(fn any, name string) { functions.Store(Code(fn), &function{name: name}) }

type function struct {
	name      string
	isWrapper bool
}

// functions caches the results of funcAt. The size of the program bounds it.
var functions sync.Map

func funcAt(pc uintptr) *function {
	if f, ok := functions.Load(pc); ok {
		return f.(*function)
	}
	code := runtime.FuncForPC(pc)
	file, _ := code.FileLine(pc)
	name := strings.TrimSuffix(code.Name(), "-fm") // the suffix of a method value
	f := &function{name: name[strings.LastIndexByte(name, '/')+1:], isWrapper: slices.Contains(wrapperFiles, file)}
	functions.Store(pc, f)
	return f
}
