package inject

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
	"github.com/belay/belay/internal/stack"
)

var (
	// runsUntilCanceled matches the functions for which, by convention, a cancel is
	// the normal way to stop.
	runsUntilCanceled = regexp.MustCompile(`^(?i:run|serve|start|listen|watch|loop|consume|poll|work|subscribe|shutdown|stop|close)(?:Context|Server|Workers?|With\w+)?$|(?:Loop|Serve|Forever)$`)

	// documentsCancel matches a doc comment that says what a cancel makes the function
	// return, or that lists the only causes of an error.
	documentsCancel = regexp.MustCompile(`(?is)\buntil\b[^.]*\b(ctx|context)\b|\b(ctx|context|cancel\w*)\b[^.]*\b(nil|so far|partial|no error|not an error|normal\w*|clean\w*)\b|\b(nil|so far|partial|best.effort)\b[^.]*\b(ctx|context|cancel\w*)\b|\berror\b[^.]*\bonly\b|\bonly\b[^.]*\berror\b`)
)

// returnedSilently reports whether the chosen call was canceled, and gave no sign of it.
func (r *run) returnedSilently() bool {
	o := r.returned
	return o != nil && o.Canceled && !o.Expired && o.Succeeded && !o.HoldsFailure
}

// silentFault returns a fault if the canceled call returned a nil error and the
// test then failed. [confirmation.silent] decides whether the one caused the other.
func (r *run) silentFault() *fault {
	if !r.returnedSilently() || r.result == nil || r.passed() || r.result.Skipped || r.laterError || r.keepsContext() {
		return nil
	}
	decl, frames := r.callee()
	if decl == nil || documentsCancel.MatchString(decl.Doc.Text()) ||
		!r.entries[r.plan.Call].returnsValue && runsUntilCanceled.MatchString(decl.Name.Name) {
		return nil
	}
	at := r.position(decl.Name.Pos())
	// The functions between this one and the await point may have been reported already.
	places := []position{at}
	for _, f := range frames {
		if inner := r.function(positionOf(f)); inner != nil && r.owner(f) == moduleCode {
			places = append(places, r.position(inner.Name.Pos()))
		}
	}
	return &fault{
		kind:      kindSilent,
		at:        at,
		message:   fmt.Sprintf("%s returns a nil error when it is cut short, and %s finds its result wrong", decl.Name.Name, r.test.name),
		stack:     frames,
		places:    places,
		isCertain: true,
	}
}

// statusDiffers reports whether got has a boolean or an enumerated value that want
// does not have in the same field.
func (src *source) statusDiffers(got, want *protocol.Outcome) bool {
	return slices.ContainsFunc(got.Statuses, func(s protocol.Status) bool {
		return !slices.Contains(want.Statuses, s) && (s.Type == "bool" || src.hasConstants(s.Type))
	})
}

// hasConstants reports whether the user's code declares constants of the named type.
func (src *source) hasConstants(name string) bool {
	for _, f := range src.prog.Files {
		if scope := f.Types.Scope(); strings.HasPrefix(name, f.Types.Path()+".") {
			return slices.ContainsFunc(scope.Names(), func(id string) bool {
				c, ok := scope.Lookup(id).(*types.Const)
				return ok && typeName(c.Type()) == name
			})
		}
	}
	return false
}

// keepsContext reports whether the chosen call's context is still in use after it
// returns. Canceling it then rightly stops whatever the call started.
func (r *run) keepsContext() bool {
	return slices.ContainsFunc(r.test.baseline.result.Reached, func(reach protocol.Reach) bool {
		return reach.Call == r.plan.Call && reach.AfterReturn
	})
}

// callee returns the module's function that the chosen call ran, or nil, and the
// user's frames at the cancel.
func (r *run) callee() (*ast.FuncDecl, []stack.Frame) {
	g := r.parseStack(r.choice.Stack)
	if g == nil || r.sites[r.plan.Site] == nil {
		return nil, nil
	}
	if fn := r.entries[r.plan.Call].callee; fn != nil && r.isModules(fn) {
		if decl := r.function(r.position(fn.Pos())); decl != nil {
			return decl, g.user
		}
	}
	// The call is through an interface or a variable.
	end := slices.IndexFunc(g.calls, func(f stack.Frame) bool { return strings.HasSuffix(f.Function, protocol.LabeledFunction) })
	for _, f := range slices.Backward(g.calls[:max(end, 0)]) {
		switch r.owner(f) {
		case moduleCode:
			return r.function(positionOf(f)), g.user
		case testCode:
			return nil, nil
		}
	}
	return nil, nil
}
