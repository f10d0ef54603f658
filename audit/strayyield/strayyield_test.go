package strayyield

import (
	"testing"

	"github.com/belay/belay/audit/internal/ruletest"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestFindsTheMistakeAndNotItsLookalikes(t *testing.T) { ruletest.Run(t, Analyzer, "a") }
