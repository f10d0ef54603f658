package auditor

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGoVetRunsTheRulesThatAnAuditWould(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	enter(t, files{
		"a.go":       oneCall + "func g() { odd() }\n",
		"in_test.go": "package m\n\nfunc h() { sloppy() }\n",
	})
	const odd, inTest = "a.go:4:12: too odd (picky)", "in_test.go:3:12: too sloppy (sloppy)"
	for flag, want := range map[string][]string{
		"-tests=false": {foundInA},
		"-tests":       {foundInA, inTest},
		"-all":         {foundInA, odd},
		"-picky":       {odd},
	} {
		out, err := exec.CommandContext(t.Context(), "go", "vet", "-vettool="+self, flag, ".").CombinedOutput()
		assert.Error(t, err, flag)
		got := slices.DeleteFunc(strings.Split(string(out), "\n"), func(line string) bool { return !strings.HasSuffix(line, ")") })
		assert.ElementsMatch(t, want, got, "%s: %s", flag, out)
	}
}

func TestTheToolRefusesALaterGoCommand(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	t.Setenv("GOVERSION", "go1.999.0")
	out, err := exec.CommandContext(t.Context(), self, "-V=full").CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "GOTOOLCHAIN=go1.999.0 go install")
}

func TestOnlyGoVetsCommandLinesAreTakenForIts(t *testing.T) {
	for args, want := range map[string]bool{
		"": false, "-V=full": true, "-flags": true, "vet.cfg": true, "-json vet.cfg": true,
		"-version": false, "audit ./x.cfg": false,
	} {
		assert.Equal(t, want, CalledByVet(strings.Fields(args)), args)
	}
}
