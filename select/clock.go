package sel

import (
	"math"
	"time"
)

// never is when a selection with no timer is due.
const never = time.Duration(math.MaxInt64)

// A clock keeps the time of one Select or Loop. Only a timer case starts it.
type clock struct {
	started bool
	start   time.Time
	timer   *time.Timer // made by the first park that needs it; left to the collector
}

func (c *clock) elapsed() time.Duration {
	if !c.started {
		return 0
	}
	return time.Since(c.start)
}

// alarm returns a channel that gets a value once due has elapsed.
func (c *clock) timerChan(due time.Duration) <-chan time.Time {
	if d := due - c.elapsed(); c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	return c.timer.C
}

// nextBeat returns the first multiple of period after now.
func nextTick(now, period time.Duration) time.Duration {
	last := now - now%period
	return last + min(period, never-last)
}
