package sel

import (
	"math"
	"time"
)

// never is the due time of a selection that has no timer.
const never = time.Duration(math.MaxInt64)

// A clock measures the time since one Select or Loop was called. It is started
// only if there is a timer case.
type clock struct {
	started bool
	start   time.Time
	timer   *time.Timer // created when first needed; garbage collected without being stopped
}

func (c *clock) elapsed() time.Duration {
	if !c.started {
		return 0
	}
	return time.Since(c.start)
}

// timerChan returns a channel that receives a value once due has elapsed.
func (c *clock) timerChan(due time.Duration) <-chan time.Time {
	if d := due - c.elapsed(); c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	return c.timer.C
}

// nextTick returns the first multiple of period after now.
func nextTick(now, period time.Duration) time.Duration {
	last := now - now%period
	return last + min(period, never-last)
}
