package why

import (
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
	if frame, _ := runtime.CallersFrames([]uintptr{pc}).Next(); !isLibrary(frame) {
		site = frame.File + ":" + strconv.Itoa(frame.Line)
	}
	sites.Store(pc, site)
	return site
}

// moduleDir is the prefix of the names of Belay's files.
var moduleDir = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/why/site.go")
}()

// isLibrary reports whether frame is in the Go runtime, or in a package of Belay that
// starts or cancels work for its caller. It goes by the file, because a closure takes the
// name of the function into which it is inlined.
func isLibrary(frame runtime.Frame) bool {
	file, inBelay := strings.CutPrefix(frame.File, moduleDir)
	if !inBelay {
		return strings.HasPrefix(frame.Function, "runtime.")
	}
	switch dir, _, _ := strings.Cut(file, "/"); dir {
	case "cancel", "future", "select", "stream", "pool", "middleware", "service", "internal":
		return !strings.HasSuffix(file, "_test.go")
	}
	return false
}
