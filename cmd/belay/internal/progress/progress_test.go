package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestItShowsOnlyOnALongRunAndLeavesTheLineBlank(t *testing.T) {
	screenAfter := func(d time.Duration) string {
		var screen strings.Builder
		synctest.Test(t, func(*testing.T) {
			texts := []string{"a long line", "short"}
			stop := show(&screen, func() (text string) {
				text, texts = texts[0], texts[1:]
				return text
			})
			time.Sleep(d)
			stop()
			stop()
		})
		return screen.String()
	}
	assert.Empty(t, screenAfter(delay/2))
	assert.Equal(t, "\ra long line\rshort      \r             \r", screenAfter(delay+redrawInterval*3/2))
}

func TestItShowsNothingOutsideATerminal(t *testing.T) {
	var file strings.Builder
	synctest.Test(t, func(*testing.T) {
		defer Show(&file, func() string { return "text" })()
		time.Sleep(time.Minute)
	})
	assert.Empty(t, file.String())
}
