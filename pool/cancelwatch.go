package pool

import (
	"context"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/list"
)

// A cancelWatch removes submitted jobs from the queue when their callers' context
// ends. Consecutive jobs whose contexts have the same Done channel share one. So a
// loop that calls Submit needs only one context.AfterFunc, and canceling its
// context starts only one goroutine.
type cancelWatch struct {
	done <-chan struct{}
	jobs list.List[job]
	stop func() bool
}

// watchCancel starts watching the context of a job that has been queued. p.mu must
// be held.
func (p *Pool) watchCancel(j *job) {
	done := j.caller.Done()
	if done == nil {
		return
	}
	if p.lastWatch == nil || p.lastWatch.done != done {
		w := &cancelWatch{done: done}
		w.stop = context.AfterFunc(j.caller, func() { p.onCancel(w) })
		p.lastWatch = w
		p.goroutines++
	}
	j.cancelWatch = p.lastWatch
	j.cancelWatch.jobs.PushBack(&j.watchLink, j)
}

// unwatchCancel undoes watchCancel, and stops a watch that has no jobs left. p.mu
// must be held.
func (p *Pool) unwatchCancel(j *job) {
	w := j.cancelWatch
	if w == nil {
		return
	}
	j.cancelWatch = nil
	if w.jobs.Remove(&j.watchLink); w.jobs.Len() > 0 {
		return
	}
	if p.lastWatch == w {
		p.lastWatch = nil
	}
	if w.stop() {
		p.goroutines--
	}
}

func (p *Pool) onCancel(w *cancelWatch) {
	p.mu.Lock()
	defer p.unlock()
	for j := w.jobs.Front(); j != nil; j = w.jobs.Front() {
		p.canceled++
		p.failWaiting(j, await.Err(j.caller)) // the cancellation may not have reached j.ctx yet
	}
	p.fillQueue()
	p.goroutines--
}
