package tasktext_test

import (
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/tasktext"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestLocate(t *testing.T) {
	var l tasktext.Locator
	trace := string(debug.Stack())
	assert.Regexp(t, `^tasktext_test.go:\d+ in tasktext_test.TestLocate$`, l.Locate(trace))
	assert.NotEqual(t, l.Locate(trace), l.Locate(string(debug.Stack())))
	assert.Equal(t, "running", tasktext.State(trace))

	const library = "goroutine 7 [select]:\nexample.com/db.(*Conn).wait(0x1)\n\t/mod/example.com/db@v1.0.0/conn.go:9 +0x1d\n"
	assert.Equal(t, "conn.go:9 in db.(*Conn).wait", l.Locate(library+"created by main.main in goroutine 1\n\t/my code/main.go:3 +0x1"))
	assert.Equal(t, "café.go:5 in main.save", l.Locate(library+"main.save()\n\t/my code/café.go:5 +0x1"))
	assert.Empty(t, l.Locate(""))
	assert.Empty(t, tasktext.State(""))
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		`café "au" <lait>`: `café "au" <lait>`,
		"é\r\nb":           `"é\r\nb"`,
		"\x1b[2J":          `"\x1b[2J"`,
		"a\u202eb":         `"a\u202eb"`,
		"\xff":             `"\xff"`,
	} {
		assert.Equal(t, want, tasktext.Printable(text))
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1: "<1ms", 12_345_678: "12ms", 12_345_678_901: "12.3s", 123_456_789_012: "2m3s",
	} {
		assert.Equal(t, want, tasktext.Duration(d))
	}
}
