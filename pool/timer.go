package pool

import "time"

// An ownedTimer is a timer whose callback Close waits for. The pool does not restart
// it when there is nothing to time, so an idle pool does not keep a synctest bubble's
// clock running. The pool's mu guards it, and must be held to call the methods below.
type ownedTimer struct {
	callback func() // must call timerDone
	timer    *time.Timer
	active   bool // from startTimer until timerDone
}

// startTimer starts t, unless it is already active.
func (p *Pool) startTimer(t *ownedTimer, d time.Duration) {
	if !t.active {
		t.active = true
		p.goroutines++
		t.timer = time.AfterFunc(d, t.callback)
	}
}

// stopTimer stops t, unless its callback has already been started.
func (p *Pool) stopTimer(t *ownedTimer) {
	if t.active && t.timer.Stop() {
		p.timerDone(t)
	}
}

// timerDone records that t's callback has finished or will never run.
func (p *Pool) timerDone(t *ownedTimer) {
	t.active = false
	p.goroutines--
}
