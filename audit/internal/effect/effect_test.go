package effect_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/belay/belay/audit/internal/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEffectsFollowFromCodeAndCrossPackages(t *testing.T) {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	analysistest.Run(t, root, model.Analyzer, "./audit/internal/effect/testdata/lib", "./audit/internal/effect/testdata/user")
}
