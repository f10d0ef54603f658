package model

import (
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/ssa"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAPanicBecomesAnErrorThatNamesTheFunction(t *testing.T) {
	fn := ssa.NewProgram(nil, 0).NewFunction("hard", new(types.Signature), "test")
	var p Pass
	p.skipOnPanic(fn, func() {})
	p.skipOnPanic(fn, func() { panic("boom") })
	assert.EqualError(t, p.skipped, "skipped hard after an internal error: boom")
}
