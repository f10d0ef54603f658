package auditor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const knownSource = "package m\n\nfunc f() {\n\tsloppy()\n}\n"

// accept writes known.json, and checks the summary that the audit prints.
func accept(t *testing.T, summary string, args ...string) {
	t.Helper()
	got := audit(t, append([]string{"-write-baseline", "known.json"}, args...)...)
	require.Equal(t, result{stderr: "belay audit: known.json holds " + summary + "\n"}, got)
}

func TestABaselineHidesOnlyTheFindingsThatItHolds(t *testing.T) {
	enter(t, files{"a.go": knownSource})
	accept(t, "1 finding (1 added, 0 removed)")
	assert.Equal(t, clean, audit(t, "-baseline", "known.json"))

	write(t, files{"a.go": strings.Replace(knownSource, "func", "func e() {\n\tsloppy()\n}\nfunc", 1)})
	assert.Equal(t, reports("a.go:4:2: too sloppy (sloppy)"), audit(t, "-baseline", "known.json"))
	assert.Equal(t, 1, strings.Count(audit(t, "-baseline", "known.json", "-sarif").stdout, `"ruleId"`))

	assert.Equal(t, result{stderr: "belay audit: repaired a.go\n"}, audit(t, "-baseline", "known.json", "-fix"))
	assert.Equal(t, "package m\n\nfunc e() {\n\tneat()\n}\nfunc f() {\n\tsloppy()\n}\n", read(t, "a.go"))
}

func TestABaselineCountsRepeats(t *testing.T) {
	enter(t, files{"a.go": knownSource})
	accept(t, "1 finding (1 added, 0 removed)")
	write(t, files{"a.go": strings.Replace(knownSource, "}", "\tsloppy()\n}", 1)})
	want := reports("a.go:5:2: too sloppy (sloppy)")
	want.stderr = "belay audit: line 5 of a.go repeats a finding in the baseline, so the new one may be an identical line above it\n"
	assert.Equal(t, want, audit(t, "-baseline", "known.json"))

	accept(t, "2 findings (1 added, 0 removed)")
	write(t, files{"a.go": knownSource})
	assert.Equal(t,
		result{stderr: "belay audit: known.json holds 1 finding that the audit did not find; -write-baseline updates it\n"},
		audit(t, "-baseline", "known.json"))
}

func TestABaselineAppliesToAnotherCheckoutOfEditedCode(t *testing.T) {
	enter(t, files{"a.go": knownSource, "lib/lib.go": libSource})
	accept(t, "2 findings (2 added, 0 removed)", "./...")
	known, err := filepath.Abs("known.json")
	require.NoError(t, err)

	enter(t, files{
		"go.mod":     crlf(goMod),
		"renamed.go": crlf("\ufeffpackage m\n\n// F has moved.\nfunc f() {\n\tif true {\n\t\tsloppy() // why?\n\t}\n}"),
		"lib/lib.go": crlf("\n\n" + libSource),
	})
	assert.Equal(t, clean, audit(t, "-baseline", known, "./..."))
	t.Chdir("lib")
	assert.Equal(t, clean, audit(t, "-baseline", known))
	assert.Equal(t, clean, audit(t, "-baseline", known, ".."))
	assert.Equal(t, clean, audit(t, "-baseline", known, "lib.go"))
}

func TestWritingABaselineKeepsWhatWasNotAudited(t *testing.T) {
	enter(t, files{
		"a.go":         knownSource + "func g() { odd() }\n",
		"in_test.go":   "package m\n\nfunc h() { sloppy() }\n",
		"red.go":       "//go:build red\n\npackage m\n\nfunc i() { sloppy() }\n",
		"lib/lib.go":   libSource,
		"other/go.mod": "module m/other/v2\n\ngo 1.26\n",
		"other/lib.go": libSource,
	})
	accept(t, "5 findings (5 added, 0 removed)", "-all", "-tests", "-tags=red", "./...")
	t.Chdir("other")
	require.Zero(t, audit(t, "-write-baseline", "../known.json").status)
	t.Chdir("..")
	before := read(t, "known.json")
	require.NoError(t, os.Rename("lib/lib.go", "lib/renamed.go"))
	require.NoError(t, os.Rename("in_test.go", "renamed_test.go"))
	accept(t, "6 findings (0 added, 0 removed)")
	assert.Equal(t, before, read(t, "known.json"))

	write(t, files{"a.go": "package m\n"})
	require.NoError(t, os.RemoveAll("lib"))
	accept(t, "4 findings (0 added, 2 removed)", "./...")
}

func TestAFaultyBaselineIsRefusedAndLeftAlone(t *testing.T) {
	enter(t, files{"a.go": knownSource})
	requireTrouble(t, audit(t, "-baseline", "known.json"), "known.json does not exist; -write-baseline creates it")
	requireTrouble(t, audit(t, "-write-baseline", "no/known.json"), "cannot write the baseline no/known.json")
	requireTrouble(t, audit(t, "-write-baseline", "."), "cannot read the baseline .")
	for content, cause := range map[string]string{
		`{"version": 2}`: "known.json: it has format version 2",
		knownSource:      "known.json: it is damaged, or is not a baseline",
	} {
		write(t, files{"known.json": content})
		requireTrouble(t, audit(t, "-baseline", "known.json"), cause)
		requireTrouble(t, audit(t, "-write-baseline", "known.json"), cause)
		assert.Equal(t, content, read(t, "known.json"))
	}
}

func TestAFailedAuditWritesNoBaseline(t *testing.T) {
	enter(t, files{"a.go": knownSource + "var bomb int\n"})
	requireTrouble(t, audit(t, "-all", "-write-baseline", "known.json"), "the rule fragile failed")
	assert.NoFileExists(t, "known.json")
}

func TestWritingABaselineKeepsWhatARuleSkipped(t *testing.T) {
	enter(t, files{"a.go": knownSource + "var weak int\n"})
	accept(t, "2 findings (2 added, 0 removed)", "-all")

	write(t, files{"a.go": "package m\n\nvar hard int\n"})
	want := result{stderr: "belay audit: the rule fragile skipped hard\nbelay audit: known.json holds 1 finding (0 added, 1 removed)\n"}
	assert.Equal(t, want, audit(t, "-all", "-write-baseline", "known.json"))

	write(t, files{"a.go": "package m\n\nvar hard int\nvar weak int\n"})
	assert.Contains(t, audit(t, "-all", "-write-baseline", "known.json").stderr, "holds 1 finding (0 added, 0 removed)")
}

func TestAnUnsureFindingIsShownOnRequestAndStaysInABaseline(t *testing.T) {
	enter(t, files{"a.go": "package m\n\nfunc hazy() { hazy() }\n"})
	assert.Equal(t, clean, audit(t))
	assert.Equal(t, reports("a.go:3:15: perhaps sloppy (sloppy)"), audit(t, "-rules", "sloppy"))
	accept(t, "1 finding (1 added, 0 removed)", "-all")
	accept(t, "1 finding (0 added, 0 removed)")
	assert.Equal(t, clean, audit(t, "-baseline", "known.json"))
}
