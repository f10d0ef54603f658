package arg_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/arg"
)

func TestMistakesNameTheCallAndTheArgument(t *testing.T) {
	assert.PanicsWithValue(t, "pkg.F: fn is nil", func() { arg.NotNil("pkg.F", "fn", true) })
	assert.PanicsWithValue(t, "pkg.F: n must be positive, not 0", func() { arg.Positive("pkg.F", "n", 0) })
	assert.PanicsWithValue(t, "pkg.F: d must not be negative, but is -1s", func() {
		arg.NotNegative("pkg.F", "d", -time.Second)
	})
	assert.NotPanics(t, func() {
		arg.NotNil("pkg.F", "fn", false)
		arg.Positive("pkg.F", "n", 1)
		arg.NotNegative("pkg.F", "n", 0)
	})
}
