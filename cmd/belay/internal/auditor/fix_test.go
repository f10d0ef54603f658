package auditor

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cmd/belay/internal/report"
)

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func TestFixRepairsAndReportsWhatRemains(t *testing.T) {
	enter(t, files{
		"a.go":       crlf("package m\n\nimport \"m/lib\"\n\nfunc f() { lib.Sloppy(); odd() }\n"),
		"lib/lib.go": libSource,
	})
	want := reports("a.go:3:20: too odd (picky)")
	want.stderr = "belay audit: repaired a.go\n"
	assert.Equal(t, want, audit(t, "-all", "-fix"))
	assert.Equal(t, crlf("package m\n\nfunc f() { neat(); odd() }\n"), read(t, "a.go"))
	assert.Equal(t, clean, audit(t, "-fix"))
}

func TestARepairThatDoesNotCompileIsAnError(t *testing.T) {
	enter(t, files{"lib/lib.go": libSource}) // which has no function neat
	requireTrouble(t, audit(t, "-fix", "./lib"), "after the repairs")
}

func TestDiffChangesNothingAndApplies(t *testing.T) {
	enter(t, files{"a b.go": oneCall + "func g() { odd() }"})
	got := audit(t, "-all", "-diff")
	assert.Equal(t, result{report.ExitFindings, `--- a/a b.go	
+++ b/a b.go	
@@ -1,4 +1,4 @@
 package m
 
-func f() { sloppy() }
+func f() { neat() }
 func g() { odd() }
\ No newline at end of file
`, "a b.go:4:12: too odd (picky)\n"}, got)
	assert.Contains(t, read(t, "a b.go"), "sloppy")

	gitApply(t, got.stdout)
	assert.Equal(t, clean, audit(t))
}

func gitApply(t *testing.T, patch string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn")
	cmd.Stdin = strings.NewReader(patch)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", out, patch)
}

func TestRandomPatchesApply(t *testing.T) {
	enter(t, nil)
	random := rand.New(rand.NewPCG(1, 2))
	line := func() string { return []string{"a\n", "b\r\n", "\n", "}\n", "e\n"}[random.IntN(5)] }
	var changes []change
	for i := range 200 {
		before, after := line(), "new\n"
		for range random.IntN(40) {
			l := line()
			before += l
			after += []string{"", line(), line() + l, l}[min(random.IntN(20), 3)]
		}
		before += []string{"", "end"}[random.IntN(2)]
		after += []string{"", "end"}[random.IntN(2)]
		changes = append(changes, change{strconv.Itoa(i), []byte(before), []byte(after)})
		write(t, files{strconv.Itoa(i): before})
	}
	var patch strings.Builder
	require.NoError(t, writePatch(&patch, changes))
	gitApply(t, patch.String())
	for _, c := range changes {
		assert.Equal(t, string(c.after), read(t, c.file))
	}
}

// replace returns a finding whose fix replaces the first old in a.go.
func replace(t *testing.T, old, text string) report.Finding {
	start := strings.Index(read(t, "a.go"), old)
	require.GreaterOrEqual(t, start, 0)
	return report.Finding{Fix: &report.Fix{Edits: []report.Edit{{File: "a.go", Start: start, End: start + len(old), Text: text}}}}
}

func TestRepairsKeepTheStyleOfTheFile(t *testing.T) {
	for name, tc := range map[string]struct{ before, text, after string }{
		"formatted":   {"package m\n\nfunc f() {\n\tOLD()\n}\n", "a()\nb", "package m\n\nfunc f() {\n\ta()\n\tb()\n}\n"},
		"unformatted": {"package m\nfunc  f() {OLD()}", "a", "package m\nfunc  f() {a()}"},
		"CRLF":        {crlf("package m\nfunc f() {OLD()}\n"), "a()\nb", crlf("package m\nfunc f() {a()\nb()}\n")},
		"marked":      {"\ufeffpackage m\n\nvar _ = OLD\n", "a", "\ufeffpackage m\n\nvar _ = a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, files{"a.go": tc.before})
			changes, unfixed, err := planRepairs([]report.Finding{replace(t, "OLD", tc.text)})
			require.NoError(t, err)
			assert.Empty(t, unfixed)
			assert.Equal(t, tc.after, string(changes[0].after))
		})
	}
}

func TestOnlyAnImportThatARepairLeftUnusedIsRemoved(t *testing.T) {
	enter(t, files{"a.go": "package m\n\nimport (\n\t_ \"embed\"\n\t\"math/rand/v2\"\n\t\"time\"\n)\n\nvar _, _ = time.Hour, rand.Int\n"})
	changes, _, err := planRepairs([]report.Finding{replace(t, "time.Hour", "1")})
	require.NoError(t, err)
	assert.Equal(t, "package m\n\nimport (\n\t_ \"embed\"\n\t\"math/rand/v2\"\n)\n\nvar _, _ = 1, rand.Int\n", string(changes[0].after))
}

func TestOfOverlappingFixesOnlyTheFirstApplies(t *testing.T) {
	enter(t, files{"a.go": "package m\n\nvar _ = 1234\n"})
	first, second := replace(t, "123", "7"), replace(t, "34", "8")
	changes, unfixed, err := planRepairs([]report.Finding{first, first, second})
	require.NoError(t, err)
	assert.Equal(t, []report.Finding{second}, unfixed)
	assert.Equal(t, "package m\n\nvar _ = 74\n", string(changes[0].after))
}

func TestARepairThatDoesNotParseChangesNoFile(t *testing.T) {
	enter(t, files{"a.go": oneCall})
	changes, _, err := planRepairs([]report.Finding{replace(t, "sloppy", "((")})
	assert.ErrorContains(t, err, "no file was changed")
	assert.Empty(t, changes)
}

func TestSavingKeepsLinksAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix permissions")
	}
	enter(t, files{"real": "old"})
	require.NoError(t, os.Chmod("real", 0o750))
	require.NoError(t, os.Symlink("real", "link"))
	require.NoError(t, replaceFile("link", []byte("new")))
	assert.Equal(t, "new", read(t, "real"))
	info, err := os.Stat("real")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o750), info.Mode())

	require.NoError(t, os.Chmod("real", 0o444))
	assert.ErrorContains(t, replaceFile("link", nil), "read-only")
	assert.Equal(t, "new", read(t, "real"))
}
