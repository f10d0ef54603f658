package why

import (
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// CallSite returns the file and line of the innermost call on this goroutine that is
// outside Belay's runtime packages, or "" if there is none. It does not look at the
// innermost skip callers, which the caller knows to be Belay's own. It is quickest if the
// next one is the user's.
func CallSite(skip int) string {
	var pc [1]uintptr
	if site := firstSite(pc[:runtime.Callers(skip+2, pc[:])]); site != "" {
		return site
	}
	return DistantCallSite(skip + 1)
}

// DistantCallSite is like [CallSite], but quicker if the user's call is not the next one.
func DistantCallSite(skip int) string {
	var pcs [24]uintptr
	for _, depth := range [...]int{2, len(pcs)} { // each frame is expensive to read
		if site := firstSite(pcs[:runtime.Callers(skip+2, pcs[:depth])]); site != "" {
			return site
		}
	}
	return ""
}

func firstSite(pcs []uintptr) string {
	for _, pc := range pcs {
		if site := siteAt(pc); site != "" {
			return site
		}
	}
	return ""
}

// sites caches the results of siteAt. The size of the program bounds it.
var sites sync.Map

// siteAt returns the file and line of pc, or "" if it is not in the user's code.
func siteAt(pc uintptr) string {
	if site, ok := sites.Load(pc); ok {
		return site.(string)
	}
	var site string
	if frame, _ := runtime.CallersFrames([]uintptr{pc}).Next(); !isLibrary(frame.Function) {
		site = frame.File + ":" + strconv.Itoa(frame.Line)
	}
	sites.Store(pc, site)
	return site
}

var modulePrefix = strings.TrimSuffix(reflect.TypeFor[Key]().PkgPath(), "internal/why")

// isLibrary reports whether the function with the given full name belongs to the Go
// runtime, or to a package of Belay that starts or cancels work for its caller.
func isLibrary(function string) bool {
	name, inBelay := strings.CutPrefix(function, modulePrefix)
	pkg, _, _ := strings.Cut(name, ".")
	if !inBelay {
		return pkg == "runtime"
	}
	switch top, _, _ := strings.Cut(pkg, "/"); top {
	case "cancel", "future", "select", "stream", "pool", "middleware", "service", "internal":
		return !strings.HasSuffix(pkg, "_test")
	}
	return false
}
