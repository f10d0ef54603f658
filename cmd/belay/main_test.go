package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestTheFirstWordChoosesTheCommand(t *testing.T) {
	for args, want := range map[string]struct {
		status         int
		stdout, stderr string
	}{
		"":           {exitTrouble, `^$`, `Usage: belay COMMAND`},
		"bogus":      {exitTrouble, `^$`, `unknown command "bogus"`},
		"help":       {0, `Usage: belay COMMAND`, `^$`},
		"help audit": {0, `Usage: belay audit`, `^$`},
		"explain":    {0, `spinloop +on`, `^$`},
		"version":    {0, `^belay \S+ go`, `^$`},
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, want.status, run(t.Context(), strings.Fields(args), &stdout, &stderr), args)
		assert.Regexp(t, want.stdout, stdout.String(), args)
		assert.Regexp(t, want.stderr, stderr.String(), args)
	}
}
