package loststop

import (
	"testing"

	"github.com/belay/belay/audit/internal/ruletest"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFindsTheMistakeAndNotItsLookalikes(t *testing.T) { ruletest.Run(t, Analyzer, "a") }
