package leaks

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func receive(c <-chan struct{}) { <-c }

func TestAGoroutineThatHasNotStartedIsFound(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that it does not start at once
	release := make(chan struct{})
	defer close(release)
	tr := Track()
	go receive(release)
	Untrack()
	assert.Len(t, tr.groups(), 1)
}
