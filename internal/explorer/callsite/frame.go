// Package callsite finds the user's code in a stack. The explorer names await
// points, failed assertions and leaked goroutines by lines of that code, and
// leaves out the frames of Belay, the standard library and other modules.
package callsite

import (
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/stack"
)

// A Frame is one call in a stack, and whose code it is.
type Frame struct {
	stack.Frame
	Owner Owner
}

func newFrame(f stack.Frame) *Frame { return &Frame{f, thisBuild().owner(f)} }

// InPackage reports whether f is a function of the package with that import path.
func (f *Frame) InPackage(importPath string) bool {
	rest, ok := strings.CutPrefix(f.Function, importPath)
	return ok && strings.HasPrefix(rest, ".")
}

// IsMarker reports whether f is one of the functions that "belay test" adds to
// the user's code to mark its await points.
func (f *Frame) IsMarker() bool { return strings.Contains(f.Function, "._belayMark") }

// Name returns the function's name, with only the last element of its package's
// import path.
func (f *Frame) Name() string { return path.Base(f.Function) }

// String returns file:line without the directory, as package testing prints it.
// It returns "" if f is nil.
func (f *Frame) String() string {
	if f == nil {
		return ""
	}
	return path.Base(f.File) + ":" + strconv.Itoa(f.Line)
}

// framesByPC maps a program counter to its *Frame. So the same call always has
// the same *Frame, which other maps can use as a key.
var framesByPC sync.Map

func frameAt(pc uintptr) *Frame {
	f, ok := framesByPC.Load(pc)
	if !ok {
		at, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		f, _ = framesByPC.LoadOrStore(pc, newFrame(stack.Frame{Function: at.Function, File: at.File, Line: at.Line}))
	}
	return f.(*Frame)
}

// Caller returns one frame of the calling goroutine. As in [runtime.Caller], a
// skip of 0 means the function that called Caller.
func Caller(skip int) *Frame {
	var pc [1]uintptr
	runtime.Callers(skip+2, pc[:])
	return frameAt(pc[0])
}

// UserCaller returns the user's innermost frame on the calling goroutine, or the
// outermost frame if none is the user's.
func UserCaller() *Frame {
	s, _ := Callers(1).ThroughUser()
	return s[len(s)-1]
}

// A Stack is a list of calls, the innermost first.
type Stack []*Frame

// Callers returns up to 64 frames of the calling goroutine, starting with the
// one that [Caller] would return.
func Callers(skip int) Stack {
	var pcs [64]uintptr
	s := make(Stack, runtime.Callers(skip+2, pcs[:]))
	for i := range s {
		s[i] = frameAt(pcs[i])
	}
	return s
}

// NewStack returns the Stack for calls that were read from a dump or a profile.
func NewStack(calls []stack.Frame) Stack {
	s := make(Stack, len(calls))
	for i, f := range calls {
		s[i] = newFrame(f)
	}
	return s
}

// ThroughUser returns the part of s that ends with the user's innermost frame,
// and that frame. If no frame is the user's, it returns all of s and nil.
func (s Stack) ThroughUser() (Stack, *Frame) {
	for i, f := range s {
		if f.Owner == User {
			return s[:i+1], f
		}
	}
	return s, nil
}

// AfterUser returns the part of s that follows the user's outermost frame: the
// calls that led to the user's code. It returns nil if no frame is the user's.
func (s Stack) AfterUser() Stack {
	for i, f := range slices.Backward(s) {
		if f.Owner == User {
			return s[i+1:]
		}
	}
	return nil
}
