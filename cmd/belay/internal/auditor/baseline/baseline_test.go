package baseline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/cmd/belay/internal/auditor/baseline"
	"github.com/belay/belay/cmd/belay/internal/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func everything(report.Fingerprint) bool { return true }

// version1 returns a file that the first release of the format wrote for
// version1Source. Neither may ever change.
func version1(t *testing.T) string {
	data, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

const version1Source = `package feed

var root = context.Background()

func poll(ctx context.Context) {
	select {
	case <-ctx.Done(): // stop
	}
}

func (f *Feed[T]) Run() {
	go func() { f.out <- "a // b" }()
	/* again */ go func() {  f.out <- "a // b" }()
}
`

func encode(t *testing.T, b *baseline.Baseline) string {
	data, err := b.Encode()
	require.NoError(t, err)
	return string(data)
}

func TestAVersion1FileStillMatchesItsSource(t *testing.T) {
	stored := version1(t)
	t.Chdir(t.TempDir())
	file := filepath.Join("café", "feed.go")
	require.NoError(t, os.Mkdir("café", 0o755))
	require.NoError(t, os.WriteFile("go.mod", []byte("module example.com/shop\n"), 0o644))
	require.NoError(t, os.WriteFile(file, []byte(version1Source), 0o644))
	var found []report.Finding
	for line, rule := range map[int]string{3: "lostctx", 7: "spinloop", 12: "abandonedsend", 13: "abandonedsend"} {
		found = append(found, report.Finding{Rule: rule, Remark: report.AtLine(file, line, "")})
	}

	b, err := baseline.Parse([]byte(stored))
	require.NoError(t, err)
	assert.Equal(t, 4, b.Len())
	assert.Zero(t, b.Compare(report.Fingerprints(found), everything))

	b = baseline.New()
	b.Update(report.Fingerprints(found), everything)
	assert.Equal(t, stored, encode(t, b))
}

func TestAFileSavedOnWindowsKeepsItsLineEndings(t *testing.T) {
	stored := strings.ReplaceAll(version1(t), "\n", "\r\n")
	b, err := baseline.Parse([]byte("\ufeff" + strings.TrimSpace(stored)))
	require.NoError(t, err)
	assert.Equal(t, stored, encode(t, b))
}

func TestAnEmptyBaselineCanBeReadBack(t *testing.T) {
	b, err := baseline.Parse([]byte(encode(t, baseline.New())))
	require.NoError(t, err)
	assert.Zero(t, b.Len())
}

func TestAFaultyFileIsRefused(t *testing.T) {
	good := version1(t)
	for _, tc := range []struct{ data, cause string }{
		{`{"version": 2, "findings": {"other": "shape"}}`, "format version 2, and this belay reads only up to 1"},
		{"", "damaged"},
		{"null", `needs a "version"`},
		{"[]", "unexpected JSON array"},
		{`{"version": 1}`, `a list of "findings"`},
		{`{"findings": []}`, `needs a "version"`},
		{`{"version": "1.0.0"}`, "unexpected JSON string"},
		{good + good, "line 9"},
		{strings.Replace(good, "[\n", "[\n<<<<<<< HEAD\n", 1), "line 4"},
		{strings.Replace(good, `"count":2`, `"count":0`, 1), "finding 2 needs"},
		{strings.Replace(good, `"rule":"spinloop",`, "", 1), "finding 3 needs"},
		{strings.Replace(good, `"count":2`, `"count":2,"note":"mine"`, 1), `"note"`},
	} {
		_, err := baseline.Parse([]byte(tc.data))
		assert.ErrorContains(t, err, tc.cause, tc.data)
	}
	for n := range len(strings.TrimSpace(good)) {
		_, err := baseline.Parse([]byte(good[:n]))
		assert.ErrorContains(t, err, "damaged", "the first %d bytes", n)
	}
}

// inFiles returns fingerprints that differ only in their files.
func inFiles(names string) (prints []report.Fingerprint) {
	for name := range strings.FieldsSeq(names) {
		prints = append(prints, report.Fingerprint{Location: report.Location{Module: "m", File: name}, Rule: "r"})
	}
	return prints
}

func TestEachAcceptedFindingMatchesAtMostOne(t *testing.T) {
	inScope := func(p report.Fingerprint) bool { return p.File != "unbuilt.go" }
	for name, tc := range map[string]struct {
		accepted, found string
		want            baseline.Comparison
	}{
		"the same":           {"a.go a.go", "a.go a.go", baseline.Comparison{}},
		"one more":           {"a.go a.go", "a.go a.go a.go", baseline.Comparison{New: []int{2}, Repeats: []int{2}}},
		"one fewer":          {"a.go a.go", "a.go", baseline.Comparison{Gone: 1}},
		"another file":       {"b.go", "a.go", baseline.Comparison{}},
		"copied to a file":   {"b.go", "a.go b.go", baseline.Comparison{New: []int{0}}},
		"another package":    {"a.go", "sub/a.go", baseline.Comparison{New: []int{0}, Gone: 1}},
		"a file not audited": {"unbuilt.go", "a.go", baseline.Comparison{New: []int{0}}},
	} {
		b := baseline.New()
		b.Update(inFiles(tc.accepted), everything)
		assert.Equal(t, tc.want, b.Compare(inFiles(tc.found), inScope), name)
	}
}
