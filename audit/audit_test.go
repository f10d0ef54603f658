package audit_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestTheAnalyzersSuitAnyDriver(t *testing.T) {
	require.NoError(t, analysis.Validate(audit.All()))
	for _, a := range audit.Default() {
		assert.True(t, slices.Contains(audit.All(), a), a.Name)
	}
}

func TestEveryRuleShowsWrongCodeBesideRight(t *testing.T) {
	for _, a := range audit.All() {
		assert.Regexp(t, `(?s)^report [^\n]*[^.]\n\n.*Wrong.*:\n\n\t.*Right.*:\n\n\t`, a.Doc, a.Name)
	}
}

func TestTheManualListsEveryRuleAndItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../docs/audit.md")
	require.NoError(t, err)
	for _, a := range audit.All() {
		state := "off"
		if slices.Contains(audit.Default(), a) {
			state = "on"
		}
		assert.Equal(t, 1, strings.Count(string(manual), fmt.Sprintf("| `%s` | %s |", a.Name, state)),
			"docs/audit.md must list %s once, as %s", a.Name, state)
	}
}

// A driver of one's own passes the list on, as in multichecker.Main(audit.Default()...).
func ExampleDefault() {
	for _, a := range audit.Default() {
		if a.Name == "unstopped" {
			summary, _, _ := strings.Cut(a.Doc, "\n")
			fmt.Println(summary)
		}
	}
	// Output: report a task of future.Go that is not always stopped
}
