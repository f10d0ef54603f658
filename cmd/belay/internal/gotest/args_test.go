package gotest

import (
	"flag"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func parse(t *testing.T, line string, own *flag.FlagSet) *Invocation {
	inv, err := Parse(strings.Fields(line), own)
	require.NoError(t, err)
	return inv
}

func TestArgumentsAreParsedAsGoTestDoes(t *testing.T) {
	for _, c := range []struct{ line, packages, build, test, binary string }{
		{"", "", "", "", ""},
		{"-v -run X ./a ./b -count=1", "./a ./b", "", "-v -run X ./a ./b -count=1", ""},
		{"-C dir --tags a,b -race ./a -mod=vendor", "./a", "--tags a,b -race -mod=vendor", "--tags a,b -race ./a -mod=vendor", ""},
		{"-overlay o -test.coverprofile=c ./a --coverprofile d", "./a", "", "./a", ""},
		{"./a -args -race -coverprofile=c", "./a", "", "./a -args -race -coverprofile=c", "-race -coverprofile=c"},
		{"./a -- -race", "./a", "", "./a -- -race", "-- -race"},
		{"./a -mine value -race", "./a", "-race", "./a -mine value -race", "-mine value"},
		{"./a -v word -race", "./a", "", "./a -v word -race", "word -race"},
		{"-mine ./a", "", "", "-mine ./a", "-mine ./a"},
		{"-run -race ./a", "./a", "", "-run -race ./a", ""},
		{"./a -overlay", "./a", "", "./a -overlay", "-overlay"},
	} {
		inv := parse(t, c.line, nil)
		assert.Equal(t, c.packages, strings.Join(inv.Packages, " "), c.line)
		assert.Equal(t, c.build, strings.Join(inv.BuildFlags, " "), c.line)
		assert.Equal(t, c.test, strings.Join(inv.TestArgs, " "), c.line)
		assert.Equal(t, c.binary, strings.Join(inv.BinaryArgs, " "), c.line)
	}
}

func TestTheCommandsOwnFlagsMayStandAnywhereBeforeArgs(t *testing.T) {
	var own flag.FlagSet
	budget, asJSON := own.Duration("budget", 0, ""), own.Bool("json", false, "")
	inv := parse(t, "-json ./a --budget 1m ./b -race -args -budget=2m", &own)
	assert.Equal(t, time.Minute, *budget)
	assert.True(t, *asJSON)
	assert.Equal(t, "./a ./b -race -args -budget=2m", strings.Join(inv.TestArgs, " "))

	_, err := Parse([]string{"-budget"}, &own)
	assert.EqualError(t, err, "flag needs an argument: -budget")
	_, err = Parse([]string{"-budget=5"}, &own)
	assert.ErrorContains(t, err, `invalid value "5" for flag -budget`)
}

func TestEveryDocumentedFlagOfGoTestIsKnown(t *testing.T) {
	for _, topic := range []string{"build", "test", "testflag"} {
		help, err := exec.Command("go", "help", topic).Output()
		require.NoError(t, err)
		for _, m := range regexp.MustCompile(`(?m)^\t-(\w+)`).FindAllStringSubmatch(string(help), -1) {
			if name := m[1]; name != "args" {
				assert.Contains(t, parse(t, "-"+name+" x", nil).values, name)
			}
		}
	}
}
