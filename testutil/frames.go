package testutil

import (
	"context"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
)

// An owner says whose code a frame is.
type owner int

const (
	user       owner = iota
	belay            // but for its tests and examples, which are the user's
	standard         // the standard library
	dependency       // from the module cache or a vendor directory
)

// A frame is one call in a stack.
type frame struct {
	function, file string
	line           int
	owner          owner
}

var (
	thisPackage = reflect.TypeFor[frame]().PkgPath()
	belayPrefix = path.Dir(thisPackage) + "/"

	// standardRoot is where the standard library's files are, or "" under -trimpath.
	standardRoot = func() string {
		f := runtime.FuncForPC(reflect.ValueOf(context.WithCancel).Pointer())
		file, _ := f.FileLine(f.Entry())
		return strings.TrimSuffix(file, "context/context.go")
	}()

	buildInfo = sync.OnceValue(func() *debug.BuildInfo {
		if info, ok := debug.ReadBuildInfo(); ok {
			return info
		}
		return &debug.BuildInfo{}
	})

	framesByPC sync.Map // of uintptr to *frame
)

func newFrame(function, file string, line int) *frame {
	f := &frame{function: function, file: file, line: line}
	switch {
	case strings.HasSuffix(file, "_test.go"), strings.HasPrefix(function, belayPrefix+"examples/"):
		f.owner = user
	case isBelay(function, file):
		f.owner = belay
	case isStandard(file):
		f.owner = standard
	case strings.Contains(file, "@v") || strings.Contains(file, "/vendor/"):
		f.owner = dependency
	}
	return f
}

// belayRoot is where Belay's files are.
var belayRoot = func() string {
	_, file, _, _ := runtime.Caller(0)
	return path.Dir(path.Dir(file)) + "/"
}()

// isBelay goes by the file as well as the name, since a closure of Belay's that
// was inlined into a user's function is named after that function.
func isBelay(function, file string) bool {
	rest, ok := strings.CutPrefix(file, belayRoot)
	if !ok {
		return false
	}
	dir, _, _ := strings.Cut(rest, "/")
	switch dir {
	case "examples":
		return false
	case "cancel", "future", "select", "stream", "pool", "middleware", "testutil":
		return true
	}
	return strings.HasPrefix(function, belayPrefix)
}

func isStandard(file string) bool {
	if standardRoot != "" {
		return strings.HasPrefix(file, standardRoot)
	}
	// Under -trimpath a file is named by its import path.
	first, _, _ := strings.Cut(file, "/")
	return !strings.Contains(first, ".") && !strings.Contains(file, "@v") &&
		!strings.HasPrefix(file, buildInfo().Main.Path+"/")
}

func frameAt(pc uintptr) *frame {
	if f, ok := framesByPC.Load(pc); ok {
		return f.(*frame)
	}
	at, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	f := newFrame(at.Function, at.File, at.Line)
	framesByPC.Store(pc, f)
	return f
}

// A stack lists calls, the innermost first.
type stack []*frame

// callers returns the stack of its caller, less skip frames.
func callers(skip int) stack {
	var pcs [64]uintptr
	s := make(stack, runtime.Callers(skip+2, pcs[:]))
	for i := range s {
		s[i] = frameAt(pcs[i])
	}
	return s
}

// throughUser returns s as far as the user's innermost frame, and that frame.
// If there is none it returns all of s and nil.
func (s stack) throughUser() (stack, *frame) {
	for i, f := range s {
		if f.owner == user {
			return s[:i+1], f
		}
	}
	return s, nil
}

// userCaller returns the user's innermost frame on this goroutine, or else the
// outermost frame.
func userCaller() *frame {
	s, _ := callers(1).throughUser()
	return s[len(s)-1]
}

// in tells whether f is a function of the package with that import path.
func (f *frame) in(pkg string) bool {
	rest, ok := strings.CutPrefix(f.function, pkg)
	return ok && strings.HasPrefix(rest, ".")
}

// name returns the function's name, with only the last element of its package.
func (f *frame) name() string { return path.Base(f.function) }

// A directory is that of the package under test, as the runtime spells it.
// Positions are relative to it, so they are the same on any machine.
type directory string

func testDirectory() directory {
	file := userCaller().file
	for _, f := range callers(1) {
		if strings.HasSuffix(f.file, "_test.go") {
			file = f.file
		}
	}
	return directory(path.Dir(file))
}

// position returns f's file:line.
func (d directory) position(f *frame) string {
	file := f.file
	if f.owner == user {
		if rel, err := filepath.Rel(string(d), file); err == nil {
			file = filepath.ToSlash(rel)
		}
	}
	return file + ":" + strconv.Itoa(f.line)
}

// String returns file:line with no directory, as package testing prints it.
func (f *frame) String() string {
	if f == nil {
		return ""
	}
	return path.Base(f.file) + ":" + strconv.Itoa(f.line)
}
