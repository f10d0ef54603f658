package auditor

import (
	"bytes"
	"context"
	"errors"
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cmd/belay/internal/report"
)

const (
	libSource = "package lib\n\nfunc Sloppy() {}\n\nfunc g() { Sloppy() }\n"
	foundInA  = "a.go:3:12: too sloppy (sloppy)"
)

func TestCleanCodeExitsWithZeroAndPrintsNothing(t *testing.T) {
	enter(t, nil)
	assert.Equal(t, clean, audit(t))
}

func TestFindingsFollowTheSourceFromRunToRun(t *testing.T) {
	enter(t, files{"a.go": oneCall})
	assert.Equal(t, reports(foundInA), audit(t))
	assert.Equal(t, reports(foundInA), audit(t), "from the cache")
	write(t, files{"a.go": "\n" + oneCall})
	assert.Equal(t, reports("a.go:4:12: too sloppy (sloppy)"), audit(t))
}

func TestLineEndingsAndByteOrderMarksChangeNoFinding(t *testing.T) {
	enter(t, files{
		"a.go": strings.ReplaceAll(oneCall, "\n", "\r\n"),
		"b.go": "\ufeffpackage m\n\nfunc g() { sloppy() }",
	})
	assert.Equal(t, reports(foundInA, "b.go:3:12: too sloppy (sloppy)"), audit(t))
}

func TestAnImportIsReportedOnlyWhenAskedFor(t *testing.T) {
	enter(t, files{"a.go": "package m\n\nimport \"m/lib\"\n\nfunc f() { lib.Sloppy() }\n", "lib/lib.go": libSource})
	const here, there = "a.go:5:12: too sloppy (sloppy)", "lib/lib.go:5:12: too sloppy (sloppy)"
	assert.Equal(t, reports(here), audit(t))
	assert.Equal(t, reports(there), audit(t, "./lib"), "though it was cached as an import")
	assert.Equal(t, reports(here, there), audit(t, "./..."))
	assert.Equal(t, reports(here), audit(t), "though it was cached as a target")
}

func TestAModuleFirstSeenAsAReplacementCanBeAudited(t *testing.T) {
	enter(t, files{
		"go.mod":     goMod + "require x.test/lib v1.0.0\nreplace x.test/lib => ./lib\n",
		"a.go":       "package m\n\nimport _ \"x.test/lib\"\n",
		"lib/go.mod": "module x.test/lib\n\ngo 1.26\n",
		"lib/lib.go": libSource,
	})
	require.Equal(t, clean, audit(t))
	t.Chdir("lib")
	assert.Equal(t, reports("lib.go:5:12: too sloppy (sloppy)"), audit(t))
}

func TestADependencyGivesFactsAndIsNeverRepaired(t *testing.T) {
	enter(t, files{
		"go.mod":                   goMod + "require x.test/lib v1.0.0\n",
		"a.go":                     "package m\n\nimport \"x.test/lib\"\n\nfunc f() { lib.Sloppy() }\n",
		"vendor/modules.txt":       "# x.test/lib v1.0.0\n## explicit; go 1.26\nx.test/lib\n",
		"vendor/x.test/lib/lib.go": libSource,
	})
	assert.Equal(t, reports("a.go:5:12: too sloppy (sloppy)"), audit(t, "./..."))
	assert.Equal(t, reports("vendor/x.test/lib/lib.go:5:12: too sloppy (sloppy)"), audit(t, "-fix", "x.test/lib"))
	assert.Equal(t, libSource, read(t, "vendor/x.test/lib/lib.go"))
}

func TestTestFilesAreAuditedOnRequest(t *testing.T) {
	enter(t, files{
		"a.go":           oneCall,
		"in_test.go":     "package m\n\nfunc g() { sloppy() }\n",
		"out_test.go":    "package m_test\n\nimport _ \"m\"\n\nfunc sloppy() { sloppy() }\n",
		"only/x_test.go": "package only\n\nfunc sloppy() { sloppy() }\n",
		"ext/x_test.go":  "package ext_test\n",
	})
	assert.Equal(t, reports(foundInA), audit(t, "./..."))
	assert.Equal(t, reports(
		foundInA,
		"in_test.go:3:12: too sloppy (sloppy)",
		"only/x_test.go:3:17: too sloppy (sloppy)",
		"out_test.go:5:17: too sloppy (sloppy)",
	), audit(t, "./...", "-tests"))
}

func TestADirectoryNamedLikeATestIsAPackageOfItsOwn(t *testing.T) {
	enter(t, files{
		"e2e_test/in_test.go":  "package e2e\n\nfunc sloppy() { sloppy() }\n",
		"api_test/out_test.go": "package api_test\n\nfunc sloppy() { sloppy() }\n",
	})
	assert.Equal(t, clean, audit(t, "./..."))
	assert.Equal(t, reports(
		"api_test/out_test.go:3:17: too sloppy (sloppy)",
		"e2e_test/in_test.go:3:17: too sloppy (sloppy)",
	), audit(t, "-tests", "./..."))
}

func TestBrokenTestsStopOnlyAnAuditOfTests(t *testing.T) {
	enter(t, files{
		"a.go":        oneCall,
		"in_test.go":  "package m\n\nvar x = y\n\nfunc {",
		"out_test.go": "package m_test\n\nimport _ \"x.test/gone\"\n",
	})
	assert.Equal(t, reports(foundInA), audit(t))
	requireTrouble(t, audit(t, "-tests"), "x.test/gone")
}

func TestATestFileMayBeEmbedded(t *testing.T) {
	embeds := func(pkg, pattern string) string {
		return "package " + pkg + "\n\nimport _ \"embed\"\n\n//go:embed " + pattern + "\nvar _ string\n"
	}
	enter(t, files{
		"a.go":                  oneCall,
		"name.go":               embeds("m", "in_test.go"),
		"pattern.go":            embeds("m", "out*.go"),
		"in_test.go":            "package m\n\nvar x = y\n",
		"out_test.go":           "package m_test\n",
		"outer/outer.go":        embeds("outer", "inner/i_test.go"),
		"outer/inner/i.go":      "package inner\n\nimport _ \"m/outer\"\n",
		"outer/inner/i_test.go": "package inner\n",
	})
	assert.Equal(t, reports(foundInA), audit(t, "./..."))
	assert.Equal(t, clean, audit(t, "./outer/inner"), "by a package that is only imported")
}

func TestFactsAboutGenericMethodsCrossPackages(t *testing.T) {
	if !slices.Contains(build.Default.ReleaseTags, "go1.27") {
		t.Skip("needs Go 1.27")
	}
	enter(t, files{
		"go.mod":     "module m\n\ngo 1.27\n",
		"a.go":       "package m\n\nimport \"m/lib\"\n\nfunc f(b *lib.Box[int]) { b.Sloppy(\"\"); b.Neat(0) }\n",
		"lib/lib.go": "package lib\n\ntype Box[T any] struct{}\n\nfunc (*Box[T]) Neat[U any](U) {}\nfunc (*Box[T]) Plain() {}\nfunc (*Box[T]) Sloppy[U any](U) {}\n",
	})
	assert.Equal(t, reports("a.go:5:27: too sloppy (sloppy)"), audit(t))
}

func TestAFindingNamesTheFilesOfItsOwnCheckout(t *testing.T) {
	for range 2 {
		enter(t, files{"app/a.go": "package app\n\nimport \"m/lib\"\n\nfunc f() { lib.Sloppy() }\n", "lib/lib.go": libSource})
		t.Setenv("GOFLAGS", "-trimpath")
		assert.Equal(t, reports("app/a.go:5:12: too sloppy (sloppy)", "\tlib/lib.go:3: declared here"), auditInFull(t, "./app"))
	}
}

func TestAnOldGoCommandIsNamed(t *testing.T) {
	assert.ErrorContains(t, goEnv{GOVERSION: "go1.25.4 X:jsonv2"}.checkAge(), "is go1.25.4, and an audit needs 1.26")
	for _, version := range []string{"go1.26rc1", "go1.26.0", "go1.28-devel_1a2b3c", "devel"} {
		assert.NoError(t, goEnv{GOVERSION: version}.checkAge(), version)
	}
}

func TestTheUsersOverlayApplies(t *testing.T) {
	enter(t, files{
		"a.go":         "package m\n",
		"in_test.go":   "package m\n\nfunc g() { sloppy() }\n",
		"broken.go":    "package m\n\nvar x = y\n",
		"overlay.json": `{"Replace": {"broken.go": ""}}`,
	})
	t.Setenv("GOFLAGS", "-overlay=overlay.json")
	assert.Equal(t, clean, audit(t))
}

func TestTagsChooseTheFiles(t *testing.T) {
	enter(t, files{"a.go": "//go:build red && blue\n\n" + oneCall})
	assert.Equal(t, clean, audit(t, "-tags", "red"))
	assert.Equal(t, reports("a.go:5:12: too sloppy (sloppy)"), audit(t, "-tags", "red,blue"))
}

func TestFilesMayBeNamedInPlaceOfAPackage(t *testing.T) {
	enter(t, files{"a.go": oneCall})
	assert.Equal(t, reports(foundInA), audit(t, "a.go", "helpers.go"))
}

func TestAnExternalTestMayBeAmongTheNamedFiles(t *testing.T) {
	enter(t, files{"out_test.go": "package m_test\n\nfunc sloppy() { sloppy() }\n"})
	want := reports("out_test.go:3:17: too sloppy (sloppy)")
	assert.Equal(t, want, audit(t, "-tests", "helpers.go", "out_test.go"))
	assert.Equal(t, want, audit(t, "-tests", "out_test.go"))
}

func TestAFileOutsideTheDirectoryHasItsFullName(t *testing.T) {
	enter(t, files{"a.go": oneCall, "sub/x.txt": ""})
	name, err := filepath.Abs("a.go")
	require.NoError(t, err)
	t.Chdir("sub")
	assert.Equal(t, reports(name+":3:12: too sloppy (sloppy)"), audit(t, ".."))
}

func TestFlagsChooseTheRules(t *testing.T) {
	enter(t, files{"a.go": oneCall + "func g() { odd() }\n"})
	const odd = "a.go:4:12: too odd (picky)"
	assert.Equal(t, reports(foundInA), audit(t))
	assert.Equal(t, reports(foundInA, odd), audit(t, "-all"))
	assert.Equal(t, reports(odd), audit(t, "-rules", "picky, fragile"))
	assert.Equal(t, reports(odd), audit(t, "-all", "-skip", "sloppy"))
}

func TestABrokenRuleFailsOnlyAnAuditThatUsesIt(t *testing.T) {
	enter(t, files{"a.go": oneCall + "var bomb int\n"})
	assert.Equal(t, reports(foundInA), audit(t, "-all", "-skip", "fragile"))
	requireTrouble(t, audit(t, "-all"), "the rule fragile failed on m; -skip fragile leaves it out: panic: boom")
}

func TestASkippedFunctionIsNamedAndTheOtherFindingsStand(t *testing.T) {
	enter(t, files{"a.go": oneCall + "func hard() {}\n"})
	want := reports(foundInA)
	want.stderr = "belay audit: the rule fragile skipped hard\n"
	assert.Equal(t, want, audit(t, "-all"))
	assert.Equal(t, reports(foundInA), audit(t, "-all", "-skip", "fragile"))
}

func TestAPatternIsNotTakenForTheNameOfABaseline(t *testing.T) {
	enter(t, files{"a.go": oneCall})
	requireTrouble(t, audit(t, "-write-baseline", "./..."), "that is a pattern of packages")
	assert.NoFileExists(t, "...")
}

func TestWhatCannotBeAnalyzedIsNeverReportedClean(t *testing.T) {
	for name, tc := range map[string]struct {
		files files
		args  []string
		cause string
	}{
		"syntax error":       {files{"a.go": "package m\n\nfunc {"}, nil, "a.go:3:"},
		"type error":         {files{"a.go": "package m\n\nvar x int = y\n"}, []string{"-json"}, "undefined: y"},
		"error in an import": {files{"a.go": "package m\n\nimport _ \"m/b\"\n", "b/b.go": "package b\n\nvar x = y\n"}, nil, "undefined: y"},
		"error in a test":    {files{"a_test.go": "package m\n\nvar x = y\n"}, []string{"-tests"}, "undefined: y"},
		"no function body":   {files{"a.go": "package m\n\nfunc f()\n"}, nil, "missing function body"},
		"no body in a test":  {files{"a_test.go": "package m\n\nfunc f()\n"}, []string{"-tests"}, "missing function body"},
		"stray directive":    {files{"a.go": "package m\n\n//go:noinline\nvar x int\n"}, nil, "misplaced compiler directive"},
		"missing import":     {files{"a.go": "package m\n\nimport _ \"x.test/gone\"\n"}, nil, "x.test/gone"},
		"empty file":         {files{"a.go": ""}, nil, "expected 'package'"},
		"broken go.mod":      {files{"go.mod": "modul m"}, nil, "go.mod"},
		"no such directory":  {nil, []string{"./gone"}, "gone"},
		"no Go files":        {files{"b/x.txt": ""}, []string{"./b"}, "no Go files"},
		"nothing but tests":  {files{"b/b_test.go": "package b\n"}, []string{"./b"}, "-tests audits them"},
		"a named test file":  {files{"a_test.go": oneCall}, []string{"a_test.go"}, "-tests audits them"},
		"empty pattern":      {files{"b/x.txt": ""}, []string{"./b/..."}, `"./b/..." matched no packages`},
		"one empty pattern":  {files{"b/x.txt": ""}, []string{".", "./b/..."}, `"./b/..." matched no packages`},
		"all files excluded": {files{"b/b.go": "//go:build red\n\npackage b\n"}, []string{"./b"}, "build constraints exclude"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, tc.files)
			requireTrouble(t, audit(t, tc.args...), tc.cause)
			requireTrouble(t, audit(t, tc.args...), tc.cause) // nor from the cache
		})
	}
}

func TestAMissingGoCommandIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	requireTrouble(t, audit(t), "cannot run the go command")
}

func TestAnInterruptedAuditGivesTheCause(t *testing.T) {
	enter(t, nil)
	ctx, stop := context.WithCancelCause(t.Context())
	stop(errors.New("interrupted"))
	var stdout, stderr bytes.Buffer
	status := toy.Audit(ctx, nil, &stdout, &stderr)
	assert.Equal(t, result{report.ExitTrouble, "", "belay audit: interrupted\n"}, result{status, stdout.String(), stderr.String()})
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, cause := range map[string]string{
		"-bogus":                        "-bogus",
		"-rules nope":                   `there is no rule "nope"`,
		"-skip sloppy":                  "leaves no rule",
		"-all -rules picky":             "give only one",
		"-json -sarif":                  "give only one",
		"-baseline=":                    "the file name is empty",
		"-write-baseline a -baseline b": "cannot be combined",
		"-write-baseline a -fix":        "cannot be combined",
		"-diff -json":                   "give only one",
	} {
		requireTrouble(t, audit(t, strings.Fields(args)...), cause)
	}
}

func TestHelpListsTheFlags(t *testing.T) {
	got := audit(t, "-h")
	assert.Equal(t, report.ExitClean, got.status)
	assert.Contains(t, got.stderr, "-sarif")
}

func TestExplain(t *testing.T) {
	explain := func(args ...string) result {
		var stdout, stderr bytes.Buffer
		status := toy.Explain(t.Context(), args, &stdout, &stderr)
		return result{status, stdout.String(), stderr.String()}
	}
	assert.Regexp(t, `(?m)^picky +off +report a call of odd\nsloppy +on +report a call of a sloppy function$`, explain().stdout)
	assert.Equal(t, "sloppy: "+sloppy.Doc+"\n\nThis rule is on by default.\n", explain("(sloppy)").stdout)
	assert.Contains(t, explain("picky").stdout, "off by default. Run it with -all or -rules picky.")
	requireTrouble(t, explain("nope"), `there is no rule "nope"`)
}

func TestARepositoryThatGitRefusesStopsNoAudit(t *testing.T) {
	enter(t, files{".git/HEAD": "", "tool/main.go": "package main\n\nfunc main() {}\n"})
	t.Setenv("GOFLAGS", "-buildvcs=auto")
	assert.Equal(t, clean, audit(t, "./tool"))
}
