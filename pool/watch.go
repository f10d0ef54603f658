package pool

import (
	"context"

	"github.com/belay/belay/internal/await"
)

// A watch takes submitted jobs out of the queue when their callers' context
// ends. Jobs that come in a row under one Done channel share a watch, so a loop
// of Submits costs one context.AfterFunc, and its cancel one goroutine.
type watch struct {
	done <-chan struct{}
	jobs list[job]
	stop func() bool
}

// watchOver starts watching a job that has entered the queue. It needs p.mu.
func (p *Pool) watchOver(j *job) {
	done := j.caller.Done()
	if done == nil {
		return
	}
	if p.lastWatch == nil || p.lastWatch.done != done {
		w := &watch{done: done}
		w.stop = context.AfterFunc(j.caller, func() { p.onCancel(w) })
		p.lastWatch = w
		p.owned++
	}
	j.watch = p.lastWatch
	j.watch.jobs.push(&j.inWatch, j)
}

// unwatch undoes watchOver, and ends a watch with its last job. It needs p.mu.
func (p *Pool) unwatch(j *job) {
	w := j.watch
	if w == nil {
		return
	}
	j.watch = nil
	if w.jobs.remove(&j.inWatch); w.jobs.len > 0 {
		return
	}
	if p.lastWatch == w {
		p.lastWatch = nil
	}
	if w.stop() {
		p.owned--
	}
}

func (p *Pool) onCancel(w *watch) {
	p.mu.Lock()
	defer p.unlock()
	for j := w.jobs.front(); j != nil; j = w.jobs.front() {
		p.canceled++
		p.drop(j, await.Err(j.caller)) // j.ctx may not have heard yet
	}
	p.admit()
	p.owned--
}
