package trial

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/belay/belay/internal/stack"
)

// The tests of package testutil cover the rest of this package, through its API.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestALongerWaitIsNotProgress(t *testing.T) {
	w := watchdog{trial: &Trial{}, seenBlocked: map[int]bool{}}
	sample := func(status, line string) int {
		w.observe(stack.Parse("goroutine 7 [" + status + ", synctest bubble 1]:\nmain.f()\n\t/main.go:" + line + "\n"))
		return w.stacks.repeats
	}
	assert.Equal(t, 0, sample("sync.Mutex.Lock", "10"))
	assert.Equal(t, 1, sample("sync.Mutex.Lock, 1 minutes", "10"))
	assert.Equal(t, 2, sample("sync.Mutex.Lock (scan), 2 minutes", "10"))
	assert.Equal(t, 0, sample("sync.Mutex.Lock", "11"))
}
