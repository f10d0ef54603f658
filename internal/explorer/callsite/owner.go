package callsite

import (
	"context"
	"os"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/belay/belay/internal/stack"
)

// An Owner says whose code a frame is.
type Owner int

// The owners of frames.
const (
	User       Owner = iota // includes Belay's own tests and examples
	Belay                   // includes the modules under contrib
	Standard                // the standard library
	Dependency              // in the module cache or a vendor directory
)

// BelayModule is the path of Belay's module.
const BelayModule = "github.com/belay/belay"

// A build says where the source files of a program were when it was compiled.
// Under -trimpath, files are named by module path and version instead.
type build struct {
	belayRoot    string // ends in a slash
	standardRoot string // ends in a slash; empty under -trimpath
	mainModule   string
}

var thisBuild = sync.OnceValue(func() build {
	var b build

	// This package's directory and its import path end in the same way, wherever
	// in the module the package is.
	_, file, _, _ := runtime.Caller(0)
	subdirectory := strings.TrimPrefix(reflect.TypeFor[build]().PkgPath(), BelayModule)
	b.belayRoot = strings.TrimSuffix(path.Dir(file), subdirectory) + "/"

	f := runtime.FuncForPC(reflect.ValueOf(context.WithCancel).Pointer())
	file, _ = f.FileLine(f.Entry())
	b.standardRoot = strings.TrimSuffix(file, "context/context.go")

	if info, ok := debug.ReadBuildInfo(); ok {
		b.mainModule = info.Main.Path
	}
	return b
})

// owner decides mainly by f's file. The function's name can mislead: when the
// compiler inlines a function, it names the closures in it after the caller.
func (b build) owner(f stack.Frame) Owner {
	relative, inCheckout := strings.CutPrefix(f.File, b.belayRoot)
	hasBelayName := strings.HasPrefix(f.Function, BelayModule+"/")
	switch {
	case strings.HasSuffix(f.File, "_test.go"):
		return User
	case inCheckout && (hasDirectory(relative, "examples") || hasDirectory(relative, "testdata")):
		return User
	case inCheckout && (hasBelayName || strings.HasPrefix(relative, "contrib/") || !b.inNestedModule(relative)):
		return Belay
	case b.isStandard(f.File):
		return Standard
	case strings.Contains(f.File, BelayModule+"/contrib/"), strings.HasPrefix(f.Function, BelayModule+"/contrib/"):
		return Belay // a module of its own, so it need not be under belayRoot
	case strings.Contains(f.File, "@v"), hasDirectory(f.File, "vendor"):
		return Dependency
	}
	return User
}

// hasDirectory reports whether any directory in the path of file has that name.
func hasDirectory(file, name string) bool { return strings.Contains("/"+file, "/"+name+"/") }

// inNestedModule reports whether a file, named relative to belayRoot, belongs to
// another module that someone keeps inside a checkout of Belay.
func (b build) inNestedModule(relative string) bool {
	for dir := path.Dir(relative); dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, err := os.Stat(b.belayRoot + dir + "/go.mod"); err == nil {
			return true
		}
	}
	return false
}

func (b build) isStandard(file string) bool {
	if b.standardRoot != "" {
		return strings.HasPrefix(file, b.standardRoot)
	}
	// The first element of a standard package's import path has no dot. That may
	// also be true of the main module, or of a module that is replaced.
	first, _, _ := strings.Cut(file, "/")
	return !strings.Contains(first, ".") && !strings.Contains(file, "@v") && !strings.HasPrefix(file, b.mainModule+"/")
}
