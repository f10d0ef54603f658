package stack_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/stack"
)

func TestParseReadsEveryFormOfHeader(t *testing.T) {
	for header, want := range map[string]stack.Goroutine{
		`[select (no cases)]:`: {State: "select (no cases)"},
		`gp=0xc000002380 m=0 mp=0x5a3f20 [IO wait, 2 minutes, locked to thread]:`: {State: "IO wait"},
		`[chan send (leaked) (scan)]:`:                                            {State: "chan send", Leaked: true},
		`[sleep (scan) (durable), synctest bubble 3]:`:                            {State: "sleep", Durable: true, Bubble: 3},
		`[select (durable) (scan), synctest bubble 3]:`:                           {State: "select", Durable: true, Bubble: 3},
		`[select labels:{"a": ", synctest bubble 9]"}]:`:                          {State: "select"},
		`[running, synctest bubble 3 labels:{"a": "b"}]:`:                         {State: "running", Bubble: 3},
		`[select] {a: " [x (durable), synctest bubble 9]"}:`:                      {State: "select"},
	} {
		want.ID, want.Trace = 7, "goroutine 7 "+header
		assert.Equal(t, []stack.Goroutine{want}, stack.Parse(want.Trace))
	}
}

const entry = `goroutine 7 [running]:
panic({0x5a0e20?, 0x5f1c30?})
	C:/Program Files (x86)/Go/src/runtime/panic.go:860 +0x13a
...12 frames elided...
example.com/café.(*List[...]).Map[...](...)
	/my code/café/list.go:12
created by example.com/café.(*Pool).Go in goroutine 1
	/my code/café/pool.go:30 +0x4f`

func TestParseSkipsOtherOutput(t *testing.T) {
	output := "goroutine 3 is slow [sic]\ngoroutine leak [1]:\npanic: boom\n\n" + entry + "\nexit status 2\nFAIL\texample.com/café\t0.1s\n\n\tmore\n"
	for _, newline := range []string{"\n", "\r\n"} {
		all := stack.Parse(strings.ReplaceAll(output, "\n", newline))
		require.Len(t, all, 1)
		g := all[0]
		assert.Equal(t, strings.ReplaceAll(entry, "\n", newline), g.Trace)
		assert.Equal(t, []stack.Frame{
			{Function: "panic", File: "C:/Program Files (x86)/Go/src/runtime/panic.go", Line: 860},
			{Function: "example.com/café.(*List[...]).Map[...]", File: "/my code/café/list.go", Line: 12},
		}, g.Calls())
		creator, _ := g.Creator()
		assert.Equal(t, stack.Frame{Function: "example.com/café.(*Pool).Go", File: "/my code/café/pool.go", Line: 30}, creator)
		assert.Equal(t, 1, g.Parent())
	}
}

func TestParseAcceptsADumpThatIsCutOffAnywhere(t *testing.T) {
	for n := range len(entry) {
		for _, g := range stack.Parse(entry[:n]) {
			assert.Equal(t, 7, g.ID)
			assert.LessOrEqual(t, len(g.Calls()), 2)
			_, ok := g.Creator()
			assert.Equal(t, n > strings.LastIndex(entry, ":")+1, ok)
		}
	}
}

func TestParseFramesReadsARaceReport(t *testing.T) {
	assert.Equal(t, []stack.Frame{
		{Function: "main.set[go.shape.struct { F func() }]", File: "/my code/main.go", Line: 9},
		{Function: "main.main", File: "/my code/main.go", Line: 14},
	}, stack.ParseFrames(`WARNING: DATA RACE
Write at 0x00c000012178 by goroutine 7:
  main.set[go.shape.struct { F func() }]()
      /my code/main.go:9 +0x44

Goroutine 7 (running) created at:
  main.main()
      /my code/main.go:14 +0xa4
--- FAIL: TestSet (0.00s)
    main_test.go:12: got 1
`))
}
