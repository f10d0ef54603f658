package lib

import (
	"golang.org/x/sync/semaphore"
)

type Pool struct {
	Slots *semaphore.Weighted
	Later func()
}

func (p *Pool) take() bool { return p.Slots.TryAcquire(1) }

// Grow leaves the release to Later.
func (p *Pool) Grow() {
	if p.take() {
		p.Later()
	}
}
