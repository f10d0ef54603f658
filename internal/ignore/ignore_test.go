package ignore_test

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/internal/ignore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const source = `package p

func f(c chan int) {
	c <- 4 //belay:ignore leak on its own line
	c <- 5
	//belay:ignore hang, leak on the line below
	// these comments
	c <- 8
	c <- 9 //belay:ignore leak
	c <- 10 // belay:ignore leak after a space
	c <- 11 //belay:ignore hang another kind
}`

func TestADirectiveCoversOneLineAndTheRulesThatItNames(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n"} {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "p.go", strings.ReplaceAll(source, "\n", eol), parser.ParseComments)
		require.NoError(t, err)
		covered := make(map[string][]int)
		for _, kind := range ignore.InjectKinds {
			for line := range 13 {
				if ignore.Covers(fset, file, kind, line) {
					covered[kind] = append(covered[kind], line)
				}
			}
		}
		assert.Equal(t, map[string][]int{"leak": {4, 8}, "hang": {8, 11}}, covered, "%q", eol)
	}
}
