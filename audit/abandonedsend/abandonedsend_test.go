package abandonedsend

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/belay/belay/audit/internal/ruletest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFindsTheMistakeAndNotItsLookalikes(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	analysistest.Run(t, root, Analyzer, "./audit/abandonedsend/testdata", "./audit/abandonedsend/testdata/helper")
}

func TestAddsRoomOnlyWhereThatIsSafe(t *testing.T) { ruletest.Run(t, Analyzer, "fix") }
