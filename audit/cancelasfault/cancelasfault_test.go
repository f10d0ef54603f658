package cancelasfault

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/belay/belay/audit/internal/ruletest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFindsTheMistakeAndNotItsLookalikes(t *testing.T) { ruletest.Run(t, Analyzer, ".") }
