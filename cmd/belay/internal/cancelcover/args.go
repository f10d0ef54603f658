package cancelcover

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The flags of go test. To find the packages among the arguments one must know
// which flags take a value.
var (
	// These say what gets built, so go list needs them too.
	buildValueFlags = strings.Fields(`asmflags buildmode compiler gccgoflags gcflags installsuffix
		ldflags mod modfile p pgo pkgdir tags toolexec`)
	buildBoolFlags = strings.Fields(`asan buildvcs linkshared modcacherw msan race trimpath`)

	otherValueFlags = strings.Fields(`C bench benchtime blockprofile blockprofilerate count covermode
		coverpkg coverprofile cpu cpuprofile debug-actiongraph debug-runtime-trace debug-trace exec fuzz
		fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction o
		outputdir overlay parallel run shuffle skip timeout trace vet`)
	otherBoolFlags = strings.Fields(`a artifacts benchmem c cover failfast fullpath json n short v work x`)

	// These turn on statement coverage. The cover tool reads the files on disk,
	// not an overlay, and so it would undo the rewrite.
	coverFlags = strings.Fields(`cover covermode coverpkg coverprofile`)
)

// An invocation is a command line, taken apart as go test does it.
type invocation struct {
	help     bool
	dir      string            // from -C
	start    int               // where the arguments after -C begin
	packages []string          // the patterns
	build    []string          // the flags for go list
	test     []string          // the arguments for go test, less -C, -overlay and coverFlags
	env      []string          // for every run of the go command
	values   map[string]string // of the flags that go test knows
}

func parseArgs(args []string) *invocation {
	inv := &invocation{values: map[string]string{}}
	var (
		listClosed bool // no more packages can come
		maybeValue bool // the last argument was an unknown flag with no "="
	)
	for i := 0; i < len(args); i++ {
		first, arg := i, args[i]
		name, value, hasValue := splitFlag(arg)
		afterUnknown := maybeValue
		maybeValue = false
		takesValue := slices.Contains(buildValueFlags, name) || slices.Contains(otherValueFlags, name)
		switch {
		case arg == "--", name == "args" && !hasValue, name == "" && listClosed && !afterUnknown:
			inv.test = append(inv.test, args[i:]...) // for the test binary
			return inv
		case name == "":
			if !listClosed {
				inv.packages = append(inv.packages, arg)
			}
			inv.test = append(inv.test, arg)
			continue
		case name == "h", name == "help":
			inv.help = true
		case takesValue && !hasValue && i+1 == len(args):
			inv.test = append(inv.test, arg) // for go test to refuse
			return inv
		case takesValue && !hasValue:
			i++
			inv.values[name] = args[i]
		case hasValue && (takesValue || isBoolFlag(name)):
			inv.values[name] = value
		case isBoolFlag(name):
			inv.values[name] = "true"
		default:
			listClosed, maybeValue = true, !hasValue
		}
		listClosed = listClosed || len(inv.packages) > 0

		switch {
		case name == "C" && first == 0: // anywhere else, go test refuses it
			inv.dir, inv.start = inv.values[name], i+1
		case name == "overlay", slices.Contains(coverFlags, name):
		case slices.Contains(buildValueFlags, name), slices.Contains(buildBoolFlags, name):
			inv.build = append(inv.build, args[first:i+1]...)
			fallthrough
		default:
			inv.test = append(inv.test, args[first:i+1]...)
		}
	}
	return inv
}

func isBoolFlag(name string) bool {
	return slices.Contains(buildBoolFlags, name) || slices.Contains(otherBoolFlags, name)
}

// splitFlag returns an empty name if arg is no flag.
func splitFlag(arg string) (name, value string, hasValue bool) {
	rest, ok := strings.CutPrefix(arg, "-")
	if !ok {
		return "", "", false
	}
	name, value, hasValue = strings.Cut(strings.TrimPrefix(rest, "-"), "=")
	return strings.TrimPrefix(name, "test."), value, hasValue
}

// goflagsWord matches one word of GOFLAGS, which may be in quotes.
var goflagsWord = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

// inherit takes from GOFLAGS the flags that the command line does not set. The
// go command reads them too, so they need no passing on, but it must not see coverFlags.
func (inv *invocation) inherit(goflags string) {
	kept := " " // an empty GOFLAGS would let the one from "go env -w" through
	for _, m := range slices.Backward(goflagsWord.FindAllStringSubmatch(goflags, -1)) {
		name, value, hasValue := splitFlag(m[1] + m[2] + m[3])
		if !hasValue {
			value = "true"
		}
		if _, set := inv.values[name]; !set {
			inv.values[name] = value
		}
		if !slices.Contains(coverFlags, name) {
			kept = " " + m[0] + kept
		}
	}
	if slices.ContainsFunc(coverFlags, func(name string) bool { return strings.Contains(goflags, "-"+name) }) {
		inv.env = []string{"GOFLAGS=" + kept}
	}
}

func (inv *invocation) isSet(name string) bool {
	set, _ := strconv.ParseBool(inv.values[name])
	return set
}

func (inv *invocation) wantsStatements() bool {
	return inv.isSet("cover") || inv.values["covermode"] != "" || inv.values["coverpkg"] != ""
}

func (inv *invocation) runsTests() bool {
	return !inv.isSet("c") && !inv.isSet("n") && inv.values["list"] == ""
}

// path returns the absolute path that the go command takes name for.
func (inv *invocation) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(inv.dir, name)
	}
	if abs, err := filepath.Abs(name); err == nil {
		return abs
	}
	return name
}

// profilePath returns where the profile goes, or "".
func (inv *invocation) profilePath() string {
	name := inv.values["coverprofile"]
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return inv.path(filepath.Join(inv.values["outputdir"], name))
}
