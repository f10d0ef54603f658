package cache

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestGet(t *testing.T) {
	var c cache
	got, err := c.Get(t.Context(), "rope")
	require.NoError(t, err)
	assert.Equal(t, "ROPE", got)
}
