// Package gotest reads a command line as "go test" does, and runs the go command
// with it.
package gotest

import (
	"flag"
	"fmt"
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
	// not an overlay, and so it would undo a rewrite.
	coverFlags = strings.Fields(`cover covermode coverpkg coverprofile`)
)

// An Invocation is a parsed command line.
type Invocation struct {
	Help     bool
	Dir      string   // the value of -C
	Packages []string // the package patterns

	AfterDir   []string // all the arguments after -C, as they were given
	BuildFlags []string // the flags that say what gets built
	TestArgs   []string // the arguments for go test, without -C, -overlay and the coverage flags
	BinaryArgs []string // the arguments that go test would hand to the test binary unchanged

	// Env is added to the environment of every run of the go command.
	Env []string

	values map[string]string // of the flags that go test knows
}

// Parse parses the arguments of go test. It sets the flags that are defined in
// own, which may be nil, and leaves them out of the result. It returns an error
// only for those flags, and leaves other mistakes for the go command to report.
func Parse(args []string, own *flag.FlagSet) (*Invocation, error) {
	inv := &Invocation{AfterDir: args, values: map[string]string{}}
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
			inv.TestArgs = append(inv.TestArgs, args[i:]...)
			if name == "args" {
				i++
			}
			inv.BinaryArgs = append(inv.BinaryArgs, args[i:]...)
			return inv, nil
		case name == "" && listClosed:
			inv.BinaryArgs = append(inv.BinaryArgs, arg)
			inv.TestArgs = append(inv.TestArgs, arg)
			continue
		case name == "":
			inv.Packages = append(inv.Packages, arg)
			inv.TestArgs = append(inv.TestArgs, arg)
			continue
		case own != nil && own.Lookup(name) != nil:
			n, err := setFlag(own.Lookup(name), args[i:])
			if err != nil {
				return nil, err
			}
			i += n - 1
			continue
		case name == "h", name == "help":
			inv.Help = true
		case takesValue && !hasValue && i+1 == len(args):
			inv.TestArgs = append(inv.TestArgs, arg) // for go test to refuse
			inv.BinaryArgs = append(inv.BinaryArgs, arg)
			return inv, nil
		case takesValue && !hasValue:
			i++
			inv.values[name] = args[i]
		case hasValue && (takesValue || isBoolFlag(name)):
			inv.values[name] = value
		case isBoolFlag(name):
			inv.values[name] = "true"
		default:
			listClosed, maybeValue = true, !hasValue
			inv.BinaryArgs = append(inv.BinaryArgs, arg)
		}
		listClosed = listClosed || len(inv.Packages) > 0

		switch {
		case name == "C" && first == 0: // anywhere else, go test refuses it
			inv.Dir, inv.AfterDir = inv.values[name], args[i+1:]
		case name == "overlay", slices.Contains(coverFlags, name):
		case slices.Contains(buildValueFlags, name), slices.Contains(buildBoolFlags, name):
			inv.BuildFlags = append(inv.BuildFlags, args[first:i+1]...)
			fallthrough
		default:
			inv.TestArgs = append(inv.TestArgs, args[first:i+1]...)
		}
	}
	return inv, nil
}

// setFlag sets f from the start of args, and returns the number of arguments used.
func setFlag(f *flag.Flag, args []string) (n int, err error) {
	_, value, hasValue := splitFlag(args[0])
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	switch {
	case hasValue:
		n = 1
	case ok && b.IsBoolFlag():
		n, value = 1, "true"
	case len(args) == 1:
		return 0, fmt.Errorf("flag needs an argument: -%s", f.Name)
	default:
		n, value = 2, args[1]
	}
	if err := f.Value.Set(value); err != nil {
		return 0, fmt.Errorf("invalid value %q for flag -%s: %w", value, f.Name, err)
	}
	return n, nil
}

func isBoolFlag(name string) bool {
	return slices.Contains(buildBoolFlags, name) || slices.Contains(otherBoolFlags, name)
}

// splitFlag returns an empty name if arg is not a flag.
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

// Inherit takes from goflags, the value of GOFLAGS, the flags that the command
// line does not set. The go command reads them too, so they need not be passed
// on, but Inherit hides the coverage flags from it.
func (inv *Invocation) Inherit(goflags string) {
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
		inv.Env = append(inv.Env, "GOFLAGS="+kept)
	}
}

// Value returns the value of one of go test's flags, or "" if it is not set.
func (inv *Invocation) Value(name string) string { return inv.values[name] }

// IsTrue reports whether one of go test's boolean flags is true.
func (inv *Invocation) IsTrue(name string) bool {
	set, _ := strconv.ParseBool(inv.values[name])
	return set
}

// Path returns the absolute path that name stands for on the command line.
func (inv *Invocation) Path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(inv.Dir, name)
	}
	if abs, err := filepath.Abs(name); err == nil {
		return abs
	}
	return name
}
