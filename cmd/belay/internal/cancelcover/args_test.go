package cancelcover

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArgumentsAreTakenApartAsGoTestDoes(t *testing.T) {
	for _, c := range []struct{ line, packages, build, test string }{
		{"", "", "", ""},
		{"-v -run X ./a ./b -count=1", "./a ./b", "", "-v -run X ./a ./b -count=1"},
		{"-C dir --tags a,b -race ./a -mod=vendor", "./a", "--tags a,b -race -mod=vendor", "--tags a,b -race ./a -mod=vendor"},
		{"-overlay o -test.coverprofile=c ./a --coverprofile d", "./a", "", "./a"},
		{"./a -args -race -coverprofile=c", "./a", "", "./a -args -race -coverprofile=c"},
		{"./a -- -race", "./a", "", "./a -- -race"},
		{"./a -mine value -race", "./a", "-race", "./a -mine value -race"},
		{"./a -v word -race", "./a", "", "./a -v word -race"},
		{"-mine ./a", "", "", "-mine ./a"},
		{"-run -race ./a", "./a", "", "-run -race ./a"},
		{"./a -overlay", "./a", "", "./a -overlay"},
	} {
		inv := parseArgs(strings.Fields(c.line))
		assert.Equal(t, c.packages, strings.Join(inv.packages, " "), c.line)
		assert.Equal(t, c.build, strings.Join(inv.build, " "), c.line)
		assert.Equal(t, c.test, strings.Join(inv.test, " "), c.line)
	}
}

func TestEveryDocumentedFlagOfGoTestIsKnown(t *testing.T) {
	for _, topic := range []string{"build", "test", "testflag"} {
		help, err := exec.Command("go", "help", topic).Output()
		require.NoError(t, err)
		for _, name := range matches(`(?m)^\t-(\w+)`, string(help)) {
			if name != "args" {
				assert.Contains(t, parseArgs([]string{"-" + name, "x"}).values, name)
			}
		}
	}
}
